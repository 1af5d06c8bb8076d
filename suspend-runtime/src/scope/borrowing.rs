//! The jobs that borrow. Each is waited for, whatever happens, by whoever lends to it.
//!
//! | The job of | Is waited for by |
//! |---|---|
//! | A block, as that of a scope or a timeout | Its caller, in a wait that nothing else ends |
//! | A branch | Its owner, likewise |
//! | A child | The scope whose launcher has started it |
//! | A blocking call | The calling thread |

#![allow(unsafe_code)]

use std::borrow::Borrow;
use std::cell::Cell;
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::panic::Location;
use std::task::{Poll, ready};

use suspend_core::raw::{
    Awaited, Body, ClosureBody, Current, FirstPoll, FunctionBody, Inherited, Pooled, Wait, contain,
    fail, is_send, suspend_on,
};

use super::block::{as_body, listen_to_block, unless_cancelled};
use super::blocking::drive;
use super::setup::BlockSetup;
use super::{CoroutineStart, Launcher, Scope};
use crate::branches::driver::{BranchDriver, Branches, Owner};
use crate::dispatch::{LentPermits, ThisThread};
use crate::event_loop::{Blocking, EventLoop};
use crate::flag;
use crate::job::budget::first_poll;
use crate::job::cancellation;
use crate::job::spawn::{BlockOrBranch, Plan, Started, Unattached};
use crate::task::{self, OwnerRef, Placement, Route, Running, Urgency, host, route};
use crate::{Block, Cont, Deferred, Failure, Job, Outcome, Resumption, Suspending, tokio_runtime};

impl<'c> BlockSetup<'c> {
    /// Makes the job, to be started on this thread.
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[track_caller]
    pub fn create<B: Body + 'c>(self, body: B) -> UnstartedBlock<'c, B> {
        assert!(!self.moves, "only `with_context` can change the dispatcher");
        // SAFETY: the block keeps its dispatcher, as asserted above, and so needs no `Send`.
        unsafe { self.create_unchecked(body) }
    }

    /// Makes the job, to be run wherever its dispatcher says.
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[track_caller]
    pub fn create_anywhere<T: Send + 'c>(
        self,
        block: impl Block<T> + Send + 'c,
    ) -> UnstartedBlock<'c, impl Body<Output = T>> {
        // SAFETY: the body holds only the block. That and its value are `Send`.
        unsafe { self.create_unchecked(unless_cancelled(block)) }
    }

    /// # Safety
    ///
    /// If it moves, the body and its output are `Send`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[track_caller]
    unsafe fn create_unchecked<B: Body + 'c>(self, body: B) -> UnstartedBlock<'c, B> {
        let own = Job::of(self.caller.coroutine);
        let plan = Plan {
            context: self.context.into(),
            parent: self.parent.as_ref().map_or(own.as_deref(), Option::as_ref),
            placement: &self.placement,
            flags: self.flags | flag::SCOPED | flag::DEFERRED,
            site: Location::caller(),
        };
        // SAFETY: `run` starts it on this thread unless it moves, and returns when it is complete.
        let (deferred, resumption) = unsafe {
            let (job, resumption) = plan.create(body, false);
            (Deferred::new(job), resumption.expect("it is not lazy"))
        };
        if let Some(home) = self
            .placement
            .host
            .as_ref()
            .filter(|_| self.parent.is_some())
        {
            home.as_host().add_outsider(Job::coroutine(&deferred));
        }
        UnstartedBlock {
            deferred,
            resumption,
            moves: self.moves,
            _borrows: PhantomData,
        }
    }

    /// Runs `closure` as the block of a scope.
    #[inline]
    #[track_caller]
    pub fn open_scope<'env: 'c, T: 'c>(
        self,
        closure: Suspending<impl for<'scope> FnOnce(&'scope Scope<'scope, 'env>) -> T + 'c>,
        cont: Cont<'c>,
    ) -> Outcome<'c, T> {
        let (context, placement) = (self.context.clone(), self.placement.clone());
        let place = Pooled::into_raw(Pooled::new(MaybeUninit::<Scope<'c, 'env>>::uninit()));
        // SAFETY: the scope is written before the job starts, and dropped when it is complete. The
        // closure works for any `'scope`, so no launcher can leave it except inside its children.
        unsafe {
            let address = ScopeAddress(place.cast::<Scope<'c, 'env>>());
            let prepare = move |_: Current<'_>| Ok((&*{ address }.0,));
            let block_job = self.create(ClosureBody { closure, prepare });
            let launcher = Launcher::of_scope(context, placement, Job::clone(&block_job.deferred));
            address.0.write(Scope {
                launcher,
                _invariant: PhantomData,
            });
            let scope = Pooled::from_raw(address.0);
            block_job.run(cont, move |job| {
                drop(scope);
                job.into_result()
            })
        }
    }
}

