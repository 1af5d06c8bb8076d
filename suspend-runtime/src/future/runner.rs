//! The polls of a future that is the home of coroutines.

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::{Poll, Waker};
use std::time::Duration;

use suspend_core::raw::{contain, report};

use crate::event_loop::{Blocking, EventLoop, ROUND};
use crate::flag;
use crate::job::Listener;
use crate::scope::blocking::AbortOnUnwind;
use crate::task::host::{self, FutureRules, PolledFuture};
use crate::task::thread::{deferring, here};
use crate::task::{self, After, Home, Route, Running, route, trampoline};
use crate::time::Instant;
use crate::{Failure, Job, Resumption, tokio_runtime};

/// How long a poll waits for a child on another dispatcher before it says so.
const BLOCKED_POLL_PATIENCE: Duration = Duration::from_secs(3);

/// The part of a future that does not depend on types.
#[derive(Default)]
pub(super) struct Runner {
    /// The state of this future. During a poll it is exchanged with the thread's, which is that of the outer
    /// future, if any.
    pub active: Option<PolledFuture>,
    /// What can run next. Only the root is ever here before there is a home.
    next: Option<Resumption>,
    ready: VecDeque<Resumption>,
    /// The root's completion notifies the mailbox.
    is_listening: bool,
}

pub(super) fn active_home() -> Option<Arc<Home>> {
    host::with_active(|active| active.home.clone())
}

fn is_violated() -> bool {
    host::with_active(|active| active.violation.is_some())
}

impl Runner {
    #[inline(always)]
    pub fn new(rules: FutureRules, root: Option<Resumption>) -> Self {
        let active = PolledFuture {
            rules,
            home: None,
            violation: None,
        };
        Self {
            active: Some(active),
            next: root,
            ready: VecDeque::new(),
            is_listening: false,
        }
    }

    /// Runs `code` as the future that this thread is polling.
    #[inline(always)]
    pub fn activated<R>(&mut self, code: impl FnOnce(&mut Self) -> R) -> R {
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

    /// Ready when the root is complete. If the root has succeeded although a coroutine broke the future's
    /// rules, this gives the failure.
    pub fn poll(
        &mut self,
        root: &Job,
        is_output_send: bool,
        waker: &Waker,
    ) -> Poll<Option<Failure>> {
        // The last poll's waker is void, and the mailbox would wake it if this one differs.
        if let Some(home) = self.active.as_ref().and_then(|active| active.home.as_ref()) {
            home.mailbox.awake();
        }
        let violation = self.activated(|this| {
            here(|here| here.refill_budget());
            this.run_round();
            if let Some(home) = active_home() {
                this.settle_before_return(root, &home, is_output_send);
            }
            let violation = Failure::new(host::with_active(|active| active.violation.take())?);
            root.fail(violation.clone());
            this.finish(root);
            root.failure().is_none().then_some(violation)
        });
        if root.is_completed() {
            self.close();
            return Poll::Ready(violation);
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
    pub fn run_round(&mut self) -> bool {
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

    /// The next coroutine to run. After a violation there is none, so that the offender does not continue.
    #[inline]
    fn take_next(&mut self) -> Option<Resumption> {
        host::with_active(|active| {
            if let Some(home) = active.home.as_ref().filter(|it| it.mailbox.has_mail()) {
                home.mailbox.collect(&mut self.ready);
            }
            active.violation.is_none().then_some(())
        })?;
        self.next.take().or_else(|| self.ready.pop_front())
    }

    /// Waits for the gated coroutines that are running, and has the values that are not `Send` taken.
    /// It stops at a violation, after which the caller has to [`finish`](Self::finish).
    pub fn settle_before_return(&mut self, root: &Job, home: &Home, is_output_send: bool) {
        let host = home.as_host();
        loop {
            if host.has_gated_runs() {
                let mut report_at = Some(Instant::now() + BLOCKED_POLL_PATIENCE);
                let is_done = || {
                    let is_done = !host.has_gated_runs() || is_violated();
                    if !is_done && report_at.take_if(|it| *it <= Instant::now()).is_some() {
                        report_blocked_poll(root);
                    }
                    (
                        is_done,
                        report_at.map(|it| it.saturating_duration_since(Instant::now())),
                    )
                };
                self.block(Blocking::Call, home, is_done);
            }
            if is_violated() || !host::with_active(|active| active.rules.is_send) {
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

    /// Runs coroutines, and sleeps between them, until `check` gives true. `check` also gives the longest time
    /// to sleep.
    pub fn block(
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

    /// Fails the coroutines that others have sent to this future's dispatcher.
    #[inline]
    pub fn close(&mut self) {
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
    match Running::behind(&mut resumption).map(|it| it.task().route) {
        Some(Route::Host) => {}
        Some(Route::Gated) => {
            task::send_through_gate(resumption);
            return None;
        }
        _ => {
            contain(|| route::run_in_place(resumption));
            return None;
        }
    }
    loop {
        resumption = match task::run_once(resumption) {
            After::Requeue(next) => return Some(next),
            after => route::follow_up(after)?,
        };
    }
}

#[cold]
fn report_blocked_poll(root: &Job) {
    let site = root.coroutine().site;
    report(format_args!(
        "the future from {site} borrows, so its poll waits for its child on another dispatcher, and has for \
         {BLOCKED_POLL_PATIENCE:?}. Nothing else in its task runs meanwhile. If the child needs that, give the \
         function only owned arguments"
    ));
}
