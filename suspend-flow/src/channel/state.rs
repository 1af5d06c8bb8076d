//! What the two ends of a channel share.
//!
//! Every value goes through the buffer, and moves only inside a poll of the `send` or the `recv` that
//! then completes. That is what makes both safe to cancel. Each waiting receiver adds one slot to the
//! buffer, which is the only room that a rendezvous channel has.
//!
//! A value is reserved for the receiver whose turn it is. A stream may never be polled again, so nothing is
//! reserved for it: every value wakes each stream, which takes it unless that would pass an earlier receiver.

use std::collections::VecDeque;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::task::{Poll, Waker};

use spin::mutex::{SpinMutex, SpinMutexGuard};
use suspend_runtime::{Failure, Job};

use crate::capacity::{Capacity, Overflow};
use crate::waiters::{Ticket, Waiters};

pub(super) struct Channel<T> {
    /// No value and no waker is dropped, and nobody is woken, while this is locked.
    state: SpinMutex<ChannelState<T>>,
    pub sender_count: AtomicUsize,
    pub receiver_count: AtomicUsize,
    /// The coroutine of `produce`, which the last receiver cancels.
    pub producer: OnceLock<Job>,
    /// The senders are the children of an operator, which cancels them before it refuses their values.
    pub are_senders_cancelled: AtomicBool,
    /// What ended the producer. Receivers get this failure in place of the end of the channel.
    pub failure: OnceLock<Failure>,
}

struct ChannelState<T> {
    buffer: VecDeque<T>,
    size: usize,
    overflow: Overflow,
    phase: Phase,
    /// On a rendezvous channel, a receiver has found only a waiting sender and has not stayed, as with `try_recv`.
    /// The buffer has one more slot until a sender has left its value there.
    has_extra_slot: bool,
    /// A receiver has been told that no value can come.
    is_end_seen: bool,
    senders: Waiters,
    receivers: Waiters,
    streams: Waiters,
}

/// Where a stream waits.
#[derive(Default)]
pub(super) struct StreamPlace {
    /// Its place among the streams.
    ticket: Ticket,
    /// When it began to wait, in the order of the other receivers.
    arrival: Ticket,
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Phase {
    Open,
    /// Only the senders that were waiting can still send.
    Closed,
    /// No receiver is left.
    Abandoned,
}

/// The channel takes no more values.
pub(super) struct Refused;

type StateGuard<'a, T> = SpinMutexGuard<'a, ChannelState<T>>;

impl<T> ChannelState<T> {
    #[inline]
    fn waiting_receivers(&self) -> usize {
        self.receivers.len() + self.streams.len()
    }

    #[inline]
    fn room(&self) -> usize {
        let slots = self.size + self.waiting_receivers() + usize::from(self.has_extra_slot);
        slots.saturating_sub(self.buffer.len())
    }

    #[inline]
    fn is_drained(&self) -> bool {
        self.phase != Phase::Open && self.buffer.is_empty() && self.senders.is_empty()
    }

    #[inline]
    fn sender_to_wake(&mut self) -> Option<Waker> {
        match self.phase {
            Phase::Abandoned => self.senders.next_to_wake(usize::MAX),
            _ => self.senders.next_to_wake(self.room()),
        }
    }

    fn stream_to_wake(&mut self) -> Option<Waker> {
        let has_news = !self.buffer.is_empty() || self.is_drained();
        has_news.then(|| self.streams.next_to_wake(usize::MAX))?
    }

