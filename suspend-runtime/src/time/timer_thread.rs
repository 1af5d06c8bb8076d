//! The thread that rings the alarms of coroutines whose threads have no event loop, or may be too busy to turn
//! it.
//!
//! Most of these alarms are timeouts that never ring. So each thread keeps its own in a shard, which
//! the timer thread looks at only when one may be due.

use std::sync::OnceLock;
use std::sync::atomic::AtomicU8;
use std::time::Duration;

use crossbeam_utils::CachePadded;
use suspend_core::raw::sync::atomic::AtomicU64;
use suspend_core::raw::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use suspend_core::raw::sync::{BriefGuard, BriefLock};

use super::real_now;
use super::timers::{Alarm, AlarmPosition, Time, Timers, ring_all};
use crate::task::thread::deferring;

const SHARD_COUNT: u8 = 64;

/// The alarms of all threads.
struct Shards {
    timers: Box<[CachePadded<BriefLock<Timers>>]>,
    /// When the timer thread next looks at the shards. The timer thread raises this before it looks, and a
    /// thread that has added an earlier alarm lowers it afterwards. So each alarm is either seen by the look or
    /// wakes the timer thread.
    looks_at: AtomicU64,
}

impl Shards {
    fn new(count: u8) -> Self {
        let shard = |_| CachePadded::new(BriefLock::new(Timers::new()));
        Self {
            timers: (0..count).map(shard).collect(),
            looks_at: AtomicU64::new(Time::MAX),
        }
    }

    /// Also returns whether the timer thread has to be woken.
    #[inline]
    fn insert(&self, shard: Shard, deadline: Time, alarm: Alarm) -> (AlarmPosition, bool) {
        let position = self.timers[usize::from(shard.0)]
            .lock()
            .insert(deadline, alarm);
        let is_first = deadline < self.looks_at.load(Relaxed)
            && deadline < self.looks_at.fetch_min(deadline, AcqRel);
        (position, is_first)
    }

    /// Rings the alarms that are due, and returns when the next may be.
    fn ring_due(&self, now: Time) -> Time {
        if self.looks_at.load(Acquire) <= now {
            self.looks_at.swap(Time::MAX, AcqRel);
            for shard in &self.timers {
                let take_due = || shard.lock().take_due(now);
                while let Some(mut alarms) = take_due() {
                    ring_all(&mut alarms);
                }
                let next = shard.lock().next_deadline();
                self.looks_at.fetch_min(next.unwrap_or(Time::MAX), AcqRel);
            }
        }
        self.looks_at.load(Acquire)
    }
}

fn shards() -> &'static Shards {
    static SHARDS: OnceLock<Shards> = OnceLock::new();
    SHARDS.get_or_init(|| Shards::new(SHARD_COUNT))
}

/// The timer thread, which is started on first use. If that fails this panics, and the next use tries again.
fn timer_thread() -> &'static std::thread::Thread {
    static THREAD: OnceLock<std::thread::Thread> = OnceLock::new();
    // No coroutine and no hook runs on this thread, where it would hold up other alarms.
    let run = || {
        deferring(true, || {
            loop {
                let pause = shards().ring_due(real_now()).saturating_sub(real_now());
                std::thread::park_timeout(Duration::from_nanos(pause));
            }
        })
    };
    THREAD.get_or_init(|| {
        let thread = std::thread::Builder::new().name("suspend-timer".into());
        let started: std::thread::JoinHandle<()> =
            thread.spawn(run).expect("cannot start the timer thread");
        started.thread().clone()
    })
}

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
        shards().timers[usize::from(self.0)].lock()
    }

    #[inline]
    pub fn insert(self, deadline: Time, alarm: Alarm) -> AlarmPosition {
        let thread = timer_thread();
        let (position, is_first) = shards().insert(self, deadline, alarm);
        if is_first {
            thread.unpark();
        }
        position
    }
}

#[cfg(all(test, suspend_loom))]
mod models {
    use std::sync::Arc;
    use std::sync::atomic::AtomicBool;

    use loom::thread;

    use super::*;
    use crate::CompletableJob;

    /// The timer thread is woken for an earlier alarm, or else finds it in the look that is under way.
    #[test]
    fn an_alarm_against_a_look() {
        static HAS_RUNG: AtomicBool = AtomicBool::new(false);
        let model = || {
            HAS_RUNG.store(false, Relaxed);
            let (shards, job) = (Arc::new(Shards::new(2)), CompletableJob::new());
            let alarm = |ring| Alarm {
                target: job.coroutine().clone(),
                ring,
            };
            shards.insert(Shard(1), 1, alarm(|_| ()));
            let seen = shards.clone();
            let timer = thread::Builder::new()
                .stack_size(1 << 16)
                .spawn(move || seen.ring_due(1));
            let (_, wakes) = shards.insert(Shard(0), 2, alarm(|_| HAS_RUNG.store(true, Relaxed)));
            assert!(timer.unwrap().join().unwrap() <= 2 || wakes);
            shards.ring_due(2);
            assert!(HAS_RUNG.load(Relaxed));
        };
        loom::model(move || {
            thread::Builder::new()
                .stack_size(1 << 16)
                .spawn(model)
                .unwrap()
                .join()
                .unwrap()
        });
    }
}
