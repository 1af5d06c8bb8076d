//! The macros, and their documentation.

/// Makes a function, a method or a trait method suspending.
///
/// The function gains a hidden continuation parameter and returns an [`Outcome`](crate::Outcome).
/// Its body may call other suspending functions as `call(..).suspend`, and may `.await` futures.
/// Otherwise it behaves as it would without the attribute and the markers, or does not compile.
///
/// An `async fn` keeps its signature instead, and callers `.await` it. Its body runs inside the polls of its
/// future, which is `Send` if the arguments are. Holding a value that is not `Send` across a suspension is
/// then a panic. Dropping the future cancels the body and runs its cleanup.
///
/// | Option | Meaning |
/// |---|---|
/// | `blocking` | An ordinary function whose body runs under `run_blocking`, such as `main`. |
/// | `test` | A `#[test]` whose body runs under `run_test`, on virtual time. |
/// | `local` | On an `async fn`: its future is never `Send`, and so may hold anything. |
/// | `crate = path` | Where this crate is, if the dependency is renamed. |
///
/// ```
/// use suspend_runtime::{suspend, yield_now};
///
/// #[suspend]
/// fn longest<'a>(words: &[&'a str]) -> &'a str {
///     let mut best = "";
///     for word in words {
///         yield_now().suspend;
///         if word.len() > best.len() {
///             best = word;
///         }
///     }
///     best
/// }
///
/// #[suspend(blocking)]
/// fn main() {
///     assert_eq!(longest(&["a", "label", "switch"]).suspend, "switch");
/// }
/// ```
#[doc(inline)]
pub use suspend_macro::suspend;

/// Makes a suspending closure, a [`Suspending`](crate::Suspending), outside a `#[suspend]` body.
///
/// That of `suspend-runtime` has the full description, and also allows `.await`.
///
/// ```
/// use suspend_core::{sequence, suspending};
///
/// assert!(sequence(suspending!(|out| out.yield_value(1).suspend)).eq([1]));
/// ```
#[macro_export]
macro_rules! suspending {
    ($($closure:tt)*) => {
        $crate::expansion::suspending!($crate; $($closure)*)
    };
}

/// Turns a [`Suspending`](crate::Suspending) into one of a `dyn` closure type, without allocating,
/// so that closures of different types fit one collection.
///
/// ```
/// use suspend_runtime::prelude::*;
///
/// #[suspend(blocking)]
/// fn main() {
///     let offset = 10;
///     let double = suspending!(|n: u32| n * 2);
///     let shift = suspending!(|n: u32| n + offset);
///     let steps: [Suspending<dyn Fn(u32) -> u32>; 2] =
///         [suspending_dyn!(double), suspending_dyn!(shift)];
///     let mut value = 1;
///     for step in &steps {
///         value = step(value).suspend;
///     }
///     assert_eq!(value, 12);
/// }
/// ```
#[macro_export]
macro_rules! suspending_dyn {
    ($closure:expr $(,)?) => {
        $crate::expansion::unsize($closure, unsafe { $crate::expansion::coercion() }, |it| it)
    };
}
