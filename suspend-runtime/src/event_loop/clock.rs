//! The two places where an alarm can wait: the thread's own event loop, and a shared timer thread.

use std::cell::RefCell;
use std::mem::{self, ManuallyDrop};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use super::timer_thread::Shard;
use super::timers::{Alarm, Place, Time, Timers, ring_all};
use crate::coroutine::{CoroutineRef, Here};
use crate::sync::per_thread;

/// Real deadlines are rounded up to this, so that close ones share a bucket and a wake-up.
const TICK: Time = 1_000_000;

fn nanoseconds(duration: Duration) -> Time {
    duration.as_nanos().try_into().unwrap_or(Time::MAX)
}

pub(super) fn real_now() -> Time {
    static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);
    nanoseconds(EPOCH.elapsed())
}

fn round_up(deadline: Time) -> Time {
    deadline.checked_next_multiple_of(TICK).unwrap_or(Time::MAX)
}

struct Local {
    timers: Timers,
    /// The time, if it is virtual.
    frozen: Option<Time>,
}

/// Drops the thread's alarms when it ends. The clock has no destructor of its own, so that those of
/// other thread-locals can still use it.
struct Release;

per_thread! {
    static LOCAL: ManuallyDrop<RefCell<Local>> =
        ManuallyDrop::new(RefCell::new(Local { timers: Timers::new(), frozen: None }));
    static RELEASE: Release = Release;
}

impl Drop for Release {
    fn drop(&mut self) {
        drop(local(|local| {
            mem::replace(&mut local.timers, Timers::new())
        }));
    }
}

#[inline(always)]
fn local<R>(operation: impl FnOnce(&mut Local) -> R) -> R {
    LOCAL.with(|local| operation(&mut local.borrow_mut()))
}

/// Where an alarm waits.
#[derive(Clone, Copy)]
pub(crate) enum Clock {
    /// In this thread's event loop.
    Local,
    /// On the timer thread, which is started on first use.
    Shared,
}

impl Clock {
    #[inline]
    pub fn set(self, after: Duration, alarm: Alarm) -> Key {
        let after = nanoseconds(after);
        let real_deadline = || round_up(real_now().saturating_add(after));
        let shard = matches!(self, Self::Shared).then(Shard::of_this_thread);
        let place = match shard {
            None => local(|local| {
                let virtual_deadline = local.frozen.map(|now| now.saturating_add(after));
                let deadline = virtual_deadline.unwrap_or_else(real_deadline);
                local.timers.insert(deadline, alarm)
            }),
            Some(shard) => shard.insert(real_deadline(), alarm),
        };
        if shard.is_none() {
            let _ = RELEASE.try_with(|_| ());
            // A coroutine can run outside the loop's turn, while that sleeps until a later time.
            Here::get().rouse();
        }
        Key { place, shard }
    }
}

/// Stands for an alarm, together with its target. That of a local one is valid on its thread only.
#[derive(Clone, Copy)]
pub(crate) struct Key {
    place: Place,
    shard: Option<Shard>,
}

impl Key {
    #[inline(always)]
    fn with_timers<R>(self, operation: impl FnOnce(&mut Timers) -> R) -> R {
        match self.shard {
            None => local(|local| operation(&mut local.timers)),
            Some(shard) => operation(&mut shard.lock()),
        }
    }

    #[inline]
    pub fn is_set(self, target: &CoroutineRef) -> bool {
        self.with_timers(|timers| timers.contains(self.place, target))
    }

    /// Does nothing if the alarm has rung.
    #[inline]
    pub fn unset(self, target: &CoroutineRef) {
        drop(self.with_timers(|timers| timers.remove(self.place, target)));
    }
}

/// Rings the alarms of this thread that are due.
#[inline]
pub(super) fn ring_due() {
    if local(|local| !local.timers.is_empty()) {
        let now = virtual_now().unwrap_or_else(real_now);
        while let Some(mut alarms) = local(|local| local.timers.take_due(now)) {
            ring_all(&mut alarms);
            local(|local| local.timers.recycle(alarms));
        }
    }
}

/// How long this thread may sleep before its next alarm. Virtual time jumps there instead.
pub(super) fn time_to_sleep() -> Option<Duration> {
    local(|local| {
        let deadline = local.timers.next_deadline()?;
        match &mut local.frozen {
            // `Duration::MAX` means for ever, even here.
            Some(_) if deadline == Time::MAX => None,
            Some(now) => {
                *now = deadline.max(*now);
                Some(Duration::ZERO)
            }
            None => Some(Duration::from_nanos(deadline.saturating_sub(real_now()))),
        }
    })
}

/// This thread's time in nanoseconds, if it is virtual.
pub(crate) fn virtual_now() -> Option<Time> {
    local(|local| local.frozen)
}

/// Makes this thread's time virtual, starting at zero, until it is dropped.
pub(crate) struct VirtualTime {
    /// The clock from before, which stands still meanwhile.
    outer: Option<Local>,
}

impl VirtualTime {
    pub fn start() -> Self {
        let fresh = Local {
            timers: Timers::new(),
            frozen: Some(0),
        };
        Self {
            outer: Some(local(|local| mem::replace(local, fresh))),
        }
    }
}

impl Drop for VirtualTime {
    /// Virtual deadlines mean nothing on the real clock, so the alarms that are left ring now.
    fn drop(&mut self) {
        let Some(outer) = self.outer.take() else {
            return;
        };
        let mut left = local(|local| mem::replace(local, outer)).timers;
        while let Some(mut alarms) = left.take_due(Time::MAX) {
            ring_all(&mut alarms);
        }
    }
}
