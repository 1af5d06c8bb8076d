//! The choice of where an alarm waits, and the key that finds it again.

use std::sync::Arc;
use std::time::Duration;

use suspend_core::raw::CoroutineRef;

use super::tick_clock::{TickClock, Unit};
use super::timer_thread::Shard;
use super::timers::{Alarm, AlarmPosition, Time, Timers, ring_all};
use super::virtual_clock::VirtualClock;
use super::{Instant, nanoseconds, real_now, real_time};
use crate::dispatch::tick_clock_of;
use crate::task::thread::here;
use crate::task::{Route, Running};
use crate::tokio_runtime::PausedAlarm;

/// Real deadlines are rounded up to this, so that close ones share a bucket and a wake-up.
pub(crate) const TICK: Time = 1_000_000;

/// Finds an alarm again, given the alarm's target.
pub(crate) trait AlarmKey: Send {
    fn is_set(&self, target: &CoroutineRef) -> bool;
    /// Does nothing if the alarm has rung.
    fn unset(&self, target: &CoroutineRef);
}

pub(crate) enum AnyAlarmKey {
    Real(RealKey),
    Virtual(Arc<VirtualClock>, Purpose, AlarmPosition),
    Ticked(Arc<TickClock>, Unit, AlarmPosition),
    /// On tokio's clock, which a test has paused.
    Paused(PausedAlarm),
}

/// Without a shard, the alarm is in the thread's event loop, and the key is valid only there.
#[derive(Clone, Copy)]
pub(crate) struct RealKey {
    position: AlarmPosition,
    shard: Option<Shard>,
}

/// What an alarm is for.
#[derive(Clone, Copy)]
pub(crate) enum Purpose {
    Delay,
    /// It has to ring even while its block keeps the thread busy.
    Timeout,
}

/// The clock that a coroutine follows.
pub(crate) enum Clock {
    Real,
    Virtual(Arc<VirtualClock>),
    Ticked(Arc<TickClock>),
    Paused,
}

impl Clock {
    #[inline(always)]
    pub fn of(this: Running<'_>) -> Self {
        if let Some(clock) = tick_clock_of(this) {
            Self::Ticked(clock)
        } else if let Some(clock) = VirtualClock::current() {
            Self::Virtual(clock)
        } else if this.task().route == Route::Host && PausedAlarm::applies() {
            Self::Paused
        } else {
            Self::Real
        }
    }

    /// Sets an alarm for `this`. `now` saves reading the real clock, if the caller has done that.
    #[inline(always)]
    pub fn set_alarm(
        self,
        this: Running<'_>,
        purpose: Purpose,
        now: Option<Instant>,
        after: Duration,
        alarm: Alarm,
    ) -> AnyAlarmKey {
        match self {
            Self::Real => {
                let now = now.map_or_else(real_now, real_time);
                set_real_alarm(this, purpose, now.saturating_add(nanoseconds(after)), alarm)
            }
            Self::Virtual(clock) => {
                let position = clock.insert(purpose, after, alarm);
                AnyAlarmKey::Virtual(clock, purpose, position)
            }
            Self::Ticked(clock) => {
                let position = clock.insert_after(after, alarm);
                AnyAlarmKey::Ticked(clock, Unit::Nanoseconds, position)
            }
            Self::Paused => AnyAlarmKey::Paused(PausedAlarm::set(after, alarm)),
        }
    }
}

#[inline(always)]
fn set_real_alarm(
    this: Running<'_>,
    purpose: Purpose,
    deadline: Time,
    alarm: Alarm,
) -> AnyAlarmKey {
    let deadline = deadline.checked_next_multiple_of(TICK).unwrap_or(Time::MAX);
    AnyAlarmKey::Real(match (purpose, this.task().route) {
        (Purpose::Delay, Route::Home) => here(|here| {
            let position = here.timers.borrow_mut().insert(deadline, alarm);
            // A coroutine can run outside the loop's turn, while that sleeps until a later time.
            here.wake_own_loop();
            RealKey {
                position,
                shard: None,
            }
        }),
        _ => {
            let shard = Shard::of_this_thread();
            RealKey {
                position: shard.insert(deadline, alarm),
                shard: Some(shard),
            }
        }
    })
}

impl RealKey {
    #[inline(always)]
    fn with_timers<R>(self, operation: impl FnOnce(&mut Timers) -> R) -> R {
        match self.shard {
            None => here(|here| operation(&mut here.timers.borrow_mut())),
            Some(shard) => operation(&mut shard.lock()),
        }
    }
}

impl AlarmKey for RealKey {
    #[inline]
    fn is_set(&self, target: &CoroutineRef) -> bool {
        self.with_timers(|timers| timers.contains(self.position, target))
    }

    #[inline]
    fn unset(&self, target: &CoroutineRef) {
        drop(self.with_timers(|timers| timers.remove(self.position, target)));
    }
}

impl AlarmKey for AnyAlarmKey {
    fn is_set(&self, target: &CoroutineRef) -> bool {
        match self {
            Self::Real(key) => key.is_set(target),
            Self::Virtual(clock, _, position) => clock.contains(*position, target),
            Self::Ticked(clock, unit, position) => clock.contains(*unit, *position, target),
            Self::Paused(alarm) => alarm.is_set(),
        }
    }

    #[inline]
    fn unset(&self, target: &CoroutineRef) {
        match self {
            Self::Real(key) => key.unset(target),
            Self::Virtual(clock, purpose, position) => clock.remove(*purpose, *position, target),
            Self::Ticked(clock, unit, position) => clock.remove(*unit, *position, target),
            Self::Paused(alarm) => alarm.unset(),
        }
    }
}

/// Rings the alarms of this thread's event loop that are due.
#[inline]
pub(crate) fn ring_due() {
    if here(|here| !here.timers.borrow().is_empty()) {
        let now = real_now();
        while let Some(mut alarms) = here(|here| here.timers.borrow_mut().take_due(now)) {
            ring_all(&mut alarms);
            here(|here| here.timers.borrow_mut().recycle(alarms));
        }
    }
}

/// How long this thread's event loop may sleep before its next real alarm.
pub(crate) fn time_to_sleep() -> Option<Duration> {
    let deadline = here(|here| here.timers.borrow().next_deadline())?;
    Some(Duration::from_nanos(deadline.saturating_sub(real_now())))
}
