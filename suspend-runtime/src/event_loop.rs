//! The loop that runs a thread's coroutines, rings its alarms and sleeps when there is nothing to do.
//!
//! The queue and the alarms belong to the thread, so a loop that a blocking call nests in another runs
//! the work of the outer one too, and that of the thread's dispatcher. It is *exclusive*, and sets that
//! work aside, where running it would do harm: when the loops have taken much of the stack, and while the
//! thread is panicking, which would poison every mutex that another coroutine unlocks.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::mem::ManuallyDrop;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Wake, Waker};
use std::time::Duration;

use suspend_core::raw::contain;
use suspend_core::raw::sync::thread::{self, Thread};

use crate::Resumption;
use crate::task::thread::{deferring, here, per_thread};
use crate::task::{Running, exit, outside_running, route, trampoline};
use crate::time::{self, Instant, VirtualClock};
use crate::tokio_runtime::{self, LoopSession};

/// The most coroutines that run between two looks at the mailbox and the clock.
pub(crate) const ROUND: usize = 64;
/// A loop is exclusive if at least this many are in progress, and have taken at least this much stack.
const DEEP: (u16, usize) = (16, 256 << 10);
/// How long an exclusive loop may be idle while other work waits.
const EXCLUSIVE_PATIENCE: Duration = Duration::from_secs(1);

/// Why a thread runs an event loop.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Blocking {
    /// For a blocking call, or as the thread of a pool.
    Call,
    /// As a thread that is meant to block elsewhere, and so should drive no I/O.
    Elastic,
    /// For the cleanup of a future that is being dropped.
    Cleanup,
}

/// The coroutines of a dispatcher that are not yet this thread's.
pub(crate) trait WorkSource {
    fn has_work(&self) -> bool;
    /// Runs some coroutines, and returns how many.
    fn run_some(&self) -> usize;
    /// Calls `sleep`, with a limit if it has one, while the dispatcher knows that this thread is idle.
    fn idle(&self, sleep: &dyn Fn(Option<Duration>));
}

per_thread! {
    /// Set while a dispatcher's thread serves it, so it needs no destructor.
    static SOURCE: ManuallyDrop<RefCell<Option<Rc<dyn WorkSource>>>> = ManuallyDrop::new(RefCell::new(None));
    /// An address in the native frame of the outermost loop.
    static STACK_BASE: Cell<usize> = Cell::new(0);
    /// A nested loop has been stuck since the outermost one began, so the next one fails without waiting.
    static WAS_STUCK: Cell<bool> = Cell::new(false);
}

/// A deeply nested loop has nothing to run, and cannot run the work that may be what it waits for.
pub(crate) struct Stuck {
    pub depth: u16,
}

/// While it exists, the thread accepts resumptions from other threads.
pub(crate) struct EventLoop<'a> {
    session: &'a LoopSession,
    source: Option<Rc<dyn WorkSource>>,
    depth: u16,
    is_deep: bool,
    /// The work of the outer loops, if this one is exclusive.
    set_aside: RefCell<Option<VecDeque<Resumption>>>,
    /// Since when an exclusive loop has had nothing to run.
    idle_since: Cell<Option<Instant>>,
}

