//! Waits that a cancellation ends.

use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use super::Job;
use super::node::flag;
use crate::coroutine::{CoroutineRef, Current, Here, Pause, fail, pause, state, wait};
use crate::event_loop::{Alarm, Clock, virtual_now};
use crate::{Cont, Failure, Outcome, or_fail};

/// The cancellation of the running coroutine, if there is one.
#[inline(always)]
pub(crate) fn check(this: Current<'_>) -> Result<(), Failure> {
    #[cold]
    fn cancellation(this: Current<'_>) -> Failure {
        let cause = Job::of(this).and_then(|job| job.failure());
        cause
            .expect("a cancelled job has a cause")
            .into_cancellation()
    }
    if this.state.has(flag::CANCELLED) {
        Err(cancellation(this))
    } else {
        Ok(())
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
    let active = !Current::of(&cont).state.has(flag::CANCELLED);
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
    fn suspend<'c>(cont: Cont<'c>) -> Outcome<'c, ()> {
        match check(Current::of(&cont).unrestricted()) {
            Ok(()) => pause(cont, Pause::ForOthers, |this| Poll::Ready(check(this))),
            Err(cancellation) => fail(cont, cancellation),
        }
    }
    let outcome = suspend(cont);
    // SAFETY: both arms return the sentinel.
    unsafe { std::hint::assert_unchecked(outcome.is_suspended()) };
    outcome
}

/// Suspends for at least `duration`, rounded up to a millisecond. It is cancellable, except that a
/// zero duration returns at once.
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
    let this = Current::of(&cont).unrestricted();
    if duration.is_zero() {
        return cont.ready(());
    }
    if let Err(cancellation) = check(this) {
        return fail(cont, cancellation);
    }
    let is_local = this.state.has(state::QUEUES_AT_HOME) || virtual_now().is_some();
    assert!(
        is_local || this.context.has_interceptor() || Here::get().loops() > 0,
        "`delay` needs a dispatcher in the coroutine's context, or an event loop on its thread"
    );
    let alarm = Alarm {
        target: this.reference().lease(),
        ring: CoroutineRef::wake,
    };
    let clock = if is_local {
        Clock::Local
    } else {
        Clock::Shared
    };
    let key = clock.set(duration, alarm);
    pause(cont, Pause::UntilWoken, move |this| {
        check(this).inspect_err(|_| key.unset(&this.reference()))?;
        match key.is_set(&this.reference()) {
            true => Poll::Pending,
            false => Poll::Ready(Ok(())),
        }
    })
}

/// Suspends until the coroutine is cancelled, and so never returns.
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
pub fn await_cancellation<'c>(cont: Cont<'c>) -> Outcome<'c, ()> {
    wait_cancellably(cont, |_| Poll::Pending)
}

/// Suspends until `poll` is ready or the coroutine is cancelled, which is checked first.
#[inline(always)]
#[track_caller]
pub(crate) fn wait_cancellably<'c, X, T>(
    cont: Cont<'c, X>,
    mut poll: impl FnMut(&mut Context<'_>) -> Poll<T> + 'c,
) -> Outcome<'c, T> {
    Current::of(&cont).unrestricted();
    wait(cont, move |this| {
        check(this)?;
        poll(&mut Context::from_waker(&this.waker())).map(Ok)
    })
}

/// As [`await_future`], for a future that may await nothing. It can be cancelled only once it waits.
#[inline]
#[track_caller]
pub fn await_unless_ready<'c, F: Future>(
    mut future: Pin<&'c mut F>,
    cont: Cont<'c>,
) -> Outcome<'c, F::Output> {
    let mut is_first = true;
    wait(cont, move |this| {
        if !std::mem::take(&mut is_first) {
            check(this)?;
        }
        let polled = future
            .as_mut()
            .poll(&mut Context::from_waker(&this.waker()));
        if polled.is_pending() {
            check(this.unrestricted())?;
        }
        polled.map(Ok)
    })
}

/// What `future.await` expands to.
#[inline]
#[track_caller]
pub fn await_future<'c, F: Future>(
    mut future: Pin<&'c mut F>,
    cont: Cont<'c>,
) -> Outcome<'c, F::Output> {
    wait_cancellably(cont, move |context| future.as_mut().poll(context))
}