#[derive(Clone, Copy)]
struct ScopeAddress<'scope, 'env>(*mut Scope<'scope, 'env>);

// SAFETY: it stands for a `&Scope`, and a scope is `Sync`.
unsafe impl<'scope, 'env> Send for ScopeAddress<'scope, 'env> where Scope<'scope, 'env>: Sync {}

/// The job of a block that has not started. If this is dropped, it fails here without starting.
pub(super) struct UnstartedBlock<'c, B: Body> {
    resumption: Resumption,
    deferred: Deferred<B::Output>,
    moves: bool,
    /// `Cont` also keeps this type from being `Send`.
    _borrows: PhantomData<(Cont<'c>, B)>,
}

impl<'c, B: Body + 'c> UnstartedBlock<'c, B> {
    /// Starts the job, suspends until it is complete, and then passes it to `finish`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn run<X, R>(
        self,
        cont: Cont<'c, X>,
        finish: impl FnOnce(Deferred<B::Output>) -> Result<R, Failure> + 'c,
    ) -> Outcome<'c, R> {
        let caller = Running::calling(&cont);
        start(self.resumption, self.moves, is_send::<B::Output>(), caller);
        wait_for_block::<_, B, _, _>(self.deferred, self.moves, finish, cont)
    }
}

/// Starts the job of a block: here, or on its dispatcher if it `moves`. It never unwinds.
fn start(mut resumption: Resumption, moves: bool, is_output_send: bool, caller: Running<'_>) {
    if moves {
        return contain(|| route::dispatch(resumption, Urgency::Launch));
    }
    let block = Running::expect(resumption.current());
    // A value that is not `Send` has to be made on the thread where the caller takes it.
    if caller.is_pinned() || !is_output_send {
        block.pin_where_it_starts();
    }
    if let Some(members) = caller.members() {
        // SAFETY: the caller is a member of the group, which thus outlasts it, and the caller ends after its
        // block.
        unsafe { block.become_member(members, None) };
    } else if caller.task().route == Route::Gated {
        // SAFETY: it runs inside the caller's run, which has been admitted.
        unsafe { block.admit() };
    }
    contain(|| route::run_in_place(resumption));
}

/// Runs a block under the caller, with the same dispatcher, and makes it a job only if it needs one.
///
/// If the block returns without a job, `without_job` gets its value. Otherwise `on_attach` is called when the
/// block joins the tree. Once the job is complete, `finish` gets its handle and the result of `on_attach`.
#[cfg_attr(not(debug_assertions), inline(always))]
#[track_caller]
pub(super) fn run_block<'c, X, B: Block<T> + 'c, T: 'c, K: 'c, R>(
    (context, block): (Inherited<'c>, B),
    on_attach: impl Fn(Running<'_>) -> Option<K>,
    without_job: impl FnOnce(T) -> Result<R, Failure>,
    finish: impl FnOnce(Deferred<T>, Option<K>) -> Result<R, Failure> + 'c,
    cont: Cont<'c, X>,
) -> Outcome<'c, R> {
    let left = Cell::new(None);
    let plan = Unattached {
        caller: Running::calling(&cont),
        context,
        role: BlockOrBranch::Block(Some(&|block| left.set(on_attach(block)))),
        site: Location::caller(),
    };
    // SAFETY: nothing unwinds before the wait, which ends when the job is complete and drops its handle.
    match unsafe { plan.start(as_body(block)) } {
        Started::Finished(result) => match result.and_then(without_job) {
            Ok(value) => cont.ready(value),
            Err(failure) => fail(cont, failure),
        },
        Started::AsJob(job, after) => {
            contain(|| _ = route::follow_up(after).map(route::run_in_place));
            let left = left.take();
            wait_for_block::<_, B, _, _>(job, false, move |job| finish(job, left), cont)
        }
    }
}

/// Suspends until the job of a block of the type `B` is complete, and then passes it to `finish`.
#[cfg_attr(not(debug_assertions), inline(always))]
fn wait_for_block<'c, X, B: 'c, T: 'c, R>(
    job: Deferred<T>,
    moves: bool,
    finish: impl FnOnce(Deferred<T>) -> Result<R, Failure> + 'c,
    cont: Cont<'c, X>,
) -> Outcome<'c, R> {
    let caller = Running::calling(&cont);
    listen_to_block(&job, moves, is_send::<T>(), caller);
    let wait = BlockWait::<B, T, _> {
        pending: Some((job, finish)),
        moves,
        is_in_future: caller.task().route == Route::Host,
        _block: PhantomData,
    };
    suspend_on(cont, FirstPoll::Now, wait)
}

