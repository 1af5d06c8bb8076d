//! The operators for the start of a flow, its end and its errors.

use std::convert::identity;

use suspend_runtime::intrinsics::catching_any;
use suspend_runtime::{Failure, Suspending, or_fail, suspend, suspending, try_finally};

use super::call::{Inspect, Plain};
use super::early_end::{UntilError, collect_until};
use super::{Collector, Emitter, Flow, flow};

/// The operators for the start of a flow, its end and its errors.
///
/// Errors are values: a flow that can fail emits `Result`s, and `catch` and `retry` end it at the first
/// `Err`. They see only what is above them, and let a panic or a cancellation pass.
///
/// ```
/// # use {suspend_flow::prelude::*, suspend_runtime::prelude::*};
/// # #[suspend(blocking)] fn main() {
/// let numbers = flow_of(["1", "two", "3"]).map(str::parse::<i8>).catch(|_| Some(-1));
/// assert_eq!(numbers.into_vec().suspend, [1, -1]);
/// # }
/// ```
pub trait LifecycleOps: Flow + Sized {
    /// Calls `action` before each collection.
    ///
    /// ```
    /// # use {suspend_flow::prelude::*, suspend_runtime::prelude::*};
    /// # #[suspend(blocking)] fn main() {
    /// let mut starts = 0;
    /// flow_of(1..4).on_start(|| starts += 1).count().suspend;
    /// assert_eq!(starts, 1);
    /// # }
    /// ```
    fn on_start(self, action: impl FnMut()) -> impl Flow<Item = Self::Item> {
        OnStart(self, action)
    }

