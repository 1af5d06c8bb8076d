//! How an idle event loop sleeps.

use std::cell::Cell;
use std::sync::Arc;
use std::task::{Wake, Waker};
use std::time::{Duration, Instant};

use crate::coroutine::Here;
use crate::sync::thread::{self, Thread};

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

pub(super) struct Parker(Waker);

impl Parker {
    pub fn new() -> Self {
        Self(Arc::new(Unpark(thread::current())).into())
    }

    /// Sleeps until the home has work or `limit` has passed, or less.
    pub fn park(&self, here: Here, limit: Option<Duration>) {
        if here.may_sleep(&self.0) {
            match limit {
                #[cfg(not(suspend_loom))]
                Some(limit) => thread::park_timeout(limit),
                _ => thread::park(),
            }
            here.awake(&self.0);
        }
    }
}

/// Polls in place of a sleep, for as long as work keeps coming soon after the loop has run out.
/// That saves this thread the wake-up, and whoever sends the work the cost of causing it.
#[derive(Default)]
pub(super) struct Spinner {
    /// The last sleep was ended by work, and not by an alarm.
    pub expects_work: Cell<bool>,
    /// Rises when it spins in vain, and falls when not. Each step doubles the chances to let pass.
    misses: Cell<u8>,
    chances_to_pass: Cell<u16>,
}

impl Spinner {
    /// A little more than it takes to wake a thread, so that two which trade work can both stop sleeping.
    const LONGEST_SPIN: Duration = Duration::from_micros(30);
    const MOST_MISSES: u8 = 10;

    /// Returns whether work came.
    pub fn wait(&self, has_work: impl Fn() -> bool) -> bool {
        if cfg!(suspend_loom) || !self.expects_work.get() {
            return false;
        }
        if let Some(chances) = self.chances_to_pass.get().checked_sub(1) {
            self.chances_to_pass.set(chances);
            return false;
        }
        let start = Instant::now();
        while !has_work() {
            if start.elapsed() > Self::LONGEST_SPIN {
                self.chances_to_pass.set((1 << self.misses.get()) - 1);
                self.misses
                    .update(|misses| Self::MOST_MISSES.min(misses + 1));
                return false;
            }
            std::hint::spin_loop();
        }
        self.misses.update(|misses| misses.saturating_sub(1));
        true
    }
}
