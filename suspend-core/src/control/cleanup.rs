//! Cleanup that may suspend, which a destructor cannot.

use core::fmt::Debug;

use super::catching::catching_any;
use crate::report::report;
use crate::{Block, Failure, Suspending, or_fail, suspend, suspending};

/// Runs `body`, and then `cleanup` with its failure, if any: on return, panic and cancellation alike.
/// Dropping a [`Stepped`](crate::Stepped) coroutine or a sequence is a cancellation. With its feature
/// `jobs`, `suspend-runtime` has a form of this whose cleanup a job cannot cancel.
///
/// The body's value or failure then goes on, unless the cleanup panics. If both panic, the second
/// is [suppressed](Failure::suppressed) by the first.
///
/// ```
/// # use suspend_core::{sequence, suspending, try_finally};
/// let mut is_closed = false;
/// let mut lines = sequence(suspending!(|out| {
///     try_finally(|| out.yield_all(["one", "two"]).suspend, |_failure| is_closed = true).suspend
/// }));
/// assert_eq!(lines.next(), Some("one"));
/// drop(lines);
/// assert!(is_closed);
/// ```
#[suspend(crate = crate)]
pub fn try_finally<T>(
    body: impl Block<T>,
    cleanup: Suspending<impl FnOnce(Option<&Failure>)>,
) -> T {
    finally(body, cleanup, |_, ()| ()).suspend
}

/// As [`try_finally`], for a cleanup that can fail. Its error takes the place of the body's `Ok`. If the body
/// has an error or a failure of its own, the caller gets the body's, and the cleanup's error is
/// [reported](crate::set_report_hook).
///
/// ```
/// # use {suspend_core::try_finally_fallible, suspend_runtime::prelude::*};
/// # #[suspend(blocking)] fn main() {
/// let written = try_finally_fallible(|| Ok(512), |_| Err("cannot flush")).suspend;
/// assert_eq!(written, Err("cannot flush"));
/// # }
/// ```
#[suspend(crate = crate)]
pub fn try_finally_fallible<T, E: Debug>(
    body: impl Block<Result<T, E>>,
    cleanup: Suspending<impl FnOnce(Option<&Failure>) -> Result<(), E>>,
) -> Result<T, E> {
    finally(body, cleanup, keep_first_error).suspend
}

fn keep_first_error<T, E: Debug>(body: Option<&mut Result<T, E>>, cleanup: Result<(), E>) {
    match (body, cleanup) {
        (_, Ok(())) => {}
        (Some(body @ Ok(_)), Err(error)) => *body = Err(error),
        (_, Err(error)) => report(format_args!("a cleanup also failed: {error:?}")),
    }
}

/// `merge` gets the body's value, if it has one, and the cleanup's.
#[suspend(crate = crate)]
fn finally<T, C>(
    body: impl Block<T>,
    cleanup: Suspending<impl FnOnce(Option<&Failure>) -> C>,
    merge: fn(Option<&mut T>, C),
) -> T {
    let mut result = catching_any(body).suspend;
    let failure = result.as_ref().err().cloned();
    let cleanup = suspending!(move || cleanup.call_once((failure.as_ref(),)).suspend);
    let cleaned = catching_any(cleanup).suspend;
    let cleaned = cleaned.map(|value| merge(result.as_mut().ok(), value));
    or_fail(combine(result, cleaned)).suspend
}

fn combine<T>(result: Result<T, Failure>, cleaned: Result<(), Failure>) -> Result<T, Failure> {
    match (result, cleaned) {
        (Err(first), Err(second)) if first.is_panic() => {
            if second.is_panic() {
                first.suppress(second);
            }
            Err(first)
        }
        (result, cleaned) => cleaned.and(result),
    }
}

/// As [`try_finally`], for a body and a cleanup that both need `resource` mutably.
///
/// ```
/// # use {suspend_core::with_resource, suspend_runtime::prelude::*};
/// # #[suspend(blocking)] fn main() {
/// let mut file = Vec::new();
/// with_resource(
///     String::new(),
///     |buffer| buffer.push_str("last words"),
///     |buffer, _failure| {
///         yield_now().suspend;
///         file.push(buffer);
///     },
/// )
/// .suspend;
/// assert_eq!(file, ["last words"]);
/// # }
/// ```
#[suspend(crate = crate)]
pub fn with_resource<R, T>(
    resource: R,
    body: Suspending<impl FnOnce(&mut R) -> T>,
    cleanup: Suspending<impl FnOnce(R, Option<&Failure>)>,
) -> T {
    lend_and_finally(resource, body, cleanup, |_, ()| ()).suspend
}

/// As [`with_resource`], for a cleanup that can fail. Errors are combined as in [`try_finally_fallible`].
///
/// ```
/// # use std::io::{BufWriter, Write};
/// # use {suspend_core::with_resource_fallible, suspend_runtime::prelude::*};
/// # #[suspend(blocking)] fn main() {
/// let mut disk = [0; 4];
/// let file = BufWriter::new(&mut disk[..]);
/// let saved = with_resource_fallible(file, |file| file.write_all(b"too long"), |mut file, _| file.flush()).suspend;
/// assert!(saved.is_err());
/// # }
/// ```
#[suspend(crate = crate)]
pub fn with_resource_fallible<R, T, E: Debug>(
    resource: R,
    body: Suspending<impl FnOnce(&mut R) -> Result<T, E>>,
    cleanup: Suspending<impl FnOnce(R, Option<&Failure>) -> Result<(), E>>,
) -> Result<T, E> {
    lend_and_finally(resource, body, cleanup, keep_first_error).suspend
}

#[suspend(crate = crate)]
fn lend_and_finally<R, T, C>(
    mut resource: R,
    body: Suspending<impl FnOnce(&mut R) -> T>,
    cleanup: Suspending<impl FnOnce(R, Option<&Failure>) -> C>,
    merge: fn(Option<&mut T>, C),
) -> T {
    let lent = &mut resource;
    let result = catching_any(suspending!(move || body.call_once((lent,)).suspend)).suspend;
    finally(
        suspending!(move || or_fail(result).suspend),
        suspending!(move |failure| cleanup.call_once((resource, failure)).suspend),
        merge,
    )
    .suspend
}
