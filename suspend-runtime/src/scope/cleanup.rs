//! Cleanup that may suspend, which a destructor cannot.

use crate::intrinsics::catching_any;
use crate::{Block, Failure, Suspending, non_cancellable, or_fail, suspend, suspending};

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
    let result = catching_any(body).suspend;
    let failure = result.as_ref().err().cloned();
    let cleanup = suspending!(move || cleanup.call_once((failure.as_ref(),)).suspend);
    let cleaned = catching_any(suspending!(move || non_cancellable(cleanup).suspend)).suspend;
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
    mut resource: R,
    body: Suspending<impl FnOnce(&mut R) -> T>,
    cleanup: Suspending<impl FnOnce(R, Option<&Failure>)>,
) -> T {
    let lent = &mut resource;
    let result = catching_any(suspending!(move || body.call_once((lent,)).suspend)).suspend;
    try_finally(
        suspending!(move || or_fail(result).suspend),
        suspending!(move |failure| cleanup.call_once((resource, failure)).suspend),
    )
    .suspend
}
