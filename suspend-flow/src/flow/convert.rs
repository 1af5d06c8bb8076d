//! A flow as a box, a stream or an iterator.

use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, Waker};

use futures_core::Stream;
use suspend_runtime::{
    Dispatchers, Suspending, poll_until_ready, run_async, run_blocking, suspend, suspending,
    to_future, to_local_future,
};

use super::{BoxFlow, Collector, Flow, LocalBoxFlow};

/// A flow as a box, a stream or an iterator. [`from_stream`](crate::from_stream) and
/// [`from_iter`](crate::from_iter) go the other way.
///
/// ```
/// # use suspend_flow::prelude::*;
/// assert_eq!(flow_of(1..=4).into_blocking_iter().sum::<u8>(), 10);
/// ```
pub trait ConvertOps: Flow + Sized {
    /// Hides the type of the flow, at the cost of one indirect call for each value.
    ///
    /// ```
    /// # use {suspend_flow::prelude::*, suspend_runtime::prelude::*};
    /// # #[suspend(blocking)] fn main() {
    /// let either = [flow_of([1]).boxed(), flow_of(2..4).boxed()];
    /// assert_eq!(suspend_flow::from_iter(either).flat_map_concat(|it| it).count().suspend, 3);
    /// # }
    /// ```
    fn boxed<'a>(self) -> BoxFlow<'a, Self::Item>
    where
        Self: Send + 'a,
    {
        BoxFlow(Box::new(self))
    }

    /// As [`boxed`](Self::boxed), for a flow that is not `Send`.
    ///
    /// ```
    /// # use {suspend_flow::prelude::*, suspend_runtime::prelude::*};
    /// # #[suspend(blocking)] fn main() {
    /// assert_eq!(flow_of([std::rc::Rc::new(1)]).boxed_local().count().suspend, 1);
    /// # }
    /// ```
    fn boxed_local<'a>(self) -> LocalBoxFlow<'a, Self::Item>
    where
        Self: 'a,
    {
        LocalBoxFlow(Box::new(self))
    }

    /// A stream for `async` code on any executor. The flow runs inside its polls, never ahead of them.
    ///
    /// The stream is `Send`, so the flow fails if it holds anything that is not across a suspension. Dropping the
    /// stream runs its cleanup, as for a `#[suspend] async fn` that borrows nothing.
    ///
    /// ```
    /// # use {futures::StreamExt, suspend_flow::prelude::*};
    /// # futures::executor::block_on(async {
    /// let mut numbers = flow_of(1..).into_stream();
    /// assert_eq!(numbers.next().await, Some(1));
    /// # });
    /// ```
    fn into_stream(self) -> impl Stream<Item = Self::Item> + Unpin + Send
    where
        Self: Send + 'static,
        Self::Item: Send,
    {
        let handover = Handover::new();
        let producer = to_future(Dispatchers::Unconfined, handing_over(self, &handover));
        FlowStream::new(producer, handover)
    }

    /// As [`into_stream`](Self::into_stream), for a flow that borrows. The stream is `Send` if the flow and its
    /// values are.
    ///
    /// As with [`run_async`], a poll blocks while a part of the flow is running on another dispatcher. So such a
    /// part must not block until the stream's consumer has run.
    ///
    /// ```
    /// # use suspend_flow::prelude::*;
    /// let text = String::from("two words");
    /// let words = flow_of(text.split(' ')).into_borrowing_stream();
    /// assert!(futures::executor::block_on_stream(words).eq(["two", "words"]));
    /// ```
    #[track_caller]
    fn into_borrowing_stream(self) -> impl Stream<Item = Self::Item> + Unpin {
        let handover = Handover::new();
        FlowStream::new(run_async(handing_over(self, &handover)), handover)
    }

    /// As [`into_stream`](Self::into_stream), but the stream is never `Send`, and so the flow may hold
    /// anything.
    ///
    /// ```
    /// # use suspend_flow::prelude::*;
    /// let numbers = flow_of(1..3).map(std::rc::Rc::new).map(|n| *n).into_local_stream();
    /// assert!(futures::executor::block_on_stream(numbers).eq([1, 2]));
    /// ```
    fn into_local_stream(self) -> impl Stream<Item = Self::Item> + Unpin
    where
        Self: 'static,
    {
        let handover = Handover::new();
        FlowStream::new(to_local_future(handing_over(self, &handover)), handover)
    }

    /// An iterator for plain code. The flow runs inside `next`, which waits as `run_blocking` does.
    ///
    /// ```
    /// # use suspend_flow::prelude::*;
    /// assert!(flow_of(1..).into_blocking_iter().take(2).eq([1, 2]));
    /// ```
    fn into_blocking_iter(self) -> impl Iterator<Item = Self::Item>
    where
        Self: 'static,
    {
        let mut stream = self.into_local_stream();
        std::iter::from_fn(move || blocking_next(&mut stream))
    }
}

