//! The warning about a guard that is held across a suspension.
//!
//! A macro cannot warn on stable Rust, so the shadow calls a method, `held`, that is deprecated for
//! guards. Method resolution tries [`Held`], [`IfGuard`] and [`NoGuard`] in turn.
//!
//! It takes a type that is not inferred yet for one that meets any bound. So a function only notes
//! the types of its variables in its shadow, and asks about them afterwards.

use std::marker::PhantomData;
use std::ops::Deref;
use std::sync::{MutexGuard, RwLockReadGuard, RwLockWriteGuard};

use super::temporary::Temporary;
use super::{Anchor, Never};

/// The type of a variable. `Held { ty, ..outer }` gives it to `outer`, and captures nothing.
pub struct Held<T> {
    pub ty: PhantomData<T>,
}

pub struct IfGuard<T>(PhantomData<T>);
pub struct NoGuard;

impl<T> Deref for Held<T> {
    type Target = IfGuard<T>;

    fn deref(&self) -> &IfGuard<T> {
        &IfGuard(PhantomData)
    }
}

impl<T> Deref for IfGuard<T> {
    type Target = NoGuard;

    fn deref(&self) -> &NoGuard {
        &NoGuard
    }
}

/// What a type may turn out to be if it is still open at the end of a function: `!` or `()` by
/// fallback, or the result of an operation on a literal whose own type comes from fallback.
pub trait InferredLast {}

macro_rules! inferred_last {
    ($($ty:ty),*) => { $(impl InferredLast for $ty {})* };
}
inferred_last!(Never, (), bool, char, f32, f64, String, std::time::Duration);
inferred_last!(
    i8, i16, i32, i64, i128, isize, u8, u16, u32, u64, u128, usize
);
impl<T: ?Sized> InferredLast for &T {}
impl<T: ?Sized> InferredLast for &mut T {}
impl<T> InferredLast for Vec<T> {}

pub trait Guard {}
impl<T: ?Sized> Guard for MutexGuard<'_, T> {}
impl<T: ?Sized> Guard for RwLockReadGuard<'_, T> {}
impl<T: ?Sized> Guard for RwLockWriteGuard<'_, T> {}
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
through_wrappers!(InferredLast, Guard);

impl<T: InferredLast> Held<T> {
    pub fn held(&self) {}
}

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

/// Ends a function that has asked about those types.
pub fn warned<T>(_answers: T) -> ! {
    unreachable!()
}
