//! A job that its caller waits for, whatever happens. That is what lets it borrow.

use std::panic::Location;
use std::task::{Poll, ready};

use super::launcher::split_job;
use crate::coroutine::{Body, Current, state, wait};
use crate::failure::contain;
use crate::job::spawn::{Plan, dispatch_flags};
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
        let flags = this.state.get() & state::QUEUES_AT_HOME;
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
            self.flags = dispatch_flags(&elements);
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

    pub fn moves(&self) -> bool {
        self.moves
    }

    /// # Safety
    ///
    /// If it moves, the body and its output are `Send`. What they borrow outlives the `'c` of the
    /// call of `run`. If the result is dropped instead, the job fails there without starting.
    #[inline]
    #[track_caller]
    pub unsafe fn create<B: Body>(self, body: B) -> Nested<B::Output> {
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
            }
        }
    }
}

pub(super) struct Nested<T> {
    pub deferred: Deferred<T>,
    resumption: Option<Resumption>,
    moves: bool,
}

impl<T> Nested<T> {
    /// Starts the job, and suspends until it is complete. `finish` is then told whether it had to.
    #[inline]
    pub fn run<'c, X, R>(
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
        wait(cont, move |_| {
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
        false => Listener::Caller(caller.reference().clone()),
    };
    job.listen(listener).is_ok()
}
