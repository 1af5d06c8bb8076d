//! Alarms ordered by deadline, with insertion and removal in constant time.

use std::collections::BTreeMap;
use std::mem;

use slab::Slab;

use suspend_core::raw::CoroutineRef;

/// Nanoseconds on some clock.
pub(crate) type Time = u64;

/// What to do to which coroutine when the time has come. `ring` must not unwind.
pub(crate) struct Alarm {
    pub target: CoroutineRef,
    pub ring: fn(&CoroutineRef),
}

/// Where an alarm was put. A position is used again after its alarm is gone, so it identifies one only together
/// with the alarm's target.
#[derive(Clone, Copy)]
#[repr(C, packed(2))]
pub(crate) struct AlarmPosition {
    bucket: u32,
    index: u16,
}

/// A deadline, and which of the buckets with that deadline this is.
type Rank = (Time, u32);

/// Alarms with one deadline, oldest first.
struct Bucket {
    rank: Rank,
    alarms: Vec<Option<Alarm>>,
    live: usize,
}

/// The most alarms in one bucket. The limit keeps the unused part of a bucket's memory small.
const BUCKET_SIZE: usize = 256;

pub(crate) struct Timers {
    buckets: Slab<Bucket>,
    by_rank: BTreeMap<Rank, usize>,
    /// The bucket that took the last alarm, and is likely to take the next. No other bucket is ever empty.
    recent: usize,
    live: usize,
    /// The storage of the last bucket to go, so that a lone timer does not allocate.
    spare: Vec<Option<Alarm>>,
}

impl Timers {
    pub const fn new() -> Self {
        Self {
            buckets: Slab::new(),
            by_rank: BTreeMap::new(),
            recent: 0,
            live: 0,
            spare: Vec::new(),
        }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.live == 0
    }

    pub fn next_deadline(&self) -> Option<Time> {
        let mut buckets = self.by_rank.values().map(|&slot| &self.buckets[slot]);
        Some(buckets.find(|bucket| bucket.live > 0)?.rank.0)
    }

    #[inline]
    pub fn insert(&mut self, deadline: Time, alarm: Alarm) -> AlarmPosition {
        let fits = |bucket: &Bucket| bucket.rank.0 == deadline && bucket.alarms.len() < BUCKET_SIZE;
        if !self.buckets.get(self.recent).is_some_and(fits) {
            self.turn_to(deadline);
        }
        let bucket = &mut self.buckets[self.recent];
        let position = AlarmPosition {
            bucket: self.recent as u32,
            index: bucket.alarms.len() as u16,
        };
        bucket.alarms.push(Some(alarm));
        bucket.live += 1;
        self.live += 1;
        position
    }

    /// Makes the last bucket with this deadline the recent one, or a new one if that is full.
    fn turn_to(&mut self, deadline: Time) {
        if (self.buckets.get(self.recent)).is_some_and(|recent| recent.live == 0) {
            self.discard(self.recent);
        }
        let last = self.by_rank.range(..=(deadline, u32::MAX)).next_back();
        let (rank, capacity) = match last.filter(|(rank, _)| rank.0 == deadline) {
            Some((_, &slot)) if self.buckets[slot].alarms.len() < BUCKET_SIZE => {
                return self.recent = slot;
            }
            Some((&(_, number), _)) => ((deadline, number + 1), BUCKET_SIZE),
            None => ((deadline, 0), 1),
        };
        let (mut alarms, live) = (mem::take(&mut self.spare), 0);
        alarms.reserve(capacity);
        self.recent = self.buckets.insert(Bucket { rank, alarms, live });
        self.by_rank.insert(rank, self.recent);
    }

    #[inline]
    pub fn contains(&self, position: AlarmPosition, target: &CoroutineRef) -> bool {
        let bucket = self.buckets.get(position.bucket as usize);
        let alarm =
            bucket.and_then(|bucket| bucket.alarms.get(usize::from(position.index))?.as_ref());
        alarm.is_some_and(|alarm| alarm.target == *target)
    }

    pub fn targets_at(&self, deadline: Time) -> impl Iterator<Item = &CoroutineRef> {
        let slots = self.by_rank.range((deadline, 0)..=(deadline, u32::MAX));
        let alarms = slots.flat_map(|(_, &slot)| &self.buckets[slot].alarms);
        alarms.flatten().map(|alarm| &alarm.target)
    }