impl<F: Flow> ConvertOps for F {}

fn blocking_next<S: Stream + Unpin>(stream: &mut S) -> Option<S::Item> {
    let poll = move |context: &mut Context<'_>| Pin::new(&mut *stream).poll_next(context);
    run_blocking(suspending!(move || poll_until_ready(poll).suspend))
}

/// Where the flow leaves one value, and then waits until the next is asked for.
struct Handover<T>(Arc<Mutex<Exchange<T>>>);

struct Exchange<T> {
    value: Option<T>,
    /// The stream has been polled since it gave its last value.
    is_asked: bool,
    /// The waker of the side that waits: the stream's while `is_asked`, and otherwise the flow's.
    waiter: Option<Waker>,
    /// The stream was dropped, so a value that a cleanup emits is dropped too.
    is_closed: bool,
}

impl<T> Handover<T> {
    fn new() -> Self {
        Self(Arc::new(Mutex::new(Exchange {
            value: None,
            is_asked: false,
            waiter: None,
            is_closed: false,
        })))
    }

    fn lock(&self) -> MutexGuard<'_, Exchange<T>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn poll_emit(&self, value: &mut Option<T>, context: &Context<'_>) -> Poll<()> {
        let mut exchange = self.lock();
        match (exchange.is_asked, value.is_some()) {
            _ if exchange.is_closed => return Poll::Ready(()),
            (true, false) => return Poll::Ready(()),
            (true, true) => exchange.value = value.take(),
            (false, _) => {}
        }
        let was_asked = std::mem::take(&mut exchange.is_asked);
        let stream = exchange.waiter.replace(context.waker().clone());
        drop(exchange);
        stream
            .filter(|_| was_asked)
            .into_iter()
            .for_each(Waker::wake);
        Poll::Pending
    }

    /// Takes the value that is there, or else asks for one.
    fn take_or_ask(&self, context: &Context<'_>) -> Option<T> {
        let mut exchange = self.lock();
        if exchange.value.is_some() {
            return exchange.value.take();
        }
        let was_asked = std::mem::replace(&mut exchange.is_asked, true);
        let flow = exchange.waiter.replace(context.waker().clone());
        drop(exchange);
        flow.filter(|_| !was_asked)
            .into_iter()
            .for_each(Waker::wake);
        None
    }
}

impl<T> Collector<T> for Handover<T> {
    #[suspend]
    fn emit(&mut self, value: T) {
        let mut value = Some(value);
        poll_until_ready(move |context| self.poll_emit(&mut value, context)).suspend
    }
}

fn handing_over<F: Flow>(
    flow: F,
    handover: &Handover<F::Item>,
) -> Suspending<impl FnOnce() + use<F>> {
    let (mut flow, mut handover) = (flow, Handover(handover.0.clone()));
    suspending!(move || flow.collect_into(&mut handover).suspend)
}

/// How many values a stream gives in a row before it lets the other tasks of its executor run.
const BUDGET: u8 = 128;

struct FlowStream<T, P> {
    /// The future that runs the flow, or `None` once the flow has ended.
    producer: Option<P>,
    handover: Handover<T>,
    /// How many values it has given since it was last pending.
    spent: u8,
}

impl<T, P> FlowStream<T, P> {
    fn new(producer: P, handover: Handover<T>) -> Self {
        Self {
            producer: Some(producer),
            handover,
            spent: 0,
        }
    }
}

impl<T, P> Drop for FlowStream<T, P> {
    /// The flow runs again only in the drop of `producer`, which cancels it first.
    fn drop(&mut self) {
        self.handover.lock().is_closed = true;
    }
}

impl<T, P: Future<Output = ()> + Unpin> Stream for FlowStream<T, P> {
    type Item = T;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<T>> {
        if self.spent == BUDGET {
            self.spent = 0;
            context.waker().wake_by_ref();
            return Poll::Pending;
        }
        if let Some(value) = self.handover.take_or_ask(context) {
            self.spent += 1;
            return Poll::Ready(Some(value));
        }
        if let Some(mut producer) = self.producer.take()
            && Pin::new(&mut producer).poll(context).is_pending()
        {
            self.producer = Some(producer);
        }
        let value = self.handover.lock().value.take();
        self.spent = value.as_ref().map_or(0, |_| self.spent + 1);
        match value {
            None if self.producer.is_some() => Poll::Pending,
            value => Poll::Ready(value),
        }
    }
}
