//! How jobs act on each other: cancellation goes down the tree, panics and completion go up.
//!
//! Every walk is a loop, so the depth of the tree does not matter, and none of them unwinds.

use std::mem::{self, ManuallyDrop};

use smallvec::SmallVec;

use super::listeners::{Listener, ListenerKey};
use super::node::{Extras, Hook, Locked, Uncounted, flag};
use super::{Job, handler};
use crate::coroutine::state;
use crate::failure::contain;
use crate::frame::Pooled;
use crate::trace::Step;
use crate::{CoroutineName, Failure, Resumption};

/// A step of the walk that cancels a subtree.
enum Visit {
    Mark(Job),
    /// After its children, so that they see the cancellation first.
    Interrupt(Job),
    /// All that is left to do for a quiet leaf.
    Dispatch(Resumption),
}

/// What is left to do for a job that has just completed.
struct Completed {
    /// The caller of its scope, which is to continue.
    caller: Option<Resumption>,
    parent: Option<Uncounted>,
}

type Walk = SmallVec<[Visit; 4]>;

impl Job {
    /// Joins the parent that the node was made with. If that is cancelled or complete, the job is
    /// cancelled.
    ///
    /// # Safety
    ///
    /// It is called once, before the job can run or be seen by others.
    #[inline]
    pub(super) unsafe fn attach(&self, parent: &Job) {
        let mut locked = parent.lock();
        let state = parent.0.state.among(flag::SEALED | flag::CANCELLED);
        if state & flag::SEALED == 0 {
            // A job without a body does not count itself yet. `leave` takes these back.
            for idle in [self, parent].into_iter().filter(|job| job.has(flag::IDLE)) {
                mem::forget(idle.clone());
            }
            // SAFETY: the job is new, and counts itself until it has left.
            unsafe { locked.extras().children.push(self) };
        }
        if state != 0 {
            let cause = locked.cause.clone();
            drop(locked);
            if state & flag::SEALED != 0 {
                self.lock().parent = None;
            }
            self.cancel_with(
                cause.unwrap_or_else(|| Failure::cancellation("its parent is complete")),
            );
        }
    }

    /// Cancels the job and its descendants, unless it has a cause already. `flags` are set with it.
    pub(crate) fn cancel_tree(&self, cause: Failure, flags: u32) {
        let locked = self.lock();
        if !self.has(flag::CANCELLED | flag::SEALED) {
            self.cancel_from(locked, cause, flags);
        }
    }

    fn cancel_from(&self, mut locked: Locked<'_>, cause: Failure, flags: u32) {
        let mut walk = Walk::new();
        self.set_cause(&mut locked, cause.clone(), flags);
        let cause = cause.into_cancellation();
        visit_children(&locked, &cause, &mut walk);
        drop(locked);
        while let Some(visit) = walk.pop() {
            match visit {
                Visit::Dispatch(resumption) => contain(|| resumption.dispatch()),
                Visit::Interrupt(job) => job.interrupt(job.lock(), &cause),
                Visit::Mark(job) => {
                    let mut locked = job.lock();
                    if job.has(flag::CANCELLED | flag::SEALED) {
                        continue;
                    }
                    if !locked.children().is_empty() {
                        walk.push(Visit::Interrupt(job.clone()));
                    }
                    job.set_cause(&mut locked, cause.clone(), 0);
                    visit_children(&locked, &cause, &mut walk);
                    if locked.children().is_empty() {
                        job.interrupt(locked, &cause);
                    }
                }
            }
        }
        self.interrupt(self.lock(), &cause);
    }

    /// Cancels a job that has no children, if that takes no user code. Returns whether it did.
    #[inline]
    fn cancel_quiet_leaf(&self, cause: &Failure, walk: &mut Walk) -> bool {
        let mut locked = self.lock();
        let is_quiet_leaf = self.has(state::QUEUES_AT_HOME)
            && !self.has(flag::IDLE | flag::LAZY | flag::CANCELLED | flag::SEALED)
            && locked.children().is_empty()
            && (locked.extras.as_ref()).is_none_or(|extras| extras.hooks.is_empty());
        if is_quiet_leaf {
            self.set_cause(&mut locked, cause.clone(), 0);
            drop(locked);
            if let Some(Err(resumption)) = self.0.unpark().map(Resumption::queue_quietly) {
                walk.push(Visit::Dispatch(resumption));
            }
        }
        is_quiet_leaf
    }

