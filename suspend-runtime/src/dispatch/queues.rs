//! The queues of a pool: one for each worker, from which the others may steal, and one for all.

use std::iter;

use crossbeam_deque::{Injector, Steal, Stealer, Worker};

use crate::Resumption;

pub(super) struct Queues {
    injector: Injector<Resumption>,
    stealers: Box<[Stealer<Resumption>]>,
    count: Count,
}

pub(super) struct OwnQueue(Worker<Resumption>, Count);

/// loom cannot see into crossbeam. Under it, this counts what is queued, with no more ordering than
/// the queues promise. Otherwise it is nothing.
#[derive(Clone, Default)]
struct Count(#[cfg(suspend_loom)] std::sync::Arc<loom::sync::atomic::AtomicIsize>);

impl Count {
    #[inline(always)]
    fn add(&self, _change: isize) {
        #[cfg(suspend_loom)]
        self.0
            .fetch_add(_change, std::sync::atomic::Ordering::AcqRel);
    }

    #[inline(always)]
    fn may_be_positive(&self) -> bool {
        #[cfg(suspend_loom)]
        return self.0.load(std::sync::atomic::Ordering::Acquire) > 0;
        #[cfg(not(suspend_loom))]
        true
    }

    #[inline(always)]
    fn take(&self, mut attempt: impl FnMut() -> Steal<Resumption>) -> Option<Resumption> {
        let attempts = iter::from_fn(|| self.may_be_positive().then(&mut attempt));
        let taken = { attempts }.find(|it| !it.is_retry())?.success();
        taken.inspect(|_| self.add(-1))
    }
}

impl Queues {
    pub fn new(workers: usize) -> (Self, Vec<OwnQueue>) {
        let count = Count::default();
        let own: Vec<_> = (0..workers)
            .map(|_| OwnQueue(Worker::new_fifo(), count.clone()))
            .collect();
        let stealers = own.iter().map(|queue| queue.0.stealer()).collect();
        (
            Self {
                injector: Injector::new(),
                stealers,
                count,
            },
            own,
        )
    }

    pub fn inject(&self, resumption: Resumption) {
        self.count.add(0);
        self.injector.push(resumption);
        self.count.add(1);
    }

    pub fn has_any(&self) -> bool {
        self.count.may_be_positive()
            && (!self.injector.is_empty() || self.stealers.iter().any(|it| !it.is_empty()))
    }

    /// Takes the oldest from the common queue, and moves some more to `own`.
    #[inline]
    pub fn take_injected(&self, own: &OwnQueue) -> Option<Resumption> {
        (!self.injector.is_empty()).then(|| {
            self.count
                .take(|| self.injector.steal_batch_and_pop(&own.0))
        })?
    }

    /// As `take_injected`, or else from the workers after the one at `index`.
    pub fn steal(&self, own: &OwnQueue, index: usize) -> Option<Resumption> {
        let mut colleagues = self.stealers[index + 1..]
            .iter()
            .chain(&self.stealers[..index]);
        let steal = |it: &Stealer<_>| {
            (!it.is_empty()).then(|| self.count.take(|| it.steal_batch_and_pop(&own.0)))?
        };
        self.take_injected(own)
            .or_else(|| colleagues.find_map(steal))
    }
}

impl OwnQueue {
    #[inline]
    pub fn push(&self, resumption: Resumption) {
        self.1.add(0);
        self.0.push(resumption);
        self.1.add(1);
    }

    #[inline]
    pub fn pop(&self) -> Option<Resumption> {
        self.0.pop().inspect(|_| self.1.add(-1))
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.0.len()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}
