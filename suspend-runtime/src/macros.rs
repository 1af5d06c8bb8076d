//! The macro whose expansion has to name this crate.

/// Makes a suspending closure, a [`Suspending`](crate::Suspending).
///
/// Inside a `#[suspend]` body, a closure that holds `.suspend` or `.await` is one without this macro.
/// Write it outside such a body, and around a closure that has no marker.
///
/// With `move` it takes whole variables. Otherwise it borrows as a plain closure does, and takes only
/// the variables that it uses as values. `suspending!(fetch(_))` is short for `suspending!(|x| fetch(x).suspend)`.
///
/// ```
/// use suspend_runtime::prelude::*;
///
/// #[suspend]
/// fn twice(mut op: Suspending<impl FnMut(u32) -> u32>) -> u32 {
///     op(1).suspend + op(2).suspend
/// }
///
/// let mut calls = 0;
/// let sum = run_blocking(suspending!(|| {
///     twice(suspending!(|n| {
///         calls += 1;
///         n * 10
///     }))
///     .suspend
/// }));
/// assert_eq!((sum, calls), (30, 2));
/// ```
#[macro_export]
macro_rules! suspending {
    ($($closure:tt)*) => {
        $crate::expansion::suspending!($crate; $($closure)*)
    };
}