struct BlockWait<B, T, F> {
    pending: Option<(Deferred<T>, F)>,
    moves: bool,
    is_in_future: bool,
    _block: PhantomData<B>,
}

// SAFETY: the caller does not move while its block or the block's value is not `Send`, since the block may
// borrow from it. In a future, a block with such a value is listed instead, and the poll does not return before
// the value is taken.
unsafe impl<B, T, R, F: FnOnce(Deferred<T>) -> Result<R, Failure>> Wait for BlockWait<B, T, F> {
    type Output = R;

    const LENDS: bool = true;

    #[inline(always)]
    fn poll(&mut self, this: Current<'_>) -> Poll<Result<R, Failure>> {
        ready!(
            self.pending
                .as_ref()
                .map_or(Poll::Pending, |(job, _)| job.poll_completed())
        );
        let (job, finish) = self.pending.take().expect("it was just checked");
        if !self.moves {
            Running::expect(this).inherit_loans(job.coroutine());
        }
        if self.is_in_future && !is_send::<T>() {
            let home = host::active_home();
            home.as_host()
                .unsendable_blocks
                .lock()
                .retain(|it| it != job.coroutine());
        }
        let result =
            finish(job).inspect_err(|failure| _ = self.moves.then(|| failure.leave_coroutine()));
        // The caller may have been cancelled while it waited for its own thread.
        if self.moves
            && result.is_ok()
            && let Err(cancellation) = cancellation::check(this)
            && !cancellation.keeps_values()
        {
            return Poll::Ready(Err(cancellation));
        }
        Poll::Ready(result)
    }

    fn is_send(&self) -> bool {
        is_send::<(B, F)>() && (self.is_in_future || is_send::<T>())
    }

    fn awaited(&self) -> Awaited {
        match &self.pending {
            Some((block, _)) => Awaited::Block {
                block: block.coroutine().clone(),
                moves: self.moves,
            },
            None => Awaited::Runtime,
        }
    }
}

/// Stands for a wait that lasts, within `'c`, until each branch that is made with this is complete.
#[derive(Clone, Copy)]
pub struct BranchLifetime<'c>(PhantomData<fn(&'c ()) -> &'c ()>);

impl<'c> BranchLifetime<'c> {
    /// Starts a branch. Only `Branches::start_next` calls this, and lists a job until it is collected.
    #[inline(always)]
    pub(crate) fn branch<T: 'c>(
        self,
        owner: &Owner<'_>,
        number: u32,
        block: impl Block<T> + 'c,
    ) -> Started<T> {
        let plan = Unattached {
            caller: owner.running,
            context: Inherited::from_caller(owner.running.coroutine),
            role: BlockOrBranch::Branch(owner.members, number),
            site: owner.site,
        };
        // SAFETY: the owner's wait holds the members and the handle, and ends when the job is complete.
        unsafe { plan.start(as_body(block)) }
    }
}

struct BranchWait<B>(BranchDriver<B>);

// SAFETY: `is_send` covers the branches that are suspended, the closures of those that have not started, and
// the values of those that have finished.
unsafe impl<B: Branches> Wait for BranchWait<B> {
    type Output = B::Output;

    const LENDS: bool = true;

    #[inline(always)]
    fn poll(&mut self, this: Current<'_>) -> Poll<Result<B::Output, Failure>> {
        self.0.poll(this)
    }

    fn is_send(&self) -> bool {
        self.0.is_send()
    }

    fn awaited(&self) -> Awaited {
        self.0.awaited()
    }

    #[inline(always)]
    fn has_work(&self) -> bool {
        self.0.has_work()
    }
}

/// Runs branches, and suspends until those that have started are complete.
#[inline(always)]
#[track_caller]
pub(crate) fn run_branches<'c, B: Branches + 'c>(
    cont: Cont<'c>,
    make: impl FnOnce(BranchLifetime<'c>) -> B,
) -> Outcome<'c, B::Output> {
    // SAFETY: the reference is stored in the owner's own wait, which ends before the owner does.
    let owner = unsafe { OwnerRef::new(Running::calling(&cont)) };
    let driver = BranchDriver::new(owner, make(BranchLifetime(PhantomData)));
    suspend_on(cont, first_poll(), BranchWait(driver))
}

impl<'scope> Launcher<'scope> {
    #[inline]
    #[track_caller]
    pub(super) fn launch_anywhere(&self, body: impl Block<()> + Send + 'scope) -> Job {
        // SAFETY: the body is `Send` and returns `()`.
        unsafe { self.create(body, 0, false, |job| job) }
    }

