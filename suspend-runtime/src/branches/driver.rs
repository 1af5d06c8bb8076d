//! The wait that runs several branches, and stops the rest when one of them has decided the outcome.

use std::collections::VecDeque;
use std::sync::{Arc, LazyLock};
use std::task::Poll;

use smallvec::SmallVec;
use suspend_core::raw::{Current, state};

use crate::job::{Listener, cancellation, flag};
use crate::task::{self, After, Members, Running, route};
use crate::{Failure, Job, Resumption};

/// The branches of one call, and what becomes of their values.
pub(crate) trait Branches {
    type Output;

    /// Makes the next branch, if there is one and it may start. Its number is free until it is collected.
    fn start_next(&mut self, owner: &Owner<'_>) -> Option<Resumption>;
    /// The job of a branch that has started, and has not been collected.
    fn job(&self, number: u32) -> Option<&Job>;
    fn for_each_job(&self, visit: &mut dyn FnMut(&Job));
    /// Takes the result of a branch that is complete. Returns whether the others are to stop.
    fn collect(&mut self, number: u32) -> Result<bool, Failure>;
    /// The outcome, once no branch is running. `None` if one that it needs has been cancelled.
    fn finish(&mut self, ending: Ending) -> Option<Self::Output>;
    /// Whether the closures and the values that it has are `Send`. Running branches are asked separately.
    fn is_send(&self) -> bool;
}

/// How the branches came to an end.
#[derive(Clone, Copy)]
pub struct Ending {
    /// The first branch whose value has stopped the others, or would have.
    pub decisive: Option<u32>,
    /// The caller or a branch was cancelled from elsewhere.
    pub has_failed: bool,
}

/// The coroutine that is running the branches.
pub struct Owner<'a> {
    pub(crate) running: Running<'a>,
    pub(crate) members: &'a Arc<Members>,
    pub(crate) site: &'static std::panic::Location<'static>,
}

pub(crate) struct Driver<B> {
    branches: B,
    progress: Progress,
}

/// The part that does not depend on types.
struct Progress {
    members: Arc<Members>,
    site: &'static std::panic::Location<'static>,
    ready: VecDeque<Resumption>,
    /// How many branches have started, and have not been collected.
    running: usize,
    /// Those whose bodies have ended, but that wait for children of their jobs.
    lingering: Vec<u32>,
    is_stopping: bool,
    decisive: Option<u32>,
    /// The first panic, or else the first cancellation that did not come from here.
    failure: Option<Failure>,
}

/// What stops the branches that have lost. Like a timeout, it drops no value that one has already.
fn superseded() -> Failure {
    static SUPERSEDED: LazyLock<Failure> = LazyLock::new(Failure::superseded);
    SUPERSEDED.clone()
}

impl<B: Branches> Driver<B> {
    #[inline]
    #[track_caller]
    pub fn new(owner: Running<'_>, branches: B) -> Self {
        let progress = Progress {
            members: Arc::new(Members::new(owner.coroutine.reference().clone())),
            site: std::panic::Location::caller(),
            ready: VecDeque::new(),
            running: 0,
            lingering: Vec::new(),
            is_stopping: false,
            decisive: None,
            failure: None,
        };
        Self { branches, progress }
    }

    /// It never unwinds while a branch is running.
    #[inline]
    pub fn poll(&mut self, this: Current<'_>) -> Poll<Result<B::Output, Failure>> {
        std::task::ready!(
            self.progress
                .poll(Running::expect(this), &mut self.branches)
        );
        Poll::Ready(match self.progress.failure.take() {
            Some(panic) if panic.is_panic() => Err(panic),
            failure => {
                let ending = Ending {
                    decisive: self.progress.decisive,
                    has_failed: failure.is_some(),
                };
                self.branches
                    .finish(ending)
                    .ok_or_else(|| failure.unwrap_or_else(superseded))
            }
        })
    }

    /// Whether a branch that has no block waits for a future or a continuation. One that has is in the tree.
    pub fn is_outside(&self) -> bool {
        let mut is_outside = false;
        self.branches.for_each_job(&mut |job| {
            is_outside |= job.coroutine().inspect(|it| it.waits_outside()) == Some(true);
        });
        is_outside
    }

    pub fn is_send(&self) -> bool {
        !self.progress.members.is_any_held() && self.branches.is_send()
    }
}

