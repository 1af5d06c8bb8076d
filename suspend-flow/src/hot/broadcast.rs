//! The buffer that all subscribers of a hot flow read.
//!
//! ```text
//!            first          first + read
//!              v                 v
//! entries:   [ read by all ... | some subscriber has yet to read ... ]
//! ```
//!
//! Values have consecutive numbers, and each subscriber knows the number of its next value. An entry that all
//! subscribers have read stays only while it is among the last `replay`. As in a channel, a value moves only
//! inside a poll of the call that then completes.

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
    state: Mutex<BroadcastState<T>>,
    reentry: Reentry,
}

struct BroadcastState<T> {
    entries: VecDeque<BufferedValue<T>>,
    /// The number of the first entry.
    first: u64,
    /// How many entries at the front every subscriber has read.
    read: usize,
    replay: usize,
    /// How many entries the slowest subscriber may be behind.
    size: usize,
    overflow: Overflow,
    counts: SubscriberCounts,
    /// How many subscribers have looked for the next value to be emitted, whether or not they still wait.
    askers: usize,
    /// One of them has done so while an emitter was waiting.
    has_met_emitter: bool,
    /// No more values can come, for this reason.
    end: Option<Result<(), Failure>>,
    /// The subscribers that wait for a value, the emitters that wait for room, and the watchers that wait for
    /// the subscriber counts to change.
    queues: [Waiters; 3],
}

/// How far a subscriber has got.
pub(super) struct Cursor {
    /// The number of its next value.
    next: u64,
    /// The last number that it has looked for in vain.
    asked_for: Option<u64>,
}

struct BufferedValue<T> {
    value: T,
    /// How many subscribers have yet to read it.
    readers: usize,
}

#[derive(Clone, Copy, Default)]
pub(super) struct SubscriberCounts {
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
            trim_and_wake(state, None);
        }
    }
}

impl<T> BroadcastState<T> {
    fn queue(&mut self, queue: Queue) -> &mut Waiters {
        &mut self.queues[queue as usize]
    }

    /// The number of the next value that is emitted.
    fn next_number(&self) -> u64 {
        self.first + self.entries.len() as u64
    }

    /// The index of the entry with this number, or zero if that entry has been dropped.
    fn index_of(&self, number: u64) -> usize {
        number.saturating_sub(self.first) as usize
    }

    /// Without a buffer there is room for one value once every subscriber is ready for it. One that polls, or gives
    /// up before the others come, is ready although it does not wait.
    fn room(&self) -> usize {
        let ready = match self.has_met_emitter {
            true => self.askers,
            false => self.queues[Queue::Subscribers as usize].len(),
        };
        let size = match self.counts.present {
            0 => usize::MAX,
            present if self.size == 0 && ready >= present => 1,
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

    /// Adds `value`, and returns the value that a full buffer drops: the oldest, or `value` itself.
    fn push(&mut self, value: T) -> Option<T> {
        let displaced = match self.overflow {
            _ if self.room() > 0 => None,
            Overflow::DropLatest => return Some(value),
            _ => self.pop(),
        };
        (self.askers, self.has_met_emitter) = (0, false);
        let readers = self.counts.present;
        self.entries.push_back(BufferedValue { value, readers });
        displaced
    }
}

/// Drops the entries that nobody needs, and unlocks. Then wakes the emitters that have room, and every waiter
/// in the queue `also`.
fn trim_and_wake<T>(mut state: MutexGuard<'_, BroadcastState<T>>, also: Option<Queue>) {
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
    state.has_met_emitter &= !state.queue(Queue::Emitters).is_empty();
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
        let state = Mutex::new(BroadcastState {
            entries: VecDeque::new(),
            first: 0,
            read: 0,
            replay,
            size,
            overflow,
            counts: SubscriberCounts::default(),
            askers: 0,
            has_met_emitter: false,
            end: None,
            queues: Default::default(),
        });
        let reentry = Reentry::default();
        Self { state, reentry }
    }

    /// A panic in a value's `clone` or `eq` comes before any change, and so leaves the state whole.
    fn lock(&self) -> MutexGuard<'_, BroadcastState<T>> {
        self.reentry.assert_not_reentered();
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn waiter(&self, queue: Queue) -> Waiter<'_, T> {
        Waiter {
            broadcast: self,
            queue,
            ticket: None,
        }
    }

