//! The receiving end of a channel.

use std::fmt;
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::task::{Context, Poll};

use futures_core::Stream;
use suspend_runtime::intrinsics::catching_any;
use suspend_runtime::{
    Block, Failure, Job, or_fail, poll_until_ready, run_blocking, suspend, suspending,
};

use super::TryRecvError;
use super::state::{Channel, StreamPlace};
use crate::waiters::Ticket;
use crate::{Collector, Flow};

/// The receiving end of a [`channel`](crate::channel). Each value goes to one of its clones.
///
/// Dropping the last clone drops the buffered values, and gives each waiting sender its value back. To lose
/// no value, [`close`](Self::close) the channel and receive the rest first.
///
/// ```
/// # use suspend_flow::prelude::*;
/// let (sender, first) = channel(2);
/// let second = first.clone();
/// (1..=2).for_each(|n| sender.try_send(n).unwrap());
/// assert_eq!((first.try_recv(), second.try_recv()), (Ok(1), Ok(2)));
/// ```
pub struct Receiver<T>(pub(super) Arc<Channel<T>>);

/// A call of `recv`, which leaves the queue of receivers if it is dropped.
struct Receiving<'a, T> {
    channel: &'a Channel<T>,
    ticket: Ticket,
}

impl<'a, T> Receiving<'a, T> {
    #[inline]
    fn new(channel: &'a Channel<T>) -> Self {
        Self {
            channel,
            ticket: None,
        }
    }

    #[inline(always)]
    fn poll(&mut self, context: &Context<'_>) -> Poll<Option<T>> {
        (self.channel).poll_recv(&mut self.ticket, Some(context.waker()))
    }
}

impl<T> Drop for Receiving<'_, T> {
    #[inline]
    fn drop(&mut self) {
        if self.ticket.is_some() {
            self.channel.cancel_recv(&mut self.ticket);
        }
    }
}

/// What was `polled`, unless that is the end and the producer has failed. Outside a coroutine a failure can be
/// passed on only as a panic.
fn or_panic<T>(channel: &Channel<T>, polled: Poll<Option<T>>) -> Poll<Option<T>> {
    if let (Poll::Ready(None), Some(failure)) = (&polled, channel.failure.get()) {
        panic!("the producer of this channel has failed: {failure}");
    }
    polled
}

impl<T> Receiver<T> {
    /// Waits for a value. It gives `None` once the channel is closed and drained. Receivers take turns
    /// in order of arrival.
    ///
    /// If the call is cancelled, it has taken no value.
    ///
    /// ```
    /// # use {suspend_flow::prelude::*, suspend_runtime::prelude::*};
    /// # #[suspend(blocking)] fn main() {
    /// let (sender, receiver) = channel(0);
    /// GlobalScope.launch(move || sender.send(7).suspend.unwrap());
    /// assert_eq!([receiver.recv().suspend, receiver.recv().suspend], [Some(7), None]);
    /// # }
    /// ```
    #[suspend]
    #[inline]
    pub fn recv(&self) -> Option<T> {
        match poll_until_ready(self.polling_recv()).suspend {
            None => or_fail(self.end()).suspend,
            value => value,
        }
    }

    #[inline]
    fn polling_recv(&self) -> impl FnMut(&mut Context<'_>) -> Poll<Option<T>> {
        let mut receiving = Receiving::new(&self.0);
        #[inline(always)]
        move |context| receiving.poll(context)
    }

    #[cold]
    fn end(&self) -> Result<Option<T>, Failure> {
        self.0.failure.get().cloned().map_or(Ok(None), Err)
    }

    /// [`recv`](Self::recv) for `async` code, on any executor. If the future is dropped before it is
    /// ready, it has taken no value.
    ///
    /// ```
    /// # use suspend_flow::prelude::*;
    /// let (sender, receiver) = channel(0);
    /// std::thread::spawn(move || sender.blocking_send(7));
    /// assert_eq!(futures::executor::block_on(receiver.recv_async()), Some(7));
    /// ```
    pub fn recv_async(&self) -> impl Future<Output = Option<T>> {
        let mut receiving = Receiving::new(&self.0);
        poll_fn(move |context| or_panic(&self.0, receiving.poll(context)))
    }

    /// [`recv`](Self::recv) for plain code. It waits as `run_blocking` does.
    ///
    /// ```
    /// # use {suspend_flow::prelude::*, suspend_runtime::prelude::*};
    /// let (sender, receiver) = channel(0);
    /// GlobalScope.launch(suspending!(move || sender.send(7).suspend.unwrap()));
    /// assert_eq!(receiver.blocking_recv(), Some(7));
    /// ```
    pub fn blocking_recv(&self) -> Option<T> {
        match self.0.len() {
            0 => None,
            _ => self.try_recv().ok(),
        }
        .or_else(|| run_blocking(suspending!(|| self.recv().suspend)))
    }

    /// Takes a value if that needs no wait.
    ///
    /// A sender that waits on a rendezvous channel hands its value over only when it runs. This call gives
    /// `Empty` and wakes that sender, and a later call gets the value.
    ///
    /// ```
    /// # use suspend_flow::{TryRecvError, prelude::*};
    /// let (_sender, receiver) = channel::<u8>(1);
    /// assert_eq!(receiver.try_recv(), Err(TryRecvError::Empty));
    /// ```
    pub fn try_recv(&self) -> Result<T, TryRecvError> {
        match or_panic(&self.0, self.0.poll_recv(&mut None, None)) {
            Poll::Ready(Some(value)) => Ok(value),
            Poll::Pending => Err(TryRecvError::Empty),
            Poll::Ready(None) => Err(TryRecvError::Closed),
        }
    }

