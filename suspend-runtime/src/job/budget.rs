//! The budget that makes a coroutine yield when many waits in a row have been ready at once.

use std::task::Poll;

use suspend_core::raw::{FirstPoll, wait};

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

/// Returns `value`, after a yield if the budget has run out.
#[inline]
pub(crate) fn ready_unless_greedy<'c, X, T: 'c>(cont: Cont<'c, X>, value: T) -> Outcome<'c, T> {
    let mut value = Some(value);
    wait(cont, first_poll(), move |_| {
        Poll::Ready(Ok(value.take().expect("it is polled once")))
    })
}
