//! The operators that go by the clock.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use suspend_runtime::{
    Suspending, Timeout, coroutine_scope, delay_until, now, select, suspend, suspending,
};

use super::concurrent::{ReturnOnDrop, feed};
use super::{Collector, Flow, TransformOps, flow};
use crate::{Capacity, Receiver, channel};

/// The operators that go by the clock. Each runs the flow above beside the collector.
///
/// ```
/// # use {std::time::Duration, suspend_flow::prelude::*, suspend_runtime::prelude::*};
/// # run_test(suspending!(|| {
/// # let ms = Duration::from_millis;
/// let keys = flow_of([10, 10, 500, 10]).on_each_suspending(|&pause| delay(ms(pause)).suspend);
/// assert_eq!(keys.debounce(ms(100)).count().suspend, 2);
/// # }));
/// ```
pub trait TimeOps: Flow + Sized {
    /// Emits a value once no other has followed it for `quiet`. The last is emitted at once.
    ///
    /// ```
    /// # use {std::time::Duration, suspend_flow::prelude::*, suspend_runtime::prelude::*};
    /// # run_test(suspending!(|| {
    /// # let ms = Duration::from_millis;
    /// assert_eq!(flow_of(1..=3).debounce(ms(100)).into_vec().suspend, [3]);
    /// # }));
    /// ```
    fn debounce(self, quiet: Duration) -> impl Flow<Item = Self::Item> {
        let mut above = self;
        flow(suspending!(move |out| {
            let body = move |values: &Receiver<Self::Item>| debounce(values, quiet, out).suspend;
            beside(&mut above, Capacity::Rendezvous, body).suspend;
        }))
    }

    /// Emits the latest value at the end of each `period` that has one. A period that the end of the
    /// flow cuts short emits nothing.
    ///
    /// # Panics
    ///
    /// If `period` is zero.
    ///
    /// ```
    /// # use {std::time::Duration, suspend_flow::prelude::*, suspend_runtime::prelude::*};
    /// # run_test(suspending!(|| {
    /// # let ms = Duration::from_millis;
    /// let ticks = flow_of(1..=8).on_each_suspending(|_| delay(ms(30)).suspend);
    /// assert_eq!(ticks.sample(ms(100)).into_vec().suspend, [3, 6]);
    /// # }));
    /// ```
    #[track_caller]
    fn sample(self, period: Duration) -> impl Flow<Item = Self::Item> {
        assert!(!period.is_zero(), "the period must not be zero");
        let mut above = self;
        flow(suspending!(move |out| {
            let body = move |values: &Receiver<Self::Item>| sample(values, period, out).suspend;
            beside(&mut above, Capacity::Conflated, body).suspend;
        }))
    }

    /// Emits each value as `Ok`. If the collector has to wait longer than `limit` for one, the flow above
    /// is cancelled, and `Err(Timeout)` is the last value. A value that it emits until it has stopped comes before that.
    ///
    /// ```
    /// # use {std::time::Duration, suspend_flow::prelude::*, suspend_runtime::prelude::*};
    /// # run_test(suspending!(|| {
    /// # let ms = Duration::from_millis;
    /// let replies = flow_of([10, 500]).on_each_suspending(|&pause| delay(ms(pause)).suspend);
    /// assert_eq!(replies.timeout(ms(100)).into_vec().suspend, [Ok(10), Err(Timeout)]);
    /// # }));
    /// ```
    fn timeout(self, limit: Duration) -> impl Flow<Item = Result<Self::Item, Timeout>> {
        let mut above = self;
        flow(suspending!(
            move |out| timeout(&mut above, limit, out).suspend
        ))
    }
}

impl<F: Flow> TimeOps for F {}

