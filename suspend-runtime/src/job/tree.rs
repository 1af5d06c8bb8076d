//! How jobs act on each other: cancellation goes down the tree, panics and completion go up.
//!
//! Every walk is a loop, so the depth of the tree does not matter, and none of them unwinds.

use std::mem;

use smallvec::SmallVec;
use suspend_core::raw::{CoroutineRef, Pooled, TraceEntry, contain};

use super::listeners::{Listener, ListenerKey};
use super::node::{Extras, Hook, Locked, Uncounted};
use super::{Job, handler};
use crate::flag;
use crate::task::route;
use crate::task::thread::here;
use crate::{CoroutineName, Failure, Resumption};

/// How many children a cancellation reaches each time that it holds their parent's lock.
const BATCH: usize = 32;

/// A entry of the walk that cancels a subtree.
enum Visit {
    Mark(Job),
    /// Visit the next batch of the job's children.
    Children(Job),
    /// Wake the job's body. This comes after the visits of its children, so that they see the cancellation
    /// first.
    Interrupt(Job),
    /// All that is left to do for a child that `cancel_without_user_code` has cancelled.
    Dispatch(Resumption),
}

/// What is left to do for a job that has just completed.
pub(super) struct Completed {
    /// The caller of its scope, which is to continue.
    pub caller: Option<Resumption>,
    pub parent: Option<Uncounted>,
}

type Walk = SmallVec<[Visit; 4]>;

impl Job {
    /// Cancels the job and its descendants, unless it has a cause already. `flags` are set with it.
    pub(crate) fn cancel_tree(&self, cause: Failure, flags: u32) {
        let locked = self.lock();
        if !self.has(flag::CANCELLED | flag::SEALED) {
            self.cancel_from(locked, cause, flags);
        }
    }

    /// As `cancel_tree`, for a call of `cancel` on this job. The job is marked `DISMISSED` even if it has a
    /// cause already.
    pub(super) fn dismiss(&self, cause: Failure) {
        let locked = self.lock();
        match self.has(flag::CANCELLED | flag::SEALED) {
            true => self.advance(&locked, self.dismissal_flag()),
            false => self.cancel_from(locked, cause, self.dismissal_flag()),
        }
    }