    /// As [`on_start`](Self::on_start), with a closure that may suspend and emit.
    ///
    /// ```
    /// # use {suspend_flow::prelude::*, suspend_runtime::prelude::*};
    /// # #[suspend(blocking)] fn main() {
    /// let numbers = flow_of(1..3).on_start_suspending(|out| out.emit(0).suspend);
    /// assert_eq!(numbers.into_vec().suspend, [0, 1, 2]);
    /// # }
    /// ```
    fn on_start_suspending(
        self,
        mut action: Suspending<impl FnMut(&mut Emitter<'_, Self::Item>)>,
    ) -> impl Flow<Item = Self::Item> {
        let mut above = self;
        flow(suspending!(move |out| {
            (action)(&mut *out).suspend;
            above.collect_into(out).suspend;
        }))
    }

    /// Calls `action` when a collection has ended in any way. It gets the panic or the cancellation, if the
    /// flow above or the collector below has failed. An early end, as by `take`, is a cancellation.
    ///
    /// ```
    /// # use {suspend_flow::prelude::*, suspend_runtime::prelude::*};
    /// # #[suspend(blocking)] fn main() {
    /// let mut ended_early = false;
    /// flow_of(1..4).on_completion(|failure| ended_early = failure.is_some()).first().suspend;
    /// assert!(ended_early);
    /// # }
    /// ```
    fn on_completion(self, action: impl FnMut(Option<&Failure>)) -> impl Flow<Item = Self::Item> {
        OnCompletion(self, action)
    }

    /// As [`on_completion`](Self::on_completion), with a closure that may suspend. It cannot be cancelled.
    ///
    /// ```
    /// # use {std::time::Duration, suspend_flow::prelude::*, suspend_runtime::prelude::*};
    /// # run_test(suspending!(|| {
    /// # let ms = Duration::from_millis;
    /// let numbers = flow_of(1..4).on_completion_suspending(|_| delay(ms(5)).suspend);
    /// numbers.first().suspend;
    /// assert_eq!(suspend_runtime::virtual_time(), ms(5));
    /// # }));
    /// ```
    fn on_completion_suspending(
        self,
        action: Suspending<impl FnMut(Option<&Failure>)>,
    ) -> impl Flow<Item = Self::Item> {
        Finally(self, action)
    }

    /// Emits what is in each `Ok`. The first `Err` ends the flow above, and `recover` may make a last
    /// value of it.
    ///
    /// ```
    /// # use {suspend_flow::prelude::*, suspend_runtime::prelude::*};
    /// # #[suspend(blocking)] fn main() {
    /// let numbers = flow_of([Ok(1), Err("broken"), Ok(3)]).catch(|_| None);
    /// assert_eq!(numbers.into_vec().suspend, [1]);
    /// # }
    /// ```
    fn catch<T, E>(self, recover: impl FnMut(E) -> Option<T>) -> impl Flow<Item = T>
    where
        Self: Flow<Item = Result<T, E>>,
    {
        Catch(self, recover)
    }

    /// As [`catch`](Self::catch), with a closure that may suspend and emit.
    ///
    /// ```
    /// # use {suspend_flow::prelude::*, suspend_runtime::prelude::*};
    /// # #[suspend(blocking)] fn main() {
    /// let numbers = flow_of([Ok(1), Err("broken")]).catch_suspending(|_, out| out.emit_all(flow_of(8..10)).suspend);
    /// assert_eq!(numbers.into_vec().suspend, [1, 8, 9]);
    /// # }
    /// ```
    fn catch_suspending<T, E>(
        self,
        mut recover: Suspending<impl FnMut(E, &mut Emitter<'_, T>)>,
    ) -> impl Flow<Item = T>
    where
        Self: Flow<Item = Result<T, E>>,
    {
        let mut above = self;
        flow(suspending!(move |out| {
            let error = first_error(&mut above, &mut *out, identity).suspend;
            if let Some(error) = error {
                (recover)(error, out).suspend;
            }
        }))
    }

    /// Ends the flow above at an `Err` and collects it again from its start, up to `retries` times, if
    /// `should_retry` agrees. Otherwise that `Err` is the last value.
    ///
    /// ```
    /// # use {suspend_flow::prelude::*, suspend_runtime::prelude::*};
    /// # #[suspend(blocking)] fn main() {
    /// let mut attempts = 0;
    /// let flaky = flow(|out| {
    ///     attempts += 1;
    ///     out.emit(if attempts < 3 { Err("refused") } else { Ok("connected") }).suspend;
    /// });
    /// assert_eq!(flaky.retry(5, |_| true).into_vec().suspend, [Ok("connected")]);
    /// # }
    /// ```
    fn retry<T, E>(
        self,
        retries: usize,
        should_retry: impl FnMut(&E) -> bool,
    ) -> impl Flow<Item = Result<T, E>>
    where
        Self: Flow<Item = Result<T, E>>,
    {
        Retry {
            above: self,
            retries,
            should_retry: Plain(should_retry),
        }
    }

    /// As [`retry`](Self::retry), with a closure that may suspend, as for a pause.
    ///
    /// ```
    /// # use {std::time::Duration, suspend_flow::prelude::*, suspend_runtime::prelude::*};
    /// # run_test(suspending!(|| {
    /// # let ms = Duration::from_millis;
    /// let broken = flow_of([Err::<(), _>("refused")]).retry_suspending(2, |_| {
    ///     delay(ms(10)).suspend;
    ///     true
    /// });
    /// assert_eq!(broken.into_vec().suspend, [Err("refused")]);
    /// assert_eq!(suspend_runtime::virtual_time(), ms(20));
    /// # }));
    /// ```
    fn retry_suspending<T, E>(
        self,
        retries: usize,
        should_retry: Suspending<impl FnMut(&E) -> bool>,
    ) -> impl Flow<Item = Result<T, E>>
    where
        Self: Flow<Item = Result<T, E>>,
    {
        Retry {
            above: self,
            retries,
            should_retry,
        }
    }
}

impl<F: Flow> LifecycleOps for F {}

struct OnStart<F, A>(F, A);

impl<F: Flow, A: FnMut()> Flow for OnStart<F, A> {
    type Item = F::Item;

    #[suspend]
    fn collect_into<C: Collector<F::Item>>(&mut self, collector: C) {
        (self.1)();
        self.0.collect_into(collector).suspend
    }
}

struct OnCompletion<F, A>(F, A);

impl<F: Flow, A: FnMut(Option<&Failure>)> Flow for OnCompletion<F, A> {
    type Item = F::Item;

    #[suspend]
    fn collect_into<C: Collector<F::Item>>(&mut self, collector: C) {
        let above = &mut self.0;
        let result = catching_any(move || above.collect_into(collector).suspend).suspend;
        (self.1)(result.as_ref().err());
        or_fail(result).suspend
    }
}

struct Finally<F, S>(F, Suspending<S>);

impl<F: Flow, S: FnMut(Option<&Failure>)> Flow for Finally<F, S> {
    type Item = F::Item;

    #[suspend]
    fn collect_into<C: Collector<F::Item>>(&mut self, collector: C) {
        let (above, action) = (&mut self.0, &mut self.1);
        try_finally(
            move || above.collect_into(collector).suspend,
            move |failure| action(failure).suspend,
        )
        .suspend
    }
}

/// Emits what `wrap` makes of each `Ok`, and ends `flow` at its first `Err`.
#[suspend]
fn first_error<T, U, E>(
    flow: &mut impl Flow<Item = Result<T, E>>,
    collector: &mut impl Collector<U>,
    wrap: fn(T) -> U,
) -> Option<E> {
    let mut first = None;
    collect_until(
        flow,
        UntilError {
            collector,
            wrap,
            error: &mut first,
        },
    )
    .suspend;
    first
}

struct Catch<F, R>(F, R);

impl<T, E, F: Flow<Item = Result<T, E>>, R: FnMut(E) -> Option<T>> Flow for Catch<F, R> {
    type Item = T;

    #[suspend]
    fn collect_into<C: Collector<T>>(&mut self, mut collector: C) {
        let error = first_error(&mut self.0, &mut collector, identity).suspend;
        let last = error.and_then(&mut self.1);
        if let Some(last) = last {
            collector.emit(last).suspend;
        }
    }
}

struct Retry<F, P> {
    above: F,
    retries: usize,
    should_retry: P,
}

impl<T, E, F: Flow<Item = Result<T, E>>, P: Inspect<E, bool>> Flow for Retry<F, P> {
    type Item = Result<T, E>;

    #[suspend]
    fn collect_into<C: Collector<Result<T, E>>>(&mut self, mut collector: C) {
        let mut left = self.retries;
        while let Some(error) = first_error(&mut self.above, &mut collector, Ok).suspend {
            let (error, goes_on) = match left {
                0 => (error, false),
                _ => self.should_retry.look_at(error).suspend,
            };
            if !goes_on {
                return collector.emit(Err(error)).suspend;
            }
            left -= 1;
            // A source that fails at once would otherwise never see a cancellation.
            suspend_runtime::ensure_active().suspend;
        }
    }
}