    #[inline]
    pub fn remove(&mut self, position: AlarmPosition, target: &CoroutineRef) -> Option<Alarm> {
        if !self.contains(position, target) {
            return None;
        }
        let slot = position.bucket as usize;
        let bucket = &mut self.buckets[slot];
        let alarm = bucket.alarms[usize::from(position.index)].take();
        bucket.live -= 1;
        self.live -= 1;
        while bucket.alarms.pop_if(|last| last.is_none()).is_some() {}
        if bucket.live == 0 && slot != self.recent {
            self.discard(slot);
        }
        alarm
    }

    fn discard(&mut self, slot: usize) {
        let bucket = self.buckets.remove(slot);
        self.by_rank.remove(&bucket.rank);
        self.recycle(bucket.alarms);
    }

    /// Removes some of the oldest alarms with the earliest deadline, if that has come.
    pub fn take_due(&mut self, now: Time) -> Option<Vec<Option<Alarm>>> {
        let first = (self.by_rank.first_entry()).filter(|first| first.key().0 <= now)?;
        let bucket = self.buckets.remove(first.remove());
        self.live -= bucket.live;
        Some(bucket.alarms)
    }

    /// Takes back an emptied list.
    pub fn recycle(&mut self, alarms: Vec<Option<Alarm>>) {
        if alarms.capacity() >= self.spare.capacity() {
            self.spare = alarms;
        }
    }
}

/// Rings `alarms` in order, and leaves the list empty.
pub(super) fn ring_all(alarms: &mut Vec<Option<Alarm>>) {
    for alarm in alarms.drain(..).flatten() {
        (alarm.ring)(&alarm.target);
    }
}

#[cfg(all(test, not(suspend_loom)))]
mod tests {
    use super::*;
    use crate::CompletableJob;

    fn set(timers: &mut Timers, deadline: Time) -> (AlarmPosition, CoroutineRef) {
        let target = CompletableJob::new().coroutine().clone();
        let alarm = Alarm {
            target: target.clone(),
            ring: |_| (),
        };
        (timers.insert(deadline, alarm), target)
    }

    fn take_all_due(timers: &mut Timers, now: Time) -> Vec<CoroutineRef> {
        let buckets = std::iter::from_fn(|| timers.take_due(now));
        buckets.flatten().flatten().map(|it| it.target).collect()
    }

    #[test]
    fn alarms_are_due_by_deadline_and_then_in_the_order_of_insertion() {
        let mut timers = Timers::new();
        let deadlines =
            (0..3 * BUCKET_SIZE as Time).map(|index| [30, 10, 10, 20][index as usize % 4]);
        let mut alarms = Vec::from_iter(deadlines.map(|it| (it, set(&mut timers, it).1)));
        alarms.sort_by_key(|(deadline, _)| *deadline);
        alarms.retain(|(deadline, _)| *deadline <= 20);
        assert!(take_all_due(&mut timers, 9).is_empty());
        assert!(
            take_all_due(&mut timers, 29)
                .into_iter()
                .eq(alarms.into_iter().map(|it| it.1))
        );
        assert_eq!(timers.next_deadline(), Some(30));
    }

    #[test]
    fn an_alarm_that_was_removed_gives_no_deadline() {
        let mut timers = Timers::new();
        let (late, early) = (set(&mut timers, 2), set(&mut timers, 1));
        assert!(timers.remove(early.0, &early.1).is_some());
        assert_eq!(timers.next_deadline(), Some(2));
        assert!(timers.remove(late.0, &late.1).is_some());
        assert!(timers.is_empty() && timers.next_deadline().is_none());
    }

    #[test]
    fn a_stale_position_does_not_remove_the_alarm_of_another_target() {
        let mut timers = Timers::new();
        let rung = set(&mut timers, 1);
        assert_eq!(take_all_due(&mut timers, 1).len(), 1);
        let waiting = set(&mut timers, 2);
        assert!(
            timers.contains(rung.0, &waiting.1),
            "the position is used again"
        );
        assert!(timers.remove(rung.0, &rung.1).is_none());
        assert_eq!(timers.next_deadline(), Some(2));
    }
}
