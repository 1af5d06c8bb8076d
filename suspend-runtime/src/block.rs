//! A closure without parameters, which may be suspending or plain.

use std::mem::needs_drop;
use std::ptr::NonNull;

use crate::closure::{Body, Suspending};
use crate::frame::Stack;

/// What `launch`, `with_context`, `run_blocking` and the like run: a closure without parameters that
/// is called once. It may be a [`Suspending`] or a plain closure.
///
/// ```
/// use suspend_runtime::{Block, prelude::*};
///
/// #[suspend]
/// fn on_io<T: Send>(block: impl Block<Output = T> + Send) -> T {
///     with_context(Dispatchers::Io, block).suspend
/// }
///
/// #[suspend(blocking)]
/// fn main() {
///     assert_eq!(on_io(|| 1).suspend, 1);
///     assert_eq!(on_io(|| on_io(|| 2).suspend).suspend, 2);
/// }
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a closure without parameters",
    label = "expected `|| ..`",
    note = "write `|| call(..).suspend` for a suspending call, and `|| future.await` for a future"
)]
pub trait Block: Sized {
    /// What the closure returns.
    type Output;

    /// The plain closure that it behaves as. It captures the same, so it has the auto traits and the
    /// lifetimes of `Self`. `Sealed` keeps other crates from implementing the trait.
    #[doc(hidden)]
    type Plain: FnOnce() -> Self::Output + sealed::Sealed<Self>;

    /// The closure as a suspending one, which [`call_once`](Suspending::call_once) can call.
    fn into_suspending(self) -> Suspending<Self::Plain>;
}

mod sealed {
    pub trait Sealed<Block> {}
    impl<F: FnOnce() -> T, T> Sealed<F> for F {}
    impl<S> Sealed<super::Suspending<S>> for S {}
}

impl<S: FnOnce() -> T, T> Block for Suspending<S> {
    type Output = T;
    type Plain = S;

    #[inline(always)]
    fn into_suspending(self) -> Self {
        self
    }
}

impl<F: FnOnce() -> T, T> Block for F {
    type Output = T;
    type Plain = F;

    #[inline(always)]
    fn into_suspending(self) -> Suspending<F> {
        // SAFETY: the body is the closure itself.
        unsafe { Suspending::new::<(), _>(Once(Some(self))) }
    }
}

/// A plain closure as the body of a suspending one.
struct Once<F>(Option<F>);

impl<F: FnOnce() -> T, T> Body<(), T> for Once<F> {
    const NEEDS_DROP: bool = needs_drop::<F>();

    #[inline(always)]
    unsafe fn call(this: *mut Self, (): (), _: NonNull<Stack>) -> Option<T> {
        // SAFETY: `this` is valid, and no other call is in progress.
        let closure = unsafe { (*this).0.take() };
        Some(closure.expect("a block is called once")())
    }

    unsafe fn drop(this: *mut Self) {
        // SAFETY: the closure is dropped once, with no call in progress.
        unsafe { this.drop_in_place() }
    }
}
