//! The operators that run the flow above, or work for its values, beside the collector.
//!
//! Each opens a scope, whose children send to a channel that the scope's block collects. So a panic on
//! either side, or an early end, cancels the rest and waits for their cleanup. A send is refused
//! only when the collection is about to end anyway.

use suspend_runtime::intrinsics::catching_any;
use suspend_runtime::{
    Block, CoroutineContext, CoroutineStart, Job, Suspending, coroutine_scope, is_active, or_fail,
    suspend, suspending,
};

use super::call::Each;
use super::{Collector, Flow, channel_flow, flow};
use crate::{Capacity, Receiver, Sender, channel};

/// The operators that run the flow above, or work for its values, beside the collector.
///
/// Only [`flow_on`](Self::flow_on) needs `Send`. The others start their coroutines on the collector's
/// thread. All of them have ended, cleanup included, when the collection does.
///
/// ```
/// # use {std::time::Duration, suspend_flow::prelude::*, suspend_runtime::prelude::*};
/// # run_test(suspending!(|| {
/// # let ms = Duration::from_millis;
/// let slow = |n: u64| {
///     delay(ms(100)).suspend;
///     n * n
/// };
/// assert_eq!(flow_of(1..5).map_concurrent(4, slow).into_vec().suspend, [1, 4, 9, 16]);
/// assert_eq!(suspend_runtime::virtual_time(), ms(100));
/// # }));
/// ```
pub trait ConcurrentOps: Flow + Sized {
    /// Lets the flow above run ahead of the collector, by `capacity`.
    ///
    /// ```
    /// # use {std::time::Duration, suspend_flow::prelude::*, suspend_runtime::prelude::*};
    /// # run_test(suspending!(|| {
    /// # let ms = Duration::from_millis;
    /// let made = flow_of(1..4).on_each_suspending(|_| delay(ms(10)).suspend);
    /// made.buffer(8).collect_suspending(|_| delay(ms(10)).suspend).suspend;
    /// assert_eq!(suspend_runtime::virtual_time(), ms(40));
    /// # }));
    /// ```
    fn buffer(self, capacity: impl Into<Capacity>) -> impl Flow<Item = Self::Item> {
        let mut above = self;
        channel_flow(
            capacity,
            suspending!(move |sender| send_all(&mut above, sender).suspend),
        )
    }

    /// Lets the flow above run ahead, and gives a slow collector only the latest value.
    ///
    /// ```
    /// # use {std::time::Duration, suspend_flow::prelude::*, suspend_runtime::prelude::*};
    /// # run_test(suspending!(|| {
    /// # let ms = Duration::from_millis;
    /// let seen = flow_of(1..=9).conflate().on_each_suspending(|_| delay(ms(10)).suspend);
    /// assert_eq!(seen.into_vec().suspend, [1, 9]);
    /// # }));
    /// ```
    fn conflate(self) -> impl Flow<Item = Self::Item> {
        self.buffer(Capacity::Conflated)
    }

    /// Runs the flow above with these context elements, such as a dispatcher, and up to 64 values ahead.
    /// The collector stays where it is.
    ///
    /// ```
    /// # use {suspend_flow::prelude::*, suspend_runtime::prelude::*};
    /// # #[suspend(blocking)] fn main() {
    /// let threads = flow_of([()]).map(|()| std::thread::current().id()).flow_on(Dispatchers::Io);
    /// assert_ne!(threads.first().suspend, Some(std::thread::current().id()));
    /// # }
    /// ```
    fn flow_on(self, context: impl Into<CoroutineContext>) -> impl Flow<Item = Self::Item>
    where
        Self: Send,
        Self::Item: Send,
    {
        let (mut above, context) = (self, context.into());
        flow(suspending!(move |out| collect_from(
            &mut above, &context, out
        )
        .suspend))
    }

    /// As `map_suspending`, with up to `limit` calls at once. The results keep the order of the values,
    /// and one that waits for its turn counts against the limit.
    ///
    /// # Panics
    ///
    /// If `limit` is zero.
    ///
    /// ```
    /// # use {std::time::Duration, suspend_flow::prelude::*, suspend_runtime::prelude::*};
    /// # run_test(suspending!(|| {
    /// # let ms = Duration::from_millis;
    /// let wait = |n| {
    ///     delay(ms(n)).suspend;
    ///     n
    /// };
    /// assert_eq!(flow_of([30, 10, 20]).map_concurrent(3, wait).into_vec().suspend, [30, 10, 20]);
    /// # }));
    /// ```
    #[track_caller]
    fn map_concurrent<U>(
        self,
        limit: usize,
        map: Suspending<impl Fn(Self::Item) -> U>,
    ) -> impl Flow<Item = U> {
        let (mut above, limit) = (self, checked(limit));
        channel_flow(
            0,
            suspending!(move |sender| map_in_order(&mut above, limit, &map, sender).suspend),
        )
    }

