//! A coroutine that runs inside the polls of a future. `task::host` argues that this is sound.

#![allow(unsafe_code)]

use std::collections::VecDeque;
use std::marker::PhantomData;
use std::panic::Location;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use suspend_core::raw::{Body, CoroutineRef, contain, is_send, report, state};

use crate::event_loop::{Blocking, EventLoop, ROUND};
use crate::job::spawn::Plan;
use crate::job::{Listener, flag};
use crate::scope::borrowing::{AbortOnUnwind, unless_cancelled};
use crate::scope::split_job;
use crate::task::host::{self, Active, Host, Rules};
use crate::task::thread::{deferring, here};
use crate::task::{self, After, Home, Placement, Route, Running, route, trampoline};
use crate::{Block, CoroutineContext, Deferred, Failure, Job, Resumption, tokio_runtime};

/// How long a future that is dropped waits for its cleanup.
const CLEANUP_LIMIT: Duration = Duration::from_secs(3);
/// How often the waits of an abandoned cleanup are failed again.
const ABANDON_INTERVAL: Duration = Duration::from_millis(1);

/// It gives a `T`, and borrows as a `Captures` would. It is `Send` if that is.
#[must_use = "futures do nothing unless they are awaited"]
pub struct Polled<T, Captures> {
    /// `None` once it has given its result.
    root: Option<Deferred<T>>,
    runner: Runner,
    _captures: PhantomData<Captures>,
}

// SAFETY: if `Captures` is `Send`, the rules are those of a future that is. Between polls its
// coroutines then hold only what is `Send`, and none has left a value that is not.
unsafe impl<T, Captures: Send> Send for Polled<T, Captures> {}
// SAFETY: a shared one offers nothing.
unsafe impl<T, Captures: Sync> Sync for Polled<T, Captures> {}
/// What it points to is on the heap.
impl<T, Captures> Unpin for Polled<T, Captures> {}

/// The part that does not depend on types.
struct Runner {
    /// `None` while it is lent to the thread.
    active: Option<Active>,
    /// What can run next. Only the root is ever here before there is a home.
    next: Option<Resumption>,
    ready: VecDeque<Resumption>,
    /// The root's completion notifies the mailbox.
    is_listening: bool,
}

impl<T, Captures> Polled<T, Captures> {
    /// # Safety
    ///
    /// What `body` and its output borrow outlives `Captures`, or is `'static` unless it `borrows`. The
    /// body is `Send` if `Captures` is.
    #[inline(always)]
    #[track_caller]
    unsafe fn new(context: CoroutineContext, borrows: bool, body: impl Body<Output = T>) -> Self {
        // Should the probe ever fail, every future counts as `Send`, which is the safe side.
        let rules = Rules {
            is_send: is_send::<Captures>() || !is_send::<()>(),
            borrows,
        };
        let (context, parent) = split_job(context);
        let plan = Plan {
            context,
            parent: parent.as_ref(),
            placement: &Placement {
                route: Route::Host,
                is_awaited: false,
                host: None,
            },
            flags: flag::SCOPED | flag::DEFERRED,
            site: Location::caller(),
        };
        // SAFETY: it runs only in polls and in `drop`, which returns when it is complete unless it borrows
        // nothing. If this is leaked, it and its descendants never run again.
        let (root, next) = unsafe {
            let (job, resumption) = plan.create(body, false);
            (Some(Deferred::new(job)), resumption)
        };
        let active = Some(Active {
            rules,
            home: None,
            violation: None,
        });
        let runner = Runner {
            active,
            next,
            ready: VecDeque::new(),
            is_listening: false,
        };
        Self {
            root,
            runner,
            _captures: PhantomData,
        }
    }
}

pub(super) type NotSend = *const ();

/// Runs a block that may borrow. The future is `Send` if the block and `Marker` are.
#[inline(always)]
#[track_caller]
pub(super) fn borrowing<T, B: Block<T>, Marker>(block: B) -> Polled<T, (B, Marker)> {
    // SAFETY: the body is the block.
    unsafe { Polled::new(CoroutineContext::EMPTY, true, unless_cancelled(block)) }
}

/// Runs a block that borrows nothing, so its children on other dispatchers need no gate.
#[inline(always)]
#[track_caller]
pub(super) fn owning<T: 'static>(
    context: CoroutineContext,
    block: impl Block<T> + Send + 'static,
) -> Polled<T, ()> {
    // SAFETY: the body is the block, which is `Send` and `'static`.
    unsafe { Polled::new(context, false, unless_cancelled(block)) }
}

