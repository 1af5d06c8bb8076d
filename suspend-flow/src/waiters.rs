//! A queue of those who wait for values or for room, in order of arrival.
//!
//! Nothing is ever handed to a waiter. With `n` values or free slots, the first `n` waiters are woken, and
//! each acts when it is next polled. So a waiter that is cancelled has only to leave the queue.

use std::collections::VecDeque;
use std::num::NonZeroU64;
use std::task::Waker;

/// Identifies a waiter. `None` stands for a caller that is not in the queue.
pub(crate) type Ticket = Option<NonZeroU64>;

/// Methods return wakers instead of waking or dropping them, since the caller holds a lock.
#[derive(Default)]
pub(crate) struct Waiters {
    /// Sorted by ticket. A waiter that has been woken has no waker.
    entries: VecDeque<(Ticket, Option<Waker>)>,
    /// How many waiters at the front are known to have been woken.
    woken: usize,
    last_ticket: u64,
}

impl Waiters {
    #[inline]
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Whether a waiter may still need a wake.
    #[inline]
    pub fn has_unwoken(&self) -> bool {
        self.woken < self.entries.len()
    }

    /// How many waiters are ahead of this one. All are ahead of a newcomer.
    #[inline]
    pub fn ahead_of(&self, ticket: Ticket) -> usize {
        match ticket {
            None => self.entries.len(),
            _ if self.entries.front().is_some_and(|it| it.0 == ticket) => 0,
            _ => self.entries.partition_point(|entry| entry.0 < ticket),
        }
    }

    /// A ticket that is in the order of arrival, but not in the queue.
    #[inline]
    pub fn next_ticket(&mut self) -> Ticket {
        self.last_ticket += 1;
        NonZeroU64::new(self.last_ticket)
    }

    /// Adds a newcomer, or gives a waiter a new waker and returns its old one.
    #[inline]
    #[must_use]
    pub fn wait(&mut self, ticket: &mut Ticket, waker: &Waker) -> Option<Waker> {
        if ticket.is_none() {
            *ticket = self.next_ticket();
            self.entries.push_back((*ticket, Some(waker.clone())));
            return None;
        }
        let place = self.ahead_of(*ticket);
        self.woken = self.woken.min(place);
        match &mut self.entries[place].1 {
            Some(known) if known.will_wake(waker) => None,
            known => known.replace(waker.clone()),
        }
    }

    /// Removes a waiter if it is in the queue, and returns its waker.
    #[inline(always)]
    #[must_use]
    pub fn leave(&mut self, ticket: &mut Ticket) -> Option<Waker> {
        let place = self.ahead_of(Some(ticket.take()?));
        self.woken -= usize::from(place < self.woken);
        match place {
            0 => self.entries.pop_front()?.1,
            _ => self.entries.remove(place)?.1,
        }
    }

    /// The waker of the next waiter among the first `available` that has not been woken.
    #[inline]
    #[must_use]
    pub fn next_to_wake(&mut self, available: usize) -> Option<Waker> {
        while self.woken < available.min(self.entries.len()) {
            self.woken += 1;
            if let Some(waker) = self.entries[self.woken - 1].1.take() {
                return Some(waker);
            }
        }
        None
    }

    /// The wakers of all who have not been woken.
    pub fn all_to_wake(&mut self) -> impl Iterator<Item = Waker> {
        std::iter::from_fn(|| self.next_to_wake(usize::MAX))
    }
}
