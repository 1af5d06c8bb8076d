//! The coroutines that wait for a thread of a pool.

use std::collections::VecDeque;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use crate::Resumption;
use crate::sync::BriefLock;

/// A coroutine takes two atomic operations to pass through it. crossbeam's `SegQueue` takes four,
/// and a fence besides, where the lock orders a push against a worker that goes to sleep.
pub(super) struct Queue {
    waiting: BriefLock<VecDeque<Resumption>>,
    /// Written under the lock.
    seems_empty: AtomicBool,
}

impl Queue {
    pub fn new() -> Self {
        Self {
            waiting: BriefLock::new(VecDeque::new()),
            seems_empty: AtomicBool::new(true),
        }
    }

    #[inline]
    pub fn push(&self, resumption: Resumption) {
        let mut waiting = self.waiting.lock();
        waiting.push_back(resumption);
        self.seems_empty.store(false, Relaxed);
    }

    #[inline]
    pub fn pop(&self) -> Option<Resumption> {
        let mut waiting = self.waiting.lock();
        let first = waiting.pop_front();
        self.seems_empty.store(waiting.is_empty(), Relaxed);
        first
    }

    /// It takes no lock, and may be out of date.
    #[inline]
    pub fn seems_empty(&self) -> bool {
        self.seems_empty.load(Relaxed)
    }

    /// If it is, whoever pushes next sees what the caller wrote before. It also gives back the
    /// memory that a burst has left.
    pub fn is_empty(&self) -> bool {
        const KEPT: usize = 16 << 10;
        let mut waiting = self.waiting.lock();
        if waiting.is_empty() {
            waiting.shrink_to(KEPT);
        }
        waiting.is_empty()
    }
}
