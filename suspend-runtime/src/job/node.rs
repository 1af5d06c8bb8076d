//! What a job is made of. Every job is a coroutine whose role is a [`Node`]; a manual one never runs.
//!
//! No user code runs, and no `Job` is dropped, under a node's lock. A thread that holds two locks has taken the
//! parent's first.
//!
//! The links of the tree are not counted references. Instead each job holds a reference to itself until it is
//! complete and has left its parent. A job with a body takes that reference when it is made, and any other when
//! it is attached. A parent with a body thus outlives its children. To a parent without a body, each child
//! holds a reference.

#![allow(unsafe_code)]

use std::mem::{self, ManuallyDrop, needs_drop};
use std::ops::Deref;
use std::ptr::NonNull;

use suspend_core::raw::sync::{BriefGuard, BriefLock, Exclusive};
use suspend_core::raw::{Coroutine, CoroutineRef, Current, Pooled, Role, contain};

use super::children::{Children, Links};
use super::listeners::Listeners;
use super::unfinished::Unfinished;
use super::{Job, attaching};
use crate::flag;
use crate::task::{Route, Running, Task, host, with_running};
use crate::{CoroutineContext, Failure, Resumption};

pub(crate) struct Node {
    /// Guarded by the parent's lock.
    links: Links,
    links_access: Exclusive,
    guarded: BriefLock<Guarded>,
}

pub(super) struct Guarded {
    /// Set while this job is among the parent's children.
    pub parent: Option<Uncounted>,
    /// The first panic, or else the first cancellation.
    pub cause: Option<Failure>,
    pub extras: Option<Pooled<Extras>>,
}

/// A job that something else keeps alive.
pub(super) type Uncounted = ManuallyDrop<Job>;

pub(super) type Locked<'a> = BriefGuard<'a, Guarded>;

pub(crate) type Hook = Box<dyn FnOnce(&Failure) + Send>;

/// What most jobs never need. It is dropped at completion.
#[derive(Default)]
pub(super) struct Extras {
    pub children: Children,
    pub listeners: Listeners,
    pub unfinished: Unfinished,
    /// The cancellation hooks of the continuation that the body is waiting on.
    pub hooks: Vec<Hook>,
    /// Counts the body's cancellable waits that have ended, so that a hook which comes late is not added to the
    /// next.
    pub wait: u64,
    /// The context with the job in it, once somebody has asked.
    pub context: Option<CoroutineContext>,
}

impl Guarded {
    #[inline]
    pub fn extras(&mut self) -> &mut Extras {
        self.extras.get_or_insert_default()
    }

    #[inline]
    pub fn children(&self) -> &Children {
        (self.extras.as_ref()).map_or(&Children::NONE, |extras| &extras.children)
    }
}

impl Node {
    #[inline]
    pub fn new(parent: Option<&Job>) -> Self {
        // SAFETY: `attach` follows while the parent is borrowed, and then keeps it or forgets it.
        let parent = parent.map(|parent| unsafe { Job::borrow(parent.0.as_ptr()) });
        Self {
            links: Links::new(Member(NonNull::dangling())),
            links_access: Exclusive::default(),
            guarded: BriefLock::new(Guarded {
                parent,
                cause: None,
                extras: None,
            }),
        }
    }
}

impl<T> Role<Task, T> for Node {
    #[inline]
    unsafe fn end(coroutine: CoroutineRef, result: Result<*mut T, Failure>) -> Option<Resumption> {
        let job = Job::from_coroutine(coroutine);
        let value = match result {
            Ok(value) => value,
            Err(failure) if failure.is_cancellation() && job.has(flag::CANCELLED) => {
                return job.end_unshared(0).err()?.end_body(0);
            }
            Err(failure) => return job.end_body_with(failure),
        };
        if needs_drop::<T>() && job.0.state.set(flag::HAS_VALUE) & flag::ABANDONED != 0 {
            // SAFETY: the `Deferred` is gone, and saw no value. A job without one returns `()`.
            if let Err(panic) = Failure::catch(|| unsafe { value.drop_in_place() }) {
                return job.end_body_with(panic);
            }
        }
        job.end_unshared(flag::RETURNED)
            .err()?
            .end_body(flag::RETURNED)
    }

