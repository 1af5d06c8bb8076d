//! The one place where a job is made, and where its value is reached.

#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::mem::{self, ManuallyDrop};
use std::panic::Location;

use suspend_core::raw::{Body, Current, Event, allocate};

use super::listeners::Listener;
use super::node::Node;
use super::{Deferred, Job, cancellation, flag, handler};
use crate::task::{Placement, Route, Running, Task};
use crate::{Cont, CoroutineContext, Failure, Outcome, Resumption};

/// Everything about a new job but its body.
pub(crate) struct Plan<'a> {
    /// Without a job.
    pub context: CoroutineContext,
    pub parent: Option<&'a Job>,
    pub placement: &'a Placement,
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
        let is_queued = matches!(self.placement.route, Route::Home | Route::Pool);
        let flags = self.flags | flag::JOB | if is_queued { flag::IS_QUEUED } else { 0 };
        let node = (
            Task::placed(self.placement, &self.context),
            Node::new(self.parent),
        );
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
            Running::expect(resumption.current()).pin();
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
        // SAFETY: the event reads no cell, and `self` keeps the coroutine alive.
        unsafe { Current::new(self.0.as_ptr()) }.announce(Event::Created);
        resumption
    }

    /// Keeps this scope open, whatever happens, until `job` is complete.
    pub(crate) fn wait_also_for(&self, job: &Job) {
        let plan = Plan {
            context: job.into(),
            parent: Some(self),
            placement: &Placement::NOWHERE,
            flags: flag::TETHER,
            site: Location::caller(),
        };
        job.0.state.set(flag::TETHERED);
        let tether = plan.create_idle();
        let release = Listener::Handler(Box::new(move |_| _ = tether.end_manually()));
        if let Err(release) = job.listen(release) {
            release.notify(None);
        }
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

impl<T> Deferred<T> {
    /// # Safety
    ///
    /// The job has the flag `DEFERRED`, its body returns a `T`, and it has no other `Deferred`.
    #[inline(always)]
    pub(crate) unsafe fn new(job: Job) -> Self {
        Self {
            job,
            _value: PhantomData,
        }
    }

    pub(super) fn value(&self) -> Option<&T> {
        let succeeded = self.is_completed() && !self.is_cancelled();
        // SAFETY: such a job has a value, which stays until this handle goes.
        succeeded.then(|| unsafe { &*self.job.0.value::<T>() })
    }

    /// The value that the body of a complete job returned, if it did, and the job's failure.
    #[inline]
    pub(crate) fn into_parts(self) -> (Option<T>, Option<Failure>) {
        assert!(self.is_completed());
        // SAFETY: `self` is not dropped, so the job and the value are taken once.
        unsafe {
            let job = (&raw const ManuallyDrop::new(self).job).read();
            (
                job.has(flag::RETURNED).then(|| job.0.value::<T>().read()),
                job.failure(),
            )
        }
    }
}

impl<T> Drop for Deferred<T> {
    fn drop(&mut self) {
        let before = self.job.0.state.set(flag::ABANDONED);
        if before & flag::UNREPORTED != 0
            && let Some(panic) = self.job.failure()
        {
            handler::report(&self.job, &panic);
        }
        if before & flag::HAS_VALUE != 0 {
            // SAFETY: the body left it before this handle was abandoned, so nobody else drops it.
            unsafe { self.job.0.value::<T>().drop_in_place() };
        }
    }
}
