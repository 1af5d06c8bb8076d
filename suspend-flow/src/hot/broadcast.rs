//! The buffer that all subscribers of a hot flow read.
//!
//! ```text
//!            first          first + read
//!              v                 v
//! entries:   [ read by all ... | some subscriber has yet to read ... ]
//! ```
//!
//! Values have consecutive numbers, and each subscriber knows that of its next. An entry that all have
//! read stays only while it is among the last `replay`. As in a channel, a value moves only inside a
//! poll of the call that then completes.

use std::collections::VecDeque;
use std::mem::needs_drop;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::task::{Poll, Waker};

use suspend_runtime::Failure;

use super::reentry::Reentry;
use crate::capacity::{Capacity, Overflow};
use crate::waiters::{Ticket, Waiters};

/// Values are cloned and compared under the lock, but dropped outside it.
pub(super) struct Broadcast<T> {
    state: Mutex<State<T>>,
    reentry: Reentry,
}

struct State<T> {
    entries: VecDeque<Entry<T>>,
    /// The number of the first entry.
    first: u64,
    /// How many entries at the front every subscriber has read.
    read: usize,
    replay: usize,
    /// How many entries the slowest subscriber may be behind.
    size: usize,
    overflow: Overflow,
    audience: Audience,
    /// No more values can come, for this reason.
    end: Option<Result<(), Failure>>,
    /// The subscribers that wait for a value, the emitters that wait for room, and those who wait for
    /// the audience to change.
    queues: [Waiters; 3],
}

struct Entry<T> {
    value: T,
    /// How many subscribers have yet to read it.
    readers: usize,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Audience {
    pub present: usize,
    /// How many have ever subscribed.
    pub arrivals: u64,
}

#[derive(Clone, Copy)]
pub(super) enum Queue {
    Subscribers,
    Emitters,
    Watchers,
}

/// A place in one of the queues, which is given up if this is dropped.
pub(super) struct Waiter<'a, T> {
    broadcast: &'a Broadcast<T>,
    queue: Queue,
    ticket: Ticket,
}

impl<T> Drop for Waiter<'_, T> {
    fn drop(&mut self) {
        if self.ticket.is_some() {
            let mut state = self.broadcast.lock();
            let _stale = state.queue(self.queue).leave(&mut self.ticket);
            settle(state, None);
        }
    }
}

impl<T> State<T> {
    fn queue(&mut self, queue: Queue) -> &mut Waiters {
        &mut self.queues[queue as usize]
    }

    /// The number of the next value that is emitted.
    fn next_number(&self) -> u64 {
        self.first + self.entries.len() as u64
    }

    /// Where the entry with this number is, or the first if that one has been dropped.
    fn index_of(&self, number: u64) -> usize {
        number.saturating_sub(self.first) as usize
    }

    fn room(&self) -> usize {
        let waiting = self.queues[Queue::Subscribers as usize].len();
        let size = match self.audience.present {
            0 => usize::MAX,
            present if self.size == 0 && waiting >= present => 1,
            _ => self.size,
        };
        size.saturating_sub(self.entries.len() - self.read)
    }

    fn pop(&mut self) -> Option<T> {
        let entry = self.entries.pop_front()?;
        self.first += 1;
        self.read = self.read.saturating_sub(1);
        Some(entry.value)
    }

    /// Adds `value`, and returns the one that has to make room for it.
    fn push(&mut self, value: T) -> Option<T> {
        let displaced = match self.overflow {
            _ if self.room() > 0 => None,
            Overflow::DropLatest => return Some(value),
            _ => self.pop(),
        };
        let readers = self.audience.present;
        self.entries.push_back(Entry { value, readers });
        displaced
    }
}

/// Drops the entries that nobody needs, and wakes the emitters that have room and all of `also`.
fn settle<T>(mut state: MutexGuard<'_, State<T>>, also: Option<Queue>) {
    while state
        .entries
        .get(state.read)
        .is_some_and(|it| it.readers == 0)
    {
        state.read += 1;
    }
    let mut spent = Vec::new();
    while state.read > 0 && state.entries.len() > state.replay {
        spent.extend(state.pop().filter(|_| needs_drop::<T>()));
    }
    let room = state.room();
    let mut wakers = Vec::new();
    if let Some(queue) = also {
        wakers.extend(state.queue(queue).all_to_wake());
    }
    wakers.extend(std::iter::from_fn(|| {
        state.queue(Queue::Emitters).next_to_wake(room)
    }));
    drop(state);
    wakers.into_iter().for_each(Waker::wake);
}

impl<T> Broadcast<T> {
    #[track_caller]
    pub fn new(replay: usize, extra: Capacity) -> Self {
        let (size, overflow) = extra.size_and_overflow(replay);
        let state = Mutex::new(State {
            entries: VecDeque::new(),
            first: 0,
            read: 0,
            replay,
            size,
            overflow,
            audience: Audience::default(),
            end: None,
            queues: Default::default(),
        });
        let reentry = Reentry::default();
        Self { state, reentry }
    }

