//! What a shadow calls. A shadow is checked by rustc and never runs.

use std::future::IntoFuture;

use crate::{Cont, Outcome};

/// Lives as long as the body, so that no hidden argument can outlive that.
pub struct Anchor;

impl Anchor {
    pub fn cont<'c, Args>(&'c self) -> Cont<'c, Args> {
        unreachable!()
    }
}

/// Keeps a `move` closure from being `Copy`. A copy of it could be called through a shared
/// reference, where the switch would change the captures of the original.
pub struct Unique;

impl<T> Outcome<'_, T> {
    /// `call(..).suspend`
    #[doc(hidden)]
    pub fn suspend(self) -> T {
        unreachable!("only a shadow, which never runs, can wait for an outcome")
    }
}

/// `future.await`
pub fn awaited<T>(_: impl IntoFuture<Output = T>) -> T {
    unreachable!()
}

/// `future.await` in a body that does not parse.
pub trait Awaited: IntoFuture + Sized {
    fn awaited_(self) -> Self::Output {
        unreachable!()
    }
}

impl<F: IntoFuture> Awaited for F {}

/// The right side of an assignment, checked as in the switch.
pub fn assigned<T>(value: (T,)) -> T {
    value.0
}

pub fn shadow<P, R>(_params: P, _body: impl FnOnce(P) -> R) -> ! {
    unreachable!()
}

/// Keeps a receiver from being changed while an argument is evaluated.
pub fn while_borrowed<R: ?Sized, T>(_: &R, argument: T) -> T {
    argument
}
