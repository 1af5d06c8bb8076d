//! The one place where a job is made.

use std::mem;
use std::panic::Location;

use super::listeners::Listener;
use super::node::{Node, flag};
use super::{Job, cancellation};
use crate::coroutine::probe::Event;
use crate::coroutine::{Body, Current, allocate, state};
use crate::{Cont, CoroutineContext, Failure, Outcome, Resumption};

/// Everything about a new job but its body.
pub(crate) struct Plan<'a> {
    /// Without a job.
    pub context: CoroutineContext,
    pub parent: Option<&'a Job>,
    pub flags: u32,
    pub site: &'static Location<'static>,
}

impl Plan<'_> {
    /// Makes the job and attaches it to its parent. A lazy job gives no resumption.
    ///
    /// # Safety
    ///
    /// - Thread: unless the body and its output are `Send`, `local` is true, or the resumption is
    ///   run on this thread.
    /// - Lifetime: what they borrow stays valid until the job is complete.
    /// - Value: unless the output is `()`, the flags include `DEFERRED`, and a `Deferred` is made.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub unsafe fn create(self, body: impl Body, local: bool) -> (Job, Option<Resumption>) {
        let parent = self.parent;
        // SAFETY: the caller answers for the body, and the job is new.
        unsafe {
            let (job, resumption) = self.allocate(body);
            let resumption = job.prepare(resumption, parent, local);
            (job, resumption)
        }
    }

    /// A job without a body: `flags` include `MANUAL` or `TETHER`.
    pub fn create_idle(self) -> Job {
        let parent = self.parent;
        // SAFETY: without its resumption the body never runs or ends, so the count that the
        // coroutine holds until then is given up. The job is new.
        unsafe {
            let (job, resumption) = self.allocate(Idle);
            mem::forget(resumption);
            drop(job.reclaim());
            if let Some(parent) = parent {
                job.attach(parent);
            }
            job
        }
    }

    /// # Safety
    ///
    /// As for `create`, and the job is attached before anybody else sees it.
    #[inline(always)]
    unsafe fn allocate(self, body: impl Body) -> (Job, Resumption) {
        let (flags, node) = (self.flags | flag::JOB, Node::new(self.parent));
        // SAFETY: the caller answers for the body, and a node holds only what is `Send`.
        let (coroutine, resumption) =
            unsafe { allocate(self.context, flags, self.site, node, body) };
        (Job::from_coroutine(coroutine), resumption)
    }
}

struct Idle;

impl Body for Idle {
    type Output = ();

    unsafe fn call<'c>(_: *mut Self, _: Cont<'c>) -> Outcome<'c, ()> {
        unreachable!("a job without a body has no resumption")
    }
}

impl Job {
    /// # Safety
    ///
    /// As for `attach`.
    unsafe fn prepare(
        &self,
        mut resumption: Resumption,
        parent: Option<&Job>,
        local: bool,
    ) -> Option<Resumption> {
        if local {
            resumption.pin();
        }
        let resumption = if self.has(flag::LAZY) {
            // The flag stands for it from here on.
            mem::forget(resumption);
            None
        } else {
            Some(resumption)
        };
        if let Some(parent) = parent {
            // SAFETY: by the contract of this method.
            unsafe { self.attach(parent) };
        }
        self.0.announce(Event::Created);
        resumption
    }

    /// Returns a child that stays active, whatever happens, until it is [`tied`](Self::tie) to a job
    /// and that is complete.
    pub(crate) fn tether(&self) -> Job {
        let plan = Plan {
            context: CoroutineContext::EMPTY,
            parent: Some(self),
            flags: flag::TETHER,
            site: Location::caller(),
        };
        plan.create_idle()
    }

    pub(crate) fn tie(self, job: &Job) {
        let release = Listener::Handler(Box::new(move |_| _ = self.end_manually()));
        if let Err(release) = job.listen(release) {
            release.notify(None);
        }
    }
}

/// The flags that a job passes on to those that it waits for, if they have the same dispatcher.
pub(crate) const INHERITED_FLAGS: u32 = state::QUEUES_AT_HOME | state::AWAITED;

/// What becomes of the `inherited` flags under the dispatcher in `context`.
#[inline]
pub(crate) fn dispatch_flags(context: &CoroutineContext, inherited: u32) -> u32 {
    match context.interceptor() {
        Some(interceptor) if interceptor.queues_at_home() => inherited | state::QUEUES_AT_HOME,
        _ => 0,
    }
}

/// Keeps the body of a job from starting if that is cancelled and not atomic.
#[inline(always)]
pub(crate) fn check_start(this: Current<'_>) -> Result<(), Failure> {
    if this.state.has(flag::ATOMIC) {
        Ok(())
    } else {
        cancellation::check(this)
    }
}
