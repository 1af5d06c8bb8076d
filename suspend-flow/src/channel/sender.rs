//! The sending end of a channel.

use std::fmt;
use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::task::{Context, Poll};

use suspend_runtime::{
    Failure, ensure_active, poll_until_ready, run_blocking, suspend, suspending,
};

use super::state::{Channel, Refused};
use super::{SendError, TrySendError};
use crate::waiters::Ticket;

/// The sending end of a [`channel`](crate::channel). Dropping the last clone closes the channel.
///
/// ```
/// # use suspend_flow::prelude::*;
/// let (sender, receiver) = channel(0);
/// for n in 1..=3 {
///     let sender = sender.clone();
///     std::thread::spawn(move || sender.blocking_send(n));
/// }
/// drop(sender);
/// assert_eq!(receiver.blocking_iter().sum::<u8>(), 6);
/// ```
pub struct Sender<T>(pub(super) Arc<Channel<T>>);

/// One call of `send`, which leaves the queue of senders if it is dropped.
struct Sending<'a, T> {
    channel: &'a Channel<T>,
    ticket: Ticket,
}

impl<T> Sending<'_, T> {
    #[inline(always)]
    fn poll(
        &mut self,
        slot: &mut Option<T>,
        context: &Context<'_>,
    ) -> Poll<Result<(), SendError<T>>> {
        let sent = (self.channel).poll_send(slot, &mut self.ticket, Some(context.waker()));
        sent.map_err(|Refused| SendError(slot.take().expect("a refused value stays in its slot")))
    }
}

impl<T> Drop for Sending<'_, T> {
    #[inline]
    fn drop(&mut self) {
        if self.ticket.is_some() {
            self.channel.cancel_send(self.ticket);
        }
    }
}

