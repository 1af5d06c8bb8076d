//! The cleanups of `suspend_core`, which no job can cancel here.

use std::fmt::Debug;

use suspend_core::raw::Current;

use crate::task::Running;
use crate::task::exit::Cleanup;
use crate::{Block, Cont, Failure, Outcome, Suspending, non_cancellable, suspend, suspending};

/// Runs `body`, and then `cleanup` with its failure, if any: on return, panic and cancellation alike.
/// The cleanup cannot be cancelled.
///
/// The body's value or failure then goes on, unless the cleanup panics. If both panic, the second
/// is [suppressed](Failure::suppressed) by the first.
///
/// ```
/// # use std::time::Duration;
/// # use suspend_runtime::prelude::*;
/// # run_test(suspending!(|| {
/// let mut said_goodbye = false;
/// let session = || {
///     try_finally(
///         || await_cancellation().suspend,
///         |_failure| {
///             delay(Duration::from_secs(1)).suspend;
///             said_goodbye = true;
///         },
///     )
///     .suspend
/// };
/// assert!(with_timeout(Duration::from_secs(60), session).suspend.is_err());
/// assert!(said_goodbye);
/// # }));
/// ```
#[suspend(crate = crate)]
pub fn try_finally<T>(
    body: impl Block<T>,
    cleanup: Suspending<impl FnOnce(Option<&Failure>)>,
) -> T {
    suspend_core::try_finally(
        body,
        suspending!(move |failure| {
            uninterrupted(suspending!(move || cleanup.call_once((failure,)).suspend)).suspend
        }),
    )
    .suspend
}

/// As [`try_finally`], for a cleanup that can fail. Its error takes the place of the body's `Ok`. If the
/// body has an error or a failure of its own, that goes on, and the cleanup's is
/// [reported](crate::set_report_hook).
///
/// ```
/// # use suspend_runtime::{prelude::*, try_finally_fallible};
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
    suspend_core::try_finally_fallible(
        body,
        suspending!(move |failure| {
            uninterrupted(suspending!(move || cleanup.call_once((failure,)).suspend)).suspend
        }),
    )
    .suspend
}

/// As `non_cancellable`, which a coroutine without jobs, such as a sequence, does not need.
#[suspend(crate = crate)]
fn uninterrupted<T>(block: Suspending<impl FnOnce() -> T>) -> T {
    let _in_progress = Cleanup::begin_here();
    match is_task().suspend {
        true => non_cancellable(block).suspend,
        false => block.call_once(()).suspend,
    }
}

fn is_task(cont: Cont<'_>) -> Outcome<'_, bool> {
    let is_task = Running::of(Current::of(&cont)).is_some();
    cont.ready(is_task)
}

/// As [`try_finally`], for a body and a cleanup that both need `resource` mutably.
///
/// ```
/// # use suspend_runtime::prelude::*;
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
    suspend_core::with_resource(
        resource,
        body,
        suspending!(move |resource, failure| {
            uninterrupted(suspending!(move || cleanup
                .call_once((resource, failure))
                .suspend))
            .suspend
        }),
    )
    .suspend
}

/// As [`with_resource`], for a cleanup that can fail as that of [`try_finally_fallible`] can.
///
/// ```
/// # use std::io::{BufWriter, Write};
/// # use suspend_runtime::{prelude::*, with_resource_fallible};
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
    suspend_core::with_resource_fallible(
        resource,
        body,
        suspending!(move |resource, failure| {
            uninterrupted(suspending!(move || cleanup
                .call_once((resource, failure))
                .suspend))
            .suspend
        }),
    )
    .suspend
}
