//! Recursion whose frames are on the heap.

use std::fmt;

use crate::coroutine::{Body, Restricted, call_from_runner};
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
    /// # Safety
    ///
    /// The closure, `scope` and what `argument` borrows stay valid until the call has finished.
    unsafe fn enter<'c>(
        &self,
        scope: &DeepRecursiveScope<'_, A, R>,
        argument: A,
        cont: Cont<'c>,
    ) -> Outcome<'c, R>;
}

impl<A, R, S: Fn(&DeepRecursiveScope<'_, A, R>, A) -> R> Recursive<A, R> for Suspending<S> {
    unsafe fn enter<'c>(
        &self,
        scope: &DeepRecursiveScope<'_, A, R>,
        argument: A,
        cont: Cont<'c>,
    ) -> Outcome<'c, R> {
        // SAFETY: the closure is `Fn`, and stays put by the contract of this method.
        unsafe { self.__call.call((scope, argument), cont) }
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
        // SAFETY: all three outlive `'c`.
        call_from_runner(cont, move |cont| unsafe {
            self.function.enter(self, argument, cont)
        })
    }
}

impl<A, R> fmt::Debug for DeepRecursiveScope<'_, A, R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DeepRecursiveScope").finish_non_exhaustive()
    }
}

struct FirstCall<'f, A, R>(&'f DeepRecursiveScope<'f, A, R>, Option<A>);

impl<A, R> Body for FirstCall<'_, A, R> {
    type Output = R;

    unsafe fn call<'c>(this: *mut Self, cont: Cont<'c>) -> Outcome<'c, R> {
        // SAFETY: a body is called once, and what this one borrows outlives the coroutine.
        unsafe {
            let (scope, argument) = ((*this).0, (*this).1.take().unwrap_unchecked());
            scope.function.enter(scope, argument, cont)
        }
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
    let result = Restricted::new(FirstCall(&scope, Some(argument))).finish();
    match result.expect("a new coroutine has not ended") {
        Ok(value) => value,
        Err(failure) => failure.resume_unwind(),
    }
}