    pub fn subscribe(&self) -> Cursor {
        let mut state = self.lock();
        let start = state.entries.len().saturating_sub(state.replay);
        state
            .entries
            .range_mut(start..)
            .for_each(|it| it.readers += 1);
        state.read = state.read.min(start);
        state.counts.present += 1;
        state.counts.arrivals += 1;
        let next = state.first + start as u64;
        trim_and_wake(state, Some(Queue::Watchers));
        Cursor {
            next,
            asked_for: None,
        }
    }

    pub fn unsubscribe(&self, cursor: &Cursor) {
        let mut state = self.lock();
        state.askers -= usize::from(cursor.asked_for == Some(state.next_number()));
        let unread = state.index_of(cursor.next);
        state
            .entries
            .range_mut(unread..)
            .for_each(|it| it.readers -= 1);
        state.counts.present -= 1;
        trim_and_wake(state, Some(Queue::Watchers));
    }

    pub fn counts(&self) -> SubscriberCounts {
        self.lock().counts
    }

    /// Ends the flow. Subscribers get the reason of the first call.
    pub fn end(&self, reason: Result<(), Failure>) {
        let mut state = self.lock();
        state.end.get_or_insert(reason);
        trim_and_wake(state, Some(Queue::Subscribers));
    }

    /// Emits `value` to a buffer that drops its oldest, unless `value` equals the latest value. If `expected`
    /// is given and is not the number of the latest value, returns false and does nothing.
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
                .is_none_or(|latest| self.reentry.run_marked(|| latest.value != value))
        {
            let _displaced = state.push(value);
            trim_and_wake(state, Some(Queue::Subscribers));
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
            .map(|it| self.reentry.run_marked(|| it.value.clone()))
            .collect()
    }

    /// The latest value and its number.
    pub fn latest(&self) -> Option<(T, u64)> {
        let state = self.lock();
        let latest = &state.entries.back()?.value;
        Some((
            self.reentry.run_marked(|| latest.clone()),
            state.next_number() - 1,
        ))
    }
}

impl<T> Waiter<'_, T> {
    /// Joins the queue if there is a waker.
    fn wait<R>(
        &mut self,
        mut state: MutexGuard<'_, BroadcastState<T>>,
        waker: Option<&Waker>,
    ) -> Poll<R> {
        let _stale = waker.and_then(|it| state.queue(self.queue).wait(&mut self.ticket, it));
        // Without a buffer, a subscriber that waits makes room.
        trim_and_wake(state, None);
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
        trim_and_wake(state, Some(Queue::Subscribers));
        Poll::Ready(())
    }

    /// Reads the value at `cursor`, or the oldest after it that has not been dropped.
    pub fn poll_read(
        &mut self,
        cursor: &mut Cursor,
        waker: Option<&Waker>,
    ) -> Poll<Result<Option<T>, Failure>>
    where
        T: Clone,
    {
        let mut state = self.broadcast.lock();
        let index = state.index_of(cursor.next);
        let Some(entry) = state.entries.get_mut(index) else {
            let wanted = state.next_number();
            state.askers += usize::from(cursor.asked_for.replace(wanted) != Some(wanted));
            state.has_met_emitter = !state.queue(Queue::Emitters).is_empty();
            return match state.end.clone() {
                Some(end) => Poll::Ready(end.map(|()| None)),
                None => self.wait(state, waker),
            };
        };
        let value = self.broadcast.reentry.run_marked(|| entry.value.clone());
        entry.readers -= 1;
        cursor.next = state.first + index as u64 + 1;
        let _stale = state.queue(self.queue).leave(&mut self.ticket);
        trim_and_wake(state, None);
        Poll::Ready(Ok(Some(value)))
    }

    pub fn poll_counts(
        &mut self,
        is_wanted: impl Fn(SubscriberCounts) -> bool,
        waker: &Waker,
    ) -> Poll<SubscriberCounts> {
        let state = self.broadcast.lock();
        match is_wanted(state.counts) {
            true => Poll::Ready(state.counts),
            false => self.wait(state, Some(waker)),
        }
    }
}
