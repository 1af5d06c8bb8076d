//! The loop that runs a thread's coroutines, rings its alarms and sleeps when there is nothing to do.
//!
//! The queue and the alarms belong to the thread, not to the loop, so a nested loop runs the work
//! of the outer one too.

mod clock;
mod park;
mod timers;
pub(crate) mod trampoline;

use std::cell::OnceCell;
use std::time::Duration;

pub(crate) use clock::{Clock, VirtualTime, virtual_now};
pub(crate) use timers::{Alarm, Key};

use crate::coroutine::Here;
use crate::failure::contain;
use park::Parker;

/// The most coroutines that run between two looks at the mailbox and the clock.
const ROUND: usize = 64;

/// While it exists, the thread accepts resumptions from other threads.
pub(crate) struct EventLoop {
    here: Here,
    parker: OnceCell<Parker>,
    _trampoline: trampoline::Suspended,
}

impl EventLoop {
    pub fn enter() -> Self {
        let here = Here::get();
        here.set_loops(here.loops() + 1);
        Self {
            here,
            parker: OnceCell::new(),
            _trampoline: trampoline::suspend(here),
        }
    }

    /// Runs one round. Returns false if there was nothing to run. It never unwinds.
    #[inline]
    pub fn turn(&self) -> bool {
        self.here.collect_mail();
        clock::ring_due();
        self.run(self.here.ready_count().min(ROUND))
    }

    #[inline]
    fn run(&self, count: usize) -> bool {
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
        let limit = clock::time_to_sleep().into_iter().chain(limit).min();
        if limit != Some(Duration::ZERO) {
            self.parker.get_or_init(Parker::new).park(self.here, limit);
        }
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
        self.run(here.ready_count());
        here.set_loops(0);
        here.collect_mail();
        for _ in 0..here.ready_count() {
            if let Some(resumption) = here.pop().filter(|resumption| resumption.has_home()) {
                here.push(resumption);
            }
        }
    }
}
