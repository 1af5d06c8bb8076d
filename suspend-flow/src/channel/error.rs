//! Why a value was not sent or received.

use std::error::Error;
use std::fmt;

/// The channel is closed, or has no receiver. This holds the value that was not sent.
///
/// ```
/// # use suspend_flow::{SendError, prelude::*};
/// let (sender, _) = channel(1);
/// assert_eq!(sender.blocking_send("unheard"), Err(SendError("unheard")));
/// ```
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct SendError<T>(pub T);

/// The error of [`try_send`](crate::Sender::try_send), with the value that was not sent.
///
/// ```
/// # use suspend_flow::{TrySendError, prelude::*};
/// let (sender, _receiver) = channel(0);
/// assert_eq!(sender.try_send(1), Err(TrySendError::Full(1)));
/// ```
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TrySendError<T> {
    /// The sender would have to wait.
    Full(T),
    /// The channel is closed, or has no receiver.
    Closed(T),
}

/// The error of [`try_recv`](crate::Receiver::try_recv).
///
/// ```
/// # use suspend_flow::{TryRecvError, prelude::*};
/// let (_, receiver) = channel::<u8>(1);
/// assert_eq!(receiver.try_recv(), Err(TryRecvError::Closed));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TryRecvError {
    /// The receiver would have to wait.
    Empty,
    /// No more values can come.
    Closed,
}

const CLOSED: &str = "the channel is closed";

impl<T> fmt::Debug for SendError<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("SendError(..)")
    }
}

impl<T> fmt::Display for SendError<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(CLOSED)
    }
}

impl<T> fmt::Debug for TrySendError<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Full(_) => "Full(..)",
            Self::Closed(_) => "Closed(..)",
        })
    }
}

impl<T> fmt::Display for TrySendError<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Full(_) => "the channel is full",
            Self::Closed(_) => CLOSED,
        })
    }
}

impl fmt::Display for TryRecvError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Empty => "the channel is empty",
            Self::Closed => CLOSED,
        })
    }
}

impl<T> Error for SendError<T> {}
impl<T> Error for TrySendError<T> {}
impl Error for TryRecvError {}