/// As [`owning`], in a future that is not `Send`.
#[inline(always)]
#[track_caller]
pub(super) fn owning_local<T: 'static>(block: impl Block<T> + 'static) -> Polled<T, NotSend> {
    // SAFETY: the body is the block, which is `'static`.
    unsafe { Polled::new(CoroutineContext::EMPTY, false, unless_cancelled(block)) }
}

impl<T, Captures> Future for Polled<T, Captures> {
    type Output = T;

    #[inline]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<T> {
        let this = self.get_mut();
        let root = this.root.as_ref().expect("polled after completion");
        std::task::ready!(this.runner.poll(root, is_send::<T>(), context.waker()));
        let root = this.root.take().expect("it was just there");
        task::with_running(|caller| caller.inherit_loans(root.coroutine()));
        Poll::Ready(
            root.into_result()
                .unwrap_or_else(|failure| failure.resume_unwind()),
        )
    }
}

impl<T, Captures> Drop for Polled<T, Captures> {
    #[inline]
    fn drop(&mut self) {
        if let Some(root) = &self.root {
            self.runner.cancel(root);
        }
    }
}

fn active_home() -> Option<Arc<Home>> {
    host::with_active(|active| active.home.clone())
}

impl Runner {
    /// Runs `code` as the future that this thread is polling.
    #[inline(always)]
    fn activated<R>(&mut self, code: impl FnOnce(&mut Self) -> R) -> R {
        let run = || {
            let guard = AbortOnUnwind;
            host::swap_active(&mut self.active);
            let result = code(self);
            host::swap_active(&mut self.active);
            std::mem::forget(guard);
            result
        };
        deferring(false, || {
            tokio_runtime::in_poll(|| trampoline::with_deferred(run))
        })
    }

    fn poll(&mut self, root: &Job, is_output_send: bool, waker: &Waker) -> Poll<()> {
        self.activated(|this| {
            here(|here| here.refill_budget());
            this.run_round();
            if let Some(home) = active_home() {
                this.settle_before_return(root, &home, is_output_send);
            }
            if let Some(violation) = host::with_active(|active| active.violation.take()) {
                root.fail(Failure::new(violation));
                this.finish(root);
            }
        });
        if root.is_completed() {
            self.close();
            return Poll::Ready(());
        }
        let home = self.active.as_ref().and_then(|active| active.home.as_ref());
        if let Some(home) = home.filter(|_| !std::mem::replace(&mut self.is_listening, true)) {
            drop(root.listen(Listener::Waker(home.mailbox.clone().into())));
        }
        let has_work = self.next.is_some() || !self.ready.is_empty();
        if has_work || !home.is_some_and(|it| it.mailbox.may_sleep(waker)) || root.is_completed() {
            waker.wake_by_ref();
        }
        Poll::Pending
    }

    /// Runs some coroutines, and stops early if the root yields. Returns whether it ran any.
    fn run_round(&mut self) -> bool {
        for runs in 0..ROUND {
            let Some(resumption) = self.take_next() else {
                return runs > 0;
            };
            if let Some(yielded) = run_hosted(resumption) {
                let is_alone = self
                    .take_next()
                    .map(|it| self.ready.push_front(it))
                    .is_none();
                if is_alone {
                    self.next = Some(yielded);
                    break;
                }
                self.ready.push_back(yielded);
            }
        }
        true
    }

    #[inline]
    fn take_next(&mut self) -> Option<Resumption> {
        host::with_active(|active| {
            if let Some(home) = active.home.as_ref().filter(|it| it.mailbox.has_mail()) {
                home.mailbox.collect(&mut self.ready);
            }
        });
        self.next.take().or_else(|| self.ready.pop_front())
    }

    /// Waits for the gated coroutines that are running, and has the values that are not `Send` taken.
    fn settle_before_return(&mut self, root: &Job, home: &Home, is_output_send: bool) {
        let host = home.as_host();
        loop {
            if host.has_runs_abroad() {
                self.block(Blocking::Call, home, || (!host.has_runs_abroad(), None));
            }
            if !host.rules.is_send {
                return;
            }
            let mut blocks = host.unsendable_blocks.lock().clone();
            blocks.extend(
                (!is_output_send && !root.is_completed()).then(|| root.coroutine().clone()),
            );
            let Some(block) = blocks.iter().find(|it| it.state.has(flag::RETURNED)) else {
                return;
            };
            if !block.state.has(flag::COMPLETED) {
                let site = block.site;
                return host::violate(format!(
                    "the block that was started at {site} holds a value that is not `Send` while it waits for its children"
                ));
            }
            if !self.run_round() {
                std::thread::yield_now();
            }
        }
    }

