//! Recursion whose frames are on the heap.

use core::fmt;

use crate::coroutine::{CallOnce, Restricted, call_from_runner};
use crate::{Cont, Outcome, Suspending};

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
/// [`call`](DeepRecursiveScope::call).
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
    let scope = DeepRecursiveScope {
        function: &function,
    };
    let first_call = CallOnce::new(|cont| function.enter(&scope, argument, cont));
    let result = Restricted::new(first_call).finish();
    match result.expect("a new coroutine has not ended") {
        Ok(value) => value,
        Err(failure) => failure.resume_unwind(),
    }
}
