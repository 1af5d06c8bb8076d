//! A hot flow that gives every value to every subscriber.

use std::fmt;
use std::future::poll_fn;
use std::ops::Deref;
use std::sync::Arc;
use std::task::{Context, Poll};

use suspend_runtime::{Failure, Job, or_fail, poll_until_ready, suspend};

use super::broadcast::{Broadcast, Cursor, Queue};
use crate::{Capacity, Collector, Flow, TryRecvError};

/// The side of a [`MutableSharedFlow`] that can only subscribe, or what
/// [`share_in`](crate::ShareOps::share_in) returns. A reference to it is a [`Flow`].
///
/// It ends when nothing can emit to it any more.
///
/// ```
/// # use {suspend_flow::prelude::*, suspend_runtime::prelude::*};
/// # #[suspend(blocking)] fn main() {
/// let events = MutableSharedFlow::new(2, 0);
/// let heard = events.as_shared_flow();
/// (1..=3).for_each(|n| events.try_emit(n).unwrap());
/// drop(events);
/// assert_eq!(heard.into_vec().suspend, [2, 3]);
/// # }
/// ```
pub struct SharedFlow<T> {
    pub(super) broadcast: Arc<Broadcast<T>>,
    /// The coroutine of `share_in`.
    pub(super) source: Option<Arc<CancelOnDrop>>,
}

pub(super) struct CancelOnDrop(pub Job);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0
            .cancel_with(Failure::cancellation("its shared flow was dropped"));
    }
}

impl<T: Clone> SharedFlow<T> {
    /// Subscribes at once, where a collection does so only when it starts.
    ///
    /// ```
    /// # use {suspend_flow::prelude::*, suspend_runtime::prelude::*};
    /// # #[suspend(blocking)] fn main() {
    /// let events = MutableSharedFlow::new(0, 8);
    /// let mut subscription = events.subscribe();
    /// events.emit("heard").suspend;
    /// assert_eq!(subscription.recv().suspend, Some("heard"));
    /// # }
    /// ```
    pub fn subscribe(&self) -> Subscription<T> {
        Subscription {
            cursor: self.broadcast.subscribe(),
            flow: self.clone(),
        }
    }

    /// How many subscriptions and collections there are.
    ///
    /// ```
    /// # use {suspend_flow::prelude::*, suspend_runtime::prelude::*};
    /// # #[suspend(blocking)] fn main() {
    /// let events = MutableSharedFlow::<u8>::new(0, 8);
    /// let _subscription = events.subscribe();
    /// assert_eq!(events.subscription_count(), 1);
    /// # }
    /// ```
    pub fn subscription_count(&self) -> usize {
        self.broadcast.counts().present
    }

    /// The values that a new subscriber would get first.
    ///
    /// ```
    /// # use {suspend_flow::prelude::*, suspend_runtime::prelude::*};
    /// # #[suspend(blocking)] fn main() {
    /// let events = MutableSharedFlow::new(1, 0);
    /// events.emit('a').suspend;
    /// assert_eq!(events.replay_cache(), ['a']);
    /// # }
    /// ```
    pub fn replay_cache(&self) -> Vec<T> {
        self.broadcast.replay_cache()
    }

    /// A flow that owns this handle, and so borrows nothing.
    ///
    /// ```
    /// # use {suspend_flow::prelude::*, suspend_runtime::prelude::*};
    /// # #[suspend(blocking)] fn main() {
    /// let events = MutableSharedFlow::new(1, 0);
    /// events.emit(7).suspend;
    /// let heard = events.as_shared_flow().into_flow();
    /// assert_eq!(GlobalScope.spawn(move || heard.first().suspend).wait().suspend, Some(7));
    /// # }
    /// ```
    pub fn into_flow(self) -> impl Flow<Item = T> {
        OwnedSharedFlow(self)
    }

    #[suspend]
    fn subscribe_and_forward(&self, collector: &mut impl Collector<T>) {
        let mut subscription = self.subscribe();
        while let Some(value) = subscription.recv().suspend {
            collector.emit(value).suspend;
        }
    }
}

impl<T: Clone> Flow for &SharedFlow<T> {
    type Item = T;

    #[suspend]
    fn collect_into<C: Collector<T>>(&mut self, mut collector: C) {
        self.subscribe_and_forward(&mut collector).suspend
    }
}

struct OwnedSharedFlow<T>(SharedFlow<T>);

impl<T: Clone> Flow for OwnedSharedFlow<T> {
    type Item = T;

    #[suspend]
    fn collect_into<C: Collector<T>>(&mut self, mut collector: C) {
        self.0.subscribe_and_forward(&mut collector).suspend
    }
}