impl EventLoop<'_> {
    /// Gives `code` a loop that may block the thread.
    pub fn run<R>(kind: Blocking, code: impl FnOnce(&EventLoop<'_>) -> R) -> R {
        let _trampoline = trampoline::hand_over_to_loop();
        deferring(false, || {
            tokio_runtime::blocking(kind, |session| code(&EventLoop::enter(session)))
        })
    }

    /// Serves `source` on a dispatcher's thread until `is_done`.
    pub fn serve(kind: Blocking, source: Rc<dyn WorkSource>, is_done: impl Fn() -> bool) {
        SOURCE.with(|it| it.replace(Some(source)));
        Self::run(kind, |event_loop| {
            while !is_done() {
                exit::stop_if_exiting();
                // A turn may swallow the notification, so `is_done` is asked after it.
                if !event_loop.turn() && !is_done() {
                    _ = event_loop.sleep(None);
                }
            }
        });
        SOURCE.with(|it| it.take());
    }

    fn enter(session: &LoopSession) -> EventLoop<'_> {
        let depth = here(|here| here.loops()) + 1;
        let position = std::hint::black_box(&raw const depth).addr();
        here(|here| here.set_loops(depth));
        if depth == 1 {
            STACK_BASE.with(|it| it.set(position));
            WAS_STUCK.with(|it| it.set(false));
        }
        let is_deep = depth >= DEEP.0 && STACK_BASE.with(Cell::get).abs_diff(position) >= DEEP.1;
        let is_exclusive = is_deep || std::thread::panicking();
        let set_aside = is_exclusive.then(|| {
            here(|here| {
                here.collect_mail();
                here.take_ready()
            })
        });
        EventLoop {
            session,
            source: SOURCE.with(|it| it.borrow().clone()),
            depth,
            is_deep,
            set_aside: RefCell::new(set_aside),
            idle_since: Cell::new(None),
        }
    }

    fn is_exclusive(&self) -> bool {
        self.set_aside.borrow().is_some()
    }

    fn shared_source(&self) -> Option<&dyn WorkSource> {
        self.source.as_deref().filter(|_| !self.is_exclusive())
    }

    /// Runs one round. Returns false if there was nothing to run.
    #[inline]
    pub fn turn(&self) -> bool {
        let count = here(|here| {
            self.session.count_runs(here.ready_count().min(ROUND));
            here.collect_mail();
            time::ring_due();
            here.ready_count().min(ROUND)
        });
        self.run_ready(count);
        let mut others = 0;
        if let Some(source) = self.shared_source() {
            outside_running(|| others = source.run_some());
            self.session.count_runs(others);
        }
        count + others > 0
    }

    #[inline]
    fn run_ready(&self, count: usize) {
        let is_plain = self.depth == 1 && !self.is_exclusive();
        for _ in 0..count {
            // A nested loop may have emptied the queue.
            match here(|here| here.pop()) {
                Some(resumption) if is_plain => run_queued(resumption),
                Some(resumption) => self.run_nested(resumption),
                None => break,
            }
        }
    }

    #[inline(never)]
    fn run_nested(&self, mut resumption: Resumption) {
        let is_own = |this: Running<'_>| this.home_address() == 0 || this.level() >= self.depth;
        if Running::behind(&mut resumption).is_none_or(is_own) {
            self.idle_since.set(None);
            return run_queued(resumption);
        }
        if let Some(set_aside) = &mut *self.set_aside.borrow_mut() {
            return set_aside.push_back(resumption);
        }
        outside_running(|| run_queued(resumption));
    }

    /// Sleeps until there is work, the thread is notified, or `limit` has passed, or less.
    pub fn sleep(&self, mut limit: Option<Duration>) -> Result<(), Stuck> {
        here(|here| here.trim());
        let earliest = |first: Option<Duration>, second| first.into_iter().chain(second).min();
        if self.is_exclusive() {
            limit = earliest(limit, Some(self.wait_exclusively()?));
        }
        if let Some(clock) = VirtualClock::current() {
            limit = earliest(limit, clock.advance());
        }
        let sleep =
            |other_limit| match earliest(earliest(limit, other_limit), time::time_to_sleep()) {
                Some(Duration::ZERO) => {}
                limit => self.session.sleep(limit, park),
            };
        match self.shared_source() {
            Some(source) => source.idle(&sleep),
            None => sleep(None),
        }
        Ok(())
    }

    /// How long an exclusive loop may sleep. A loop that is exclusive because of a panic ends its exclusion
    /// rather than wait for ever.
    #[cold]
    fn wait_exclusively(&self) -> Result<Duration, Stuck> {
        let has_waiting = self
            .set_aside
            .borrow()
            .as_ref()
            .is_some_and(|it| !it.is_empty());
        if !has_waiting && !self.source.as_ref().is_some_and(|it| it.has_work()) {
            self.idle_since.set(None);
            return Ok(EXCLUSIVE_PATIENCE / 10);
        }
        let since = self.idle_since.get().unwrap_or_else(Instant::now);
        self.idle_since.set(Some(since));
        match EXCLUSIVE_PATIENCE.checked_sub(since.elapsed()) {
            Some(left) if !(self.is_deep && WAS_STUCK.with(Cell::get)) => Ok(left),
            _ if self.is_deep => {
                WAS_STUCK.with(|it| it.set(true));
                Err(Stuck { depth: self.depth })
            }
            _ => {
                self.end_exclusion();
                Ok(Duration::ZERO)
            }
        }
    }

    /// Runs the work of the outer loops from now on.
    pub fn end_exclusion(&self) {
        if let Some(set_aside) = self.set_aside.take() {
            here(|here| here.restore_ready(set_aside));
        }
    }
}

/// Runs a coroutine from a queue, with a full budget.
#[inline(always)]
pub(crate) fn run_queued(resumption: Resumption) {
    here(|here| here.refill_budget());
    contain(|| route::run_in_place(resumption));
}

/// Runs what is queued on a thread that has no loop.
#[cfg(feature = "tokio")]
pub(crate) fn run_leftovers() {
    for _ in 0..here(|here| here.ready_count()) {
        contain(|| _ = here(|here| here.pop()).map(Resumption::run));
    }
}

fn park(limit: Option<Duration>) {
    struct Unpark(Thread);
    impl Wake for Unpark {
        fn wake(self: Arc<Self>) {
            self.0.unpark();
        }
    }
    if crate::dispatch::IS_IN_JS {
        panic!(
            "JavaScript's thread cannot block: launch the coroutine on `GlobalScope`, or await it in \
             a `#[suspend] async fn`"
        );
    }
    let waker = Waker::from(Arc::new(Unpark(thread::current())));
    if here(|here| here.may_sleep(&waker)) {
        match limit {
            #[cfg(not(suspend_loom))]
            Some(limit) => thread::park_timeout(limit),
            _ => thread::park(),
        }
        here(|here| here.awake());
    }
}

impl Drop for EventLoop<'_> {
    /// The outermost loop gives each coroutine that is ready one more run, so that any which was just cancelled
    /// cleans up. What is ready after that waits for the thread's next loop if it has a home, and fails
    /// otherwise.
    fn drop(&mut self) {
        here(|here| {
            if self.depth == 1 {
                here.collect_mail();
                self.run_ready(here.ready_count());
            }
            self.end_exclusion();
            here.set_loops(self.depth - 1);
            if self.depth == 1 {
                here.collect_mail();
                for mut resumption in here.take_ready() {
                    if Running::behind(&mut resumption).is_some_and(|it| it.home_address() != 0) {
                        here.push(resumption);
                    }
                }
            }
        });
    }
}