    /// As [`map_concurrent`](Self::map_concurrent), but each result is emitted when it is ready.
    ///
    /// ```
    /// # use {std::time::Duration, suspend_flow::prelude::*, suspend_runtime::prelude::*};
    /// # run_test(suspending!(|| {
    /// # let ms = Duration::from_millis;
    /// let wait = |n| {
    ///     delay(ms(n)).suspend;
    ///     n
    /// };
    /// assert_eq!(flow_of([30, 10, 20]).map_unordered(3, wait).into_vec().suspend, [10, 20, 30]);
    /// # }));
    /// ```
    #[track_caller]
    fn map_unordered<U>(
        self,
        limit: usize,
        map: Suspending<impl Fn(Self::Item) -> U>,
    ) -> impl Flow<Item = U> {
        let (mut above, limit) = (self, checked(limit));
        channel_flow(
            0,
            suspending!(move |sender| map_in_any_order(&mut above, limit, &map, sender).suspend),
        )
    }

    /// Makes a flow of each value, and collects up to `limit` of them at once.
    ///
    /// # Panics
    ///
    /// If `limit` is zero.
    ///
    /// ```
    /// # use {std::time::Duration, suspend_flow::prelude::*, suspend_runtime::prelude::*};
    /// # run_test(suspending!(|| {
    /// let late = |n| flow_of([n]).on_each_suspending(suspending!(|&n| delay(Duration::from_millis(n)).suspend));
    /// assert_eq!(flow_of([20, 10]).flat_map_merge(2, late).into_vec().suspend, [10, 20]);
    /// # }));
    /// ```
    #[track_caller]
    fn flat_map_merge<F: Flow>(
        self,
        limit: usize,
        inner: impl FnMut(Self::Item) -> F,
    ) -> impl Flow<Item = F::Item> {
        let (mut flows, limit) = (super::TransformOps::map(self, inner), checked(limit));
        channel_flow(
            Capacity::DEFAULT,
            suspending!(move |sender| merge_all(&mut flows, limit, sender).suspend),
        )
    }

    /// Makes a flow of each value, and collects it until the next value comes.
    ///
    /// ```
    /// # use {std::time::Duration, suspend_flow::prelude::*, suspend_runtime::prelude::*};
    /// # run_test(suspending!(|| {
    /// let late = |n| flow_of([n]).on_each_suspending(suspending!(|_| delay(Duration::from_millis(5)).suspend));
    /// assert_eq!(flow_of(1..4).flat_map_latest(late).into_vec().suspend, [3]);
    /// # }));
    /// ```
    fn flat_map_latest<F: Flow>(
        self,
        inner: impl FnMut(Self::Item) -> F,
    ) -> impl Flow<Item = F::Item> {
        let mut flows = super::TransformOps::map(self, inner);
        channel_flow(
            Capacity::DEFAULT,
            suspending!(move |sender| send_latest(&mut flows, sender).suspend),
        )
    }
}

impl<F: Flow> ConcurrentOps for F {}

#[track_caller]
fn checked(limit: usize) -> usize {
    assert!(limit > 0, "the limit must be at least one");
    limit
}

/// A sender as a collector.
struct SendTo<'a, T>(&'a Sender<T>);

impl<T> Collector<T> for SendTo<'_, T> {
    #[suspend]
    #[inline]
    fn emit(&mut self, value: T) {
        _ = self.0.send(value).suspend;
    }
}

#[suspend]
fn send_all<F: Flow>(flow: &mut F, sender: &Sender<F::Item>) {
    flow.collect_into(SendTo(sender)).suspend;
}

/// Runs `work`, and closes the channel. After a failure the receiver fails too, so it cannot mistake some of
/// the values for all of them.
#[suspend]
pub(super) fn run_and_close<T>(sender: &Sender<T>, work: impl Block<()>) {
    let result = catching_any(work).suspend;
    match &result {
        Ok(()) => _ = sender.close(),
        Err(failure) => sender.close_with(failure),
    }
    or_fail(result).suspend
}

/// Runs the work of one among several children. A cancellation that `work` raises itself would end only that
/// child, so the channel is closed with the failure, and the receiver fails too.
#[suspend]
fn passing_failure<T, R>(sender: &Sender<T>, work: impl Block<R>) -> R {
    let result = catching_any(work).suspend;
    let is_own = is_active().suspend;
    if let Some(failure) = result.as_ref().err().filter(|_| is_own) {
        sender.close_with(failure);
    }
    or_fail(result).suspend
}

/// Sends the values of `flow`, and closes the channel.
#[suspend]
pub(super) fn feed<F: Flow>(flow: &mut F, sender: &Sender<F::Item>) {
    run_and_close(sender, move || send_all(flow, sender).suspend).suspend
}

#[suspend]
fn collect_from<F: Flow<Item: Send> + Send>(
    flow: &mut F,
    context: &CoroutineContext,
    collector: &mut impl Collector<F::Item>,
) {
    assert!(
        context.get::<Job>().is_none(),
        "the context of `flow_on` cannot hold a job"
    );
    let (sender, receiver) = channel(Capacity::DEFAULT);
    let (sender, receiver) = (&sender, &receiver);
    coroutine_scope(move |scope| {
        scope
            .with(context.clone())
            .launch(move || feed(flow, sender).suspend);
        receiver
            .forward_from_children(scope.job(), collector)
            .suspend;
    })
    .suspend;
}

