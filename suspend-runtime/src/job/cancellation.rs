//! Asking for the cancellation of the running coroutine, and the two waits that only a cancellation or a turn of the queue ends.

use std::task::Poll;

use suspend_core::expansion::Never;
use suspend_core::raw::{Current, FirstPoll, Suspension, fail, wait};

use super::Job;
use super::attaching::{Asking, cancellation_of_running};
use crate::flag;
use crate::task::Running;
use crate::{Cont, Failure, Outcome, or_fail};

/// The cancellation of the running coroutine, if there is one.
#[inline(always)]
pub(crate) fn check(this: Current<'_>) -> Result<(), Failure> {
    check_as(this, Asking::Exactly)
}

/// As [`check`], before a wait that may be ready at once.
#[inline(always)]
pub(crate) fn check_before_wait(this: Current<'_>) -> Result<(), Failure> {
    check_as(this, Asking::ToWait)
}

#[inline(always)]
pub(crate) fn check_as(this: Current<'_>, asking: Asking) -> Result<(), Failure> {
    if this.state.has(flag::CANCELLED | flag::UNATTACHED)
        && let Some(cancellation) = cancellation(this, asking)
    {
        return Err(cancellation);
    }
    Ok(())
}

#[inline(never)]
fn cancellation(this: Current<'_>, asking: Asking) -> Option<Failure> {
    match this.state.has(flag::CANCELLED) {
        true => Some(Job::of(this)?.failure()?.into_cancellation()),
        false => cancellation_of_running(asking),
    }
}

/// Whether the calling coroutine has not been cancelled. It never suspends.
///
/// ```
/// # use suspend_runtime::prelude::*;
/// # #[suspend(blocking)] fn main() {
/// assert!(is_active().suspend);
/// # }
/// ```
#[suspend_macro::suspends_by_hand]
#[inline]
pub fn is_active<'c>(cont: Cont<'c>) -> Outcome<'c, bool> {
    let active = check(Current::of(&cont)).is_ok();
    cont.ready(active)
}

/// Ends the calling coroutine here if it has been cancelled. It costs one load, so it suits the
/// inner loop of a computation.
///
/// ```
/// # use suspend_runtime::prelude::*;
/// #[suspend]
/// fn sum(numbers: &[u64]) -> u64 {
///     let mut total = 0;
///     for number in numbers {
///         ensure_active().suspend;
///         total += number;
///     }
///     total
/// }
/// # #[suspend(blocking)] fn main() { assert_eq!(sum(&[1, 2]).suspend, 3); }
/// ```
#[suspend_macro::suspends_by_hand]
#[inline]
pub fn ensure_active<'c>(cont: Cont<'c>) -> Outcome<'c, ()> {
    or_fail(check(Current::of(&cont)), cont)
}

/// Lets the other coroutines that are queued on the dispatcher run first. It is cancellable.
///
/// ```
/// # use suspend_runtime::prelude::*;
/// # #[suspend(blocking)] fn main() {
/// let started = std::cell::Cell::new(false);
/// coroutine_scope(|scope| {
///     scope.local().launch(|| started.set(true));
///     yield_now().suspend;
///     assert!(started.get());
/// })
/// .suspend;
/// # }
/// ```
#[suspend_macro::suspends_by_hand]
#[inline(always)]
#[track_caller]
pub fn yield_now<'c>(cont: Cont<'c>) -> Outcome<'c, ()> {
    // Out of line, so that a caller stays small enough to be inlined itself.
    #[inline(never)]
    #[track_caller]
    fn suspend<'c>(cont: Cont<'c>) -> Suspension<'c, ()> {
        Suspension::of(match check(Running::calling(&cont).coroutine) {
            Ok(()) => wait(cont, FirstPoll::AfterOthers, |this| {
                Poll::Ready(check(this))
            }),
            Err(cancellation) => fail(cont, cancellation),
        })
    }
    suspend(cont).into_outcome()
}

/// Suspends until the coroutine is cancelled, and so never returns. It fits wherever a value is expected.
///
/// ```
/// # use suspend_runtime::prelude::*;
/// # #[suspend(blocking)] fn main() {
/// coroutine_scope(|scope| {
///     let server = scope.launch(|| await_cancellation().suspend);
///     server.cancel_and_join().suspend;
/// })
/// .suspend;
/// # }
/// ```
#[suspend_macro::suspends_by_hand]
#[inline]
#[track_caller]
pub fn await_cancellation<'c>(cont: Cont<'c>) -> Outcome<'c, Never> {
    Running::calling(&cont);
    wait(cont, FirstPoll::Now, |this| {
        check(this)?;
        Poll::Pending
    })
}