impl Progress {
    fn poll<O>(&mut self, this: Running<'_>, branches: &mut dyn Branches<Output = O>) -> Poll<()> {
        if !self.is_stopping
            && let Err(cancellation) = cancellation::check(this.coroutine)
        {
            self.fail(branches, cancellation);
        }
        if this.coroutine.state.has(state::ORPHANED) {
            if !self.is_stopping {
                self.fail(branches, superseded());
            }
            branches.for_each_job(&mut orphan);
        }
        if self.running > 0 {
            self.members.collect(&mut self.ready);
        }
        for number in std::mem::take(&mut self.lingering) {
            self.collect_if_complete(this, branches, number, false);
        }
        let mut was_stopping = self.is_stopping;
        loop {
            while let Some(resumption) = self
                .ready
                .pop_front()
                .or_else(|| self.start_next(this, branches))
            {
                for number in run_member(resumption) {
                    self.collect_if_complete(this, branches, number, true);
                }
            }
            if self.running == 0 {
                return Poll::Ready(());
            }
            // Those that have just been cancelled mostly end at once.
            if !self.is_stopping || std::mem::replace(&mut was_stopping, true) {
                break;
            }
            self.members.collect(&mut self.ready);
        }
        if !self.members.stop_watching() {
            route::wake(&this.coroutine.reference());
        }
        Poll::Pending
    }

    fn start_next<O>(
        &mut self,
        this: Running<'_>,
        branches: &mut dyn Branches<Output = O>,
    ) -> Option<Resumption> {
        if self.is_stopping {
            return None;
        }
        let owner = Owner {
            running: this,
            members: &self.members,
            site: self.site,
        };
        // Making a branch of a collection calls the user's iterator.
        match Failure::catch(|| branches.start_next(&owner)) {
            Ok(started) => started.inspect(|_| self.running += 1),
            Err(panic) => {
                self.fail(branches, panic);
                None
            }
        }
    }

    fn collect_if_complete<O>(
        &mut self,
        this: Running<'_>,
        branches: &mut dyn Branches<Output = O>,
        number: u32,
        has_just_run: bool,
    ) {
        let Some(job) = branches.job(number).filter(|job| job.has(flag::BODY_ENDED)) else {
            return;
        };
        let waker = || Listener::Waker(this.direct_waker().clone());
        if !job.is_completed() && (!has_just_run || job.listen(waker()).is_ok()) {
            return self.lingering.push(number);
        }
        this.inherit_loans(job.coroutine());
        self.running -= 1;
        match Failure::catch(|| branches.collect(number)).flatten() {
            Ok(false) => {}
            Ok(true) => {
                self.decisive.get_or_insert(number);
                self.stop(branches, &superseded());
            }
            Err(failure) if failure.is_cancellation() && self.is_stopping => {}
            Err(failure) => self.fail(branches, failure),
        }
    }

    fn fail<O>(&mut self, branches: &mut dyn Branches<Output = O>, failure: Failure) {
        match &self.failure {
            Some(first) if first.is_panic() => first.suppress(failure.clone()),
            _ => self.failure = Some(failure.clone()),
        }
        self.stop(branches, &failure);
    }

    fn stop<O>(&mut self, branches: &mut dyn Branches<Output = O>, cause: &Failure) {
        if !std::mem::replace(&mut self.is_stopping, true) {
            branches.for_each_job(&mut |job| job.cancel_with(cause.clone()));
        }
    }
}

/// Runs a member, and those that continue when it ends. Returns the numbers of the branches among them.
#[inline]
fn run_member(mut resumption: Resumption) -> SmallVec<[u32; 1]> {
    let mut numbers = SmallVec::new();
    loop {
        numbers.extend(Running::expect(resumption.current()).branch_number());
        match task::step(resumption) {
            After::Nothing => return numbers,
            After::Continue(caller) => resumption = caller,
            After::Requeue(member) | After::Elsewhere(member) => {
                member.dispatch();
                return numbers;
            }
        }
    }
}

/// Has each wait fail in a branch whose owner's thread or future is going away.
fn orphan(branch: &Job) {
    let mut pending = vec![branch.clone()];
    while let Some(job) = pending.pop() {
        if job.coroutine().state.set(state::ORPHANED) & state::ORPHANED == 0 {
            route::wake(job.coroutine());
        }
        pending.extend(job.children());
    }
}
