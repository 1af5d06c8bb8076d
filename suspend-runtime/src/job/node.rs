//! What a job is made of. Every job is a coroutine whose role is a [`Node`]; a manual one never runs.
//!
//! ```text
//! LAZY --start--> active --body ends--> BODY_ENDED --last child--> SEALED --reported--> COMPLETED
//! ```
//!
//! `CANCELLED` may be set at any point before `SEALED`. These flags change only under the node's
//! lock. No user code runs, and no `Job` is dropped, under that lock. A thread that holds two took
//! that of the parent first.
//!
//! The links of the tree are not counted. Instead a job counts itself, from when it is made if it has
//! a body and from when it is attached if not, until it is complete and has left its parent. A parent
//! with a body therefore outlives its children, and one without is counted by each of them.

use std::cell::{Cell, UnsafeCell};
use std::mem::{ManuallyDrop, needs_drop};
use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;

use super::Job;
use super::listeners::Listeners;
use crate::coroutine::{Coroutine, CoroutineRef, Current, Role};
use crate::frame::Pooled;
use crate::sync::BriefGuard;
use crate::{CoroutineContext, Failure, Resumption};

pub(crate) mod flag {
    use crate::coroutine::state::{FIRST_GUARDED_FLAG as FIRST, FIRST_SHARED_FLAG as SHARED};

    // What kind of job it is. These never change.

    pub const JOB: u32 = FIRST;
    /// A child's panic does not reach it.
    pub const SUPERVISOR: u32 = FIRST << 1;
    /// Its panic goes to the caller that waits for it, not to its parent.
    pub const SCOPED: u32 = FIRST << 2;
    /// A `Deferred` owns its value, and a panic that no parent takes.
    pub const DEFERRED: u32 = FIRST << 3;
    /// It has no body: `complete` or a cancellation stands for the end of one.
    pub const MANUAL: u32 = FIRST << 4;
    /// It has no body, and keeps a scope open for a child that has another parent.
    pub const TETHER: u32 = FIRST << 5;
    /// Either kind without a body.
    pub const IDLE: u32 = MANUAL | TETHER;
    /// Its body starts even if it is cancelled.
    pub const ATOMIC: u32 = FIRST << 6;

    // Its progress.

    /// Not started. The flag stands for the resumption, which whoever clears it holds.
    pub const LAZY: u32 = FIRST << 7;
    /// It has a cause: it was cancelled, or it or a child failed.
    pub const CANCELLED: u32 = FIRST << 8;
    /// Its own timeout was the first cause.
    pub const TIMED_OUT: u32 = FIRST << 9;
    pub const BODY_ENDED: u32 = FIRST << 10;
    /// It takes no more children and no new cause.
    pub const SEALED: u32 = FIRST << 11;
    pub const COMPLETED: u32 = FIRST << 12;
    /// The body ended with a value.
    pub const RETURNED: u32 = FIRST << 13;
    /// Its cause is `Failure::cancelled`, which can be had without the lock.
    pub const PLAIN_CAUSE: u32 = FIRST << 14;

    // Whoever sets `ABANDONED` or one of the other two last deals with what is left.

    /// The `Deferred` was dropped.
    pub const ABANDONED: u32 = SHARED;
    /// It has a value that needs dropping.
    pub const HAS_VALUE: u32 = SHARED << 1;
    /// Only the `Deferred` knows of its panic.
    pub const UNREPORTED: u32 = SHARED << 2;
}

pub(crate) struct Node {
    /// The neighbours in the ring of the parent's children, guarded by the parent's lock.
    previous: Cell<NonNull<Coroutine>>,
    next: Cell<NonNull<Coroutine>>,
    /// Guarded by the lock in the coroutine.
    guarded: UnsafeCell<Guarded>,
}

#[derive(Default)]
pub(super) struct Guarded {
    /// Set while it is among that job's children.
    pub parent: Option<Uncounted>,
    /// The first panic, or else the first cancellation.
    pub cause: Option<Failure>,
    pub extras: Option<Pooled<Extras>>,
}

/// A job that something else keeps alive.
pub(super) type Uncounted = ManuallyDrop<Job>;

pub(super) struct Locked<'a> {
    /// Not a reference, since the job may be freed as soon as the lock is released.
    guarded: *mut Guarded,
    _lock: BriefGuard<'a, ()>,
}

impl Deref for Locked<'_> {
    type Target = Guarded;

    #[inline(always)]
    fn deref(&self) -> &Guarded {
        // SAFETY: the lock is held.
        unsafe { &*self.guarded }
    }
}

impl DerefMut for Locked<'_> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Guarded {
        // SAFETY: the lock is held.
        unsafe { &mut *self.guarded }
    }
}

pub(crate) type Hook = Box<dyn FnOnce(&Failure) + Send>;

/// What most jobs never need. It is dropped at completion.
#[derive(Default)]
pub(super) struct Extras {
    pub children: Children,
    pub listeners: Listeners,
    /// Those of the cancellable continuation that the body is waiting on.
    pub hooks: Vec<Hook>,
    /// Tells that wait from earlier ones, which ended without a cancellation.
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
        (self.extras.as_ref()).map_or(&Children(None), |extras| &extras.children)
    }
}

impl Node {
    #[inline]
    pub fn new(parent: Option<&Job>) -> Self {
        // SAFETY: `attach` follows while the parent is borrowed, and then keeps it or forgets it.
        let parent = parent.map(|parent| unsafe { Job::borrow(parent.0.as_ptr()) });
        Self {
            previous: Cell::new(NonNull::dangling()),
            next: Cell::new(NonNull::dangling()),
            guarded: UnsafeCell::new(Guarded {
                parent,
                ..Guarded::default()
            }),
        }
    }
}