/// Runs `work` for each value in a child of its own, with up to `limit` at once.
#[suspend]
fn run_for_each<F: Flow>(flow: &mut F, limit: usize, work: &Suspending<impl Fn(F::Item)>) {
    // The channel holds one unit for each child that is running.
    let (started, ended) = channel(limit);
    let (started, ended) = (&started, &ended);
    coroutine_scope(move |scope| {
        let start_child = move |value: F::Item| {
            _ = started.send(()).suspend;
            // A child that is cancelled before it starts frees its slot too.
            let slot = FreeOnDrop(ended);
            scope.local().launch(move || {
                let _slot = slot;
                work(value).suspend;
            });
        };
        flow.collect_into(Each(start_child)).suspend;
    })
    .suspend;
}

struct FreeOnDrop<'a>(&'a Receiver<()>);

impl Drop for FreeOnDrop<'_> {
    fn drop(&mut self) {
        _ = self.0.try_recv();
    }
}

#[suspend]
fn merge_all<F: Flow>(flows: &mut impl Flow<Item = F>, limit: usize, sender: &Sender<F::Item>) {
    let work = move |inner: F| send_part(inner, sender).suspend;
    run_for_each(flows, limit, &work).suspend;
}

/// Sends the values of one among several flows.
#[suspend]
pub(super) fn send_part<F: Flow>(mut flow: F, sender: &Sender<F::Item>) {
    let flow = &mut flow;
    passing_failure(sender, move || send_all(flow, sender).suspend).suspend;
}

#[suspend]
fn map_in_any_order<F: Flow, U>(
    flow: &mut F,
    limit: usize,
    map: &Suspending<impl Fn(F::Item) -> U>,
    sender: &Sender<U>,
) {
    let work = move |value: F::Item| {
        let result = passing_failure(sender, move || map(value).suspend).suspend;
        _ = sender.send(result).suspend;
    };
    run_for_each(flow, limit, &work).suspend;
}

/// Orders the children of `map_in_order`. A child sends its result once `after` has closed. Dropping its
/// `_done` then closes the `after` of the next child.
struct Turn {
    after: Option<Receiver<()>>,
    _done: Sender<()>,
}

#[suspend]
fn map_in_order<F: Flow, U>(
    flow: &mut F,
    limit: usize,
    map: &Suspending<impl Fn(F::Item) -> U>,
    sender: &Sender<U>,
) {
    let work = move |(value, turn): (F::Item, Turn)| {
        // A failure closes the channel before the turn passes on, so no later result leaves a gap.
        let result = passing_failure(sender, move || map(value).suspend).suspend;
        if let Some(after) = &turn.after {
            after.recv().suspend;
        }
        _ = sender.send(result).suspend;
    };
    run_for_each(&mut with_turns(flow), limit, &work).suspend;
}

fn with_turns<F: Flow>(flow: F) -> impl Flow<Item = (F::Item, Turn)> {
    let mut last = None;
    super::TransformOps::map(flow, move |value| {
        let (_done, next) = channel(0);
        (
            value,
            Turn {
                after: last.replace(next),
                _done,
            },
        )
    })
}

#[suspend]
fn send_latest<F: Flow>(flows: &mut impl Flow<Item = F>, sender: &Sender<F::Item>) {
    let mut work = move |inner: F| send_part(inner, sender).suspend;
    run_for_latest(flows, &mut work).suspend;
}

/// Runs `work` for each value in a child, which the next value cancels.
#[suspend]
pub(super) fn run_for_latest<F: Flow>(flow: &mut F, work: &mut Suspending<impl FnMut(F::Item)>) {
    // The closure is in this channel whenever no child has it.
    let (give_back, idle) = channel(1);
    _ = give_back.try_send(work);
    let (give_back, idle) = (&give_back, &idle);
    coroutine_scope(move |scope| {
        let mut running: Option<Job> = None;
        let replace_child = move |value: F::Item| {
            if let Some(job) = running.take() {
                job.cancel_and_join().suspend;
            }
            let work = idle.try_recv().expect("the last child has ended");
            let loan = ReturnOnDrop {
                item: Some(work),
                give_back,
            };
            let at_once = scope.start(CoroutineStart::Undispatched);
            running = Some(
                at_once
                    .local()
                    .launch(move || call_lent(loan, value).suspend),
            );
        };
        flow.collect_into(Each(replace_child)).suspend;
    })
    .suspend;
}

/// Sends its item back when it is dropped.
pub(super) struct ReturnOnDrop<'a, T> {
    pub item: Option<T>,
    pub give_back: &'a Sender<T>,
}

impl<T> Drop for ReturnOnDrop<'_, T> {
    fn drop(&mut self) {
        _ = self.item.take().map(|item| self.give_back.try_send(item));
    }
}

#[suspend]
fn call_lent<T>(mut loan: ReturnOnDrop<'_, &mut Suspending<impl FnMut(T)>>, value: T) {
    if let Some(work) = &mut loan.item {
        work(value).suspend;
    }
}
