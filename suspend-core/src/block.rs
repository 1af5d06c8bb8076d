//! A closure without parameters, which may be suspending or plain.

use crate::closure::{Suspending, from_plain};

/// What `launch`, `with_context`, `run_blocking` and the like run: a closure without parameters that
/// is called once and returns a `T`. It may be a [`Suspending`] or a plain closure.
///
/// ```
/// use suspend_runtime::{Block, prelude::*};
///
/// #[suspend]
/// fn on_io<T: Send>(block: impl Block<T> + Send) -> T {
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
    message = "`{Self}` is not a closure without parameters that returns `{T}`",
    label = "expected `|| ..`",
    note = "write `|| call(..).suspend` for a suspending call, and `|| future.await` for a future"
)]
// `T` is a parameter, since rustc would not use an associated type as the expected type of the closure's
// body.
pub trait Block<T>: sealed::Sealed + Sized {
    /// The closure as a suspending one, which can be called only once.
    ///
    /// ```
    /// # use suspend_runtime::{Block, prelude::*};
    /// #[suspend]
    /// fn run<T>(block: impl Block<T>) -> T {
    ///     block.into_suspending().call_once(()).suspend
    /// }
    /// # #[suspend(blocking)] fn main() { assert_eq!(run(|| 1).suspend, 1); }
    /// ```
    ///
    /// ```compile_fail
    /// # use suspend_runtime::{Block, prelude::*};
    /// fn shared(_: Suspending<impl Fn()>) {}
    /// shared((|| ()).into_suspending());
    /// ```
    fn into_suspending(self) -> Suspending<impl FnOnce() -> T>;
}

mod sealed {
    pub trait Sealed {}
    impl<F: FnOnce() -> T, T> Sealed for F {}
    impl<S> Sealed for super::Suspending<S> {}
}

impl<S: FnOnce() -> T, T> Block<T> for Suspending<S> {
    #[inline(always)]
    fn into_suspending(self) -> Suspending<impl FnOnce() -> T> {
        self
    }
}

impl<F: FnOnce() -> T, T> Block<T> for F {
    #[inline(always)]
    fn into_suspending(self) -> Suspending<impl FnOnce() -> T> {
        from_plain(self)
    }
}