    #[inline]
    fn receiver_to_wake(&mut self) -> Option<Waker> {
        match self.is_drained() {
            true => self.receivers.next_to_wake(usize::MAX),
            false => self.receivers.next_to_wake(self.buffer.len()),
        }
    }
}

/// Unlocks, and wakes everybody who can go on. Streams come before the receivers that could pass them.
#[inline(never)]
fn wake_all<T>(mut state: StateGuard<'_, T>) {
    let next = || {
        (state.sender_to_wake().or_else(|| state.stream_to_wake()))
            .or_else(|| state.receiver_to_wake())
    };
    let wakers: Vec<_> = std::iter::from_fn(next).collect();
    drop(state);
    wakers.into_iter().for_each(Waker::wake);
}

#[inline]
fn unlock_and_wake<T>(state: StateGuard<'_, T>, waker: Option<Waker>) {
    drop(state);
    if let Some(waker) = waker {
        waker.wake();
    }
}

/// Unlocks, and wakes whoever may take one more value.
#[inline]
fn offer_value<T>(mut state: StateGuard<'_, T>) {
    if state.streams.has_unwoken() {
        return wake_all(state);
    }
    let receiver = state.receiver_to_wake();
    unlock_and_wake(state, receiver);
}

impl<T> Channel<T> {
    #[track_caller]
    pub fn new(capacity: Capacity) -> Self {
        let (size, overflow) = capacity.size_and_overflow(0);
        Self {
            state: SpinMutex::new(ChannelState {
                buffer: VecDeque::new(),
                size,
                overflow,
                phase: Phase::Open,
                has_extra_slot: false,
                is_end_seen: false,
                senders: Waiters::default(),
                receivers: Waiters::default(),
                streams: Waiters::default(),
            }),
            sender_count: AtomicUsize::new(1),
            receiver_count: AtomicUsize::new(1),
            producer: OnceLock::new(),
            are_senders_cancelled: AtomicBool::new(false),
            failure: OnceLock::new(),
        }
    }

    /// A spin lock takes one atomic operation where a mutex takes two.
    #[inline]
    fn lock(&self) -> StateGuard<'_, T> {
        (self.state.try_lock()).unwrap_or_else(|| self.lock_contended())
    }

