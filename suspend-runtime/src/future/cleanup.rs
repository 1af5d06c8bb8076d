//! The cleanup of a future's coroutines, once that is dropped or has failed.
//!
//! What need not wait runs at once. The rest continues on another thread if the future is `Send` and
//! borrows nothing, and otherwise blocks this one.

use std::marker::PhantomData;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use suspend_core::raw::{CoroutineRef, report, state};

use super::polled::NotSend;
use super::runner::{Runner, active_home};
use crate::event_loop::Blocking;
use crate::job::Listener;
use crate::task::exit::Cleanup;
use crate::task::host::{self, Host};
use crate::task::route;
use crate::time::{Instant, VirtualClock};
use crate::{Dispatchers, Failure, GlobalScope, Job, suspending, tokio_runtime};

/// How long a future that is dropped waits for its cleanup.
const CLEANUP_LIMIT: Duration = Duration::from_secs(3);
/// How often the waits of an abandoned cleanup are failed again.
const ABANDON_INTERVAL: Duration = Duration::from_millis(1);
/// After this many rounds, a cleanup that keeps yielding counts as one that waits.
const PROMPT_ROUNDS: usize = 1024;

impl Runner {
    /// Cancels the root. If its cleanup is pending, the caller has to have that
    /// [finish elsewhere](Self::finish_elsewhere).
    #[cold]
    pub fn cancel(&mut self, root: &Job, is_output_send: bool) -> Poll<()> {
        root.cancel_with(Failure::cancellation("its future was dropped"));
        std::task::ready!(self.activated(|this| {
            if this.run_until_it_can_leave(root, is_output_send) {
                return Poll::Pending;
            }
            this.finish(root);
            Poll::Ready(())
        }));
        self.close();
        Poll::Ready(())
    }

    /// Returns whether the cleanup is waiting, and another thread may take it over.
    fn run_until_it_can_leave(&mut self, root: &Job, is_output_send: bool) -> bool {
        let rules = host::with_active(|active| active.rules);
        // Virtual time passes only while its own thread waits.
        if !rules.is_send || rules.borrows || VirtualClock::current().is_some() {
            return false;
        }
        tokio_runtime::starting_cleanup(|| {
            _ = (0..PROMPT_ROUNDS).all(|_| self.run_round());
            if let Some(home) = active_home() {
                self.settle_before_return(root, &home, is_output_send);
            }
        });
        host::with_active(|active| active.violation.take()).is_none() && !root.is_completed()
    }

    /// Has a thread of `Default` run the rest of the cleanup. The end of the program waits for that.
    pub fn finish_elsewhere(self, root: Job) {
        let (runner, in_progress) = (self, Cleanup::begin());
        GlobalScope
            .with(Dispatchers::Default)
            .launch(suspending!(move || {
                Remainder::new(runner, root).await;
                drop(in_progress);
            }));
    }

    /// Runs the cleanup of a root that is cancelled. If that takes too long, each of its waits fails.
    pub fn finish(&mut self, root: &Job) {
        // No coroutine is left for a later poll, so none can change thread.
        host::with_active(|active| active.rules.is_send = false);
        tokio_runtime::starting_cleanup(|| self.run_round());
        let home = active_home();
        if root.is_completed() && !home.is_some_and(|it| it.as_host().has_gated_runs()) {
            return;
        }
        let (home, start, mut has_reported) = (host::active_home(), Instant::now(), false);
        let host = home.as_host();
        drop(root.listen(Listener::Waker(home.mailbox.clone().into())));
        // tokio's scheduler defers the wake of a future that has yielded, and is about to be blocked.
        for_each_job(root, host, route::wake);
        self.block(Blocking::Cleanup, &home, || {
            if root.is_completed() {
                return (!host.has_gated_runs(), None);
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
            // If the future borrows nothing, a coroutine that is stuck on another thread can be left running
            // there.
            let may_leave = !host.borrows && start.elapsed() > 2 * CLEANUP_LIMIT;
            (may_leave, Some(ABANDON_INTERVAL))
        });
    }
}

/// The rest of a cleanup. It is not `Send`, which keeps whoever awaits it on one thread. So its coroutines
/// may hold anything.
struct Remainder {
    runner: Runner,
    root: Job,
    _stays: PhantomData<NotSend>,
}

impl Remainder {
    fn new(mut runner: Runner, root: Job) -> Self {
        if let Some(active) = &mut runner.active {
            active.rules.is_send = false;
        }
        Self {
            runner,
            root,
            _stays: PhantomData,
        }
    }
}

impl Future for Remainder {
    type Output = ();

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        let Self { runner, root, .. } = self.get_mut();
        runner.poll(root, false, context.waker()).map(drop)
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
