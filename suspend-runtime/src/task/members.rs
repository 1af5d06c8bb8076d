//! Coroutines that another one runs inside its own wait: the branches of a `select!` or a `join!`, and
//! their blocks. Such *members* have no home. They run only directly under their owner, and go where
//! that goes.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicUsize, Ordering};

use suspend_core::raw::CoroutineRef;
use suspend_core::raw::sync::BriefLock;

use super::route;
use crate::Resumption;

pub(crate) struct Members {
    pub owner: CoroutineRef,
    queue: BriefLock<Queue>,
    /// How many of them are suspended with something that keeps them on the thread. Only the owner's
    /// runner uses it.
    held: AtomicUsize,
}

struct Queue {
    ready: VecDeque<Resumption>,
    /// The owner is going to look at the queue, and needs no wake.
    is_watched: bool,
}

impl Members {
    /// It starts out watched.
    pub fn new(owner: CoroutineRef) -> Self {
        let queue = BriefLock::new(Queue {
            ready: VecDeque::new(),
            is_watched: true,
        });
        Self {
            owner,
            queue,
            held: AtomicUsize::new(0),
        }
    }

    /// Queues a member that can continue.
    pub fn push(&self, resumption: Resumption) {
        let mut queue = self.queue.lock();
        queue.ready.push_back(resumption);
        let was_watched = std::mem::replace(&mut queue.is_watched, true);
        drop(queue);
        if !was_watched {
            route::wake(&self.owner);
        }
    }

    /// Moves those that can continue to `ready`. It is watched from then on.
    #[inline]
    pub fn collect(&self, ready: &mut VecDeque<Resumption>) {
        let mut queue = self.queue.lock();
        queue.is_watched = true;
        match ready.is_empty() {
            true => std::mem::swap(ready, &mut queue.ready),
            false => ready.append(&mut queue.ready),
        }
    }

    /// Has the next `push` wake the owner. Returns false, and does not, if a member is queued already.
    #[inline]
    pub fn stop_watching(&self) -> bool {
        let mut queue = self.queue.lock();
        queue.is_watched = !queue.ready.is_empty();
        !queue.is_watched
    }

    #[inline]
    pub(super) fn change_held(&self, was_held: bool, is_held: bool) {
        let count =
            self.held.load(Ordering::Relaxed) + usize::from(is_held) - usize::from(was_held);
        self.held.store(count, Ordering::Relaxed);
    }

    pub fn is_any_held(&self) -> bool {
        self.held.load(Ordering::Relaxed) > 0
    }
}