    #[inline]
    #[track_caller]
    pub(super) fn spawn_anywhere<T: Send + 'scope>(
        &self,
        body: impl Block<T> + Send + 'scope,
        flags: u32,
    ) -> Deferred<T> {
        // SAFETY: the body and its value are `Send`, and this is the job's only `Deferred`.
        unsafe {
            self.create(body, flags | flag::DEFERRED, false, |job| {
                Deferred::new(job)
            })
        }
    }

    #[inline]
    #[track_caller]
    pub(super) fn launch_here(&self, body: impl Block<()> + 'scope) -> Job {
        // SAFETY: it is local, and returns `()`.
        unsafe { self.create(body, 0, true, |job| job) }
    }

    #[inline]
    #[track_caller]
    pub(super) fn spawn_here<T: 'scope>(&self, body: impl Block<T> + 'scope) -> Deferred<T> {
        // SAFETY: it is local, and this is the job's only `Deferred`.
        unsafe { self.create(body, flag::DEFERRED, true, |job| Deferred::new(job)) }
    }

    /// # Safety
    ///
    /// As for `Plan::create`, but for the lifetime, which `'scope` answers. `handle` must not panic.
    #[inline]
    #[track_caller]
    unsafe fn create<T: 'scope, B: Block<T> + 'scope, H: Borrow<Job>>(
        &self,
        block: B,
        flags: u32,
        local: bool,
        handle: impl FnOnce(Job) -> H,
    ) -> H {
        if local {
            self.prepare_to_stay(is_send::<B>(), is_send::<T>());
        }
        // SAFETY: the lender is the job's parent, or waits for it before it can start or this returns.
        // Until then the lender is kept open by whoever is using this launcher.
        let (job, resumption) = unsafe { self.plan(flags).create(unless_cancelled(block), local) };
        let handle = handle(job);
        self.begin(handle.borrow(), resumption);
        handle
    }

    #[track_caller]
    fn begin(&self, job: &Job, resumption: Option<Resumption>) {
        if let Some(lender) = self.other_lender() {
            lender.wait_also_for(job);
            (self.placement.host.as_ref()).inspect(|it| it.as_host().add_outsider(job.coroutine()));
        }
        let Some(mut resumption) = resumption else {
            return;
        };
        if self.start == CoroutineStart::Undispatched {
            let child = Running::expect(resumption.current());
            child.pin_where_it_starts();
            if self.placement.route == Route::Gated {
                // SAFETY: whoever uses this launcher borrows from the future, and so is being run by
                // a poll. The child runs inside that run.
                unsafe { child.admit() };
            }
            return tokio_runtime::entered(|| route::run_in_place(resumption));
        }
        match (self.placement.route, self.context.interceptor()) {
            // The launcher keeps the dispatcher alive, which saves the coroutine a count.
            (Route::Home | Route::Pool, Some(builtin)) => builtin.intercept(resumption),
            _ => route::dispatch(resumption, Urgency::Launch),
        }
    }
}

/// Runs `call` in a coroutine on this thread, and returns when that is complete.
#[track_caller]
pub fn block_on<'c, T>(call: impl FnOnce(Cont<'c>) -> Outcome<'c, T>) -> T {
    // Behind `dyn`, the code that runs it is compiled once for each `T`.
    let mut call = Some(call);
    let call: &mut dyn FnMut(Cont<'c>) -> Outcome<'c, T> =
        &mut |cont| call.take().expect("it is called once")(cont);
    block_on_body(FunctionBody::new(call))
}

#[track_caller]
pub(super) fn block_on_block<T>(block: impl Block<T>) -> T {
    let mut body = unless_cancelled(block);
    // SAFETY: it is called once, and stays here until `block_on` has returned.
    block_on(|cont| unsafe { Body::call(&raw mut body, cont) })
}

#[track_caller]
fn block_on_body<B: Body>(body: B) -> B::Output {
    let plan = Plan {
        context: (LentPermits::of_this_thread().into_context() + ThisThread::new()).into(),
        parent: None,
        placement: &Placement {
            route: Route::Home,
            is_awaited: true,
            host: None,
        },
        flags: flag::SCOPED | flag::DEFERRED,
        site: Location::caller(),
    };
    // SAFETY: it is local, and `drive` neither returns nor unwinds before it is complete.
    let root = EventLoop::run(Blocking::Call, |event_loop| unsafe {
        let (job, resumption) = plan.create(body, true);
        drive(event_loop, &job, resumption);
        Deferred::new(job)
    });
    task::with_running(|caller| caller.inherit_loans(root.coroutine()));
    match root.into_result() {
        Ok(value) => value,
        Err(failure) => failure.resume_unwind(),
    }
}
