//! Time limits.

use std::error::Error;
use std::time::Duration;
use std::{fmt, io};

use super::nested::Nesting;
use crate::coroutine::{Call, CoroutineRef, Current, Here, state};
use crate::event_loop::{Alarm, Clock, virtual_now};
use crate::job::flag;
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
/// A block that never suspends keeps its value even if it is late. With a zero limit it does not run.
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
    let this = Current::of(&cont).unrestricted();
    if limit.is_zero() {
        return cont.ready(Err(Timeout));
    }
    // A worker may be too busy with this very block to ring its own alarms.
    let is_local = virtual_now().is_some()
        || this.state.has(state::QUEUES_AT_HOME) && !Here::get().is_worker();
    let clock = if is_local {
        Clock::Local
    } else {
        Clock::Shared
    };
    let body = Call {
        closure: block.into_suspending(),
        prepare: |_: Current<'_>| Ok(()),
    };
    let nested = Nesting::under(&cont).create(body);
    let target = nested.deferred.coroutine().lease();
    let key = clock.set(
        limit,
        Alarm {
            target,
            ring: time_out,
        },
    );
    nested.run(cont, move |job, suspended| {
        key.unset(job.coroutine());
        let timed_out = job.has(flag::TIMED_OUT);
        match job.into_parts() {
            (_, Some(failure)) if failure.is_panic() || !timed_out => Err(failure),
            (Some(value), _) if !(timed_out && suspended) => Ok(Ok(value)),
            _ => Ok(Err(Timeout)),
        }
    })
}