    /// Has the body of a job that was just cancelled notice.
    fn interrupt(&self, mut locked: Locked<'_>, cause: &Failure) {
        // A coroutine that is about to look runs its hooks itself.
        let extras = locked.extras.as_mut().filter(|_| !self.0.state.is_woken());
        let hooks = extras.map(|extras| mem::take(&mut extras.hooks));
        drop(locked);
        run_hooks(hooks.unwrap_or_default(), cause);
        if self.has(flag::MANUAL) {
            self.end_manually();
        } else if let Some(resumption) = self.claim_lazy() {
            drop_unstarted(resumption);
        } else {
            self.0.wake();
        }
    }

    /// Records a panic, cancels the subtree, and does the same for each ancestor that it reaches.
    pub(super) fn fail(&self, panic: Failure) {
        let mut next = Some(self.clone());
        while let Some(job) = next.take() {
            let mut locked = job.lock();
            if job.has(flag::SEALED) {
                return;
            }
            if let Some(first) = locked.cause.clone().filter(Failure::is_panic) {
                // That one has gone up already, and takes this one with it.
                first.suppress(panic.clone());
                return drop(locked);
            }
            next = job.parent_that_fails_too(&locked);
            if job.has(flag::CANCELLED) {
                // It may own the payload of a panic, whose destructor is user code.
                let cancellation = locked.cause.take();
                job.set_cause(&mut locked, panic.clone(), 0);
                drop((locked, cancellation));
            } else {
                job.cancel_from(locked, panic.clone(), 0);
            }
        }
    }

    fn parent_that_fails_too(&self, locked: &Locked<'_>) -> Option<Job> {
        let parent = locked
            .parent
            .as_deref()
            .filter(|_| !self.has(flag::SCOPED))?;
        (!parent.has(flag::SUPERVISOR)).then(|| parent.clone())
    }

    /// Whether the job's panic ends with an ancestor that can report or return it.
    fn is_handled_above(&self) -> bool {
        let parent_of = |job: &Job| job.parent_that_fails_too(&job.lock());
        std::iter::successors(parent_of(self), parent_of).any(|job| !job.has(flag::MANUAL))
    }

    #[cold]
    pub(super) fn end_body_with(self, failure: Failure) -> Option<Resumption> {
        if failure.is_panic() {
            let name = self.0.context.get().map(CoroutineName::to_string);
            let step = Step::Coroutine {
                name,
                site: self.0.site,
            };
            failure.trace().extend([step].into_iter());
            self.fail(failure);
        } else if !self.has(flag::CANCELLED) {
            self.cancel_tree(failure, 0);
        }
        self.end_body(0)
    }

    /// Takes the job's own count. Returns the caller of a scope, if the job completed and that can
    /// continue on this thread.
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

