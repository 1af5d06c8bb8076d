//! A job that its caller waits for, whatever happens. That is what lets it borrow.

use std::marker::PhantomData;
use std::panic::Location;
use std::task::{Poll, ready};

use super::launcher::split_job;
use crate::coroutine::{Body, Current, wait_for_borrowers};
use crate::failure::contain;
use crate::job::spawn::{INHERITED_FLAGS, Plan, dispatch_flags};
use crate::job::{Listener, flag};
use crate::{Cont, CoroutineContext, Deferred, Failure, Job, Outcome, Resumption};

/// How a nested job differs from its caller.
pub(super) struct Nesting<'c> {
    context: CoroutineContext,
    parent: Parent<'c>,
    pub flags: u32,
    /// It has another dispatcher, and may start on another thread.
    moves: bool,
}

enum Parent<'c> {
    Caller(Current<'c>),
    Other(Option<Job>),
}

impl<'c> Nesting<'c> {
    /// A child of the caller with the same context.
    #[inline]
    #[track_caller]
    pub fn under<X>(cont: &Cont<'c, X>) -> Self {
        let this = Current::of(cont).unrestricted();
        let flags = this.state.among(INHERITED_FLAGS);
        let (context, parent) = if this.state.has(flag::JOB) {
            (this.context.clone(), Parent::Caller(this))
        } else {
            let (context, job) = split_job(this.context.clone());
            (context, Parent::Other(job))
        };
        Self {
            context,
            parent,
            flags,
            moves: false,
        }
    }

    pub fn adding(mut self, elements: CoroutineContext) -> Self {
        let (elements, job) = split_job(elements);
        let identity = |context: &CoroutineContext| context.interceptor().map(|i| i.identity());
        if identity(&elements).is_some_and(|new| Some(new) != identity(&self.context)) {
            self.moves = true;
            self.flags = dispatch_flags(&elements, self.flags);
        }
        self.context = self.context + elements;
        if job.is_some() {
            self.parent = Parent::Other(job);
        }
        self
    }

    /// Nothing cancels the job from above.
    pub fn detached(self) -> Self {
        let parent = Parent::Other(None);
        Self { parent, ..self }
    }

    /// Makes the job, to be run on this thread.
    #[inline]
    #[track_caller]
    pub fn create<B: Body + 'c>(self, body: B) -> Nested<'c, B::Output> {
        assert!(!self.moves, "only `with_context` can change the dispatcher");
        // SAFETY: it does not move.
        unsafe { self.create_unchecked(body) }
    }

    /// Makes the job, to be run wherever its dispatcher says.
    #[inline]
    #[track_caller]
    pub fn create_anywhere<B: Body<Output: Send> + Send + 'c>(
        self,
        body: B,
    ) -> Nested<'c, B::Output> {
        // SAFETY: both are `Send`.
        unsafe { self.create_unchecked(body) }
    }

    /// # Safety
    ///
    /// If it moves, the body and its output are `Send`.
    #[inline]
    #[track_caller]
    unsafe fn create_unchecked<B: Body + 'c>(self, body: B) -> Nested<'c, B::Output> {
        let caller;
        let parent = match &self.parent {
            Parent::Caller(this) => {
                caller = Job::of(*this);
                caller.as_deref()
            }
            Parent::Other(job) => job.as_ref(),
        };
        let plan = Plan {
            context: self.context,
            parent,
            flags: self.flags | flag::SCOPED | flag::DEFERRED,
            site: Location::caller(),
        };
        // SAFETY: `run` starts it on this thread unless it moves, and returns when it is complete.
        unsafe {
            let (job, resumption) = plan.create(body, false);
            Nested {
                deferred: Deferred::new(job),
                resumption,
                moves: self.moves,
                _borrows: PhantomData,
            }
        }
    }
}

/// A job that has not started. If this is dropped, it fails here without starting.
pub(super) struct Nested<'c, T> {
    pub deferred: Deferred<T>,
    resumption: Option<Resumption>,
    moves: bool,
    /// Also keeps it on this thread.
    _borrows: PhantomData<Cont<'c>>,
}

impl<'c, T> Nested<'c, T> {
    /// Starts the job, and suspends until it is complete. `finish` is then told whether it had to.
    #[inline]
    pub fn run<X, R>(
        self,
        cont: Cont<'c, X>,
        finish: impl FnOnce(Deferred<T>, bool) -> Result<R, Failure> + 'c,
    ) -> Outcome<'c, R>
    where
        T: 'c,
    {
        let suspended = start(
            &self.deferred,
            self.resumption,
            self.moves,
            Current::of(&cont),
        );
        let mut pending = Some((self.deferred, finish));
        wait_for_borrowers(cont, move |_| {
            ready!(
                pending
                    .as_ref()
                    .map_or(Poll::Pending, |(job, _)| job.poll_completed())
            );
            pending.take().map_or(Poll::Pending, |(job, finish)| {
                Poll::Ready(finish(job, suspended))
            })
        })
    }
}

/// Returns whether the caller has to wait. It never unwinds.
fn start(job: &Job, resumption: Option<Resumption>, moves: bool, caller: Current<'_>) -> bool {
    if let Some(resumption) = resumption {
        contain(|| {
            if moves {
                resumption.dispatch()
            } else {
                resumption.run()
            }
        });
    }
    if job.is_completed() {
        return false;
    }
    let listener = match moves {
        true => Listener::Waker(caller.waker().clone()),
        false => Listener::Caller(caller.reference().lease()),
    };
    job.listen(listener).is_ok()
}
