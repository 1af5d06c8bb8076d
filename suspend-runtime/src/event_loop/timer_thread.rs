//! The thread that rings alarms for those that have no event loop, or may be too busy to turn it.
//!
//! Most of these alarms are timeouts that never ring. So each thread keeps its own in a shard, which
//! the timer thread looks at only when one may be due.

use std::sync::LazyLock;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicU8, AtomicU64};
use std::thread::{self, Thread};
use std::time::Duration;

use crossbeam_utils::CachePadded;

use super::clock::real_now;
use super::timers::{Alarm, Place, Time, Timers, ring_all};
use crate::sync::{BriefGuard, BriefLock};

const SHARD_COUNT: u8 = 64;

static SHARDS: LazyLock<Box<[CachePadded<BriefLock<Timers>>]>> = LazyLock::new(|| {
    let shard = |_| CachePadded::new(BriefLock::new(Timers::new()));
    (0..SHARD_COUNT).map(shard).collect()
});

/// When the thread next looks at the shards. It raises this before it looks, and whoever has added
/// an earlier alarm lowers it afterwards, so each alarm is seen by one of the two.
static LOOKS_AT: AtomicU64 = AtomicU64::new(Time::MAX);

static THREAD: LazyLock<Thread> = LazyLock::new(|| {
    let thread = thread::Builder::new().name("suspend-timer".into());
    let started = thread.spawn(run).expect("cannot start the timer thread");
    started.thread().clone()
});

#[derive(Clone, Copy)]
pub(super) struct Shard(u8);

impl Shard {
    pub fn of_this_thread() -> Self {
        static THREADS: AtomicU8 = AtomicU8::new(0);
        thread_local! {
            static SHARD: Shard = Shard(THREADS.fetch_add(1, Relaxed) % SHARD_COUNT);
        }
        SHARD.with(|shard| *shard)
    }

    #[inline]
    pub fn lock(self) -> BriefGuard<'static, Timers> {
        SHARDS[usize::from(self.0)].lock()
    }

    pub fn insert(self, deadline: Time, alarm: Alarm) -> Place {
        let thread = &*THREAD;
        let place = self.lock().insert(deadline, alarm);
        if deadline < LOOKS_AT.load(Relaxed) && deadline < LOOKS_AT.fetch_min(deadline, AcqRel) {
            thread.unpark();
        }
        place
    }

    /// Returns the next deadline.
    fn ring_due(self, now: Time) -> Option<Time> {
        loop {
            let mut timers = self.lock();
            let Some(mut alarms) = timers.take_due(now) else {
                return timers.next_deadline();
            };
            drop(timers);
            ring_all(&mut alarms);
        }
    }
}

fn run() {
    loop {
        let now = real_now();
        if let pause @ 1.. = LOOKS_AT.load(Acquire).saturating_sub(now) {
            thread::park_timeout(Duration::from_nanos(pause));
            continue;
        }
        LOOKS_AT.swap(Time::MAX, AcqRel);
        let next = (0..SHARD_COUNT).filter_map(|shard| Shard(shard).ring_due(now));
        LOOKS_AT.fetch_min(next.min().unwrap_or(Time::MAX), AcqRel);
    }
}