/// One subscriber of a [`SharedFlow`], which asks for each value. That suits a `select!` loop.
///
/// ```
/// # use {suspend_flow::prelude::*, suspend_runtime::prelude::*};
/// # #[suspend(blocking)] fn main() {
/// let events = MutableSharedFlow::new(0, 8);
/// let (mut first, mut second) = (events.subscribe(), events.subscribe());
/// events.emit(1).suspend;
/// assert_eq!([first.try_recv(), second.try_recv()], [Ok(1), Ok(1)]);
/// # }
/// ```
pub struct Subscription<T> {
    flow: SharedFlow<T>,
    /// The number of the value that it reads next.
    cursor: Cursor,
}

fn or_panic<T>(read: Result<Option<T>, Failure>) -> Option<T> {
    read.unwrap_or_else(|failure| panic!("the source of this shared flow has failed: {failure}"))
}

impl<T: Clone> Subscription<T> {
    fn polling(&mut self) -> impl FnMut(&mut Context<'_>) -> Poll<Result<Option<T>, Failure>> {
        let (mut waiter, next) = (
            self.flow.broadcast.waiter(Queue::Subscribers),
            &mut self.cursor,
        );
        move |context| waiter.poll_read(next, Some(context.waker()))
    }

    /// Waits for the next value, and gives `None` if none can come. If the call is cancelled, it has
    /// taken no value.
    ///
    /// ```
    /// # use {suspend_flow::prelude::*, suspend_runtime::prelude::*};
    /// # #[suspend(blocking)] fn main() {
    /// let mut subscription = MutableSharedFlow::<u8>::new(0, 8).subscribe();
    /// assert_eq!(subscription.recv().suspend, None);
    /// # }
    /// ```
    #[suspend]
    pub fn recv(&mut self) -> Option<T> {
        let read = poll_until_ready(self.polling()).suspend;
        or_fail(read).suspend
    }

    /// [`recv`](Self::recv) for `async` code, on any executor.
    ///
    /// ```
    /// # use {suspend_flow::prelude::*, suspend_runtime::prelude::*};
    /// # #[suspend(blocking)] fn main() {
    /// let events = MutableSharedFlow::new(1, 0);
    /// events.emit(7).suspend;
    /// assert_eq!(futures::executor::block_on(events.subscribe().recv_async()), Some(7));
    /// # }
    /// ```
    pub async fn recv_async(&mut self) -> Option<T> {
        or_panic(poll_fn(self.polling()).await)
    }

    /// Takes the next value if that needs no wait.
    ///
    /// Without a buffer, an emitter that waits hands its value over only when it runs. This call then gives `Empty`,
    /// and a later call gets the value.
    ///
    /// ```
    /// # use {suspend_flow::prelude::*, suspend_runtime::prelude::*};
    /// # #[suspend(blocking)] fn main() {
    /// let events = MutableSharedFlow::<u8>::new(0, 8);
    /// assert_eq!(events.subscribe().try_recv(), Err(suspend_flow::TryRecvError::Empty));
    /// # }
    /// ```
    pub fn try_recv(&mut self) -> Result<T, TryRecvError> {
        let mut waiter = self.flow.broadcast.waiter(Queue::Subscribers);
        match waiter.poll_read(&mut self.cursor, None) {
            Poll::Ready(read) => or_panic(read).ok_or(TryRecvError::Closed),
            Poll::Pending => Err(TryRecvError::Empty),
        }
    }
}

impl<T> Drop for Subscription<T> {
    fn drop(&mut self) {
        self.flow.broadcast.unsubscribe(&self.cursor);
    }
}

/// A hot flow that gives every value to every subscriber. Clones emit to the same subscribers, and the
/// flow ends when the last is dropped. It dereferences to a [`SharedFlow`].
///
/// ```
/// # use {suspend_flow::prelude::*, suspend_runtime::prelude::*};
/// # #[suspend(blocking)] fn main() {
/// let events = MutableSharedFlow::new(0, 0);
/// coroutine_scope(|scope| {
///     let heard = scope.spawn(|| events.take(2).into_vec().suspend);
///     yield_now().suspend;
///     events.emit('a').suspend;
///     events.emit('b').suspend;
///     assert_eq!(heard.wait().suspend, ['a', 'b']);
/// })
/// .suspend;
/// # }
/// ```
pub struct MutableSharedFlow<T>(Arc<EndOnDrop<T>>);

struct EndOnDrop<T>(SharedFlow<T>);

impl<T> Drop for EndOnDrop<T> {
    fn drop(&mut self) {
        self.0.broadcast.end(Ok(()));
    }
}

