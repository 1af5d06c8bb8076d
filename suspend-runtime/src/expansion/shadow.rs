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

impl<T> Outcome<'_, T> {
    /// `call(..).suspend`
    #[doc(hidden)]
    pub fn suspend(self) -> T {
        unreachable!("only a shadow, which never runs, can wait for an outcome")
    }
}

/// `future.await`
pub fn awaited<F: IntoFuture>(_: F) -> F::Output {
    unreachable!()
}

pub fn shadow<P, R>(_params: P, _body: impl FnOnce(P) -> R) -> ! {
    unreachable!()
}

/// Keeps a receiver from being changed while an argument is evaluated.
pub fn while_borrowed<R: ?Sized, T>(_: &R, argument: T) -> T {
    argument
}
