//! How much a buffer holds, and what happens when it is full.

/// The buffer of a channel or a flow. A number converts to [`Buffered`](Self::Buffered).
///
/// ```
/// # use suspend_flow::prelude::*;
/// let (sender, receiver) = channel(Capacity::DropOldest(2));
/// (1..=5).for_each(|n| sender.try_send(n).unwrap());
/// drop(sender);
/// assert!(receiver.blocking_iter().eq([4, 5]));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Capacity {
    /// No buffer: a sender waits until a receiver is waiting. It is `Buffered(0)`.
    Rendezvous,
    /// A sender waits while the buffer holds this many values.
    Buffered(usize),
    /// A sender never waits, and the buffer grows.
    Unlimited,
    /// Only the latest value is kept. It is `DropOldest(1)`.
    Conflated,
    /// A sender never waits. If the buffer holds this many values, the oldest is dropped.
    DropOldest(usize),
    /// A sender never waits. If the buffer holds this many values, the new one is dropped.
    DropLatest(usize),
}

impl From<usize> for Capacity {
    fn from(size: usize) -> Self {
        Self::Buffered(size)
    }
}

/// What a sender does about a full buffer.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Overflow {
    Wait,
    DropOldest,
    DropLatest,
}

impl Capacity {
    /// The buffer of `flow_on`, `merge` and the other operators that are given none.
    pub(crate) const DEFAULT: Self = Self::Buffered(Self::DEFAULT_SIZE);
    pub(crate) const DEFAULT_SIZE: usize = 64;

    /// The buffer's size plus `extra`, and its overflow policy. The size is at most `usize::MAX / 2`, so that
    /// adding a count of waiters cannot overflow.
    #[track_caller]
    pub(crate) fn size_and_overflow(self, extra: usize) -> (usize, Overflow) {
        let (size, overflow) = match self {
            Self::Rendezvous => (0, Overflow::Wait),
            Self::Buffered(size) => (size, Overflow::Wait),
            Self::Unlimited => (usize::MAX, Overflow::Wait),
            Self::Conflated => (1, Overflow::DropOldest),
            Self::DropOldest(size) => (size, Overflow::DropOldest),
            Self::DropLatest(size) => (size, Overflow::DropLatest),
        };
        let size = size.saturating_add(extra).min(usize::MAX / 2);
        assert!(
            size > 0 || overflow == Overflow::Wait,
            "a buffer that drops values needs room for at least one"
        );
        (size, overflow)
    }
}
