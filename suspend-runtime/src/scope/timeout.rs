//! Time limits.

use std::error::Error;
use std::task::Poll;
use std::time::Duration;
use std::{fmt, io};

use suspend_core::raw::{CoroutineRef, wait};

use super::borrowing::run_block;
use super::setup::context_of_block;
use crate::flag;
use crate::job::budget::first_poll;
use crate::task::Running;
use crate::time::{Alarm, AlarmKey, AnyAlarmKey, Clock, Instant, Purpose, TICK, now, now_for};
use crate::{Block, Cont, Failure, Job, Outcome};

/// The error of [`with_timeout`]. It converts to an `io::Error` of the kind `TimedOut`.
///
/// ```
/// # use suspend_runtime::prelude::*;
/// assert_eq!(std::io::Error::from(Timeout).kind(), std::io::ErrorKind::TimedOut);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Timeout;

impl fmt::Display for Timeout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("timed out")
    }
}

impl Error for Timeout {}

impl From<Timeout> for io::Error {
    fn from(_: Timeout) -> Self {
        io::ErrorKind::TimedOut.into()
    }
}

fn time_out(job: &CoroutineRef) {
    Job::from_coroutine(job.clone()).cancel_tree(Failure::timeout(), flag::TIMED_OUT);
}

/// Runs `block`, and cancels it after `limit`. It returns when the block has ended, with its value
/// or with [`Timeout`], and never cancels the caller.
///
/// A value that the block has returned is kept even if it is late, so a message that it has received is
/// never lost. With a zero limit it does not run. If the block's first wait is ready at once, it goes
/// through even after the limit.
///
/// ```
/// # use std::time::Duration;
/// # use suspend_runtime::prelude::*;
/// # #[suspend(blocking)] fn main() {
/// let never = || await_cancellation().suspend;
/// assert_eq!(with_timeout(Duration::from_millis(2), never).suspend, Err(Timeout));
/// # }
/// ```
#[suspend_macro::suspends_by_hand]
#[track_caller]
pub fn with_timeout<'c, T: 'c>(
    limit: Duration,
    block: impl Block<T> + 'c,
    cont: Cont<'c, (Duration,)>,
) -> Outcome<'c, Result<T, Timeout>> {
    limited(limit, block, cont)
}

/// As [`with_timeout`], until [`now`] has reached `deadline`. Several calls can share one deadline.
///
/// ```
/// # use std::time::Duration;
/// # use suspend_runtime::{now, prelude::*, with_deadline};
/// # run_test(suspending!(|| {
/// let deadline = now() + Duration::from_secs(3);
/// let step = || with_deadline(deadline, || delay(Duration::from_secs(2)).suspend).suspend;
/// assert_eq!([step().suspend, step().suspend], [Ok(()), Err(Timeout)]);
/// # }));
/// ```
#[suspend_macro::suspends_by_hand]
#[track_caller]
pub fn with_deadline<'c, T: 'c>(
    deadline: Instant,
    block: impl Block<T> + 'c,
    cont: Cont<'c, (Instant,)>,
) -> Outcome<'c, Result<T, Timeout>> {
    limited(deadline.saturating_duration_since(now()), block, cont)
}

#[inline(always)]
#[track_caller]
fn limited<'c, X, T: 'c>(
    limit: Duration,
    block: impl Block<T> + 'c,
    cont: Cont<'c, X>,
) -> Outcome<'c, Result<T, Timeout>> {
    let this = Running::calling(&cont);
    if limit.is_zero() {
        return wait(cont, first_poll(), |_| Poll::Ready(Ok(Err(Timeout))));
    }
    let start = now_for(this);
    run_block(
        (context_of_block(this), block),
        |block| set_limit(block, start, limit),
        |value| Ok(Ok(value)),
        |job, key| {
            key.inspect(|key| key.unset(job.coroutine()));
            let timed_out = job.has(flag::TIMED_OUT);
            match job.into_finished_work() {
                Err(failure) if timed_out && failure.is_cancellation() => Ok(Err(Timeout)),
                result => result.map(Ok),
            }
        },
        cont,
    )
}

/// Sets the alarm of a block that has begun at `start`, or cancels it if that time has come.
#[inline(never)]
fn set_limit(block: Running<'_>, start: Instant, limit: Duration) -> Option<AnyAlarmKey> {
    let (clock, job) = (Clock::of(block), block.coroutine.reference());
    let now = match clock {
        // The clock need not be read again. If the limit has passed, the block stays parked until the timer
        // thread rings the overdue alarm.
        Clock::Real if block.coroutine.has_stopped_to_wait() => start,
        _ => now_for(block),
    };
    let elapsed = now.saturating_duration_since(start);
    // Its alarm would have rung at the next tick, so even the shortest limit lets a block wait once.
    if elapsed >= limit.saturating_add(Duration::from_nanos(TICK)) {
        time_out(&job);
        return None;
    }
    let left = limit.saturating_sub(elapsed);
    let alarm = Alarm {
        target: job.clone(),
        ring: time_out,
    };
    Some(clock.set_alarm(block, Purpose::Timeout, Some(now), left, alarm))
}
