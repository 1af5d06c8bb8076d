//! Who is told when a job completes.

use std::task::Waker;

use smallvec::SmallVec;
use suspend_core::raw::{CoroutineRef, contain};

use crate::{Failure, Resumption};

pub(crate) type Handler = Box<dyn FnOnce(Option<&Failure>) + Send>;

pub(crate) enum Listener {
    Waker(Waker),
    Handler(Handler),
    /// The caller of a scope on the same dispatcher, which can continue without a dispatch.
    Caller(CoroutineRef),
}

impl Listener {
    /// Never unwinds. A caller is returned to be run, not woken.
    pub(super) fn notify(self, cause: Option<&Failure>) -> Option<Resumption> {
        match self {
            Self::Waker(waker) => contain(|| waker.wake()),
            Self::Handler(handler) => contain(|| handler(cause)),
            Self::Caller(caller) => return caller.unpark(),
        }
        None
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct ListenerKey(u64);

/// In the order of registration. Removal leaves a gap, and the gaps go when they are the majority.
#[derive(Default)]
pub(super) struct Listeners {
    entries: SmallVec<[(ListenerKey, Option<Listener>); 1]>,
    gaps: usize,
    keys: u64,
}

impl Listeners {
    #[inline]
    pub fn push(&mut self, listener: Listener) -> ListenerKey {
        self.keys += 1;
        let key = ListenerKey(self.keys);
        self.entries.push((key, Some(listener)));
        key
    }

    pub fn remove(&mut self, key: ListenerKey) -> Option<Listener> {
        let index = self
            .entries
            .binary_search_by_key(&key, |entry| entry.0)
            .ok()?;
        let listener = self.entries[index].1.take()?;
        self.gaps += 1;
        if self.gaps * 2 > self.entries.len() {
            self.entries.retain(|entry| entry.1.is_some());
            self.gaps = 0;
        }
        Some(listener)
    }

    #[inline]
    pub fn drain(&mut self) -> impl Iterator<Item = Listener> {
        self.entries.iter_mut().filter_map(|entry| entry.1.take())
    }
}
