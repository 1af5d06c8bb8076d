//! Ending a flow from its collector.
//!
//! The collector fails the `emit` with a cancellation. The cancellation goes up through the producer, runs
//! the producer's cleanup, and is caught where the collection began. If the producer emits from a
//! child, the scope that it has opened for the child is cancelled too.

use std::ops::ControlFlow;
use std::sync::LazyLock;

use suspend_runtime::intrinsics::{catching_any, coroutine_id};
use suspend_runtime::{CoroutineId, Failure, Job, coroutine_element, or_fail, suspend};

use super::{Collector, Flow};

/// A collector that can end the collection, by returning `Break`.
pub(super) trait StoppingCollector<T> {
    #[suspend]
    fn take_one(&mut self, value: T) -> ControlFlow<()>;
}

struct UntilDone<'a, K> {
    taker: K,
    /// The coroutine in which the collection began.
    collecting: CoroutineId,
    /// Tells this collector's own cancellation from any other.
    is_done: &'a mut bool,
}

#[suspend]
#[cold]
fn end_producer(collecting: CoroutineId) {
    static ENOUGH: LazyLock<Failure> =
        LazyLock::new(|| Failure::cancellation("the collector wants no more values"));
    if coroutine_id().suspend != collecting {
        let emitting = coroutine_element::<Job>().suspend;
        let is_outermost = |job: &Job| {
            job.parent()
                .is_some_and(|it| it.coroutine_id() == collecting)
        };
        if let Some(scope) = std::iter::successors(emitting, Job::parent).find(is_outermost) {
            scope.cancel_with(ENOUGH.clone());
        }
    }
    or_fail(Err(ENOUGH.clone())).suspend
}

impl<T, K: StoppingCollector<T>> Collector<T> for UntilDone<'_, K> {
    #[suspend]
    #[inline]
    fn emit(&mut self, value: T) {
        if *self.is_done || self.taker.take_one(value).suspend.is_break() {
            *self.is_done = true;
            end_producer(self.collecting).suspend;
        }
    }
}

/// Collects `flow` until it ends or `taker` breaks.
#[suspend]
pub(super) fn collect_until<F: Flow>(flow: &mut F, taker: impl StoppingCollector<F::Item>) {
    let mut is_done = false;
    let collecting = coroutine_id().suspend;
    let collector = UntilDone {
        taker,
        collecting,
        is_done: &mut is_done,
    };
    let result = catching_any(move || flow.collect_into(collector).suspend).suspend;
    if !(is_done && result.as_ref().is_err_and(Failure::is_cancellation)) {
        or_fail(result).suspend;
    }
}

/// Passes values on until one is an `Err`, and stores that error.
pub(super) struct UntilError<'a, C, T, U, E> {
    pub collector: C,
    pub wrap: fn(T) -> U,
    pub error: &'a mut Option<E>,
}

impl<C: Collector<U>, T, U, E> StoppingCollector<Result<T, E>> for UntilError<'_, C, T, U, E> {
    #[suspend]
    fn take_one(&mut self, result: Result<T, E>) -> ControlFlow<()> {
        match result {
            Ok(value) => {
                let value = (self.wrap)(value);
                self.collector.emit(value).suspend;
                ControlFlow::Continue(())
            }
            Err(error) => {
                *self.error = Some(error);
                ControlFlow::Break(())
            }
        }
    }
}
