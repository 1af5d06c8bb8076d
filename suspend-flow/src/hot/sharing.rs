//! Making a cold flow hot.

use std::sync::Arc;
use std::time::Duration;

use suspend_runtime::intrinsics::catching_any;
use suspend_runtime::{Launcher, delay, or_fail, poll_until_ready, select, suspend, suspending};

use super::broadcast::{Broadcast, Queue, SubscriberCounts};
use super::shared::CancelOnDrop;
use super::{MutableSharedFlow, MutableStateFlow, SharedFlow, StateFlow};
use crate::{Capacity, Collector, Flow};

/// When the source of a shared flow runs.
///
/// ```
/// # use {suspend_flow::prelude::*, suspend_runtime::prelude::*};
/// # #[suspend(blocking)] fn main() {
/// coroutine_scope(|scope| {
///     let numbers = flow_of(1..4).share_in(scope, SharingStarted::Lazily, 0);
///     assert_eq!(numbers.into_vec().suspend, [1, 2, 3]);
/// })
/// .suspend;
/// # }
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SharingStarted {
    /// From the start. Beyond the replay, what the source emits to no subscriber is dropped.
    Eagerly,
    /// From the first subscriber on.
    Lazily,
    /// While there is a subscriber, and for this long after the last has left. The source is then cancelled,
    /// and starts anew for the next subscriber.
    WhileSubscribed(Duration),
}

/// The operators that run a flow once for all its collectors, in a child of a scope.
///
/// The hot flow ends when its source has ended, or the child is cancelled. If the source panics, so do
/// the collectors. Dropping the last handle and subscription cancels the child.
///
/// ```
/// # use {suspend_flow::prelude::*, suspend_runtime::prelude::*};
/// # #[suspend(blocking)] fn main() {
/// coroutine_scope(|scope| {
///     let latest = flow_of(1..4).state_in(scope, SharingStarted::Eagerly, 0);
///     assert_eq!(latest.last().suspend, Some(3));
/// })
/// .suspend;
/// # }
/// ```
pub trait ShareOps: Flow<Item: Clone + Send> + Send + Sized {
    /// Gives each value to every subscriber, and the last `replay` to a new one. The source may be 64
    /// values ahead of the slowest, or `replay` if that is more.
    ///
    /// ```
    /// # use {suspend_flow::prelude::*, suspend_runtime::prelude::*};
    /// # #[suspend(blocking)] fn main() {
    /// coroutine_scope(|scope| {
    ///     let numbers = flow_of(1..4).share_in(scope, SharingStarted::Lazily, 1);
    ///     assert_eq!(numbers.into_vec().suspend, [1, 2, 3]);
    ///     assert_eq!(numbers.into_vec().suspend, [3]);
    /// })
    /// .suspend;
    /// # }
    /// ```
    #[track_caller]
    fn share_in<'scope>(
        self,
        scope: &Launcher<'scope>,
        started: SharingStarted,
        replay: usize,
    ) -> SharedFlow<Self::Item>
    where
        Self: 'scope,
    {
        let shared = MutableSharedFlow::new(replay, Capacity::DEFAULT_SIZE.saturating_sub(replay));
        launch_source(
            self,
            scope,
            started,
            shared.as_shared_flow(),
            EmitTo(shared),
        )
    }

    /// Holds the latest value, or `initial` until there is one.
    ///
    /// ```
    /// # use {suspend_flow::prelude::*, suspend_runtime::prelude::*};
    /// # #[suspend(blocking)] fn main() {
    /// coroutine_scope(|scope| {
    ///     let status = flow_of(["ready"]).state_in(scope, SharingStarted::Lazily, "loading");
    ///     assert_eq!(status.into_vec().suspend, ["loading", "ready"]);
    /// })
    /// .suspend;
    /// # }
    /// ```
    #[track_caller]
    fn state_in<'scope>(
        self,
        scope: &Launcher<'scope>,
        started: SharingStarted,
        initial: Self::Item,
    ) -> StateFlow<Self::Item>
    where
        Self: 'scope,
        Self::Item: PartialEq,
    {
        let state = MutableStateFlow::new(initial);
        StateFlow(launch_source(
            self,
            scope,
            started,
            state.emitter.as_shared_flow(),
            SetIn(state),
        ))
    }
}

