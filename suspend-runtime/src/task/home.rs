//! A thread or a future as the place where coroutines live, and its mailbox for other threads.

use std::collections::{HashSet, VecDeque};
use std::sync::Arc;
use std::task::{Wake, Waker};

use suspend_core::raw::sync::atomic::{AtomicBool, Ordering};
use suspend_core::raw::sync::{Mutex, MutexGuard};
use suspend_core::raw::{CoroutineRef, contain};

use super::host::Host;
use crate::Resumption;

/// Each resident coroutine holds a reference to its home, and so does the home's thread.
#[derive(Default)]
pub(crate) struct Home {
    pub mailbox: Arc<Mailbox>,
    /// The residents that no blocking call waits for, so that the thread may end before they do.
    pub detached: Mutex<HashSet<CoroutineRef>>,
    /// The queue of the pool, if this is a thread from which colleagues may take coroutines.
    pub pool: Option<Arc<dyn SharedQueue>>,
    /// Set if this home is a future.
    pub host: Option<Host>,
}

/// Where the threads of a pool find the coroutines that may run on any of them.
pub(crate) trait SharedQueue: Send + Sync {
    fn push(&self, resumption: Resumption, urgency: Urgency);
}

/// Why a coroutine is queued, which decides whether an idle thread is woken for it.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Urgency {
    Launch,
    Wake,
    Yield,
}

#[derive(Default)]
pub(crate) struct Mailbox {
    inner: Mutex<Inner>,
    /// Something was posted, or the reader was notified, since it last collected.
    has_mail: AtomicBool,
}

#[derive(Default)]
struct Inner {
    posted: VecDeque<Resumption>,
    /// Whether somebody will collect what is posted.
    is_open: bool,
    sleeper: Option<Waker>,
}

impl Mailbox {
    pub fn opened() -> Arc<Self> {
        let mailbox = Self::default();
        mailbox.set_open(true);
        Arc::new(mailbox)
    }

    pub fn set_open(&self, is_open: bool) {
        self.inner.lock().is_open = is_open;
    }

    #[inline(always)]
    pub fn has_mail(&self) -> bool {
        self.has_mail.load(Ordering::Relaxed)
    }

    /// Queues `resumption` if the mailbox is open, and gives it back otherwise.
    pub fn offer(&self, resumption: Resumption) -> Result<PendingWake, Resumption> {
        let mut inner = self.inner.lock();
        if !inner.is_open {
            return Err(resumption);
        }
        inner.posted.push_back(resumption);
        Ok(self.mark(inner))
    }

    /// Queues `resumption` even if the mailbox is closed, in case it opens again.
    pub fn post(&self, resumption: Resumption) {
        let mut inner = self.inner.lock();
        inner.posted.push_back(resumption);
        self.mark(inner);
    }

    /// Makes the reader look again before it sleeps.
    pub fn notify(&self) {
        self.mark(self.inner.lock());
    }

    fn mark(&self, mut inner: MutexGuard<'_, Inner>) -> PendingWake {
        self.has_mail.store(true, Ordering::Relaxed);
        PendingWake(inner.sleeper.take())
    }

    /// Moves what was posted to the back of `queue`.
    pub fn collect(&self, queue: &mut VecDeque<Resumption>) {
        const KEPT: usize = 1 << 10;
        let mut inner = self.inner.lock();
        self.has_mail.store(false, Ordering::Relaxed);
        queue.append(&mut inner.posted);
        inner.posted.shrink_to(KEPT);
    }

    /// Returns false if there is mail. Otherwise `waker` is woken as soon as mail comes. A waker that it
    /// replaces is woken now.
    pub fn may_sleep(&self, waker: &Waker) -> bool {
        let waker = waker.clone();
        let mut inner = self.inner.lock();
        if self.has_mail() {
            return false;
        }
        if !inner
            .sleeper
            .as_ref()
            .is_some_and(|it| it.will_wake(&waker))
        {
            let replaced = PendingWake(inner.sleeper.replace(waker));
            drop((inner, replaced));
        }
        true
    }

    /// Withdraws the waker that was given to `may_sleep`.
    pub fn awake(&self) {
        let _withdrawn = self.inner.lock().sleeper.take();
    }
}

/// Wakes the reader of a mailbox when it is dropped, which should be outside of any lock.
pub(crate) struct PendingWake(Option<Waker>);

impl Drop for PendingWake {
    fn drop(&mut self) {
        if let Some(sleeper) = self.0.take() {
            contain(|| sleeper.wake());
        }
    }
}

impl Wake for Mailbox {
    fn wake(self: Arc<Self>) {
        self.notify();
    }
}