    /// As [`Sender::close`](crate::Sender::close).
    ///
    /// ```
    /// # use suspend_flow::prelude::*;
    /// let (sender, receiver) = channel(1);
    /// receiver.close();
    /// assert!(sender.try_send(1).is_err());
    /// ```
    pub fn close(&self) -> bool {
        self.0.close()
    }

    /// How many values are in the buffer.
    ///
    /// ```
    /// # use suspend_flow::prelude::*;
    /// let (sender, receiver) = channel(4);
    /// sender.try_send('a').unwrap();
    /// assert_eq!(receiver.len(), 1);
    /// ```
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether no value is in the buffer.
    ///
    /// ```
    /// assert!(suspend_flow::channel::<u8>(4).1.is_empty());
    /// ```
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// An iterator that calls [`blocking_recv`](Self::blocking_recv).
    ///
    /// ```
    /// # use suspend_flow::prelude::*;
    /// let (sender, receiver) = channel(0);
    /// std::thread::spawn(move || "abc".chars().try_for_each(|it| sender.blocking_send(it)));
    /// assert_eq!(receiver.blocking_iter().collect::<String>(), "abc");
    /// ```
    pub fn blocking_iter(&self) -> impl Iterator<Item = T> {
        std::iter::from_fn(|| self.blocking_recv())
    }

    /// The values as a flow. A second collection goes on where the first has stopped.
    ///
    /// ```
    /// # use {suspend_flow::prelude::*, suspend_runtime::prelude::*};
    /// # #[suspend(blocking)] fn main() {
    /// let (sender, receiver) = channel(2);
    /// sender.send(7).suspend.unwrap();
    /// sender.close();
    /// assert_eq!(receiver.into_flow().into_vec().suspend, [7]);
    /// # }
    /// ```
    pub fn into_flow(self) -> impl Flow<Item = T> {
        ReceiverFlow(self)
    }

    /// The values as a stream. A stream that is no longer polled keeps no value from other receivers.
    ///
    /// ```
    /// # use suspend_flow::prelude::*;
    /// let (sender, receiver) = channel(0);
    /// std::thread::spawn(move || sender.blocking_send(7));
    /// assert!(futures::executor::block_on_stream(receiver.into_stream()).eq([7]));
    /// ```
    pub fn into_stream(self) -> impl Stream<Item = T> + Unpin {
        ReceiverStream {
            receiver: self,
            place: StreamPlace::default(),
        }
    }

    /// Cancels the children of `scope`, which send to this channel, and then refuses their values. Without the
    /// refusal, the scope would wait for ever for one that sends from a cleanup or from blocking code.
    pub(crate) fn stop_senders(&self, scope: &Job) {
        scope.cancel_children();
        self.0.are_senders_cancelled.store(true, Ordering::Relaxed);
        self.0.abandon();
    }

    /// Runs `receive` in the block of `scope`, and [stops the senders](Self::stop_senders) if that fails.
    #[suspend]
    pub(crate) fn stopping_senders_on_failure<R>(&self, scope: &Job, receive: impl Block<R>) -> R {
        let result = catching_any(receive).suspend;
        if let Err(failure) = &result {
            // The children are to see the cause that they would get from the scope's failure.
            scope.cancel_with(failure.clone());
            self.stop_senders(scope);
        }
        or_fail(result).suspend
    }

    /// Passes every value to `collector`, in the block of the `scope` whose children send them.
    #[suspend]
    pub(crate) fn forward_from_children(&self, scope: &Job, collector: &mut impl Collector<T>) {
        self.stopping_senders_on_failure(scope, move || self.forward_to(collector).suspend)
            .suspend
    }

    /// Passes every value to `collector`.
    #[suspend]
    pub(crate) fn forward_to(&self, collector: &mut impl Collector<T>) {
        while let Some(value) = self.recv().suspend {
            collector.emit(value).suspend;
        }
    }
}

struct ReceiverFlow<T>(Receiver<T>);

impl<T> Flow for ReceiverFlow<T> {
    type Item = T;

    #[suspend]
    fn collect_into<C: Collector<T>>(&mut self, mut collector: C) {
        self.0.forward_to(&mut collector).suspend
    }
}

struct ReceiverStream<T> {
    receiver: Receiver<T>,
    place: StreamPlace,
}

impl<T> Stream for ReceiverStream<T> {
    type Item = T;

    fn poll_next(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<T>> {
        let Self { receiver, place } = self.get_mut();
        or_panic(&receiver.0, receiver.0.poll_stream(place, context.waker()))
    }
}

impl<T> Drop for ReceiverStream<T> {
    fn drop(&mut self) {
        self.receiver.0.cancel_stream(&mut self.place);
    }
}

impl<T> Clone for Receiver<T> {
    fn clone(&self) -> Self {
        self.0.receiver_count.fetch_add(1, Ordering::Relaxed);
        Self(self.0.clone())
    }
}

impl<T> Drop for Receiver<T> {
    fn drop(&mut self) {
        if self.0.receiver_count.fetch_sub(1, Ordering::AcqRel) == 1 {
            // A receiver that has read to the end assumes that it got all the values. If something else has
            // cancelled the producer, the producer's scope has to fail, which a `cancel` from here would
            // prevent.
            let is_cut_short = |producer: &&Job| producer.is_cancelled() && self.0.is_end_seen();
            // Cancel before `abandon`, so that the producer sees a cancellation and not a refused send.
            if let Some(producer) = self.0.producer.get().filter(|it| !is_cut_short(it)) {
                producer.cancel_with(Failure::cancellation("its receiver was dropped"));
            }
            self.0.abandon();
        }
    }
}

impl<T> fmt::Debug for Receiver<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Receiver")
            .field("len", &self.len())
            .finish_non_exhaustive()
    }
}