    unsafe fn context(coroutine: &CoroutineRef) -> CoroutineContext {
        // SAFETY: the role is a node.
        unsafe { Job::borrow(coroutine.as_ptr()) }.full_context()
    }
}

impl Job {
    #[inline(always)]
    pub(crate) fn from_coroutine(coroutine: CoroutineRef) -> Self {
        assert!(coroutine.state.has(flag::JOB));
        Self(ManuallyDrop::new(coroutine))
    }

    /// # Safety
    ///
    /// `coroutine` is a job that stays alive while the result is used.
    #[inline(always)]
    unsafe fn borrow(coroutine: NonNull<Coroutine>) -> ManuallyDrop<Self> {
        // SAFETY: the result is never dropped.
        ManuallyDrop::new(Self(ManuallyDrop::new(unsafe {
            CoroutineRef::from_raw(coroutine)
        })))
    }

    /// The job of a running coroutine, without a count.
    #[inline(always)]
    pub(crate) fn of<'a>(this: Current<'a>) -> Option<impl Deref<Target = Self> + 'a> {
        // SAFETY: the flag marks a job, and one that runs is alive.
        (this.state.has(flag::JOB)).then(|| unsafe { Self::borrow(this.reference().as_ptr()) })
    }

    /// # Safety
    ///
    /// The caller owns a count that was forgotten, and this takes it over.
    #[inline(always)]
    pub(super) unsafe fn reclaim(&self) -> Self {
        // SAFETY: by the contract.
        ManuallyDrop::into_inner(unsafe { Self::borrow(self.0.as_ptr()) })
    }

    #[inline(always)]
    fn node(&self) -> &Node {
        // SAFETY: the flag `JOB`, which every `Job` has, is given only to coroutines with this role.
        unsafe { self.0.role::<Task, Node>() }
    }

    /// Whether the job's dispatcher only queues it, and so runs no user code.
    #[inline(always)]
    pub(super) fn is_only_queued(&self) -> bool {
        // SAFETY: the scheduler of a job is a `Task`, whose route never changes.
        let route = unsafe { Running::new(self.0.as_ptr()) }.task().route;
        matches!(route, Route::Home | Route::Pool)
    }

    #[inline(always)]
    pub(super) fn lock(&self) -> Locked<'_> {
        self.node().guarded.lock()
    }

    /// Sets flags of the job's progress.
    #[inline(always)]
    pub(super) fn advance(&self, _: &Locked<'_>, flags: u32) {
        self.0.state.change_guarded(flags, 0);
    }

    /// Marks this job as cancelled, but not its children. It must have no cause at present.
    #[inline(always)]
    pub(super) fn set_cause(&self, locked: &mut Locked<'_>, cause: Failure, flags: u32) {
        locked.cause = Some(cause);
        self.advance(locked, flags | flag::CANCELLED);
    }

    #[inline(always)]
    pub(crate) fn has(&self, flags: u32) -> bool {
        self.0.state.has(flags)
    }

    fn full_context(&self) -> CoroutineContext {
        if self.has(flag::UNATTACHED) {
            attaching::attach_if_running(self);
        }
        if let Some(cached) = self
            .lock()
            .extras
            .as_ref()
            .and_then(|extras| extras.context.clone())
        {
            return cached;
        }
        // The root of a future learns of its dispatcher only when it asks.
        let own = with_running(|this| {
            let is_hosted =
                this.task().route == Route::Host && *this.coroutine.reference() == *self.0;
            is_hosted.then(|| host::context_for_children(this))
        });
        let context = own.flatten().as_ref().unwrap_or(&self.0.context) + self.clone();
        let mut locked = self.lock();
        // The cache refers to the job, and only completion breaks that cycle.
        if !self.has(flag::LAZY | flag::SEALED) {
            locked
                .extras()
                .context
                .get_or_insert_with(|| context.clone());
        }
        drop(locked);
        context
    }

    /// Joins the parent that the node was made with. If that is cancelled or complete, the job is
    /// cancelled.
    ///
    /// # Safety
    ///
    /// It is called once, while the job cannot complete.
    #[inline]
    pub(super) unsafe fn attach(&self, parent: &Job) {
        let mut locked = parent.lock();
        let state = parent.0.state.among(flag::SEALED | flag::CANCELLED);
        if state & flag::SEALED == 0 {
            // A job without a body does not count itself yet. `leave` takes these back.
            for bodiless in [self, parent]
                .into_iter()
                .filter(|job| job.has(flag::BODILESS))
            {
                mem::forget(bodiless.clone());
            }
            // SAFETY: the job is new, and counts itself until it has left.
            locked.extras().children.push(unsafe { Member::new(self) });
        }
        if state != 0 {
            let cause = locked.cause.clone();
            drop(locked);
            if state & flag::SEALED != 0 {
                self.lock().parent = None;
            }
            let cause = cause.unwrap_or_else(|| Failure::cancellation("its parent is complete"));
            self.cancel_tree(cause.into_cancellation(), 0);
        }
    }

    /// Has a job that was made outside the tree join `parent`, unless it has joined before.
    pub(super) fn attach_late(&self, parent: Option<&Job>) {
        assert!(!self.has(flag::BODY_ENDED));
        if self.0.state.clear(flag::UNATTACHED)
            && let Some(parent) = parent
        {
            // SAFETY: the flag is cleared once, by the job's runner and before that ends it. `attach`
            // keeps the parent or forgets it.
            unsafe {
                self.lock().parent = Some(Job::borrow(parent.0.as_ptr()));
                self.attach(parent);
            }
        }
    }

    /// Completes a branch that only its owner knows of, without a lock. Any other job is given back.
    #[inline(always)]
    fn end_unshared(self, flags: u32) -> Result<(), Self> {
        // Anyone else who could wait for the job, or start a child of it, holds a third reference or has
        // attached it.
        if self.0.count() != 2 || !self.has(flag::UNATTACHED) {
            return Err(self);
        }
        let flags = flags | flag::BODY_ENDED | flag::SEALED | flag::COMPLETED;
        self.0.state.change_guarded(flags, 0);
        // SAFETY: `self` is not used again. The other reference is that of the owner, which is running.
        unsafe { ManuallyDrop::take(&mut ManuallyDrop::new(self).0).drop_one_of_two() };
        Ok(())
    }

    /// Records the end of the body. `self` is the job's reference to itself. Returns the caller of a scope, if
    /// the job has completed and the caller can continue on this thread.
    pub(super) fn end_body(self, flags: u32) -> Option<Resumption> {
        // Unless it completes here, its last child may free it as soon as the lock is released.
        let this = ManuallyDrop::new(self);
        let completed = this.complete_if_done(this.lock(), flag::BODY_ENDED | flags)?;
        this.leave(completed.parent);
        completed.caller
    }

    /// Ends the body that a manual job or a tether stands in for. Returns false if it had ended.
    pub(super) fn end_manually(&self) -> bool {
        let locked = self.lock();
        if self.has(flag::BODY_ENDED) {
            return false;
        }
        if let Some(completed) = self.complete_if_done(locked, flag::BODY_ENDED) {
            self.leave(completed.parent);
        }
        true
    }

    /// Takes a job that this thread has just completed out of `parent`, and drops the job's reference to
    /// itself. Each ancestor that waited only for this descendant completes, and leaves in the same way.
    #[inline]
    fn leave(&self, mut parent: Option<Uncounted>) {
        let own_count = |job: &Job, attached| {
            // SAFETY: these are the counts that `create` and `attach` left for this moment.
            (attached || !job.has(flag::BODILESS)).then(|| unsafe { job.reclaim() })
        };
        let mut child = own_count(self, parent.is_some());
        while let (Some(job), Some(leaving)) = (parent, &child) {
            // SAFETY: as above.
            let _childs_count = job.has(flag::BODILESS).then(|| unsafe { job.reclaim() });
            let mut locked = job.lock();
            // SAFETY: a job is in its parent's ring exactly while `parent` is set, and the caller has just
            // taken that field.
            let member = unsafe { Member::new(leaving) };
            locked.extras().children.remove(member);
            if leaving.has(flag::HAS_LENT) {
                job.0.state.set(flag::HAS_LENT);
            }
            if job.has(flag::CANCELLED) {
                job.note_leaving(&mut locked, leaving);
            }
            if !leaving.has(flag::DEFERRED) {
                // SAFETY: its lender is this parent, and nobody finds it in the ring any more.
                unsafe { leaving.0.end_loan_of_context() };
            }
            let Some(completed) = job.complete_if_done(locked, 0) else {
                return;
            };
            if let Some(caller) = completed.caller {
                contain(|| caller.dispatch());
            }
            parent = completed.parent;
            child = own_count(&job, parent.is_some());
        }
    }

    /// Takes the resumption of a lazy job that has not started.
    pub(super) fn claim_lazy(&self) -> Option<Resumption> {
        if !self.has(flag::LAZY) {
            return None;
        }
        let _locked = self.lock();
        self.has(flag::LAZY).then(|| {
            self.0.state.change_guarded(0, flag::LAZY);
            // SAFETY: no resumption exists while `LAZY` is set, and this thread has just cleared it under the
            // lock.
            unsafe { Resumption::new(self.0.as_ptr()) }
        })
    }
}