    /// Runs coroutines, and blocks the thread between them, until `check` gives true. That also gives the
    /// longest sleep.
    fn block(
        &mut self,
        kind: Blocking,
        home: &Home,
        mut check: impl FnMut() -> (bool, Option<Duration>),
    ) {
        EventLoop::run(kind, |event_loop| {
            let waker = Waker::from(here(|here| here.mailbox()));
            loop {
                let has_run = self.run_round() | event_loop.turn();
                let (is_done, limit) = check();
                if is_done {
                    return home.mailbox.awake();
                }
                if !has_run && home.mailbox.may_sleep(&waker) && event_loop.sleep(limit).is_err() {
                    event_loop.end_exclusion();
                }
            }
        });
    }

    #[cold]
    fn cancel(&mut self, root: &Job) {
        root.cancel_with(Failure::cancellation("its future was dropped"));
        self.activated(|this| this.finish(root));
        self.close();
    }

    /// Runs the cleanup of a root that is cancelled. If that takes too long, each of its waits fails.
    fn finish(&mut self, root: &Job) {
        // No coroutine is left for a later poll, so none can change thread.
        host::with_active(|active| active.rules.is_send = false);
        tokio_runtime::starting_cleanup(|| self.run_round());
        let home = active_home();
        if root.is_completed() && !home.is_some_and(|it| it.as_host().has_runs_abroad()) {
            return;
        }
        let (home, start, mut has_reported) = (host::active_home(), Instant::now(), false);
        let host = home.as_host();
        drop(root.listen(Listener::Waker(home.mailbox.clone().into())));
        // The scheduler that is about to be blocked may be keeping back a wake.
        for_each_job(root, host, route::wake);
        self.block(Blocking::Cleanup, &home, || {
            if root.is_completed() {
                return (!host.has_runs_abroad(), None);
            }
            if let Some(left) = CLEANUP_LIMIT.checked_sub(start.elapsed()) {
                return (false, Some(left));
            }
            if !std::mem::replace(&mut has_reported, true) {
                let site = root.coroutine().site;
                report(format_args!(
                    "the future from {site} was dropped, and its cleanup has not finished in {CLEANUP_LIMIT:?}. \
                     Its waits fail from now on"
                ));
            }
            for_each_job(root, host, |job| {
                job.state.set(state::ORPHANED);
                route::wake(job);
            });
            // What borrows nothing, and is stuck on another thread, can be left to it.
            let may_leave = !host.rules.borrows && start.elapsed() > 2 * CLEANUP_LIMIT;
            (may_leave, Some(ABANDON_INTERVAL))
        });
    }

    /// Fails the coroutines that others have sent to this future's dispatcher.
    #[inline]
    fn close(&mut self) {
        if let Some(home) = self.active.as_mut().and_then(|active| active.home.take()) {
            home.mailbox.set_open(false);
            home.mailbox.collect(&mut self.ready);
            home.mailbox.awake();
            let _outsiders = std::mem::take(&mut *home.as_host().outsiders.lock());
            self.ready.extend(self.next.take());
            self.ready.clear();
        }
    }
}

/// Runs a coroutine from a future's queue. Returns one of that future that can continue.
#[inline(always)]
fn run_hosted(mut resumption: Resumption) -> Option<Resumption> {
    match Running::behind(&mut resumption).map(|it| it.task.route) {
        Some(Route::Host) => {}
        Some(Route::Gated) => {
            return {
                task::send_through_gate(resumption);
                None
            };
        }
        _ => {
            return {
                contain(|| route::run_in_place(resumption));
                None
            };
        }
    }
    loop {
        resumption = match task::step(resumption) {
            After::Requeue(next) => return Some(next),
            after => route::follow_up(after)?,
        };
    }
}

/// Visits each job that a future waits for.
fn for_each_job(root: &Job, host: &Host, visit: impl Fn(&CoroutineRef)) {
    let outsiders = host.outsiders.lock().clone().into_iter();
    let mut pending: Vec<_> = outsiders
        .map(Job::from_coroutine)
        .chain([root.clone()])
        .collect();
    while let Some(job) = pending.pop() {
        visit(job.coroutine());
        pending.extend(job.children());
    }
}
