//! What a shadow calls. A shadow is checked by rustc and never runs.

use core::future::IntoFuture;
use core::pin::Pin;

use super::Closure;
use super::stand_in::Bound;
use crate::{Cont, Outcome};

/// Lives as long as the body, so that no hidden argument can outlive the body.
///
/// A `move` closure captures one to keep from being `Copy`. A copy of the closure could be called through a
/// shared reference, where the switch would change the captures of the original.
pub struct Anchor;

impl Anchor {
    pub fn cont<'c, Args>(&'c self) -> Cont<'c, Args> {
        unreachable!()
    }
}

/// The anchor of a `move` closure's body. The argument is the anchor that the closure captures.
pub fn anchor(_: &Anchor) -> Anchor {
    Anchor
}

impl<T> Outcome<'_, T> {
    /// `call(..).suspend`
    #[doc(hidden)]
    pub fn suspend(self) -> T {
        unreachable!("only a shadow, which never runs, can wait for an outcome")
    }
}

/// `future.await` in a body that does not parse.
pub trait Awaited: IntoFuture + Sized {
    fn awaited_(self) -> Self::Output {
        unreachable!()
    }
}

impl<F: IntoFuture> Awaited for F {}

/// Takes the parameters of a function, and then its body. The `&mut` makes `Body` invariant, so that
/// its bound still gives a closure its signature after a `let`.
pub fn shadow<'a, P, R, Body: FnOnce(Anchor, P) -> R>(_params: P) -> &'a mut fn(Body) -> ! {
    unreachable!()
}

/// Stands for a shadow that cannot be an argument of `run`, and comes after it.
pub fn shadow_follows<P>(_: Anchor, _: P) {}

/// A suspending closure in an expansion for an editor.
pub fn closure_type<S>() -> Closure<S, (), (), false> {
    unreachable!()
}

pub fn iterator<I: Iterator>(_: impl IntoIterator<IntoIter = I>) -> I {
    unreachable!()
}

pub fn future<F: Future>(_: impl IntoFuture<IntoFuture = F>) -> F {
    unreachable!()
}

/// An awaited future.
pub fn pinned<T>(_: &mut T) -> Pin<&mut T> {
    unreachable!()
}

/// A call that has its receiver.
pub fn bind<A, R, F: FnOnce(A) -> R>(call: F) -> Bound<F> {
    Bound(call)
}