impl Drop for Job {
    /// Cancels a lazy job when nobody is left to start it.
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the field is not used again.
        let coroutine = unsafe { ManuallyDrop::take(&mut self.0) };
        if coroutine.state.has(flag::LAZY) {
            release_lazy(coroutine);
        }
    }
}

#[cold]
fn release_lazy(coroutine: CoroutineRef) {
    // SAFETY: `coroutine` keeps the job alive. Where `coroutine` is dropped early, the job is lazy, and so
    // holds a reference to itself.
    let job = unsafe { Job::borrow(coroutine.as_ptr()) };
    let locked = job.lock();
    if !job.has(flag::LAZY) {
        return drop(locked);
    }
    // One count is the job's own, and one is this handle.
    if coroutine.count() > 2 + u32::from(job.has(flag::TETHERED)) {
        // The handle is dropped under the lock. Of two handles that are dropped at once, the second thus sees
        // that it is the last.
        drop(coroutine);
        return;
    }
    drop(locked);
    job.cancel_with(Failure::cancellation(
        "nobody can start this lazy job any more",
    ));
}

/// A job as a member of its parent's ring of [`Children`].
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Member(NonNull<Coroutine>);

// SAFETY: it stands for a `&Job`, whose links only the holder of the parent's lock touches.
unsafe impl Send for Member {}

impl Member {
    /// # Safety
    ///
    /// The result is given only to the ring of the job's parent: to `push` once, and then to `remove` once. The
    /// job stays alive until it has been removed.
    #[inline(always)]
    unsafe fn new(job: &Job) -> Self {
        Self(job.0.as_ptr())
    }

    #[inline(always)]
    pub fn visit<R>(self, visit: impl FnOnce(&Job, &Links) -> R) -> R {
        // SAFETY: a ring keeps only its present members, which are alive. Its owner's lock guards their links.
        let job = unsafe { Job::borrow(self.0) };
        job.node().links_access.access();
        visit(&job, &job.node().links)
    }
}
