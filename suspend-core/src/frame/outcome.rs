//! The two ends of a suspending call: the hidden parameter and the widened result.

#![allow(unsafe_code)]

use core::fmt;
use core::marker::PhantomData;
use core::ptr::NonNull;

use super::Stack;

type Invariant<T> = PhantomData<fn(T) -> T>;

/// The hidden continuation parameter of a `#[suspend]` function.
///
/// If rustc says that an argument of this type is missing, the call lacks its `.suspend`.
///
/// `Args` repeats the types of the other parameters, and `'c` lasts until the call has finished.
/// Both are invariant, so code that gets hold of this value can pass on only arguments that
/// outlive the call, never a borrow of its own stack. [`Outcome`] has an example.
pub struct NeedsDotSuspend<'c, Args: 'c = ()> {
    stack: NonNull<Stack>,
    _call: Invariant<&'c Args>,
}

/// The short name that expansions use for [`NeedsDotSuspend`].
pub type Cont<'c, Args = ()> = NeedsDotSuspend<'c, Args>;

impl<'c, Args> Cont<'c, Args> {
    /// # Safety
    ///
    /// `stack` is running on this thread. Whatever outlives `'c` stays valid until the callee has
    /// finished, and if the callee suspends, the caller links a frame that receives its result.
    #[inline(always)]
    pub(crate) unsafe fn new(stack: NonNull<Stack>) -> Self {
        Self {
            stack,
            _call: PhantomData,
        }
    }

    /// The running stack, with the provenance of the coroutine that holds it.
    #[inline(always)]
    pub(crate) fn stack(&self) -> NonNull<Stack> {
        self.stack
    }

    /// Finishes the call without suspending.
    #[inline(always)]
    #[doc(hidden)]
    pub fn ready<T>(self, value: T) -> Outcome<'c, T> {
        Outcome(Some(value), PhantomData)
    }

    /// Starts a suspension. Frames linked from now on stand between the resumer and the caller.
    ///
    /// # Safety
    ///
    /// The stack is later resumed at most once: with a `T` if the callee linked no frame of its
    /// own, or with a failure.
    #[inline(always)]
    pub(crate) unsafe fn suspend<T>(self) -> Outcome<'c, T> {
        // SAFETY: the stack is running, by the contract of `new`.
        unsafe { self.stack.as_ref() }.begin_suspension();
        Outcome(None, PhantomData)
    }

    /// Passes on the sentinel that a callee returned.
    ///
    /// # Safety
    ///
    /// The outermost frame linked so far finishes with a `T`.
    #[inline(always)]
    pub(crate) unsafe fn propagate<T>(self) -> Outcome<'c, T> {
        Outcome(None, PhantomData)
    }
}

/// What a suspending function returns: its value, or the sentinel `Suspended`.
///
/// Only the runtime makes one, and only by consuming the call's hidden parameter. A function that
/// is written by hand can pass both on:
///
/// ```
/// # use suspend_runtime::{Cont, Outcome, prelude::*};
/// fn pause<'c>(cont: Cont<'c>) -> Outcome<'c, ()> {
///     let outcome = yield_now(cont);
///     assert!(outcome.is_suspended());
///     outcome
/// }
/// run_blocking(suspending!(|| pause().suspend));
/// ```
pub struct Outcome<'c, T>(Option<T>, Invariant<&'c ()>);

impl<T> Outcome<'_, T> {
    /// # Safety
    ///
    /// The call's hidden parameter has been used up. `None` is as for [`Cont::propagate`].
    #[inline(always)]
    pub(crate) unsafe fn from_option(value: Option<T>) -> Self {
        Self(value, PhantomData)
    }

    /// Whether this is the sentinel, as in the example of [`Outcome`].
    #[inline(always)]
    pub fn is_suspended(&self) -> bool {
        self.0.is_none()
    }

    #[inline(always)]
    pub(crate) fn into_value(self) -> Option<T> {
        self.0
    }
}

/// An [`Outcome`] that is known to be the sentinel. A function that is not inlined returns this type, so that
/// its caller need not test for a value.
pub struct Suspension<'c, T>(PhantomData<Outcome<'c, T>>);

impl<'c, T> Suspension<'c, T> {
    /// # Panics
    ///
    /// If `outcome` is a value.
    #[inline(always)]
    pub fn of(outcome: Outcome<'c, T>) -> Self {
        assert!(outcome.is_suspended());
        Self(PhantomData)
    }

    #[inline(always)]
    pub fn into_outcome(self) -> Outcome<'c, T> {
        Outcome(None, PhantomData)
    }
}

impl<T: fmt::Debug> fmt::Debug for Outcome<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Some(value) => f.debug_tuple("Ready").field(value).finish(),
            None => f.write_str("Suspended"),
        }
    }
}