    fn cancel_from(&self, mut locked: Locked<'_>, cause: Failure, flags: u32) {
        if self.needs_only_a_wake(&locked) {
            self.set_cause(&mut locked, cause, flags);
            drop(locked);
            return route::wake(&self.0);
        }
        let mut walk = Walk::new();
        self.set_cause(&mut locked, cause.clone(), flags);
        let cause = cause.into_cancellation();
        self.visit_children(&mut locked, true, &cause, &mut walk);
        drop(locked);
        while let Some(visit) = walk.pop() {
            match visit {
                Visit::Dispatch(resumption) => contain(|| resumption.dispatch()),
                Visit::Children(job) => {
                    job.visit_children(&mut job.lock(), false, &cause, &mut walk)
                }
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
                    job.visit_children(&mut locked, true, &cause, &mut walk);
                    if locked.children().is_empty() {
                        job.interrupt(locked, &cause);
                    }
                }
            }
        }
        self.interrupt(self.lock(), &cause);
    }

    /// Adds a batch of the job's children to the walk, so that they are visited in their order.
    ///
    /// Up to the first child whose cancellation could run user code, children are cancelled on the spot. The
    /// parent's lock keeps them alive, so they need no counted reference.
    fn visit_children(
        &self,
        locked: &mut Locked<'_>,
        is_first: bool,
        cause: &Failure,
        walk: &mut Walk,
    ) {
        let Some(Extras { children, .. }) = locked.extras.as_deref_mut() else {
            return;
        };
        if is_first {
            children.begin_visit();
        }
        let (start, mut is_cancelled_here) = (walk.len(), true);
        let has_more = children.visit_some(BATCH, |child| {
            is_cancelled_here = is_cancelled_here && child.cancel_without_user_code(cause, walk);
            if !is_cancelled_here {
                walk.push(Visit::Mark(child.clone()));
            }
        });
        if has_more {
            walk.push(Visit::Children(self.clone()));
        }
        walk[start..].reverse();
    }

    /// Whether a wake is all that it takes to cancel the job.
    #[inline]
    fn needs_only_a_wake(&self, locked: &Locked<'_>) -> bool {
        let is_bare = |extras: &Extras| extras.children.is_empty() && extras.hooks.is_empty();
        !self.has(flag::BODILESS | flag::LAZY) && locked.extras.as_deref().is_none_or(is_bare)
    }

    /// Cancels a job that has no children, if that takes no user code. Returns whether it did.
    #[inline]
    fn cancel_without_user_code(&self, cause: &Failure, walk: &mut Walk) -> bool {
        let mut locked = self.lock();
        let needs_only_a_wake = self.is_only_queued()
            && !self.has(flag::CANCELLED | flag::SEALED)
            && self.needs_only_a_wake(&locked);
        if needs_only_a_wake {
            self.set_cause(&mut locked, cause.clone(), 0);
            drop(locked);
            walk.extend(self.0.unpark().map(Visit::Dispatch));
        }
        needs_only_a_wake
    }

    /// Runs the hooks of a job that was just cancelled, and wakes its body.
    fn interrupt(&self, mut locked: Locked<'_>, cause: &Failure) {
        let has_hooks = locked
            .extras
            .as_ref()
            .is_some_and(|it| !it.hooks.is_empty());
        if (has_hooks || self.has(flag::MANUAL | flag::LAZY)) && here(|here| here.defers()) {
            drop(locked);
            let (job, cause) = (self.clone(), cause.clone());
            return contain(|| {
                crate::dispatch::run_aside(move || job.interrupt(job.lock(), &cause))
            });
        }
        // A coroutine that has been woken runs its hooks itself, when it polls its wait.
        let extras = locked.extras.as_mut().filter(|_| !self.0.state.is_woken());
        let hooks = extras.map(|extras| mem::take(&mut extras.hooks));
        drop(locked);
        run_hooks(hooks.unwrap_or_default(), cause);
        if self.has(flag::MANUAL) {
            self.end_manually();
        } else if let Some(resumption) = self.claim_lazy() {
            drop_unstarted(resumption);
        } else {
            route::wake(&self.0);
        }
    }

    /// Records a panic, cancels the subtree, and does the same for each ancestor that it reaches.
    pub(crate) fn fail(&self, panic: Failure) {
        let mut next = Some(self.clone());
        while let Some(job) = next.take() {
            let mut locked = job.lock();
            if job.has(flag::SEALED) {
                return;
            }
            if let Some(first) = locked.cause.clone().filter(Failure::is_panic) {
                // The first panic has reached the ancestors already, and shares its list of suppressed ones
                // with them.
                first.suppress(panic.clone());
                return drop(locked);
            }
            next = job.parent_that_fails_too(&locked);
            if job.has(flag::CANCELLED) {
                // The cancellation may own the payload of a panic, whose destructor must not run under the
                // lock.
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
            let entry = TraceEntry::Coroutine {
                name,
                site: self.0.site,
            };
            failure.extend_trace([entry].into_iter());
            if !self.has(flag::SCOPED) {
                failure.leave_coroutine();
            }
            self.fail(failure);
        } else if !self.has(flag::CANCELLED) {
            self.cancel_tree(failure, 0);
        }
        self.end_body(0)
    }

    /// Sets `flags`, and completes the job if its body and its children have ended. If not, it does
    /// not touch the job after it has released the lock.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn complete_if_done<'a>(
        &'a self,
        mut locked: Locked<'a>,
        flags: u32,
    ) -> Option<Completed> {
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
        let flags = flags | Self::cut_short_flag(&locked);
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
        let resumes_parent = self.has(flag::RESUMES_PARENT);
        drop(locked);
        let listening = extras.and_then(|extras| notify_all(extras, cause));
        let waiting = parent.as_ref().filter(|_| resumes_parent);
        let caller = listening.or_else(|| waiting?.0.unpark());
        Some(Completed { caller, parent })
    }

    /// Sees to it that somebody learns of the panic with which the job ends.
    #[cold]
    fn report(&self, panic: &Failure) {
        if self.has(flag::MANUAL) || self.is_handled_above() {
            return;
        }
        if !self.has(flag::DEFERRED) || self.0.state.set(flag::UNREPORTED) & flag::ABANDONED != 0 {
            handler::report(self, panic);
        }
    }

    /// The job that a tether stands for, or else this one.
    #[inline]
    pub(crate) fn tethered(&self) -> &Job {
        let tethered = self.has(flag::TETHER).then(|| self.0.context.get());
        tethered.flatten().unwrap_or(self)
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

    /// Has `caller` continue on the thread that completes this job, unless it is complete.
    #[inline]
    pub(crate) fn resume_when_complete(&self, caller: &CoroutineRef) {
        let mut locked = self.lock();
        if (locked.parent.as_ref()).is_some_and(|parent| *parent.0 == *caller) {
            self.advance(&locked, flag::RESUMES_PARENT);
        } else if !self.is_completed() {
            let listener = Listener::Caller(caller.clone());
            locked.extras().listeners.push(listener);
        }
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

/// Cancels the lazy children of a job whose body has ended. Nothing can start them any more, and the job would
/// wait for ever.
#[cold]
fn cancel_lazy_children(locked: Locked<'_>) {
    let mut children = Vec::new();
    locked
        .children()
        .for_each(|child| children.push(child.tethered().clone()));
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
