//! The wait that runs several branches, and stops the rest when one of them has decided the outcome.

use std::mem::replace;
use std::task::Poll;
use std::time::Duration;

use suspend_core::raw::{Awaited, CoroutineRef, Current, Pooled, state};

use crate::flag;
use crate::job::Listener;
use crate::job::attaching::Asking;
use crate::job::cancellation::{check_as, check_before_wait};
use crate::task::thread::here;
use crate::task::{self, After, Members, OwnerRef, Running, route};
use crate::time::Instant;
use crate::{Failure, Job, Resumption};

/// How many more rounds the cancelled branches get before their owner suspends. A cleanup may keep yielding.
const MOST_FINAL_ROUNDS: usize = 16;
/// How long an owner waits for another thread to queue a branch that it has woken. That takes a few instructions,
/// unless the thread has lost its core.
const MOST_WAIT_FOR_WAKER: Duration = Duration::from_secs(1);

/// The branches of one call, and what becomes of their values.
pub(crate) trait Branches {
    type Output;

    /// False if no branch is left, or there is no room for one.
    fn may_start(&self) -> bool;
    /// Runs the next branch until it suspends, and gives its number, which is taken until it is collected.
    fn start_next(&mut self, owner: &Owner<'_>) -> Option<(u32, BranchStart)>;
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

/// How far the first run of a branch has come.
pub enum BranchStart {
    /// The branch has finished. This is what [`Branches::collect`] would have returned.
    Collected(Result<bool, Failure>),
    AsJob(After),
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
    pub(crate) members: &'a Members,
    pub(crate) site: &'static std::panic::Location<'static>,
}

pub(crate) struct BranchDriver<B> {
    branches: B,
    schedule: Schedule,
}

/// Which branches run, and how they have ended so far. It does not depend on their types.
struct Schedule {
    members: Pooled<Members>,
    site: &'static std::panic::Location<'static>,
    /// How many branches have started, and have not been collected.
    running: usize,
    /// The numbers of the branches whose bodies have ended, but whose jobs wait for children.
    awaiting_children: Vec<u32>,
    is_stopping: bool,
    /// The last poll has left a member that can run, or a branch that can start.
    has_work: bool,
    /// A branch has finished in its first run. Many of those could keep the thread without any suspension.
    has_finished_at_once: bool,
    decisive: Option<u32>,
    /// The first panic, or else the first cancellation that did not come from here.
    failure: Option<Failure>,
}

/// The cancellation of the branches that have lost. Like a timeout, it drops no value that a branch has
/// already.
fn superseded() -> Failure {
    here(|here| here.superseded())
}

impl<B: Branches> BranchDriver<B> {
    #[inline]
    #[track_caller]
    pub fn new(owner: OwnerRef, branches: B) -> Self {
        let schedule = Schedule {
            members: Pooled::new_with(|| Members::new(owner)),
            site: std::panic::Location::caller(),
            has_work: false,
            has_finished_at_once: false,
            running: 0,
            awaiting_children: Vec::new(),
            is_stopping: false,
            decisive: None,
            failure: None,
        };
        Self { branches, schedule }
    }

    /// It never unwinds while a branch is running.
    #[inline]
    pub fn poll(&mut self, this: Current<'_>) -> Poll<Result<B::Output, Failure>> {
        std::task::ready!(
            self.schedule
                .poll(Running::expect(this), &mut self.branches)
        );
        Poll::Ready(match self.schedule.failure.take() {
            Some(panic) if panic.is_panic() => Err(panic),
            failure => {
                let ending = Ending {
                    decisive: self.schedule.decisive,
                    has_failed: failure.is_some(),
                };
                self.branches
                    .finish(ending)
                    .ok_or_else(|| failure.unwrap_or_else(superseded))
            }
        })
    }

    /// `Outside` if that is what a branch itself waits for. A block inside a branch is found through the job tree.
    pub fn awaited(&self) -> Awaited {
        let mut awaited = Awaited::Runtime;
        self.branches.for_each_job(&mut |job| {
            if let Some(Awaited::Outside) = job.coroutine().inspect(|it| it.awaited()) {
                awaited = Awaited::Outside;
            }
        });
        awaited
    }

    #[inline(always)]
    pub fn has_work(&self) -> bool {
        self.schedule.has_work
    }

    pub fn is_send(&self) -> bool {
        !self.schedule.members.is_any_held() && self.branches.is_send()
    }
}

impl Schedule {
    fn poll<O>(&mut self, this: Running<'_>, branches: &mut dyn Branches<Output = O>) -> Poll<()> {
        self.members.begin_poll();
        if !self.is_stopping
            && let Err(cancellation) = check_before_wait(this.coroutine)
        {
            self.fail(branches, cancellation);
        }
        if this.coroutine.state.has(state::ORPHANED) {
            if !self.is_stopping {
                self.fail(branches, superseded());
            }
            branches.for_each_job(&mut orphan);
        }
        if !self.awaiting_children.is_empty() {
            for number in std::mem::take(&mut self.awaiting_children) {
                self.collect_if_complete(this, branches, number, false);
            }
        }
        let (mut was_stopping, mut is_out_of_budget) = (self.is_stopping, false);
        loop {
            if self.running > 0 {
                self.run_round(this, branches);
            }
            while !self.is_stopping && !is_out_of_budget && self.start_next(this, branches) {
                is_out_of_budget = self.has_finished_at_once
                    && !self.is_stopping
                    && branches.may_start()
                    && !here(|here| here.spend_budget());
            }
            // Branches that have just been cancelled get one more round, in which most of them end.
            if self.running == 0 || !self.is_stopping || replace(&mut was_stopping, true) {
                break;
            }
        }
        if self.running > 0 && self.is_stopping {
            self.run_woken_losers(this, branches);
        }
        self.has_work = self.members.end_poll() || is_out_of_budget;
        match self.running {
            0 if !is_out_of_budget => Poll::Ready(()),
            _ => Poll::Pending,
        }
    }

    /// Runs each member that is ready. Returns whether there was any.
    #[inline(always)]
    fn run_round<O>(&mut self, this: Running<'_>, branches: &mut dyn Branches<Output = O>) -> bool {
        let count = self.members.begin_round();
        for _ in 0..count {
            let member = self.members.pop_ready().expect("it was counted");
            self.run(this, branches, member);
        }
        count > 0
    }

    /// Runs the cancelled branches that need no wait, even one that another thread has woken and is about to queue.
    ///
    /// Otherwise the owner would suspend with the winner's value, which an outer `select!` could then drop.
    #[cold]
    fn run_woken_losers<O>(&mut self, this: Running<'_>, branches: &mut dyn Branches<Output = O>) {
        let (mut rounds, mut waiting_since) = (0, None);
        while rounds < MOST_FINAL_ROUNDS {
            let mut is_any_woken = false;
            branches.for_each_job(&mut |job| is_any_woken |= is_woken(job.coroutine().clone()));
            if !is_any_woken {
                return;
            } else if self.run_round(this, branches) {
                rounds += 1;
            } else if waiting_since.get_or_insert_with(Instant::now).elapsed() < MOST_WAIT_FOR_WAKER
            {
                std::thread::yield_now();
            } else {
                return;
            }
        }
    }

    /// Runs a member, and then each caller that continues because its block has ended.
    #[inline(always)]
    fn run<O>(
        &mut self,
        this: Running<'_>,
        branches: &mut dyn Branches<Output = O>,
        member: Resumption,
    ) {
        let mut next = Some(member);
        while let Some(mut member) = next {
            let number = Running::expect(member.current()).branch_number();
            next = self.follow_up(this, branches, number, task::run_once(member));
        }
    }

    /// Returns the member that continues because this one has ended.
    #[inline(always)]
    fn follow_up<O>(
        &mut self,
        this: Running<'_>,
        branches: &mut dyn Branches<Output = O>,
        number: Option<u32>,
        after: After,
    ) -> Option<Resumption> {
        match after {
            After::Continue(caller) => return Some(caller),
            After::Requeue(member) => self.members.push_ready(member),
            After::Elsewhere(member) => member.dispatch(),
            After::Nothing => self.collect_if_complete(this, branches, number?, true),
        }
        None
    }

    /// Starts the next branch. Returns false if there is none to start now.
    #[inline(always)]
    fn start_next<O>(
        &mut self,
        this: Running<'_>,
        branches: &mut dyn Branches<Output = O>,
    ) -> bool {
        if !branches.may_start() {
            return false;
        }
        let asking = match self.has_finished_at_once {
            true => Asking::Exactly,
            false => Asking::InPassing,
        };
        if let Err(cancellation) = check_as(this.coroutine, asking) {
            self.fail(branches, cancellation);
            return false;
        }
        let owner = Owner {
            running: this,
            members: &self.members,
            site: self.site,
        };
        // `start_next` calls the user's iterator or pattern, which may panic, though never after a job has been
        // made.
        match Failure::catch(|| branches.start_next(&owner)) {
            Ok(None) => return false,
            Ok(Some((number, BranchStart::Collected(result)))) => {
                self.has_finished_at_once = true;
                self.note(branches, number, result)
            }
            Ok(Some((number, BranchStart::AsJob(after)))) => {
                self.running += 1;
                let caller = self.follow_up(this, branches, Some(number), after);
                debug_assert!(caller.is_none(), "a branch has no caller that listens");
            }
            Err(panic) => self.fail(branches, panic),
        }
        true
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
            return self.awaiting_children.push(number);
        }
        this.inherit_loans(job.coroutine());
        self.running -= 1;
        let result = Failure::catch(|| branches.collect(number)).flatten();
        self.note(branches, number, result);
    }

    /// Acts on what collecting a branch has given.
    #[inline(always)]
    fn note<O>(
        &mut self,
        branches: &mut dyn Branches<Output = O>,
        number: u32,
        result: Result<bool, Failure>,
    ) {
        match result {
            Ok(false) => {}
            Ok(true) => {
                self.decisive.get_or_insert(number);
                self.stop(branches, superseded);
            }
            Err(failure) if failure.is_cancellation() && self.is_stopping => {}
            Err(failure) => self.fail(branches, failure),
        }
    }

    #[cold]
    fn fail<O>(&mut self, branches: &mut dyn Branches<Output = O>, failure: Failure) {
        match &self.failure {
            Some(first) if first.is_panic() => first.suppress(failure.clone()),
            _ => self.failure = Some(failure.clone()),
        }
        self.stop(branches, || failure.clone());
    }

    fn stop<O>(&mut self, branches: &mut dyn Branches<Output = O>, cause: impl Fn() -> Failure) {
        if !replace(&mut self.is_stopping, true) && self.running > 0 {
            branches.for_each_job(&mut |job| job.cancel_with(cause()));
        }
    }
}

/// Whether `member`, or a block that it waits for on the same dispatcher, has been woken and has yet to run.
fn is_woken(mut member: CoroutineRef) -> bool {
    loop {
        match member.inspect(|it| (it.state.is_woken(), it.awaited())) {
            None => return !member.state.has(flag::BODY_ENDED),
            Some((
                false,
                Awaited::Block {
                    block,
                    moves: false,
                },
            )) => member = block,
            Some((is_woken, _)) => return is_woken,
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
