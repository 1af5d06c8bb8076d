//! Recursion whose frames are on the heap.

use core::convert::Infallible;
use core::fmt;

use super::{Step, Yielder};
use crate::coroutine::{Stepper, call_from_runner};
use crate::{Block, Cont, Outcome, Suspending, suspend, suspending};

/// How the function given to [`deep_recursive`] calls itself.
///
/// ```
/// # use suspend_runtime::prelude::*;
/// # use suspend_runtime::DeepRecursiveScope;
/// #[suspend]
/// fn factorial(this: &DeepRecursiveScope<'_, u64, u64>, n: u64) -> u64 {
///     if n == 0 { 1 } else { n * this.call(n - 1).suspend }
/// }
/// assert_eq!(deep_recursive(5, suspending!(|this, n| factorial(this, n).suspend)), 120);
/// ```
pub struct DeepRecursiveScope<'f, A, R> {
    function: &'f dyn Recursive<A, R>,
}

trait Recursive<A, R> {
    fn enter<'c>(
        &'c self,
        scope: &'c DeepRecursiveScope<'_, A, R>,
        argument: A,
        cont: Cont<'c>,
    ) -> Outcome<'c, R>
    where
        A: 'c;
}

impl<A, R, S: Fn(&DeepRecursiveScope<'_, A, R>, A) -> R> Recursive<A, R> for Suspending<S> {
    fn enter<'c>(
        &'c self,
        scope: &'c DeepRecursiveScope<'_, A, R>,
        argument: A,
        cont: Cont<'c>,
    ) -> Outcome<'c, R>
    where
        A: 'c,
    {
        self.call_shared((scope, argument), cont)
    }
}

impl<A, R> DeepRecursiveScope<'_, A, R> {
    /// Calls the function again, without growing the native stack.
    ///
    /// ```
    /// # use suspend_runtime::prelude::*;
    /// let is_even = deep_recursive(7, suspending!(|this, n: u32| n == 0 || {
    ///     let below: bool = this.call(n - 1).suspend;
    ///     !below
    /// }));
    /// assert!(!is_even);
    /// ```
    #[suspend_macro::suspends_by_hand]
    #[inline]
    pub fn call<'c, 's>(&'s self, argument: A, cont: Cont<'c, (&'s (), A)>) -> Outcome<'c, R>
    where
        Self: 'c,
    {
        call_from_runner(cont, move |cont| self.function.enter(self, argument, cont))
    }
}

impl<A, R> fmt::Debug for DeepRecursiveScope<'_, A, R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DeepRecursiveScope").finish_non_exhaustive()
    }
}

/// Calls `function` with `argument`. Its recursion is limited by memory, not by the thread's stack.
///
/// This is an ordinary function: a panic comes out of it, and `function` may suspend only in
/// [`call`](DeepRecursiveScope::call) and [`deep_call`].
///
/// ```
/// # use suspend_runtime::prelude::*;
/// let sum = deep_recursive(
///     1_000_000_u64,
///     suspending!(|this, n| if n == 0 { 0 } else { n + this.call(n - 1).suspend }),
/// );
/// assert_eq!(sum, 500_000_500_000_u64);
/// ```
#[track_caller]
pub fn deep_recursive<A, R>(
    argument: A,
    function: Suspending<impl Fn(&DeepRecursiveScope<'_, A, R>, A) -> R>,
) -> R {
    let scope = &DeepRecursiveScope {
        function: &function,
    };
    let first_call = suspending!(move |_: &Yielder<(), Infallible>| scope.call(argument).suspend);
    match Stepper::<(), _, _, _, false>::without_input(first_call).step(()) {
        Some(Step::Returned(value)) => value,
        None => unreachable!("a new coroutine has not ended"),
    }
}

/// Moves the calls in progress to the heap, and runs `block` on an empty native stack. It lets no other
/// coroutine run.
///
/// A recursion that passes through here is limited by memory, in any coroutine. That includes functions
/// with different signatures that call each other.
///
/// ```
/// # use suspend_runtime::prelude::*;
/// #[suspend]
/// fn is_even(n: u32) -> bool {
///     n == 0 || deep_call(|| parity(n - 1).suspend).suspend == "odd"
/// }
///
/// #[suspend]
/// fn parity(n: u32) -> &'static str {
///     if is_even(n).suspend { "even" } else { "odd" }
/// }
///
/// assert!(deep_recursive(100_000, suspending!(|_, n| is_even(n).suspend)));
/// ```
#[suspend(crate = crate)]
pub fn deep_call<T>(block: impl Block<T>) -> T {
    empty_native_stack().suspend;
    block.into_suspending().call_once(()).suspend
}

#[inline(always)]
fn empty_native_stack(cont: Cont<'_>) -> Outcome<'_, ()> {
    call_from_runner(cont, |cont| cont.ready(()))
}
