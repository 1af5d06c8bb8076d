//! Waiting for a time.

use std::task::Poll;
use std::time::Duration;

use suspend_core::raw::{FirstPoll, fail, wait};

use super::budget::ready_unless_greedy;
use super::cancellation::{check, check_before_wait};
use crate::task::{Running, route};
use crate::time::{Alarm, AlarmKey, AnyAlarmKey, Clock, Instant, Purpose, now};
use crate::{Cont, Outcome};

/// Suspends for at least `duration`, which the real clock rounds up to a millisecond. It is cancellable.
///
/// As in Kotlin, a zero duration returns at once even after a cancellation. A loop of those still ends, when the
/// budget of [`consume_budget`](crate::consume_budget) runs out.
///
/// ```
/// # use std::time::Duration;
/// # use suspend_runtime::prelude::*;
/// # #[suspend(blocking)] fn main() {
/// delay(Duration::from_millis(2)).suspend;
/// # }
/// ```
#[suspend_macro::suspends_by_hand]
#[track_caller]
pub fn delay<'c>(duration: Duration, cont: Cont<'c, (Duration,)>) -> Outcome<'c, ()> {
    sleep(duration, cont, || ())
}

/// As [`delay`], until [`now`] has reached `deadline`. It is cancellable even if that has passed.
///
/// ```
/// # use std::time::Duration;
/// # use suspend_runtime::{delay_until, now, prelude::*};
/// # run_test(suspending!(|| {
/// let deadline = now() + Duration::from_secs(5);
/// delay_until(deadline).suspend;
/// assert_eq!(now(), deadline);
/// # }));
/// ```
#[suspend_macro::suspends_by_hand]
#[track_caller]
pub fn delay_until<'c>(deadline: Instant, cont: Cont<'c, (Instant,)>) -> Outcome<'c, ()> {
    sleep_until(deadline, cont, || ())
}

#[inline(always)]
#[track_caller]
fn sleep_until<'c, X, T: Send + 'c>(
    deadline: Instant,
    cont: Cont<'c, X>,
    then: impl FnMut() -> T + 'c,
) -> Outcome<'c, T> {
    let left = deadline.saturating_duration_since(now());
    if left.is_zero()
        && let Err(cancellation) = check_before_wait(Running::calling(&cont).coroutine)
    {
        return fail(cont, cancellation);
    }
    sleep(left, cont, then)
}

/// Suspends for `duration`, and returns what `then` gives.
#[inline(always)]
#[track_caller]
fn sleep<'c, X, T: Send + 'c>(
    duration: Duration,
    cont: Cont<'c, X>,
    then: impl FnMut() -> T + 'c,
) -> Outcome<'c, T> {
    let this = Running::calling(&cont);
    if duration.is_zero() {
        return ready_unless_greedy(cont, then);
    }
    if let Err(cancellation) = check(this.coroutine) {
        return fail(cont, cancellation);
    }
    let target = this.coroutine.reference().clone();
    match Clock::of(this).set_alarm(
        this,
        Purpose::Delay,
        None,
        duration,
        Alarm {
            target,
            ring: route::wake,
        },
    ) {
        // Without the enum around it, this key fits in the coroutine's word, and so needs no allocation.
        AnyAlarmKey::Real(key) => wait_for_alarm(key, cont, then),
        key => wait_for_alarm(key, cont, then),
    }
}

#[inline(always)]
fn wait_for_alarm<'c, X, T>(
    key: impl AlarmKey + 'c,
    cont: Cont<'c, X>,
    mut then: impl FnMut() -> T + 'c,
) -> Outcome<'c, T> {
    wait(cont, FirstPoll::WhenWoken, move |this| {
        check(this).inspect_err(|_| key.unset(&this.reference()))?;
        match key.is_set(&this.reference()) {
            true => Poll::Pending,
            false => Poll::Ready(Ok(then())),
        }
    })
}

/// Ticks that are a fixed period apart, however long the work between them takes. See [`interval`].
///
/// ```
/// # use std::time::Duration;
/// let heartbeat: suspend_runtime::Interval = suspend_runtime::interval(Duration::from_secs(1));
/// ```
#[derive(Clone, Debug)]
pub struct Interval {
    next: Instant,
    period: Duration,
}

/// Ticks now and then after each `period`, on the clock of [`now`]. After a late tick, those that were
/// missed are skipped.
///
/// # Panics
///
/// If `period` is zero.
///
/// ```
/// # use std::time::Duration;
/// # use suspend_runtime::{interval, prelude::*, virtual_time};
/// # run_test(suspending!(|| {
/// let mut seconds = interval(Duration::from_secs(1));
/// for _ in 0..3 {
///     seconds.tick().suspend;
///     delay(Duration::from_millis(300)).suspend;
/// }
/// assert_eq!(virtual_time(), Duration::from_millis(2300));
/// # }));
/// ```
#[track_caller]
pub fn interval(period: Duration) -> Interval {
    assert!(!period.is_zero(), "the period must not be zero");
    Interval {
        next: now(),
        period,
    }
}

impl Interval {
    /// Suspends until the next tick, and returns when that was due. A call that is cancelled leaves the
    /// tick to the next.
    ///
    /// ```
    /// # use std::time::Duration;
    /// # use suspend_runtime::{interval, prelude::*};
    /// # run_test(suspending!(|| {
    /// let mut hours = interval(Duration::from_secs(3600));
    /// let (first, second) = (hours.tick().suspend, hours.tick().suspend);
    /// assert_eq!(second - first, Duration::from_secs(3600));
    /// # }));
    /// ```
    #[suspend_macro::suspends_by_hand]
    #[track_caller]
    pub fn tick<'c, 's>(&'s mut self, cont: Cont<'c, (&'s (),)>) -> Outcome<'c, Instant> {
        sleep_until(self.next, cont, || {
            let (due, now) = (self.next, now());
            let late = now.saturating_duration_since(due).as_nanos() % self.period.as_nanos();
            let last = now.max(due) - Duration::from_nanos_u128(late);
            // A period that overflows the clock means for ever.
            let far = || last + Duration::from_secs(u32::MAX.into());
            self.next = last.checked_add(self.period).unwrap_or_else(far);
            due
        })
    }
}
