//! The warning about a guard that is held across a suspension.
//!
//! A macro cannot warn on stable Rust, so the shadow calls a method, `held`, that is deprecated for
//! guards. Method resolution tries [`IfGuard`], and then [`NoGuard`].
//!
//! Method resolution would mistake a type that is not inferred yet for a guard, and so turn valid code into
//! an error. `if_guard!` therefore first finds out whether the type is known, in a way that cannot fail:
//!
//! | The type is | `Marked<N>` has | The literal `N` is | Its `wrapping_rem_euclid` is | `held` is asked of |
//! |---|---|---|---|---|
//! | Known | One impl that fits | `i32` | The inherent method | `IfGuard` |
//! | Open | Two | Still `{integer}` | That of [`OpenInteger`] | `NoGuard` |

use alloc::boxed::Box;
use core::marker::PhantomData;
use core::ops::Deref;

use super::Anchor;
use super::temporary::Temporary;

/// The type of a variable. `Held { ty, ..outer }` gives it to `outer`, and captures nothing.
pub struct Held<T> {
    pub ty: PhantomData<T>,
}

pub struct IfGuard<T>(PhantomData<T>);
pub struct NoGuard;

impl<T> Deref for IfGuard<T> {
    type Target = NoGuard;

    fn deref(&self) -> &NoGuard {
        &NoGuard
    }
}

/// No type of the user's implements this trait, but rustc can rule it out only for a type that is inferred.
pub trait PrivateMarker {}
impl PrivateMarker for NoGuard {}

pub trait Marked<N> {}
impl<T> Marked<i32> for T {}
impl<T: PrivateMarker> Marked<u8> for T {}

pub trait OpenInteger: Sized {
    fn wrapping_rem_euclid(self, _: i32) -> NoGuard {
        NoGuard
    }
}

impl OpenInteger for i32 {}

/// A result of `wrapping_rem_euclid`.
pub trait Answer<T> {
    type Target;
}

impl<T> Answer<T> for i32 {
    type Target = IfGuard<T>;
}

impl<T> Answer<T> for NoGuard {
    type Target = NoGuard;
}

impl<T> Held<T> {
    pub fn marked<N>(&self, literal: N) -> N
    where
        T: Marked<N>,
    {
        literal
    }

    pub fn probe<A: Answer<T>>(&self, _: A) -> A::Target {
        unreachable!()
    }
}

pub trait Guard {}
#[cfg(feature = "std")]
impl<T: ?Sized> Guard for std::sync::MutexGuard<'_, T> {}
#[cfg(feature = "std")]
impl<T: ?Sized> Guard for std::sync::RwLockReadGuard<'_, T> {}
#[cfg(feature = "std")]
impl<T: ?Sized> Guard for std::sync::RwLockWriteGuard<'_, T> {}
#[cfg(feature = "tokio")]
impl Guard for tokio::runtime::EnterGuard<'_> {}
#[cfg(feature = "tracing")]
impl Guard for tracing::span::Entered<'_> {}
#[cfg(feature = "tracing")]
impl Guard for tracing::span::EnteredSpan {}

macro_rules! through_wrappers {
    ($($class:ident),*) => {$(
        impl<T: $class> $class for Box<T> {}
        impl<T: $class> $class for Option<T> {}
        impl<T: $class, E> $class for Result<T, E> {}
        impl<T: $class> $class for Temporary<T> {}
    )*};
}
through_wrappers!(PrivateMarker, Guard);

impl<T: Guard> IfGuard<T> {
    #[deprecated = "this guard is held across a suspension, so other coroutines on its thread can \
                    deadlock on its lock, or run inside its span or runtime. Drop it first, use \
                    an async lock or `with_context`, or write `#[allow(deprecated)]`"]
    pub fn held(&self) {}
}

impl NoGuard {
    pub fn held(&self) {}
}

/// Gives `check` a stand-in of the type of `value`.
pub fn inspected<T>(value: T, _check: impl FnOnce(Held<T>)) -> T {
    value
}

/// As [`shadow`](super::shadow()), with a tuple of [`Held`] for the body to give types to.
pub fn watched<'a, P, R, Body, Types>(_params: P) -> (&'a mut fn(Body), Types)
where
    Body: FnOnce(Anchor, P) -> R,
{
    unreachable!()
}

/// Ends a function that has called `held` for the types from [`watched`].
pub fn warned<T>(_answers: T) -> ! {
    unreachable!()
}