impl<T: Clone> MutableSharedFlow<T> {
    /// A new subscriber first gets the last `replay` values. The slowest subscriber may be behind by `replay`
    /// plus the size of `extra`, and `extra` says what happens beyond that. Without subscribers, an emitter
    /// never waits.
    ///
    /// # Panics
    ///
    /// If the buffer drops values, and both sizes are zero.
    ///
    /// ```
    /// # use {suspend_flow::prelude::*, suspend_runtime::prelude::*};
    /// # #[suspend(blocking)] fn main() {
    /// let ticks = MutableSharedFlow::new(0, Capacity::DropOldest(2));
    /// let mut slow = ticks.subscribe();
    /// (1..=5).for_each(|n| ticks.try_emit(n).unwrap());
    /// assert_eq!(slow.try_recv(), Ok(4));
    /// # }
    /// ```
    #[track_caller]
    pub fn new(replay: usize, extra: impl Into<Capacity>) -> Self {
        let broadcast = Arc::new(Broadcast::new(replay, extra.into()));
        Self(Arc::new(EndOnDrop(SharedFlow {
            broadcast,
            source: None,
        })))
    }

    fn polling(&self, value: T) -> impl FnMut(&mut Context<'_>) -> Poll<()> {
        let (mut waiter, mut slot) = (self.broadcast.waiter(Queue::Emitters), Some(value));
        move |context| waiter.poll_emit(&mut slot, Some(context.waker()))
    }

    /// Gives `value` to all subscribers, after waiting until the slowest has room. If the call is cancelled,
    /// no subscriber has got the value.
    ///
    /// ```
    /// # use {suspend_flow::prelude::*, suspend_runtime::prelude::*};
    /// # #[suspend(blocking)] fn main() {
    /// let events = MutableSharedFlow::new(1, 0);
    /// events.emit(7).suspend;
    /// assert_eq!(events.first().suspend, Some(7));
    /// # }
    /// ```
    #[suspend]
    pub fn emit(&self, value: T) {
        poll_until_ready(self.polling(value)).suspend
    }

    /// [`emit`](Self::emit) for `async` code, on any executor.
    ///
    /// ```
    /// # use {suspend_flow::prelude::*, suspend_runtime::prelude::*};
    /// # #[suspend(blocking)] fn main() {
    /// let events = MutableSharedFlow::new(1, 0);
    /// futures::executor::block_on(events.emit_async(7));
    /// assert_eq!(events.replay_cache(), [7]);
    /// # }
    /// ```
    pub fn emit_async(&self, value: T) -> impl Future<Output = ()> {
        poll_fn(self.polling(value))
    }

    /// Emits `value` if that needs no wait, and otherwise gives it back.
    ///
    /// ```
    /// # use {suspend_flow::prelude::*, suspend_runtime::prelude::*};
    /// # #[suspend(blocking)] fn main() {
    /// let events = MutableSharedFlow::new(0, 1);
    /// let _slow = events.subscribe();
    /// assert_eq!([events.try_emit(1), events.try_emit(2)], [Ok(()), Err(2)]);
    /// # }
    /// ```
    pub fn try_emit(&self, value: T) -> Result<(), T> {
        let mut slot = Some(value);
        _ = self
            .broadcast
            .waiter(Queue::Emitters)
            .poll_emit(&mut slot, None);
        slot.map_or(Ok(()), Err)
    }

    /// A handle that cannot emit, and does not keep the flow from ending.
    ///
    /// ```
    /// # use {suspend_flow::prelude::*, suspend_runtime::prelude::*};
    /// # #[suspend(blocking)] fn main() {
    /// let heard = MutableSharedFlow::<u8>::new(0, 0).as_shared_flow();
    /// assert_eq!(heard.count().suspend, 0);
    /// # }
    /// ```
    pub fn as_shared_flow(&self) -> SharedFlow<T> {
        self.0.0.clone()
    }
}

impl<T: Clone> Flow for &MutableSharedFlow<T> {
    type Item = T;

    #[suspend]
    fn collect_into<C: Collector<T>>(&mut self, collector: C) {
        let mut shared: &SharedFlow<T> = self;
        shared.collect_into(collector).suspend;
    }
}

impl<T> Deref for MutableSharedFlow<T> {
    type Target = SharedFlow<T>;

    fn deref(&self) -> &SharedFlow<T> {
        &self.0.0
    }
}

impl<T> Clone for SharedFlow<T> {
    fn clone(&self) -> Self {
        Self {
            broadcast: self.broadcast.clone(),
            source: self.source.clone(),
        }
    }
}

impl<T> Clone for MutableSharedFlow<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> fmt::Debug for SharedFlow<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let subscriptions = self.broadcast.counts().present;
        f.debug_struct("SharedFlow")
            .field("subscriptions", &subscriptions)
            .finish_non_exhaustive()
    }
}

impl<T> fmt::Debug for MutableSharedFlow<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("MutableSharedFlow").field(&self.0.0).finish()
    }
}

impl<T> fmt::Debug for Subscription<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Subscription").finish_non_exhaustive()
    }
}
