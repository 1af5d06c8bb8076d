//! The warning about a guard that is held across a suspension.
//!
//! A macro cannot warn on stable Rust, so the shadow calls a method that is deprecated for guards.

use std::marker::PhantomData;
use std::ops::Deref;
use std::sync::{MutexGuard, RwLockReadGuard, RwLockWriteGuard};

pub struct IfGuard<T>(NoGuard<T>);
pub struct NoGuard<T>(PhantomData<T>);

impl<T> Deref for IfGuard<T> {
    type Target = NoGuard<T>;

    fn deref(&self) -> &NoGuard<T> {
        &self.0
    }
}

pub trait Guard {}
impl<T: ?Sized> Guard for MutexGuard<'_, T> {}
impl<T: ?Sized> Guard for RwLockReadGuard<'_, T> {}
impl<T: ?Sized> Guard for RwLockWriteGuard<'_, T> {}
impl<G: Guard, E> Guard for Result<G, E> {}

impl<T: Guard> IfGuard<T> {
    #[deprecated = "this guard is held across a suspension, so another coroutine on its thread can \
                    deadlock on the lock. Drop it first, use an async lock, or write \
                    `#[allow(deprecated)]`"]
    pub fn guard_across_suspension(&self) {}
}

impl<T> NoGuard<T> {
    pub fn guard_across_suspension(&self) {}
}

/// Gives `check` a stand-in of the type of `value`.
pub fn inspected<T>(value: T, _check: impl FnOnce(IfGuard<T>)) -> T {
    value
}