impl<T> Role<T> for Node {
    #[inline]
    unsafe fn end(coroutine: CoroutineRef, result: Result<*mut T, Failure>) -> Option<Resumption> {
        let job = Job::from_coroutine(coroutine);
        let value = match result {
            Ok(value) => value,
            Err(failure) => return job.end_body_with(failure),
        };
        if needs_drop::<T>() && job.0.state.set(flag::HAS_VALUE) & flag::ABANDONED != 0 {
            // SAFETY: the `Deferred` is gone, and saw no value. A job without one returns `()`.
            if let Err(panic) = Failure::catch(|| unsafe { value.drop_in_place() }) {
                return job.end_body_with(panic);
            }
        }
        job.end_body(flag::RETURNED)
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
        unsafe { self.0.role() }
    }

    #[inline(always)]
    pub(super) fn lock(&self) -> Locked<'_> {
        Locked {
            guarded: self.node().guarded.get(),
            _lock: self.0.lock.lock(),
        }
    }

    /// Sets flags of its progress.
    #[inline(always)]
    pub(super) fn advance(&self, _: &Locked<'_>, flags: u32) {
        self.0.state.change_guarded(flags, 0);
    }

    /// Cancels this job alone. It has no cause, or that has been taken.
    #[inline(always)]
    pub(super) fn set_cause(&self, locked: &mut Locked<'_>, cause: Failure, flags: u32) {
        let plain = if cause.is_plain() {
            flag::PLAIN_CAUSE
        } else {
            0
        };
        locked.cause = Some(cause);
        (self.0.state).change_guarded(flags | flag::CANCELLED | plain, flag::PLAIN_CAUSE - plain);
    }

    #[inline(always)]
    pub(crate) fn has(&self, flags: u32) -> bool {
        self.0.state.has(flags)
    }

    fn full_context(&self) -> CoroutineContext {
        if let Some(cached) = self
            .lock()
            .extras
            .as_ref()
            .and_then(|extras| extras.context.clone())
        {
            return cached;
        }
        let context = &self.0.context + self.clone();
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

    /// Takes the resumption of a lazy job that has not started.
    pub(super) fn claim_lazy(&self) -> Option<Resumption> {
        if !self.has(flag::LAZY) {
            return None;
        }
        let _locked = self.lock();
        self.has(flag::LAZY).then(|| {
            self.0.state.change_guarded(0, flag::LAZY);
            // SAFETY: the flag stood for the resumption.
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
    // SAFETY: `coroutine` keeps it alive, and where that is dropped early, the job's own count does.
    let job = unsafe { Job::borrow(coroutine.as_ptr()) };
    let locked = job.lock();
    if !job.has(flag::LAZY) {
        return drop(locked);
    }
    // One count is the job's own, and one is this handle.
    if coroutine.count() > 2 {
        // Under the lock, so that of two last handles one sees that it is alone.
        drop(coroutine);
        return;
    }
    drop(locked);
    job.cancel_with(Failure::cancellation(
        "nobody can start this lazy job any more",
    ));
}

/// A ring of jobs in the order in which they were attached.
#[derive(Default)]
pub(super) struct Children(Option<NonNull<Coroutine>>);

// SAFETY: it stands for a list of `&Job`s, whose links only its owner touches.
unsafe impl Send for Children {}

impl Children {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// # Safety
    ///
    /// `child` has never been in a ring, and stays alive until it is removed.
    #[inline]
    pub unsafe fn push(&mut self, child: &Job) {
        let this = child.0.as_ptr();
        let first = *self.0.get_or_insert(this);
        // SAFETY: the members are alive, and `&mut self` guards their links.
        unsafe {
            let last = if first == this {
                this
            } else {
                Job::borrow(first).node().previous.get()
            };
            child.node().previous.set(last);
            child.node().next.set(first);
            Job::borrow(last).node().next.set(this);
            Job::borrow(first).node().previous.set(this);
        }
    }

    /// # Safety
    ///
    /// `child` is in this ring.
    #[inline]
    pub unsafe fn remove(&mut self, child: &Job) {
        let this = child.0.as_ptr();
        let (previous, next) = (child.node().previous.get(), child.node().next.get());
        if self.0 == Some(this) {
            self.0 = (next != this).then_some(next);
        }
        // SAFETY: as in `push`.
        unsafe {
            Job::borrow(previous).node().next.set(next);
            Job::borrow(next).node().previous.set(previous);
        }
    }

    pub fn for_each(&self, mut visit: impl FnMut(&Job)) {
        let mut cursor = self.0;
        while let Some(child) = cursor {
            // SAFETY: as in `push`.
            let child = unsafe { Job::borrow(child) };
            visit(&child);
            cursor = Some(child.node().next.get()).filter(|next| Some(*next) != self.0);
        }
    }

    /// Whether every child is a lazy one that has not started. It turns the ring to the first that
    /// is not, so that asking again is cheap.
    #[inline]
    pub fn are_all_lazy(&mut self) -> bool {
        let first = self.0;
        while let Some(child) = self.0 {
            // SAFETY: as in `push`.
            let child = unsafe { Job::borrow(child) };
            if !child.has(flag::LAZY) {
                return false;
            }
            self.0 = Some(child.node().next.get());
            if self.0 == first {
                break;
            }
        }
        true
    }
}
