//! How an idle event loop sleeps.

use std::sync::Arc;
use std::task::{Wake, Waker};
use std::time::Duration;

use crate::coroutine::Here;
use crate::sync::thread::{self, Thread};

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

pub(super) struct Parker(Waker);

impl Parker {
    pub fn new() -> Self {
        Self(Arc::new(Unpark(thread::current())).into())
    }

    /// Sleeps until the home has work or `limit` has passed, or less.
    pub fn park(&self, here: Here, limit: Option<Duration>) {
        if here.may_sleep(&self.0) {
            match limit {
                #[cfg(not(suspend_loom))]
                Some(limit) => thread::park_timeout(limit),
                _ => thread::park(),
            }
            here.awake(&self.0);
        }
    }
}
