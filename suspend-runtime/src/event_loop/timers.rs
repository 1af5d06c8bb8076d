//! Alarms ordered by deadline, with insertion and removal in constant time.

use std::collections::BTreeMap;
use std::mem;

use slab::Slab;

use crate::coroutine::CoroutineRef;

/// Nanoseconds on an event loop's clock.
pub(super) type Time = u64;

/// What to do to which coroutine when the time has come. `ring` must not unwind.
pub(crate) struct Alarm {
    pub target: CoroutineRef,
    pub ring: fn(CoroutineRef),
}

/// Where an alarm was put. The place is used again afterwards, so a key counts only together with
/// the alarm's target.
#[derive(Clone, Copy)]
pub(crate) struct Key {
    bucket: u32,
    index: u32,
}

/// The alarms with one deadline, oldest first.
struct Bucket {
    deadline: Time,
    alarms: Vec<Option<Alarm>>,
    live: usize,
}

pub(super) struct Timers {
    buckets: Slab<Bucket>,
    by_deadline: BTreeMap<Time, usize>,
    /// The storage of the last bucket to go, so that a lone timer does not allocate.
    spare: Vec<Option<Alarm>>,
}

const SPARE_CAPACITY: usize = 4096;

impl Timers {
    pub const fn new() -> Self {
        Self {
            buckets: Slab::new(),
            by_deadline: BTreeMap::new(),
            spare: Vec::new(),
        }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.buckets.is_empty()
    }

    pub fn next_deadline(&self) -> Option<Time> {
        self.by_deadline.keys().next().copied()
    }

    pub fn insert(&mut self, deadline: Time, alarm: Alarm) -> Key {
        let slot = *self.by_deadline.entry(deadline).or_insert_with(|| {
            let alarms = mem::take(&mut self.spare);
            self.buckets.insert(Bucket {
                deadline,
                alarms,
                live: 0,
            })
        });
        let bucket = &mut self.buckets[slot];
        let key = Key {
            bucket: slot as u32,
            index: bucket.alarms.len() as u32,
        };
        bucket.alarms.push(Some(alarm));
        bucket.live += 1;
        key
    }

    #[inline]
    pub fn contains(&self, key: Key, target: &CoroutineRef) -> bool {
        let bucket = self.buckets.get(key.bucket as usize);
        let alarm = bucket.and_then(|bucket| bucket.alarms.get(key.index as usize)?.as_ref());
        alarm.is_some_and(|alarm| alarm.target == *target)
    }

    pub fn remove(&mut self, key: Key, target: &CoroutineRef) -> Option<Alarm> {
        if !self.contains(key, target) {
            return None;
        }
        let bucket = &mut self.buckets[key.bucket as usize];
        let alarm = bucket.alarms[key.index as usize].take();
        bucket.live -= 1;
        while bucket.alarms.pop_if(|last| last.is_none()).is_some() {}
        if bucket.live == 0 {
            let bucket = self.buckets.remove(key.bucket as usize);
            self.by_deadline.remove(&bucket.deadline);
            self.recycle(bucket.alarms);
        }
        alarm
    }

    /// Removes the alarms with the earliest deadline, if that has come.
    pub fn take_due(&mut self, now: Time) -> Option<Vec<Option<Alarm>>> {
        let first = self
            .by_deadline
            .first_entry()
            .filter(|first| *first.key() <= now)?;
        Some(self.buckets.remove(first.remove()).alarms)
    }

    /// Takes back an emptied list.
    pub fn recycle(&mut self, alarms: Vec<Option<Alarm>>) {
        if (self.spare.capacity()..=SPARE_CAPACITY).contains(&alarms.capacity()) {
            self.spare = alarms;
        }
    }
}

/// Rings `alarms` in order, and leaves the list empty.
pub(super) fn ring_all(alarms: &mut Vec<Option<Alarm>>) {
    for alarm in alarms.drain(..).flatten() {
        (alarm.ring)(alarm.target);
    }
}
