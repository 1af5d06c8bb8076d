//! The budget that makes a coroutine yield when many waits in a row have been ready at once.

use std::task::Poll;

use suspend_core::raw::{Current, FirstPoll, wait};

use super::cancellation::check;
use super::{ensure_active, yield_now};
use crate::task::Running;
use crate::task::thread::here;
use crate::{Cont, Outcome};

/// Counts a wait that may be ready at once. When the thread's budget has run out, it yields first.
#[inline(always)]
pub(crate) fn first_poll() -> FirstPoll {
    match here(|here| here.spend_budget()) {
        true => FirstPoll::Now,
        false => FirstPoll::AfterOthers,
    }
}

/// Returns what `then` gives. If the budget has run out, a cancellable yield comes first.
#[inline]
pub(crate) fn ready_unless_greedy<'c, X, T: 'c>(
    cont: Cont<'c, X>,
    mut then: impl FnMut() -> T + 'c,
) -> Outcome<'c, T> {
    match first_poll() {
        FirstPoll::Now => cont.ready(then()),
        later => wait(cont, later, move |this| {
            Poll::Ready(check(this).map(|()| then()))
        }),
    }
}

/// As [`ensure_active`], but it also counts as a wait that was ready. After a budget of those, it lets
/// other coroutines run, as [`yield_now`] does. It suits a long loop that shares its thread.
///
/// ```
/// # use std::time::Duration;
/// # use suspend_runtime::{consume_budget, prelude::*, select};
/// #[suspend]
/// fn compute() {
///     loop {
///         consume_budget().suspend;
///     }
/// }
///
/// # #[suspend(blocking)] fn main() {
/// select! {
///     () = compute().suspend => unreachable!(),
///     () = delay(Duration::from_millis(1)).suspend => (),
/// }
/// # }
/// ```
#[suspend_macro::suspends_by_hand]
#[inline(always)]
pub fn consume_budget<'c>(cont: Cont<'c>) -> Outcome<'c, ()> {
    if here(|here| here.spend_budget()) || Running::of(Current::of(&cont)).is_none() {
        ensure_active(cont)
    } else {
        yield_now(cont)
    }
}
