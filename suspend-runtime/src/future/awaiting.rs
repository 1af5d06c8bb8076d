//! Futures in coroutines: what `.await` expands to.

use std::pin::Pin;
use std::task::{Context, Poll};

use suspend_core::raw::{Current, FirstPoll, Suspension, fail, wait_outside};

use crate::job::budget::first_poll;
use crate::job::cancellation::{check, check_before_wait};
use crate::task::Running;
use crate::task::thread::here;
use crate::{Cont, Outcome, tokio_runtime};

#[inline(always)]
fn poll_in<T>(this: Running<'_>, poll: impl FnOnce(&mut Context<'_>) -> Poll<T>) -> Poll<T> {
    let polled = tokio_runtime::with_budget(|| poll(&mut Context::from_waker(&this.waker())));
    if polled.is_pending() {
        tokio_runtime::note_pending(this.coroutine);
    }
    polled
}

/// Suspends until `poll` is ready or the coroutine is cancelled. That is checked first, so a value
/// leaves a channel only for a coroutine that goes on to run with it.
#[cfg_attr(not(debug_assertions), inline(always))]
#[track_caller]
pub(crate) fn wait_cancellably<'c, X, T>(
    cont: Cont<'c, X>,
    mut poll: impl FnMut(&mut Context<'_>) -> Poll<T> + 'c,
) -> Outcome<'c, T> {
    #[inline(never)]
    fn suspend<'c, X, T>(
        cont: Cont<'c, X>,
        first_poll: FirstPoll,
        mut poll: impl FnMut(&mut Context<'_>) -> Poll<T> + 'c,
    ) -> Suspension<'c, T> {
        Suspension::of(wait_outside(cont, first_poll, move |this| {
            check(this)?;
            poll_in(Running::expect(this), &mut poll).map(Ok)
        }))
    }

    // Only the poll here can give a value, which so stays in registers.
    let this = Running::calling(&cont);
    let mut next = FirstPoll::AfterOthers;
    if here(|here| here.spend_budget()) {
        if let Err(cancellation) = check_before_wait(this.coroutine) {
            drop(poll);
            return fail(cont, cancellation);
        }
        if let Poll::Ready(value) = poll_in(this, &mut poll) {
            drop(poll);
            return cont.ready(value);
        }
        next = FirstPoll::WhenWoken;
    }
    suspend(cont, next, poll).into_outcome()
}

/// Suspends until `poll` is ready. It is `poll_fn(poll).await`, but pins nothing, so the caller needs
/// no frame on the heap unless it does suspend.
///
/// It is cancellable. That is checked before each poll, so a value that `poll` gives is never dropped.
///
/// ```
/// # use suspend_runtime::{poll_until_ready, prelude::*};
/// # use futures::{FutureExt, channel::oneshot};
/// # #[suspend(blocking)] fn main() {
/// let (sender, mut receiver) = oneshot::channel();
/// std::thread::spawn(|| sender.send(42));
/// assert_eq!(poll_until_ready(|context| receiver.poll_unpin(context)).suspend, Ok(42));
/// # }
/// ```
#[suspend_macro::suspends_by_hand]
#[inline(always)]
#[track_caller]
pub fn poll_until_ready<'c, T>(
    poll: impl FnMut(&mut Context<'_>) -> Poll<T> + 'c,
    cont: Cont<'c>,
) -> Outcome<'c, T> {
    wait_cancellably(cont, poll)
}

/// As [`await_future`], for a future that may await nothing. It can be cancelled only once it waits.
#[inline]
#[track_caller]
pub fn await_unless_ready<'c, F: Future>(
    mut future: Pin<&'c mut F>,
    cont: Cont<'c>,
) -> Outcome<'c, F::Output> {
    let mut is_first = true;
    let is_task = Running::of(Current::of(&cont)).is_some();
    let start = if is_task {
        first_poll()
    } else {
        FirstPoll::Now
    };
    wait_outside(cont, start, move |this| {
        if !std::mem::take(&mut is_first) {
            check_before_wait(this)?;
        }
        let polled = match Running::of(this) {
            Some(this) => poll_in(this, |context| future.as_mut().poll(context)),
            None => future
                .as_mut()
                .poll(&mut Context::from_waker(std::task::Waker::noop())),
        };
        if polled.is_pending() {
            check(Running::expect(this).coroutine)?;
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
