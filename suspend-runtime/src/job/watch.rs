//! Waiting for a job with a waker.

use std::borrow::Borrow;
use std::task::{Poll, RawWakerVTable, Waker};

use super::Job;
use super::listeners::{Listener, ListenerKey};

/// Keeps a waker registered with a job, until it is dropped.
pub(crate) struct Watch<J: Borrow<Job>> {
    /// `None` after `finish`.
    job: Option<J>,
    registered: Option<(ListenerKey, Identity)>,
}

/// What `Waker::will_wake` compares. The registered clone keeps the address from being used again.
type Identity = (usize, &'static RawWakerVTable);

impl<J: Borrow<Job>> Watch<J> {
    #[inline]
    pub fn new(job: J) -> Self {
        Self {
            job: Some(job),
            registered: None,
        }
    }

    #[inline]
    pub fn job(&self) -> &Job {
        self.job.as_ref().expect("polled after completion").borrow()
    }

    /// Ready once the job is complete. It starts a lazy one.
    #[inline]
    pub fn poll(&mut self, waker: &Waker) -> Poll<()> {
        if self.job().is_completed() {
            Poll::Ready(())
        } else {
            self.register(waker)
        }
    }

    fn register(&mut self, waker: &Waker) -> Poll<()> {
        let identity = (waker.data().addr(), waker.vtable());
        if self
            .registered
            .is_none_or(|(_, registered)| registered != identity)
        {
            self.withdraw();
            self.job().start();
            let key = self.job().listen(Listener::Waker(waker.clone()));
            self.registered = key.ok().map(|key| (key, identity));
        }
        self.job().poll_completed()
    }

    /// Gives back the handle of a job that is complete.
    #[inline]
    pub fn finish(&mut self) -> J {
        self.registered = None;
        self.job.take().expect("polled after completion")
    }

    #[inline]
    fn withdraw(&mut self) {
        if let Some((key, _)) = self.registered.take() {
            self.job().unlisten(key);
        }
    }
}

impl<J: Borrow<Job>> Drop for Watch<J> {
    #[inline]
    fn drop(&mut self) {
        self.withdraw();
    }
}
