//! The loop that runs a thread's coroutines, rings its alarms and sleeps when there is nothing to do.
//!
//! The queue and the alarms belong to the thread, not to the loop, so a nested loop runs the work
//! of the outer one too.

mod clock;
mod park;
#[cfg(feature = "tokio")]
mod reactor;
mod timer_thread;
mod timers;
pub(crate) mod trampoline;

use std::cell::OnceCell;
use std::sync::Arc;
use std::time::Duration;

pub(crate) use clock::{Clock, Key, VirtualTime, virtual_now};
pub(crate) use timers::Alarm;

use crate::coroutine::{Here, Home};
use crate::failure::contain;
use park::{Parker, Spinner};

/// The most coroutines that run between two looks at the mailbox and the clock.
const ROUND: usize = 64;

/// The most rounds that a loop takes from the executor that hosts it.
const HOSTED_ROUNDS: usize = 16;

/// While it exists, the thread accepts resumptions from other threads.
pub(crate) struct EventLoop {
    here: Here,
    /// Keeps `here` valid even if a hosted loop is dropped as the thread ends.
    _home: Arc<Home>,
    parker: OnceCell<Parker>,
    spinner: Spinner,
    #[cfg(feature = "tokio")]
    reactor: std::cell::Cell<Option<std::rc::Rc<reactor::Reactor>>>,
}

impl EventLoop {
    /// A loop that somebody else's executor turns, and that never sleeps by itself.
    pub fn hosted() -> Self {
        let here = Here::get();
        here.set_loops(here.loops() + 1);
        Self {
            here,
            _home: here.share(),
            parker: OnceCell::new(),
            spinner: Spinner::default(),
            #[cfg(feature = "tokio")]
            reactor: None.into(),
        }
    }

    /// Gives `code` a loop that may block the thread.
    pub fn run<R>(code: impl FnOnce(&Self) -> R) -> R {
        let _trampoline = trampoline::suspend(Here::get());
        let _blocking = Here::get().block();
        #[cfg(feature = "tokio")]
        return reactor::with_reactor(|reactor| {
            let this = Self::hosted();
            this.reactor.set(reactor);
            code(&this)
        });
        #[cfg(not(feature = "tokio"))]
        code(&Self::hosted())
    }

    /// As `run`, on a thread that is meant to block elsewhere, and so should drive no I/O.
    pub fn run_without_reactor<R>(code: impl FnOnce(&Self) -> R) -> R {
        #[cfg(feature = "tokio")]
        return reactor::with_shared_reactor(|| Self::run(code));
        #[cfg(not(feature = "tokio"))]
        Self::run(code)
    }

    /// A reactor that refuses is not asked again.
    #[cfg(feature = "tokio")]
    #[inline]
    fn with_reactor<R>(
        &self,
        operation: impl FnOnce(&reactor::Reactor) -> Result<R, reactor::Refused>,
    ) -> Option<R> {
        let reactor = self.reactor.take()?;
        let result = operation(&reactor).ok()?;
        self.reactor.set(Some(reactor));
        Some(result)
    }

    /// Runs one round. Returns false if there was nothing to run.
    #[inline]
    pub fn turn(&self) -> bool {
        #[cfg(feature = "tokio")]
        self.with_reactor(|reactor| reactor.count_runs(self.here.ready_count().clamp(1, ROUND)));
        self.here.collect_mail();
        clock::ring_due();
        self.run_ready(self.here.ready_count().min(ROUND))
    }

    /// Returns whether there may be more to run.
    pub fn take_a_few_turns(&self) -> bool {
        let _trampoline = trampoline::suspend(self.here);
        (0..HOSTED_ROUNDS).all(|_| self.turn())
    }

    /// How long it is until the thread's next alarm.
    pub fn time_to_sleep(&self) -> Option<Duration> {
        clock::time_to_sleep()
    }

    #[inline]
    fn run_ready(&self, count: usize) -> bool {
        for _ in 0..count {
            // A nested loop may have emptied the queue.
            let Some(resumption) = self.here.pop() else {
                break;
            };
            contain(|| resumption.run());
        }
        count > 0
    }

    /// Sleeps until there is work, the home is notified, or `limit` has passed, or less.
    pub fn sleep(&self, limit: Option<Duration>) {
        self.here.trim();
        // A task of tokio that runs in a poll may set an alarm, so this is asked again afterwards.
        let limit = || clock::time_to_sleep().into_iter().chain(limit).min();
        let poll = || {
            #[cfg(feature = "tokio")]
            self.with_reactor(reactor::Reactor::poll);
            self.here.has_work()
        };
        if limit() != Some(Duration::ZERO) && !self.spinner.wait(poll) {
            self.park(limit());
            self.spinner.expects_work.set(self.here.has_work());
        }
    }

    fn park(&self, limit: Option<Duration>) {
        #[cfg(feature = "tokio")]
        if (self.with_reactor(|reactor| reactor.park(self.here, limit))).is_some() {
            return;
        }
        self.parker.get_or_init(Parker::new).park(self.here, limit);
    }

    /// Runs until `done`. Whoever makes that true from another thread must notify the home.
    pub fn run_until(&self, done: impl Fn() -> bool) {
        while !done() {
            if !self.turn() && !done() {
                self.sleep(None);
            }
        }
    }
}

impl Drop for EventLoop {
    /// The last loop gives each coroutine that is ready one more run, so that those which were
    /// just cancelled clean up. Those that have a home then wait for the thread's next loop, and
    /// the others fail.
    fn drop(&mut self) {
        let here = self.here;
        if here.loops() > 1 {
            return here.set_loops(here.loops() - 1);
        }
        here.collect_mail();
        self.run_ready(here.ready_count());
        here.set_loops(here.loops() - 1);
        here.trim();
        here.collect_mail();
        for _ in 0..here.ready_count() {
            if let Some(resumption) = here.pop().filter(|resumption| resumption.has_home()) {
                here.push(resumption);
            }
        }
    }
}