    /// Backs off, so that the holder keeps the cache line for a run of values. A holder that takes longer
    /// than all the spins is probably not running, so this thread then yields.
    #[cold]
    fn lock_contended(&self) -> StateGuard<'_, T> {
        const FIRST_SPINS: u32 = 32;
        const MOST_SPINS: u32 = 512;
        let mut spins = FIRST_SPINS;
        loop {
            if spins <= MOST_SPINS {
                (0..spins).for_each(|_| std::hint::spin_loop());
                spins *= 2;
            } else {
                std::thread::yield_now();
            }
            if let Some(state) = self.state.try_lock() {
                return state;
            }
        }
    }

    /// Takes the value out of `slot` if it is this sender's turn. Otherwise the sender joins the queue,
    /// if it has a waker.
    #[inline(always)]
    pub fn poll_send(
        &self,
        slot: &mut Option<T>,
        ticket: &mut Ticket,
        waker: Option<&Waker>,
    ) -> Poll<Result<(), Refused>> {
        let mut state = self.lock();
        let is_fast_path = state.phase == Phase::Open
            && state.senders.is_empty()
            && !state.receivers.has_unwoken()
            && !state.streams.has_unwoken();
        if is_fast_path
            && state.buffer.len() < state.size
            && let Some(value) = slot.take()
        {
            state.buffer.push_back(value);
            return Poll::Ready(Ok(()));
        }
        // Only copies are lent to the call, so the caller's `slot` and `ticket` can stay in registers.
        let (mut value, mut place) = (slot.take(), ticket.take());
        let sent = Self::send_in_turn(state, &mut value, &mut place, waker);
        (*slot, *ticket) = (value, place);
        sent
    }

    #[inline(never)]
    fn send_in_turn(
        mut state: StateGuard<'_, T>,
        slot: &mut Option<T>,
        ticket: &mut Ticket,
        waker: Option<&Waker>,
    ) -> Poll<Result<(), Refused>> {
        if state.phase == Phase::Abandoned || state.phase == Phase::Closed && ticket.is_none() {
            return Poll::Ready(Err(Refused));
        }
        let mut _displaced = None;
        if state.senders.ahead_of(*ticket) >= state.room() {
            match state.overflow {
                Overflow::Wait => {
                    let _stale = waker.and_then(|waker| state.senders.wait(ticket, waker));
                    drop(state);
                    return Poll::Pending;
                }
                Overflow::DropLatest => _displaced = slot.take(),
                Overflow::DropOldest => {
                    // The first values are reserved, one for each waiting receiver. Drop the one after them.
                    let oldest = state.waiting_receivers();
                    _displaced = state.buffer.remove(oldest);
                }
            }
        }
        let _stale = state.senders.leave(ticket);
        state.has_extra_slot = false;
        if let Some(value) = slot.take() {
            state.buffer.push_back(value);
        }
        offer_value(state);
        Poll::Ready(Ok(()))
    }

    /// Takes a value if it is this receiver's turn. Otherwise the receiver joins the queue, if it has
    /// a waker.
    #[inline(always)]
    pub fn poll_recv(&self, ticket: &mut Ticket, waker: Option<&Waker>) -> Poll<Option<T>> {
        let mut state = self.lock();
        let is_fast_path = state.phase == Phase::Open
            && state.receivers.is_empty()
            && !state.senders.has_unwoken();
        if is_fast_path && let Some(value) = state.buffer.pop_front() {
            return Poll::Ready(Some(value));
        }
        Self::recv_in_turn(state, ticket, waker)
    }

    #[inline(never)]
    fn recv_in_turn(
        mut state: StateGuard<'_, T>,
        ticket: &mut Ticket,
        waker: Option<&Waker>,
    ) -> Poll<Option<T>> {
        if state.receivers.ahead_of(*ticket) >= state.buffer.len() {
            let _stale;
            if !state.is_drained() {
                _stale = waker.and_then(|waker| state.receivers.wait(ticket, waker));
                state.has_extra_slot |=
                    waker.is_none() && state.size == 0 && !state.senders.is_empty();
            }
            return Self::without_value(state);
        }
        let _stale = state.receivers.leave(ticket);
        Self::take_value(state)
    }

    /// As `poll_recv`, for a stream.
    pub fn poll_stream(&self, place: &mut StreamPlace, waker: &Waker) -> Poll<Option<T>> {
        let mut state = self.lock();
        if state.receivers.ahead_of(place.arrival) >= state.buffer.len() {
            place.arrival = place.arrival.or_else(|| state.receivers.next_ticket());
            let _stale = state.streams.wait(&mut place.ticket, waker);
            return Self::without_value(state);
        }
        place.arrival = None;
        let _stale = state.streams.leave(&mut place.ticket);
        Self::take_value(state)
    }

    #[inline]
    fn take_value(mut state: StateGuard<'_, T>) -> Poll<Option<T>> {
        let value = state.buffer.pop_front();
        if state.phase != Phase::Open {
            wake_all(state);
        } else if state.senders.is_empty() {
            drop(state);
        } else {
            let sender = state.sender_to_wake();
            unlock_and_wake(state, sender);
        }
        Poll::Ready(value)
    }

    /// Ready if no value can come. Otherwise wakes a sender that has room, now that a receiver waits.
    #[inline]
    fn without_value(mut state: StateGuard<'_, T>) -> Poll<Option<T>> {
        if state.is_drained() {
            state.is_end_seen = true;
            return Poll::Ready(None);
        }
        if !state.senders.is_empty() {
            let sender = state.sender_to_wake();
            unlock_and_wake(state, sender);
        }
        Poll::Pending
    }

    /// Passes the turn of a sender that gives up to the next.
    #[cold]
    pub fn cancel_send(&self, mut ticket: Ticket) {
        let mut state = self.lock();
        let _stale = state.senders.leave(&mut ticket);
        state.has_extra_slot &= !state.senders.is_empty();
        wake_all(state);
    }

    /// Passes the turn of a receiver that gives up to the next.
    #[inline(never)]
    pub fn cancel_recv(&self, ticket: &mut Ticket) {
        let mut state = self.lock();
        let _stale = state.receivers.leave(ticket);
        Self::after_giving_up(state);
    }

    /// As `cancel_recv`, for a stream.
    pub fn cancel_stream(&self, place: &mut StreamPlace) {
        if place.ticket.is_some() {
            let mut state = self.lock();
            let _stale = state.streams.leave(&mut place.ticket);
            Self::after_giving_up(state);
        }
    }

    #[inline]
    fn after_giving_up(mut state: StateGuard<'_, T>) {
        state.has_extra_slot |=
            state.size == 0 && state.buffer.is_empty() && !state.senders.is_empty();
        offer_value(state);
    }

    /// Returns whether the channel was open.
    pub fn close(&self) -> bool {
        let mut state = self.lock();
        let was_open = state.phase == Phase::Open;
        if was_open {
            state.phase = Phase::Closed;
        }
        wake_all(state);
        was_open
    }

    /// Refuses the waiting senders, and drops the buffered values.
    pub fn abandon(&self) {
        let mut state = self.lock();
        state.phase = Phase::Abandoned;
        let _unread = std::mem::take(&mut state.buffer);
        wake_all(state);
    }

    pub fn is_end_seen(&self) -> bool {
        self.lock().is_end_seen
    }

    pub fn is_closed(&self) -> bool {
        self.lock().phase != Phase::Open
    }

    pub fn len(&self) -> usize {
        self.lock().buffer.len()
    }
}
