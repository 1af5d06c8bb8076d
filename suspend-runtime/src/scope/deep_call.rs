//! The `deep_call` of `suspend_core`, for a recursion that also passes through blocks.

use std::task::Poll;

use suspend_core::raw::{Current, FirstPoll, wait};

use crate::task::{Running, with_running_chain};
use crate::{Block, Cont, Outcome, suspend};

/// How many blocks may be on the native stack at a `deep_call`.
const MOST_NESTED_BLOCKS: usize = 32;

/// Moves the calls in progress to the heap, and runs `block` on an empty native stack.
///
/// A recursion that passes through here is limited by memory, in any coroutine. That includes functions
/// with different signatures that call each other, and the blocks of scopes and timeouts, but not the branches
/// of `select!` and `join!`. It lets other coroutines run only if 32 blocks have begun since the last suspension.
///
/// ```
/// # use suspend_runtime::prelude::*;
/// #[suspend]
/// fn is_even(n: u32) -> bool {
///     n == 0 || !deep_call(|| is_even(n - 1).suspend).suspend
/// }
///
/// # #[suspend(blocking)] fn main() {
/// assert!(is_even(100_000).suspend);
/// # }
/// ```
#[suspend(crate = crate)]
pub fn deep_call<T>(block: impl Block<T>) -> T {
    leave_nested_blocks().suspend;
    suspend_core::deep_call(block).suspend
}

/// A block starts on its caller's native stack, and only a suspension takes it off. So this yields if many are there.
#[inline]
fn leave_nested_blocks(cont: Cont<'_>) -> Outcome<'_, ()> {
    let is_deep = Running::of(Current::of(&cont)).is_some()
        && with_running_chain(|mut chain| chain.nth(MOST_NESTED_BLOCKS).is_some());
    match is_deep {
        true => wait(cont, FirstPoll::AfterOthers, |_| Poll::Ready(Ok(()))),
        false => cont.ready(()),
    }
}