impl<F: Flow<Item: Clone + Send> + Send> ShareOps for F {}

struct EmitTo<T>(MutableSharedFlow<T>);

impl<T: Clone> Collector<T> for EmitTo<T> {
    #[suspend]
    fn emit(&mut self, value: T) {
        self.0.emit(value).suspend
    }
}

struct SetIn<T>(MutableStateFlow<T>);

impl<T: Clone + PartialEq> Collector<T> for SetIn<T> {
    #[suspend]
    fn emit(&mut self, value: T) {
        // This wait is ready at once, but lets the collectors run beside a source that never suspends.
        let mut value = Some(value);
        poll_until_ready(move |_| std::task::Poll::Ready(value.take().map(|it| self.0.set(it))))
            .suspend;
    }
}

/// Launches the child that collects `source` into `sink`. `sink` emits to `shared`, and dropping `sink` ends
/// `shared`.
#[track_caller]
fn launch_source<'scope, F: Flow<Item: Send> + Send + 'scope>(
    source: F,
    scope: &Launcher<'scope>,
    started: SharingStarted,
    shared: SharedFlow<F::Item>,
    sink: impl Collector<F::Item> + Send + 'scope,
) -> SharedFlow<F::Item> {
    let broadcast = shared.broadcast.clone();
    let job = scope.launch(suspending!(
        move || share(source, sink, started, broadcast).suspend
    ));
    SharedFlow {
        source: Some(Arc::new(CancelOnDrop(job))),
        ..shared
    }
}

#[suspend]
fn share<F: Flow>(
    mut source: F,
    mut sink: impl Collector<F::Item>,
    started: SharingStarted,
    broadcast: Arc<Broadcast<F::Item>>,
) {
    let (source, sink, broadcast) = (&mut source, &mut sink, &*broadcast);
    let result = catching_any(move || run_source(source, sink, started, broadcast).suspend).suspend;
    if result.as_ref().is_err_and(|it| it.is_panic()) {
        broadcast.end(result.clone());
    }
    or_fail(result).suspend;
}

#[suspend]
fn run_source<F: Flow>(
    source: &mut F,
    sink: &mut impl Collector<F::Item>,
    started: SharingStarted,
    broadcast: &Broadcast<F::Item>,
) {
    match started {
        SharingStarted::Eagerly => source.collect_into(sink).suspend,
        SharingStarted::Lazily => {
            wait_for(broadcast, |it| it.arrivals > 0).suspend;
            source.collect_into(sink).suspend;
        }
        SharingStarted::WhileSubscribed(linger) => loop {
            wait_for(broadcast, |it| it.present > 0).suspend;
            select! {
                biased;
                () = source.collect_into(&mut *sink).suspend => return,
                () = wait_until_unsubscribed(broadcast, linger).suspend => {}
            }
        },
    }
}

/// Returns when there has been no subscriber for `linger`.
#[suspend]
fn wait_until_unsubscribed<T>(broadcast: &Broadcast<T>, linger: Duration) {
    loop {
        let seen = wait_for(broadcast, |it| it.present == 0).suspend.arrivals;
        select! {
            biased;
            _ = wait_for(broadcast, |it| it.arrivals > seen).suspend => {}
            () = delay(linger).suspend => return,
        }
    }
}

#[suspend]
fn wait_for<T>(
    broadcast: &Broadcast<T>,
    is_wanted: impl Fn(SubscriberCounts) -> bool,
) -> SubscriberCounts {
    let mut waiter = broadcast.waiter(Queue::Watchers);
    poll_until_ready(move |context| waiter.poll_counts(&is_wanted, context.waker())).suspend
}
