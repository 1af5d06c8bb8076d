//! Streams, both ways.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use futures_core::Stream;
use suspend_core::raw::sync::Mutex;

use super::CoroutineFuture;
use super::awaiting::wait_cancellably;
use crate::{Cont, CoroutineContext, Outcome, Suspending, suspending, to_future};

/// Suspends until `stream` has an item or has ended. It is cancellable.
///
/// ```
/// # use suspend_runtime::{next_item, prelude::*};
/// # #[suspend(blocking)] fn main() {
/// let mut numbers = futures::stream::iter([1, 2, 3]);
/// let mut sum = 0;
/// while let Some(number) = next_item(&mut numbers).suspend {
///     sum += number;
/// }
/// assert_eq!(sum, 6);
/// # }
/// ```
#[suspend_macro::suspends_by_hand]
#[track_caller]
pub fn next_item<'c, 'l, S: Stream + Unpin + ?Sized>(
    stream: &'l mut S,
    cont: Cont<'c, (&'l mut S,)>,
) -> Outcome<'c, Option<S::Item>> {
    wait_cancellably(cont, move |context| {
        Pin::new(&mut *stream).poll_next(context)
    })
}

/// Where the producer leaves one item, and then waits until the next is asked for.
struct Handover<T> {
    item: Option<T>,
    /// The consumer, while it waits. This is what asks for an item.
    consumer: Option<Waker>,
    producer: Option<Waker>,
    /// The stream was dropped, so an item that a cleanup emits is dropped too.
    is_closed: bool,
}

/// What the body of [`to_stream`] hands its items to.
///
/// ```
/// # use suspend_runtime::prelude::*;
/// # use suspend_runtime::{Emitter, to_stream};
/// #[suspend]
/// fn greet(mut out: Emitter<&str>) {
///     out.emit("hello").suspend;
/// }
/// let greetings = to_stream(Dispatchers::Default, suspending!(|out| greet(out).suspend));
/// assert!(futures::executor::block_on_stream(greetings).eq(["hello"]));
/// ```
pub struct Emitter<T>(Arc<Mutex<Handover<T>>>);

impl<T> Emitter<T> {
    /// Hands `item` to the consumer, and suspends until that asks for the next. It is cancellable.
    ///
    /// ```
    /// # use suspend_runtime::prelude::*;
    /// let ones = suspend_runtime::to_stream(Dispatchers::Default, suspending!(|mut out| loop {
    ///     out.emit(1).suspend;
    /// }));
    /// assert!(futures::executor::block_on_stream(ones).take(2).eq([1, 1]));
    /// ```
    #[suspend_macro::suspends_by_hand]
    #[track_caller]
    pub fn emit<'c, 's>(&'s mut self, item: T, cont: Cont<'c, (&'s (), T)>) -> Outcome<'c, ()> {
        let mut item = Some(item);
        wait_cancellably(cont, move |context| {
            let waker = context.waker().clone();
            let mut handover = self.0.lock();
            let consumer = match handover.consumer {
                _ if handover.is_closed => return Poll::Ready(()),
                Some(_) if item.is_none() => return Poll::Ready(()),
                Some(_) => {
                    handover.item = item.take();
                    handover.consumer.take()
                }
                None => None,
            };
            let _stale = handover.producer.replace(waker);
            drop(handover);
            consumer.into_iter().for_each(Waker::wake);
            Poll::Pending
        })
    }
}

/// What [`to_stream`] returns.
///
/// ```
/// # use suspend_runtime::prelude::*;
/// # use suspend_runtime::{CoroutineStream, to_stream};
/// let nothing: CoroutineStream<u8> = to_stream(Dispatchers::Default, suspending!(|_| ()));
/// assert_eq!(futures::executor::block_on_stream(nothing).count(), 0);
/// ```
#[must_use = "streams do nothing unless they are polled"]
pub struct CoroutineStream<T> {
    handover: Arc<Mutex<Handover<T>>>,
    /// `None` once it has ended.
    producer: Option<CoroutineFuture<()>>,
}

/// A stream of what `body` emits. The body runs as with [`to_future`], never ahead of the consumer,
/// and may suspend in any way. Its panic comes out of the consumer's poll, and fails no parent job.
///
/// ```
/// # use futures::StreamExt;
/// # use suspend_runtime::{prelude::*, to_stream};
/// let ticks = to_stream(Dispatchers::Default, suspending!(|mut out| {
///     for tick in 0..3 {
///         yield_now().suspend;
///         out.emit(tick).suspend;
///     }
/// }));
/// assert_eq!(futures::executor::block_on(ticks.collect::<Vec<u8>>()), [0, 1, 2]);
/// ```
#[track_caller]
pub fn to_stream<T: Send + 'static>(
    context: impl Into<CoroutineContext>,
    body: Suspending<impl FnOnce(Emitter<T>) + Send + 'static>,
) -> CoroutineStream<T> {
    let handover = Arc::new(Mutex::new(Handover {
        item: None,
        consumer: None,
        producer: None,
        is_closed: false,
    }));
    let emitter = Emitter(handover.clone());
    let producer = to_future(
        context,
        suspending!(move || body.call_once((emitter,)).suspend),
    );
    CoroutineStream {
        handover,
        producer: Some(producer),
    }
}

impl<T> Stream for CoroutineStream<T> {
    type Item = T;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<T>> {
        let waker = context.waker().clone();
        let mut handover = self.handover.lock();
        if let Some(item) = handover.item.take() {
            return Poll::Ready(Some(item));
        }
        let (_stale, waiting) = (handover.consumer.replace(waker), handover.producer.take());
        drop(handover);
        waiting.into_iter().for_each(Waker::wake);
        if let Some(mut producer) = self.producer.take()
            && Pin::new(&mut producer).poll(context).is_pending()
        {
            self.producer = Some(producer);
            return Poll::Pending;
        }
        Poll::Ready(self.handover.lock().item.take())
    }
}

impl<T> Drop for CoroutineStream<T> {
    fn drop(&mut self) {
        self.handover.lock().is_closed = true;
        // The producer is cancelled before it is woken, so that it makes no further item.
        self.producer = None;
        let waiting = self.handover.lock().producer.take();
        waiting.into_iter().for_each(Waker::wake);
    }
}

impl<T> fmt::Debug for Emitter<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Emitter").finish_non_exhaustive()
    }
}

impl<T> fmt::Debug for CoroutineStream<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("CoroutineStream")
            .field(&self.producer)
            .finish()
    }
}
