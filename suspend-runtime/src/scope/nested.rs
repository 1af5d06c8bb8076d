//! A job that its caller waits for, whatever happens. That is what lets it borrow.

use std::marker::PhantomData;
use std::mem;
use std::panic::Location;
use std::task::{Poll, ready};

use super::launcher::split_job;
use crate::coroutine::{Body, Current, hand_back, wait_for_borrowers};
use crate::failure::contain;
use crate::job::spawn::{INHERITED_FLAGS, Plan, dispatch_flags};
use crate::job::{Listener, flag};
use crate::{Block, Cont, CoroutineContext, Deferred, Failure, Job, Outcome, Resumption};

/// How a nested job differs from its caller.
pub(super) struct Nesting<'c> {
    context: CoroutineContext,
    /// The parent, if that is the caller's own job.
    caller: Option<Current<'c>>,
    other_parent: Option<Job>,
    pub flags: u32,
    /// It has another dispatcher, and may start on another thread.
    moves: bool,
}

impl<'c> Nesting<'c> {
    /// A child of the caller with the same context.
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[track_caller]
    pub fn under<X>(cont: &Cont<'c, X>) -> Self {
        let this = Current::of(cont).unrestricted();
        let flags = this.state.among(INHERITED_FLAGS);
        let caller = this.state.has(flag::JOB).then_some(this);
        let (context, other_parent) = match caller {
            Some(caller) => (caller.bequeath_context(), None),
            None => split_job(this.context.clone()),
        };
        Self {
            context: this.with_span(context),
            caller,
            other_parent,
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
        let sum = &self.context + elements;
        hand_back(mem::replace(&mut self.context, sum));
        if job.is_some() {
            (self.caller, self.other_parent) = (None, job);
        }
        self
    }

    /// Nothing cancels the job from above.
    pub fn detached(self) -> Self {
        Self {
            caller: None,
            other_parent: None,
            ..self
        }
    }

    /// Makes the job, to be run on this thread.
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[track_caller]
    pub fn create<B: Body + 'c>(self, body: B) -> Nested<'c, B::Output> {
        assert!(!self.moves, "only `with_context` can change the dispatcher");
        // SAFETY: it does not move.
        unsafe { self.create_unchecked(body) }
    }

    /// Makes the job, to be run wherever its dispatcher says.
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[track_caller]
    pub fn create_anywhere<T: Send + 'c>(self, block: impl Block<T> + Send + 'c) -> Nested<'c, T> {
        // SAFETY: the body holds only the block and a `fn`. Those and its value are `Send`.
        unsafe { self.create_unchecked(super::unless_cancelled(block)) }
    }

    /// # Safety
    ///
    /// If it moves, the body and its output are `Send`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[track_caller]
    unsafe fn create_unchecked<B: Body + 'c>(self, body: B) -> Nested<'c, B::Output> {
        let caller = self.caller.and_then(Job::of);
        let parent = caller.as_deref().or(self.other_parent.as_ref());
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
    #[cfg_attr(not(debug_assertions), inline(always))]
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