    /// Takes a job that this thread has just completed out of `parent`, gives up its own count, and
    /// does the same for the ancestors that waited only for it.
    #[inline]
    fn leave(&self, mut parent: Option<Uncounted>) {
        let own_count = |job: &Job, attached| {
            // SAFETY: these are the counts that `create` and `attach` left for this moment.
            (attached || !job.has(flag::IDLE)).then(|| unsafe { job.reclaim() })
        };
        let mut child = own_count(self, parent.is_some());
        while let (Some(job), Some(leaving)) = (parent, &child) {
            // SAFETY: as above.
            let _childs_count = job.has(flag::IDLE).then(|| unsafe { job.reclaim() });
            let mut locked = job.lock();
            // SAFETY: a job has a parent exactly while it is in that ring, and it was just taken.
            unsafe { locked.extras().children.remove(leaving) };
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

    /// Sets `flags`, and completes the job if its body and its children have ended. If not, it does
    /// not touch the job after it has released the lock.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn complete_if_done<'a>(&'a self, mut locked: Locked<'a>, flags: u32) -> Option<Completed> {
        if flags & flag::BODY_ENDED == 0 && !self.has(flag::BODY_ENDED) {
            return None;
        }
        if !locked.children().is_empty() {
            if flags != 0 {
                self.advance(&locked, flags);
            }
            if locked.extras().children.are_all_lazy() {
                cancel_lazy_children(locked);
            }
            return None;
        }
        if let Some(panic) = locked
            .cause
            .as_ref()
            .filter(|cause| cause.is_panic())
            .cloned()
        {
            self.advance(&locked, flags | flag::SEALED);
            drop(locked);
            self.report(&panic);
            locked = self.lock();
        }
        self.advance(&locked, flags | flag::SEALED | flag::COMPLETED);
        let (parent, extras) = (locked.parent.take(), locked.extras.take());
        let cause = extras.as_ref().and_then(|_| locked.cause.clone());
        drop(locked);
        let caller = extras.and_then(|extras| notify_all(extras, cause));
        Some(Completed { caller, parent })
    }

    /// Sees to it that somebody learns of the panic with which the job ends.
    #[cold]
    fn report(&self, panic: &Failure) {
        if self.has(flag::SCOPED | flag::MANUAL) || self.is_handled_above() {
            return;
        }
        if !self.has(flag::DEFERRED) || self.0.state.set(flag::UNREPORTED) & flag::ABANDONED != 0 {
            handler::report(self, panic);
        }
    }

    /// Gives the listener back if the job is complete.
    #[inline]
    pub(crate) fn listen(&self, listener: Listener) -> Result<ListenerKey, Listener> {
        let mut locked = self.lock();
        if self.is_completed() {
            return Err(listener);
        }
        Ok(locked.extras().listeners.push(listener))
    }

    #[inline]
    pub(crate) fn unlisten(&self, key: ListenerKey) {
        if !self.is_completed() {
            let _listener = self
                .lock()
                .extras
                .as_mut()
                .map(|extras| extras.listeners.remove(key));
        }
    }
}

/// Has the walk continue with the children of a job, the first of them first.
///
/// Those before the first that could run user code are cancelled on the spot, where the parent's
/// lock keeps them alive without a count.
fn visit_children(parent: &Locked<'_>, cause: &Failure, walk: &mut Walk) {
    let (start, mut is_quiet) = (walk.len(), true);
    parent.children().for_each(|child| {
        is_quiet = is_quiet && child.cancel_quiet_leaf(cause, walk);
        if !is_quiet {
            walk.push(Visit::Mark(child.clone()));
        }
    });
    walk[start..].reverse();
}

/// Tells the listeners of a job that has completed. Returns the caller of its scope.
#[inline(never)]
fn notify_all(mut extras: Pooled<Extras>, cause: Option<Failure>) -> Option<Resumption> {
    let mut caller = None;
    for listener in extras.listeners.drain() {
        caller = listener.notify(cause.as_ref()).or(caller);
    }
    contain(|| drop(extras));
    caller
}

pub(super) fn run_hooks(hooks: Vec<Hook>, cause: &Failure) {
    for hook in hooks {
        contain(|| hook(cause));
    }
}

/// Completes a lazy job that was cancelled. Running it only drops its closure.
fn drop_unstarted(resumption: Resumption) {
    contain(|| resumption.run());
}

/// Nothing inside a job can start these children any more, and it would wait for them for ever.
#[cold]
fn cancel_lazy_children(locked: Locked<'_>) {
    let mut children = Vec::new();
    locked
        .children()
        .for_each(|child| children.push(child.clone()));
    drop(locked);
    // All are claimed first, so that the end of one does not start this again.
    let claim = |child: Job| Some((child.claim_lazy()?, child));
    let claimed: Vec<_> = children.into_iter().filter_map(claim).collect();
    for (resumption, child) in claimed {
        child.cancel_with(Failure::cancellation(
            "its scope ended before this lazy job was started",
        ));
        drop_unstarted(resumption);
    }
}
