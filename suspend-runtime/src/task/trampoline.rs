//! Runs coroutines inside whoever resumes them, one after the other, so that the stack stays flat.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::mem::ManuallyDrop;

use suspend_core::raw::contain;
use suspend_core::raw::sync::thread::LocalKey;

use super::thread::{here, per_thread};
use crate::Resumption;

/// After this many runs in a row, the rest go to the thread's event loop, where others get a turn.
const MOST_RUNS: usize = 128;

/// `None` while no caller up the stack will run the queue. It thus needs no destructor, and the destructors of
/// other thread-locals can use it.
type Queue = ManuallyDrop<RefCell<Option<VecDeque<Resumption>>>>;

per_thread! {
    /// The unconfined coroutines that wait for the one that is running.
    static WAITING: Queue = ManuallyDrop::new(RefCell::new(None));
    /// The coroutines that a waker has woken during a run on a thread without an event loop.
    static DEFERRED: Queue = ManuallyDrop::new(RefCell::new(None));
}

fn offer(queue: &Queue, resumption: Resumption) -> Result<(), Resumption> {
    let Some(queue) = &mut *queue.borrow_mut() else {
        return Err(resumption);
    };
    queue.push_back(resumption);
    Ok(())
}

/// Keeps a queue open. Dropping it runs the coroutines in the queue, and closes it.
struct Drain(&'static LocalKey<Queue>);

impl Drain {
    /// `None` if the queue is open already.
    #[inline]
    fn open(key: &'static LocalKey<Queue>) -> Option<Self> {
        let was_closed = key.with(|queue| queue.borrow().is_none());
        was_closed.then(|| {
            key.with(|queue| queue.replace(Some(VecDeque::new())));
            Self(key)
        })
    }
}

impl Drop for Drain {
    #[inline]
    fn drop(&mut self) {
        let mut runs = 0;
        while let Some(next) = self
            .0
            .with(|queue| queue.borrow_mut().as_mut()?.pop_front())
        {
            runs += 1;
            if runs > MOST_RUNS && here(|here| here.loops()) > 0 {
                here(|here| here.push(next));
            } else {
                contain(|| next.run());
            }
        }
        self.0.with(|queue| queue.take());
    }
}

/// Runs `code`, and then the coroutines that it has deferred.
#[inline]
pub(crate) fn with_deferred<R>(code: impl FnOnce() -> R) -> R {
    let _drain = Drain::open(&DEFERRED);
    code()
}

/// Leaves `resumption` to `with_deferred`, and gives it back outside of that.
pub(super) fn defer(resumption: Resumption) -> Result<(), Resumption> {
    DEFERRED.with(|queue| offer(queue, resumption))
}

/// Runs `resumption` now. Inside another such call, it is queued until the coroutine of that call has stopped.
pub(crate) fn run(resumption: Resumption) {
    if here(|here| here.defers()) {
        return resumption.run();
    }
    if let Err(first) = WAITING.with(|queue| offer(queue, resumption)) {
        let _drain = Drain::open(&WAITING);
        first.run();
    }
}

/// Restores the trampoline that an event loop is nested in.
pub(crate) struct OuterTrampoline(bool);

/// Moves the waiting coroutines to the thread's queue, because an event loop is about to block the running one.
pub(crate) fn hand_over_to_loop() -> OuterTrampoline {
    let waiting = WAITING.with(|waiting| waiting.take());
    let nested = waiting.is_some();
    let deferred = DEFERRED.with(|queue| queue.borrow_mut().as_mut().map(std::mem::take));
    for resumption in waiting.into_iter().chain(deferred).flatten() {
        here(|here| here.push(resumption));
    }
    OuterTrampoline(nested)
}

impl Drop for OuterTrampoline {
    fn drop(&mut self) {
        if self.0 {
            WAITING.with(|waiting| waiting.replace(Some(VecDeque::new())));
        }
    }
}