impl<T> Sender<T> {
    #[inline]
    fn sending(&self) -> Sending<'_, T> {
        Sending {
            channel: &self.0,
            ticket: None,
        }
    }

    /// Puts `value` into the channel, after waiting for room. Senders take turns in order of arrival.
    ///
    /// If the call is cancelled, the value has not been sent and is dropped.
    /// [`send_from`](Self::send_from) keeps it.
    ///
    /// ```
    /// # use {suspend_flow::prelude::*, suspend_runtime::prelude::*};
    /// # #[suspend(blocking)] fn main() {
    /// let (sender, receiver) = channel(1);
    /// sender.send("hello").suspend.unwrap();
    /// assert_eq!(receiver.try_recv(), Ok("hello"));
    /// # }
    /// ```
    #[suspend]
    #[inline]
    pub fn send(&self, value: T) -> Result<(), SendError<T>> {
        match poll_until_ready(self.polling_send(value)).suspend {
            Ok(()) => Ok(()),
            Err(refused) => {
                self.check_producer().suspend;
                Err(refused)
            }
        }
    }

    /// Checks for cancellation after a refused send, since the last receiver may have cancelled the producer
    /// after the send began.
    #[suspend]
    #[cold]
    fn check_producer(&self) {
        if self.0.producer.get().is_some() || self.0.are_senders_cancelled.load(Ordering::Relaxed) {
            ensure_active().suspend;
        }
    }

    #[inline]
    fn polling_send(
        &self,
        value: T,
    ) -> impl FnMut(&mut Context<'_>) -> Poll<Result<(), SendError<T>>> {
        let (mut sending, mut slot) = (self.sending(), Some(value));
        #[inline(always)]
        move |context| sending.poll(&mut slot, context)
    }

    /// As [`send`](Self::send), but the value stays in `slot` for as long as the call waits. So the
    /// caller still has it after a timeout, or after another branch of a `select!` has won.
    ///
    /// # Panics
    ///
    /// If `slot` is empty.
    ///
    /// ```
    /// # use {std::time::Duration, suspend_flow::prelude::*, suspend_runtime::prelude::*};
    /// # #[suspend(blocking)] fn main() {
    /// let (sender, _receiver) = channel(0);
    /// let mut letter = Some("hello");
    /// let limit = Duration::from_millis(1);
    /// assert!(with_timeout(limit, || sender.send_from(&mut letter).suspend).suspend.is_err());
    /// assert_eq!(letter, Some("hello"));
    /// # }
    /// ```
    #[suspend]
    pub fn send_from(&self, slot: &mut Option<T>) -> Result<(), SendError<T>> {
        assert!(slot.is_some(), "`send_from` needs a value in its slot");
        let mut sending = self.sending();
        let Err(SendError(value)) = poll_until_ready(|context| sending.poll(slot, context)).suspend
        else {
            return Ok(());
        };
        *slot = Some(value);
        self.check_producer().suspend;
        Err(SendError(slot.take().expect("it was just put back")))
    }

    /// [`send`](Self::send) for `async` code, on any executor. If the future is dropped before it is
    /// ready, the value has not been sent.
    ///
    /// ```
    /// # use suspend_flow::prelude::*;
    /// # futures::executor::block_on(async {
    /// let (sender, receiver) = channel(1);
    /// sender.send_async(7).await.unwrap();
    /// assert_eq!(receiver.recv_async().await, Some(7));
    /// # });
    /// ```
    pub fn send_async(&self, value: T) -> impl Future<Output = Result<(), SendError<T>>> {
        poll_fn(self.polling_send(value))
    }

    /// [`send`](Self::send) for plain code. It waits as `run_blocking` does.
    ///
    /// ```
    /// # use suspend_flow::prelude::*;
    /// let (sender, receiver) = channel(0);
    /// std::thread::spawn(move || sender.blocking_send(7));
    /// assert_eq!(receiver.blocking_recv(), Some(7));
    /// ```
    pub fn blocking_send(&self, value: T) -> Result<(), SendError<T>> {
        match self.try_send(value) {
            Ok(()) => Ok(()),
            Err(TrySendError::Closed(value)) => Err(SendError(value)),
            Err(TrySendError::Full(value)) => {
                run_blocking(suspending!(move || self.send(value).suspend))
            }
        }
    }

    /// Sends `value` if that needs no wait.
    ///
    /// ```
    /// # use suspend_flow::prelude::*;
    /// let (sender, _receiver) = channel(1);
    /// assert!(sender.try_send(1).is_ok());
    /// assert!(sender.try_send(2).is_err());
    /// ```
    pub fn try_send(&self, value: T) -> Result<(), TrySendError<T>> {
        let mut slot = Some(value);
        match (self.0.poll_send(&mut slot, &mut None, None), slot) {
            (_, None) => Ok(()),
            (Poll::Pending, Some(value)) => Err(TrySendError::Full(value)),
            (Poll::Ready(_), Some(value)) => Err(TrySendError::Closed(value)),
        }
    }

    /// Refuses all later sends, and returns whether the channel was open. Receivers still get what is
    /// buffered, and the values of the senders that are already waiting.
    ///
    /// ```
    /// # use suspend_flow::prelude::*;
    /// let (sender, receiver) = channel(2);
    /// sender.try_send(1).unwrap();
    /// assert!(sender.close());
    /// assert!(receiver.blocking_iter().eq([1]));
    /// ```
    pub fn close(&self) -> bool {
        self.0.close()
    }

    /// Whether a new send would be refused.
    ///
    /// ```
    /// # use suspend_flow::prelude::*;
    /// let (sender, receiver) = channel::<u8>(1);
    /// drop(receiver);
    /// assert!(sender.is_closed());
    /// ```
    pub fn is_closed(&self) -> bool {
        self.0.is_closed()
    }

    /// Closes the channel, whose receivers fail with `failure` when they have drained it.
    pub(crate) fn close_with(&self, failure: &Failure) {
        self.0.failure.get_or_init(|| failure.clone());
        self.close();
    }
}

impl<T> Clone for Sender<T> {
    fn clone(&self) -> Self {
        self.0.sender_count.fetch_add(1, Ordering::Relaxed);
        Self(self.0.clone())
    }
}

impl<T> Drop for Sender<T> {
    fn drop(&mut self) {
        if self.0.sender_count.fetch_sub(1, Ordering::AcqRel) == 1 {
            self.0.close();
        }
    }
}

impl<T> fmt::Debug for Sender<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sender")
            .field("is_closed", &self.is_closed())
            .finish_non_exhaustive()
    }
}
