//! Runs coroutines inside whoever resumes them, one after the other, so that the stack stays flat.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::mem::ManuallyDrop;

use crate::Resumption;
use crate::coroutine::Here;
use crate::failure::contain;
use crate::sync::per_thread;

per_thread! {
    /// Those that wait for the one that is running. `None` if none is, so it needs no destructor,
    /// and those of other thread-locals can use it.
    static WAITING: ManuallyDrop<RefCell<Option<VecDeque<Resumption>>>> =
        ManuallyDrop::new(RefCell::new(None));
}

/// Runs `resumption` now, or as soon as the one that this call is nested in has stopped.
pub(crate) fn run(resumption: Resumption) {
    struct Drain;
    impl Drop for Drain {
        fn drop(&mut self) {
            while let Some(next) = WAITING.with(|queue| queue.borrow_mut().as_mut()?.pop_front()) {
                contain(|| next.run());
            }
            WAITING.with(|waiting| waiting.take());
        }
    }

    let first = WAITING.with(|waiting| match &mut *waiting.borrow_mut() {
        Some(waiting) => {
            waiting.push_back(resumption);
            None
        }
        idle => {
            *idle = Some(VecDeque::new());
            Some(resumption)
        }
    });
    if let Some(first) = first {
        let _drain = Drain;
        first.run();
    }
}

/// Restores the trampoline that an event loop is nested in.
pub(super) struct Suspended(bool);

/// Hands those that wait to an event loop that is about to block the one that is running.
pub(super) fn suspend(here: Here) -> Suspended {
    let waiting = WAITING.with(|waiting| waiting.take());
    let nested = waiting.is_some();
    for resumption in waiting.into_iter().flatten() {
        here.push(resumption);
    }
    Suspended(nested)
}

impl Drop for Suspended {
    fn drop(&mut self) {
        if self.0 {
            WAITING.with(|waiting| waiting.replace(Some(VecDeque::new())));
        }
    }
}
