//! Several suspending calls at once, inside one coroutine.
//!
//! Each branch is a member of its caller (see `task::members`). It has a job, by which it is cancelled,
//! but joins the tree only if it opens a block of its own.

mod collection;
pub(crate) mod driver;
pub(crate) mod fixed;

pub use collection::{join_all, select_all, try_join_all};

/// Waits for the first of several suspending calls or futures, and runs its handler.
///
/// ```text
/// select! {
///     biased;                                        // optional
///     pattern = call().suspend, if condition => handler,
///     else => handler,                               // optional
/// }
/// ```
///
/// - The branches take turns on the caller's thread. Each is the body of a closure, so it borrows what it
///   uses and needs no `Send`. They start in a varying order, or from the top with `biased;`.
/// - A branch is disabled if its condition is false, or if its value does not match its pattern. If all
///   are, `else` runs, and without one it panics.
/// - When one has finished, the others are cancelled before they run again, and their cleanup is waited
///   for. Only then does the handler run. It may suspend, `return` and `break`, and use what they borrowed.
/// - No finished value is dropped. If a branch finishes although it was cancelled, as a blocking call on
///   another thread does, its handler runs too, in the order of the source. So two handlers cannot move
///   the same variable. A `delay` or a `sleep` gives way to such a branch, and its handler does not run.
/// - If two handlers run, the last gives the `select!` its value. It is [reported](crate::set_report_hook) if that
///   drops the value of the first, or if the first leaves before the second has run.
///
/// It works only inside `#[suspend]` or `suspending!`. Imported by name, it is told from tokio's by a
/// branch that ends in `.suspend` or `.await`.
///
/// ```
/// use std::time::Duration;
/// use futures::{StreamExt, channel::mpsc};
/// use suspend_runtime::{prelude::*, select};
///
/// # run_test(suspending!(|| {
/// let (sender, mut numbers) = mpsc::unbounded();
/// sender.unbounded_send(42).unwrap();
/// let mut total = 0;
/// loop {
///     select! {
///         Some(number) = numbers.next().await => total += number,
///         () = delay(Duration::from_secs(1)).suspend => break,
///     }
/// }
/// assert_eq!(total, 42);
/// # }));
/// ```
#[macro_export]
macro_rules! select {
    ($($tokens:tt)*) => { $crate::__only_in_suspend!("select" $($tokens)*) };
}

/// Runs several suspending calls at once, and returns a tuple of their values.
///
/// They take turns on the caller's thread, as the branches of [`select!`] do. If one panics, the others are
/// cancelled and waited for.
///
/// ```
/// # use std::time::Duration;
/// # use suspend_runtime::{join, prelude::*, virtual_time};
/// #[suspend]
/// fn after<T>(seconds: u64, value: T) -> T {
///     delay(Duration::from_secs(seconds)).suspend;
///     value
/// }
///
/// # run_test(suspending!(|| {
/// assert_eq!(join!(after(2, "user").suspend, after(3, 7).suspend), ("user", 7));
/// assert_eq!(virtual_time().as_secs(), 3);
/// # }));
/// ```
#[macro_export]
macro_rules! join {
    ($($tokens:tt)*) => { $crate::__only_in_suspend!("join" $($tokens)*) };
}

/// As [`join!`], for calls that return `Result`s with one error type. The first `Err` cancels the others,
/// and is returned when they have ended.
///
/// ```
/// # use suspend_runtime::{prelude::*, try_join};
/// #[suspend]
/// fn parse(text: &str) -> Result<u8, std::num::ParseIntError> {
///     yield_now().suspend;
///     text.parse()
/// }
///
/// # #[suspend(blocking)] fn main() {
/// assert_eq!(try_join!(parse("1").suspend, parse("2").suspend), Ok((1, 2)));
/// assert!(try_join!(parse("1").suspend, parse("two").suspend).is_err());
/// # }
/// ```
#[macro_export]
macro_rules! try_join {
    ($($tokens:tt)*) => { $crate::__only_in_suspend!("try_join" $($tokens)*) };
}

/// `#[suspend]` replaces a call of the three macros, and leaves one that confirms whose they are.
#[doc(hidden)]
#[macro_export]
macro_rules! __only_in_suspend {
    ($name:literal @of_suspend_runtime) => {
        ()
    };
    ($name:literal $($tokens:tt)*) => {
        ::core::compile_error!(::core::concat!(
            "this `",
            $name,
            "!` has to be written directly in a `#[suspend]` body or a `suspending!` closure, ",
            "with a branch that ends in `.suspend` or `.await`, or else as `suspend_runtime::",
            $name,
            "!`"
        ))
    };
}
