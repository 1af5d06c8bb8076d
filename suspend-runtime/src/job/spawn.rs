//! The one place where a job is made, and where its value is reached.

#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::mem::{self, ManuallyDrop};
use std::panic::Location;

use suspend_core::raw::{
    Body, Current, Event, FirstRun, InPlace, Inherited, Progress, allocate, is_send, state,
};

use super::attaching::attach_running;
use super::listeners::Listener;
use super::node::Node;
use super::{Deferred, Job, cancellation, handler};
use crate::flag;
use crate::task::{self, After, Members, OnAttach, Placement, Running, Task};
use crate::{Cont, CoroutineContext, Failure, Outcome, Resumption};

/// Everything about a new job but its body.
pub(crate) struct Plan<'a> {
    /// The context, without a job. A lent one must be that of the parent, which must not be sealed, and the job
    /// must then have no `Deferred`.
    pub context: Inherited<'a>,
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
    pub fn create_bodiless(self) -> Job {
        let parent = self.parent;
        // SAFETY: without its resumption the body never runs or ends, so the count that the
        // coroutine holds until then is given up. The job is new.
        unsafe {
            let (job, resumption) = self.allocate(NoBody);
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
        let flags = self.flags | flag::JOB;
        let node = (Task::placed(self.placement, &self.context), || {
            Node::new(self.parent)
        });
        // SAFETY: the caller answers for the body, and a node holds only what is `Send`.
        let (coroutine, resumption) =
            unsafe { allocate(self.context, flags, self.site, node, body) };
        (Job::from_coroutine(coroutine), resumption)
    }
}

/// A block or a branch that starts inside its caller's run, outside the tree. See `attaching`.
pub(crate) struct Unattached<'a> {
    pub caller: Running<'a>,
    /// Without a job, and with the caller's dispatcher.
    pub context: Inherited<'a>,
    pub role: BlockOrBranch<'a>,
    pub site: &'static Location<'static>,
}

#[derive(Clone, Copy)]
pub(crate) enum BlockOrBranch<'a> {
    Block(Option<&'a OnAttach<'a>>),
    /// A member of this group, with its number there.
    Branch(&'a Members, u32),
}

pub(crate) enum Started<T> {
    Finished(Result<T, Failure>),
    /// The block or branch has become a job, which may be complete. The `After` is what its first run has left
    /// to do.
    AsJob(Deferred<T>, After),
}

impl Unattached<'_> {
    /// Runs `body` until it suspends or ends. It never unwinds.
    ///
    /// # Safety
    ///
    /// The caller waits until a job that this returns is complete, and drops its handle before it ends
    /// itself. Until then, what the body and its output borrow stays valid, and so do the members.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub unsafe fn start<B: Body>(self, body: B) -> Started<B::Output> {
        let Self { caller, role, .. } = self;
        let flags = flag::SCOPED | flag::DEFERRED | flag::UNATTACHED | flag::JOB;
        let parts = (Task::under(caller), || Node::new(None));
        let (members, number, on_attach) = match role {
            BlockOrBranch::Block(on_attach) => (caller.members(), None, on_attach),
            BlockOrBranch::Branch(members, number) => (Some(members), Some(number), None),
        };
        // SAFETY: the caller's contract. It runs here, and the `Deferred` ends the loan of the context.
        // The members of a block are those of its caller, which is one of them and ends later.
        let (new, this) = unsafe {
            let new = InPlace::new(self.context, flags, self.site, parts, body);
            let this = Running::new(new.as_ptr());
            members.inspect(|members| this.become_member(members, number));
            (new, this)
        };
        // A value that is not `Send` has to be made on the thread where the caller takes it.
        if number.is_none() && !is_send::<B::Output>() {
            this.pin_where_it_starts();
        }
        this.coroutine.announce(Event::Created);
        let first_run = task::as_running(this, on_attach, || {
            // Probes may list jobs, and only the tree passes on a cancellation from a job in a context.
            let is_urgent = || {
                this.coroutine.state.has(state::OBSERVED) || !caller.coroutine.state.has(flag::JOB)
            };
            if number.is_none() && is_urgent() {
                attach_running(this);
            }
            let first_run = new.run();
            if number.is_none() && matches!(first_run, FirstRun::Shared(..)) {
                attach_running(this);
            }
            first_run
        });
        match first_run {
            FirstRun::Returned(returned) => Started::Finished(returned.into_result()),
            FirstRun::Shared(job, progress) => {
                #[inline(never)]
                fn after_run(this: Running<'_>, progress: Progress) -> After {
                    task::after_run(this, progress)
                }
                // SAFETY: the job has the flag `DEFERRED`, its body returns a `B::Output`, and no other
                // `Deferred` is made.
                let deferred = unsafe { Deferred::new(Job::from_coroutine(job)) };
                Started::AsJob(deferred, after_run(this, progress))
            }
        }
    }
}

struct NoBody;

impl Body for NoBody {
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
            // Whoever clears `LAZY` makes a new resumption.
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
            context: CoroutineContext::from(job).into(),
            parent: Some(self),
            placement: &Placement::NOWHERE,
            flags: flag::TETHER,
            site: Location::caller(),
        };
        job.0.state.set(flag::TETHERED);
        let tether = plan.create_bodiless();
        let release = Listener::Handler(Box::new(move |_| _ = tether.end_manually()));
        if let Err(release) = job.listen(release) {
            release.notify(None);
        }
    }
}

/// Keeps the body of a job from starting if the job is cancelled and not atomic.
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
        // SAFETY: `self` is not dropped, so the job and the value are taken once. The loan is as in `drop`.
        unsafe {
            let job = (&raw const ManuallyDrop::new(self).job).read();
            job.0.end_loan_of_context();
            (
                job.has(flag::RETURNED).then(|| job.0.value::<T>().read()),
                job.failure(),
            )
        }
    }
}

impl<T> Drop for Deferred<T> {
    fn drop(&mut self) {
        // SAFETY: of the jobs with a `Deferred`, only a block or a branch borrows a context. The lender is its
        // caller, which holds this handle until the job is complete. The job keeps itself alive until it has
        // left its parent.
        unsafe { self.job.0.end_loan_of_context() };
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