    /// A panic in a value's `clone` or `eq` comes before any change, and so leaves the state whole.
    fn lock(&self) -> MutexGuard<'_, State<T>> {
        self.reentry.refuse();
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn waiter(&self, queue: Queue) -> Waiter<'_, T> {
        Waiter {
            broadcast: self,
            queue,
            ticket: None,
        }
    }

    /// Returns the number of the new subscriber's first value.
    pub fn subscribe(&self) -> u64 {
        let mut state = self.lock();
        let start = state.entries.len().saturating_sub(state.replay);
        state
            .entries
            .range_mut(start..)
            .for_each(|it| it.readers += 1);
        state.read = state.read.min(start);
        state.audience.present += 1;
        state.audience.arrivals += 1;
        let number = state.first + start as u64;
        settle(state, Some(Queue::Watchers));
        number
    }

    pub fn unsubscribe(&self, next: u64) {
        let mut state = self.lock();
        let unread = state.index_of(next);
        state
            .entries
            .range_mut(unread..)
            .for_each(|it| it.readers -= 1);
        state.audience.present -= 1;
        settle(state, Some(Queue::Watchers));
    }

    pub fn audience(&self) -> Audience {
        self.lock().audience
    }

    /// The first reason is the one that subscribers get.
    pub fn end(&self, reason: Result<(), Failure>) {
        let mut state = self.lock();
        state.end.get_or_insert(reason);
        settle(state, Some(Queue::Subscribers));
    }

    /// Emits `value` to a buffer that drops its oldest, unless it equals the latest. With `expected`, it
    /// returns false and does nothing unless that is the number of the latest.
    pub fn replace_latest(&self, value: T, expected: Option<u64>) -> bool
    where
        T: PartialEq,
    {
        let mut state = self.lock();
        let is_expected = expected.is_none_or(|number| number + 1 == state.next_number());
        if is_expected
            && state
                .entries
                .back()
                .is_none_or(|latest| self.reentry.watch(|| latest.value != value))
        {
            let _displaced = state.push(value);
            settle(state, Some(Queue::Subscribers));
        } else {
            drop(state);
        }
        is_expected
    }
}

impl<T: Clone> Broadcast<T> {
    pub fn replay_cache(&self) -> Vec<T> {
        let state = self.lock();
        let start = state.entries.len().saturating_sub(state.replay);
        state
            .entries
            .range(start..)
            .map(|it| self.reentry.watch(|| it.value.clone()))
            .collect()
    }

    /// The latest value and its number.
    pub fn latest(&self) -> Option<(T, u64)> {
        let state = self.lock();
        let latest = &state.entries.back()?.value;
        Some((
            self.reentry.watch(|| latest.clone()),
            state.next_number() - 1,
        ))
    }
}

impl<T> Waiter<'_, T> {
    /// Joins the queue if there is a waker.
    fn wait<R>(&mut self, mut state: MutexGuard<'_, State<T>>, waker: Option<&Waker>) -> Poll<R> {
        let _stale = waker.and_then(|it| state.queue(self.queue).wait(&mut self.ticket, it));
        // Without a buffer, a subscriber that waits makes room.
        settle(state, None);
        Poll::Pending
    }

    /// Takes the value out of `slot` if it is this emitter's turn.
    pub fn poll_emit(&mut self, slot: &mut Option<T>, waker: Option<&Waker>) -> Poll<()> {
        let mut state = self.broadcast.lock();
        let ahead = state.queue(self.queue).ahead_of(self.ticket);
        if state.overflow == Overflow::Wait && ahead >= state.room() {
            return self.wait(state, waker);
        }
        let _stale = state.queue(self.queue).leave(&mut self.ticket);
        let _displaced = slot.take().and_then(|value| state.push(value));
        settle(state, Some(Queue::Subscribers));
        Poll::Ready(())
    }

    /// Reads the value with the number `next`, or the oldest after it that has not been dropped.
    pub fn poll_read(
        &mut self,
        next: &mut u64,
        waker: Option<&Waker>,
    ) -> Poll<Result<Option<T>, Failure>>
    where
        T: Clone,
    {
        let mut state = self.broadcast.lock();
        let index = state.index_of(*next);
        let Some(entry) = state.entries.get_mut(index) else {
            return match state.end.clone() {
                Some(end) => Poll::Ready(end.map(|()| None)),
                None => self.wait(state, waker),
            };
        };
        let value = self.broadcast.reentry.watch(|| entry.value.clone());
        entry.readers -= 1;
        *next = state.first + index as u64 + 1;
        let _stale = state.queue(self.queue).leave(&mut self.ticket);
        settle(state, None);
        Poll::Ready(Ok(Some(value)))
    }

    pub fn poll_audience(
        &mut self,
        is_wanted: impl Fn(Audience) -> bool,
        waker: &Waker,
    ) -> Poll<Audience> {
        let state = self.broadcast.lock();
        match is_wanted(state.audience) {
            true => Poll::Ready(state.audience),
            false => self.wait(state, Some(waker)),
        }
    }
}
