//! Alarms, and the clocks that ring them.

mod clock;
mod tick_clock;
#[cfg_attr(
    all(target_arch = "wasm32", target_os = "unknown"),
    path = "js_timers.rs"
)]
mod timer_thread;
mod timers;
mod virtual_clock;

use std::sync::LazyLock;
use std::time::Duration;
#[cfg(not(all(target_arch = "wasm32", target_os = "unknown")))]
pub(crate) use std::time::Instant;

pub(crate) use clock::{AlarmKey, AnyAlarmKey, Clock, Purpose, TICK, ring_due, time_to_sleep};
pub(crate) use tick_clock::{TickClock, Unit};
use timers::Time;
pub(crate) use timers::{Alarm, Timers};
pub(crate) use virtual_clock::{RealWork, VirtualClock, VirtualTime};
// The `Instant` of the standard library panics on `wasm32-unknown-unknown`.
#[cfg(all(target_arch = "wasm32", target_os = "unknown"))]
pub(crate) use web_time::Instant;

use crate::task::{Route, Running, with_running};

fn nanoseconds(duration: Duration) -> Time {
    duration.as_nanos().try_into().unwrap_or(Time::MAX)
}

fn real_time(instant: Instant) -> Time {
    static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);
    nanoseconds(instant.saturating_duration_since(*EPOCH))
}

fn real_now() -> Time {
    real_time(Instant::now())
}

/// The time that [`delay`](crate::delay) and timeouts follow: that of a [`TickLoop`](crate::TickLoop)
/// or of [`run_test`](crate::run_test), that of a paused tokio clock in a `#[suspend] async fn`, or else the
/// real one. On `wasm32-unknown-unknown` it is a `web_time::Instant`.
///
/// ```
/// # use std::time::Duration;
/// # use suspend_runtime::prelude::*;
/// run_test(suspending!(|| {
///     let start = suspend_runtime::now();
///     delay(Duration::from_secs(60)).suspend;
///     assert_eq!(suspend_runtime::now() - start, Duration::from_secs(60));
/// }));
/// ```
pub fn now() -> Instant {
    with_running(now_for).unwrap_or_else(|| match VirtualClock::current() {
        Some(clock) => clock.now(),
        None => crate::tokio_runtime::now(),
    })
}

/// The time on the clock that `this` follows.
#[inline]
pub(crate) fn now_for(this: Running<'_>) -> Instant {
    if let Some(clock) = crate::dispatch::tick_clock_of(this) {
        return clock.now();
    }
    match VirtualClock::current() {
        Some(clock) => clock.now(),
        None if this.task().route == Route::Host => crate::tokio_runtime::now(),
        None => Instant::now(),
    }
}

/// How much virtual time has passed since [`run_test`](crate::run_test) began.
///
/// # Panics
///
/// On a thread that is not inside `run_test`.
///
/// ```
/// # use suspend_runtime::prelude::*;
/// assert!(run_test(|| suspend_runtime::virtual_time()).is_zero());
/// ```
#[track_caller]
pub fn virtual_time() -> Duration {
    let clock = VirtualClock::current();
    clock
        .expect("time is virtual only inside `run_test`")
        .elapsed()
}