/// Runs `body` with a channel that a child feeds from `flow`. The child is cancelled when `body` returns.
#[suspend]
fn beside<F: Flow, R>(
    flow: &mut F,
    capacity: Capacity,
    body: Suspending<impl FnOnce(&Receiver<F::Item>) -> R>,
) -> R {
    let (sender, receiver) = channel(capacity);
    let (sender, receiver) = (&sender, &receiver);
    coroutine_scope(move |scope| {
        scope.local().launch(move || feed(flow, sender).suspend);
        let receive = move || body.call_once((receiver,)).suspend;
        let result = receiver
            .stopping_senders_on_failure(scope.job(), receive)
            .suspend;
        receiver.stop_senders(scope.job());
        result
    })
    .suspend
}

/// A duration that overflows the clock means for ever.
fn after(start: Instant, duration: Duration) -> Instant {
    start + duration.min(Duration::from_secs(u32::MAX.into()))
}

#[suspend]
fn recv_until<T>(values: &Receiver<T>, deadline: Instant) -> Result<Option<T>, Timeout> {
    select! {
        biased;
        value = values.recv().suspend => Ok(value),
        () = delay_until(deadline).suspend => Err(Timeout),
    }
}

#[suspend]
fn debounce<T>(values: &Receiver<T>, quiet: Duration, collector: &mut impl Collector<T>) {
    while let Some(mut latest) = values.recv().suspend {
        while !quiet.is_zero() {
            match recv_until(values, after(now(), quiet)).suspend {
                Ok(Some(newer)) => latest = newer,
                Ok(None) | Err(Timeout) => break,
            }
        }
        collector.emit(latest).suspend;
    }
}

#[suspend]
fn sample<T>(values: &Receiver<T>, period: Duration, collector: &mut impl Collector<T>) {
    let (mut latest, mut tick) = (None, after(now(), period));
    loop {
        match recv_until(values, tick).suspend {
            Ok(Some(value)) => latest = Some(value),
            Ok(None) => return,
            Err(Timeout) => {}
        }
        if tick <= now() {
            if let Some(value) = latest.take() {
                collector.emit(value).suspend;
            }
            // The ticks that a slow collector has missed are not made up for.
            tick = after(tick, period).max(now());
        }
    }
}

#[suspend]
fn timeout<F: Flow>(
    flow: &mut F,
    limit: Duration,
    collector: &mut impl Collector<Result<F::Item, Timeout>>,
) {
    // On a pool, the flow above may take a value from its source just as it is cancelled.
    let (give_back, late) = channel(Capacity::Unlimited);
    let (lent, on_the_way, give_back) = (&mut *collector, &AtomicUsize::new(0), &give_back);
    let mut flow = flow.map(move |value| {
        on_the_way.fetch_add(1, Ordering::Relaxed);
        ReturnOnDrop {
            item: Some(value),
            give_back,
        }
    });
    let body = move |values: &Receiver<_>| emit_in_time(values, on_the_way, limit, lent).suspend;
    if beside(&mut flow, Capacity::Rendezvous, body)
        .suspend
        .is_err()
    {
        while let Ok(value) = late.try_recv() {
            collector.emit(Ok(value)).suspend;
        }
        collector.emit(Err(Timeout)).suspend;
    }
}

/// `on_the_way` counts the values that the flow above has emitted, and that have not been received. A timeout would
/// drop those, so it waits for them.
#[suspend]
fn emit_in_time<T>(
    values: &Receiver<ReturnOnDrop<'_, T>>,
    on_the_way: &AtomicUsize,
    limit: Duration,
    collector: &mut impl Collector<Result<T, Timeout>>,
) -> Result<(), Timeout> {
    loop {
        let value = match recv_until(values, after(now(), limit)).suspend {
            Err(Timeout) if on_the_way.load(Ordering::Relaxed) > 0 => values.recv().suspend,
            value => value?,
        };
        let Some(value) = value.and_then(|mut it| it.item.take()) else {
            return Ok(());
        };
        on_the_way.fetch_sub(1, Ordering::Relaxed);
        collector.emit(Ok(value)).suspend;
    }
}
