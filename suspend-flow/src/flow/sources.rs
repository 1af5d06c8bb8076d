//! The functions that make a flow.

use std::marker::PhantomData;
use std::pin::Pin;

use futures_core::Stream;
use suspend_runtime::{Suspending, coroutine_scope, poll_until_ready, suspend};

use super::concurrent::run_and_close;
use super::stages::Emits;
use super::{Collector, Emitter, Flow, emit_and_check, emitting_to};
use crate::{Capacity, Sender, channel};

/// A flow of what `body` emits. The body runs once for each collection, in the collector's coroutine.
///
/// ```
/// # use {std::time::Duration, suspend_flow::prelude::*, suspend_runtime::prelude::*};
/// # run_test(suspending!(|| {
/// # let ms = Duration::from_millis;
/// let ticks = flow(|out| {
///     for n in 0..3 {
///         delay(ms(100)).suspend;
///         out.emit(n).suspend;
///     }
/// });
/// assert_eq!(ticks.into_vec().suspend, [0, 1, 2]);
/// # }));
/// ```
pub fn flow<T>(body: Suspending<impl FnMut(&mut Emitter<'_, T>)>) -> impl Flow<Item = T> {
    FromBody(body, PhantomData)
}

struct FromBody<S, T>(Suspending<S>, Emits<T>);

impl<T, S: FnMut(&mut Emitter<'_, T>)> Flow for FromBody<S, T> {
    type Item = T;

    #[suspend]
    fn collect_into<C: Collector<T>>(&mut self, mut collector: C) {
        let mut emit = emitting_to(&mut collector);
        (self.0)(&mut Emitter::new(&mut emit)).suspend;
    }
}

/// A flow of `values`, which are cloned for each collection.
///
/// ```
/// # use {suspend_flow::prelude::*, suspend_runtime::prelude::*};
/// # #[suspend(blocking)] fn main() {
/// assert_eq!(flow_of(["one", "two"]).count().suspend, 2);
/// # }
/// ```
pub fn flow_of<I: IntoIterator + Clone>(values: I) -> impl Flow<Item = I::Item> {
    FromValues(values)
}

struct FromValues<I>(I);

impl<I: IntoIterator + Clone> Flow for FromValues<I> {
    type Item = I::Item;

    #[suspend]
    fn collect_into<C: Collector<I::Item>>(&mut self, mut collector: C) {
        for value in self.0.clone() {
            emit_and_check(&mut collector, value).suspend;
        }
    }
}

/// A flow of what an iterator gives. A second collection goes on where the first has stopped.
///
/// ```
/// # use {suspend_flow::prelude::*, suspend_runtime::prelude::*};
/// # #[suspend(blocking)] fn main() {
/// let mut numbers = suspend_flow::from_iter(1..5);
/// assert_eq!(numbers.by_ref().first().suspend, Some(1));
/// assert_eq!(numbers.into_vec().suspend, [2, 3, 4]);
/// # }
/// ```
pub fn from_iter<I: IntoIterator>(values: I) -> impl Flow<Item = I::Item> {
    FromIter(values.into_iter().fuse())
}

struct FromIter<I>(I);

impl<I: Iterator> Flow for FromIter<I> {
    type Item = I::Item;

    #[suspend]
    fn collect_into<C: Collector<I::Item>>(&mut self, mut collector: C) {
        for value in &mut self.0 {
            emit_and_check(&mut collector, value).suspend;
        }
    }
}

/// A flow of what a stream gives. A second collection goes on where the first has stopped.
///
/// ```
/// # use {suspend_flow::prelude::*, suspend_runtime::prelude::*};
/// # #[suspend(blocking)] fn main() {
/// let numbers = suspend_flow::from_stream(futures::stream::iter(1..4));
/// assert_eq!(numbers.into_vec().suspend, [1, 2, 3]);
/// # }
/// ```
pub fn from_stream<S: Stream>(stream: S) -> impl Flow<Item = S::Item> {
    FromStream(Some(Box::pin(stream)))
}

/// A stream as a flow. It holds `None` once the stream has ended.
struct FromStream<S>(Option<Pin<Box<S>>>);

impl<S: Stream> Flow for FromStream<S> {
    type Item = S::Item;

    #[suspend]
    fn collect_into<C: Collector<S::Item>>(&mut self, mut collector: C) {
        if let Some(stream) = &mut self.0 {
            while let Some(value) = poll_until_ready(|it| stream.as_mut().poll_next(it)).suspend {
                collector.emit(value).suspend;
            }
        }
        self.0 = None;
    }
}

/// A flow of what `body` and its children send, from any thread. The flow ends when they have all ended.
///
/// The body runs beside the collector, and may be `capacity` ahead of it. A collector that ends early
/// cancels the body.
///
/// ```
/// # use {std::time::Duration, suspend_flow::prelude::*, suspend_runtime::prelude::*};
/// # run_test(suspending!(|| {
/// # let ms = Duration::from_millis;
/// let replies = channel_flow(16, |sender| {
///     coroutine_scope(|scope| {
///         for n in [30, 10, 20] {
///             scope.launch(move || {
///                 delay(ms(n)).suspend;
///                 _ = sender.send(n).suspend;
///             });
///         }
///     })
///     .suspend
/// });
/// assert_eq!(replies.into_vec().suspend, [10, 20, 30]);
/// # }));
/// ```
pub fn channel_flow<T>(
    capacity: impl Into<Capacity>,
    body: Suspending<impl FnMut(&Sender<T>)>,
) -> impl Flow<Item = T> {
    FromSends {
        capacity: capacity.into(),
        body,
        _item: PhantomData,
    }
}

struct FromSends<S, T> {
    capacity: Capacity,
    body: Suspending<S>,
    _item: Emits<T>,
}

impl<T, S: FnMut(&Sender<T>)> Flow for FromSends<S, T> {
    type Item = T;

    #[suspend]
    fn collect_into<C: Collector<T>>(&mut self, mut collector: C) {
        let (sender, receiver) = channel(self.capacity);
        let (body, sender, receiver) = (&mut self.body, &sender, &receiver);
        let collector = &mut collector;
        coroutine_scope(move |scope| {
            scope
                .local()
                .launch(move || run_and_close(sender, move || body(sender).suspend).suspend);
            receiver
                .forward_from_children(scope.job(), collector)
                .suspend;
        })
        .suspend;
    }
}

/// A flow of what a callback sends. For each collection, `register` gets a sender and returns the
/// closure that unregisters the callback.
///
/// That closure is called when the collection ends in any way, after the channel has closed. The flow ends by itself when the sender
/// is closed or dropped. A callback cannot wait, so it uses `try_send`, and `capacity` says what
/// happens to a burst.
///
/// ```
/// # use {suspend_flow::prelude::*, suspend_runtime::prelude::*};
/// # #[suspend(blocking)] fn main() {
/// let listener = std::cell::RefCell::new(None);
/// let clicks = callback_flow(Capacity::Unlimited, |sender| {
///     sender.try_send("first click").unwrap();
///     listener.replace(Some(sender));
///     || drop(listener.take())
/// });
/// assert_eq!(clicks.first().suspend, Some("first click"));
/// assert!(listener.borrow().is_none());
/// # }
/// ```
pub fn callback_flow<T, U: FnOnce()>(
    capacity: impl Into<Capacity>,
    register: impl FnMut(Sender<T>) -> U,
) -> impl Flow<Item = T> {
    FromCallback {
        capacity: capacity.into(),
        register,
        _item: PhantomData,
    }
}

struct FromCallback<R, T> {
    capacity: Capacity,
    register: R,
    _item: Emits<T>,
}

struct CallOnDrop<U: FnOnce()>(Option<U>);

impl<U: FnOnce()> Drop for CallOnDrop<U> {
    fn drop(&mut self) {
        if let Some(unregister) = self.0.take() {
            unregister();
        }
    }
}

impl<T, U: FnOnce(), R: FnMut(Sender<T>) -> U> Flow for FromCallback<R, T> {
    type Item = T;

    #[suspend]
    fn collect_into<C: Collector<T>>(&mut self, mut collector: C) {
        let (sender, receiver) = channel(self.capacity);
        let _registration = CallOnDrop(Some((self.register)(sender)));
        // The receiver is dropped first, since unregistering may wait for a thread that sends until it is refused.
        let receiver = receiver;
        receiver.forward_to(&mut collector).suspend;
    }
}
