//! The tree of jobs: who waits for whom, who is cancelled with whom, and where a panic goes.

pub(crate) mod attaching;
pub(crate) mod budget;
mod cancellable;
pub(crate) mod cancellation;
mod children;
mod completable;
mod deferred;
mod delay;
mod handler;
mod listeners;
mod node;
pub(crate) mod spawn;
mod tree;
mod unfinished;
mod watch;

use std::fmt;
use std::mem::ManuallyDrop;
use std::task::Poll;

pub use cancellable::{CancellableContinuation, CancellationHooks, suspend_cancellable_coroutine};
pub use cancellation::{await_cancellation, ensure_active, is_active, yield_now};
pub use completable::{CompletableDeferred, CompletableJob};
pub use deferred::Deferred;
pub(crate) use deferred::failure_for_waiter;
pub use delay::{Interval, delay, delay_until, interval};
pub use handler::{CoroutineExceptionHandler, CoroutineName};
pub(crate) use listeners::Listener;
pub(crate) use watch::Watch;

use suspend_core::raw::{CoroutineRef, wait};

use crate::task::Running;
use crate::{Cont, Failure, Outcome, context_element, flag};
pub use budget::consume_budget;
use budget::first_poll;
use cancellation::check_before_wait;
use listeners::ListenerKey;

/// A handle to a coroutine's life: it can be cancelled, waited for and be a parent. Dropping the
/// handle does not affect a job that has started.
///
/// | State | `is_active` | `is_completed` | `is_cancelled` |
/// |---|---|---|---|
/// | lazy, not started | no | no | no |
/// | running, or waiting for its children | yes | no | no |
/// | cancelled or failed, cleaning up | no | no | yes |
/// | ended after that | no | yes | yes |
/// | ended normally | no | yes | no |
///
/// ```
/// # use suspend_runtime::prelude::*;
/// # #[suspend(blocking)] fn main() {
/// coroutine_scope(|scope| {
///     let job = scope.launch(|| await_cancellation().suspend);
///     assert!(job.is_active() && job.parent().as_ref() == Some(scope.job()));
///     assert_eq!(scope.job().children(), [job.clone()]);
///     job.cancel_with(Failure::cancellation("enough"));
///     job.join().suspend;
///     assert!(job.is_completed() && job.is_cancelled());
///     assert_eq!(job.failure().unwrap().message(), "enough");
/// })
/// .suspend;
/// # }
/// ```
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Job(ManuallyDrop<CoroutineRef>);
context_element!(Job);

/// The cancellation without a reason. It is shared, so that a `cancel` allocates nothing.
fn plain_cancellation() -> Failure {
    static CANCELLED: std::sync::LazyLock<Failure> =
        std::sync::LazyLock::new(|| Failure::cancellation("cancelled"));
    CANCELLED.clone()
}

impl Job {
    #[inline(always)]
    pub(crate) fn coroutine(&self) -> &CoroutineRef {
        &self.0
    }

    /// Whether it has started, and is neither complete nor cancelled.
    ///
    /// ```
    /// # use suspend_runtime::prelude::*;
    /// assert!(CompletableJob::new().is_active());
    /// ```
    #[inline]
    pub fn is_active(&self) -> bool {
        !self.has(flag::LAZY | flag::CANCELLED | flag::COMPLETED)
    }

    /// Whether it and all its children have ended, in whatever way.
    ///
    /// ```
    /// # use suspend_runtime::prelude::*;
    /// # #[suspend(blocking)] fn main() {
    /// # coroutine_scope(|scope| {
    /// let job = scope.launch(|| ());
    /// assert!(!job.is_completed());
    /// # }).suspend;
    /// # }
    /// ```
    #[inline]
    pub fn is_completed(&self) -> bool {
        self.has(flag::COMPLETED)
    }

    /// Whether it was cancelled or has failed. It may still be cleaning up.
    ///
    /// ```
    /// # use suspend_runtime::prelude::*;
    /// let job = CompletableJob::new();
    /// job.fail(Failure::new("broken"));
    /// assert!(job.is_cancelled());
    /// ```
    #[inline]
    pub fn is_cancelled(&self) -> bool {
        self.has(flag::CANCELLED)
    }

    /// Why it is cancelled: its first panic, or else its first cancellation.
    ///
    /// ```
    /// # use suspend_runtime::prelude::*;
    /// let job = CompletableJob::new();
    /// job.cancel();
    /// assert!(job.failure().unwrap().is_cancellation());
    /// ```
    #[inline]
    pub fn failure(&self) -> Option<Failure> {
        self.is_cancelled().then(|| self.lock().cause.clone())?
    }

    /// The job that waits for this one, until it is complete.
    ///
    /// ```
    /// # use suspend_runtime::prelude::*;
    /// # #[suspend(blocking)] fn main() {
    /// # coroutine_scope(|scope| {
    /// assert_eq!(scope.launch(|| ()).parent().as_ref(), Some(scope.job()));
    /// # }).suspend;
    /// # }
    /// ```
    pub fn parent(&self) -> Option<Job> {
        self.lock().parent.as_deref().cloned()
    }

    /// What [`coroutine_id`](crate::intrinsics::coroutine_id) returns in the job's body.
    ///
    /// ```
    /// # use suspend_runtime::{intrinsics::coroutine_id, prelude::*};
    /// # #[suspend(blocking)] fn main() {
    /// coroutine_scope(|scope| assert_eq!(scope.job().coroutine_id(), coroutine_id().suspend)).suspend;
    /// # }
    /// ```
    pub fn coroutine_id(&self) -> crate::CoroutineId {
        self.0.id()
    }

    /// The children that are not complete, oldest first. Once the body has ended, a lazy child that
    /// has not started may come later than its turn.
    ///
    /// ```
    /// # use suspend_runtime::prelude::*;
    /// # #[suspend(blocking)] fn main() {
    /// # coroutine_scope(|scope| {
    /// let job = scope.launch(|| ());
    /// assert_eq!(scope.job().children(), [job]);
    /// # }).suspend;
    /// # }
    /// ```
    pub fn children(&self) -> Vec<Job> {
        attaching::attach_if_running(self);
        self.children_without(flag::COMPLETED | flag::TETHER)
    }

    /// The children that have none of `flags`. One that is complete stays until it has told its listeners.
    pub(crate) fn children_without(&self, flags: u32) -> Vec<Job> {
        let mut children = Vec::new();
        self.lock().children().for_each(|child| {
            if !child.has(flags) {
                children.push(child.clone());
            }
        });
        children
    }

    /// Starts a [lazy](crate::CoroutineStart::Lazy) job. Returns false if it needed no start.
    ///
    /// ```
    /// # use suspend_runtime::prelude::*;
    /// # #[suspend(blocking)] fn main() {
    /// # coroutine_scope(|scope| {
    /// let job = scope.start(CoroutineStart::Lazy).launch(|| ());
    /// assert!(job.start() && !job.start());
    /// # }).suspend;
    /// # }
    /// ```
    #[inline]
    pub fn start(&self) -> bool {
        self.claim_lazy()
            .map(|resumption| resumption.dispatch())
            .is_some()
    }

    /// Cancels the job and its descendants. Each stops at its next cancellable call.
    ///
    /// ```
    /// # use suspend_runtime::prelude::*;
    /// # #[suspend(blocking)] fn main() {
    /// # coroutine_scope(|scope| {
    /// scope.launch(|| await_cancellation().suspend).cancel();
    /// # }).suspend;
    /// # }
    /// ```
    pub fn cancel(&self) {
        self.cancel_with(plain_cancellation());
    }

    /// As [`cancel`](Self::cancel), with the cancellation that they will see. A panic becomes the
    /// [`cause`](Failure::cause) of one.
    ///
    /// ```
    /// # use suspend_runtime::prelude::*;
    /// let job = CompletableJob::new();
    /// job.cancel_with(Failure::cancellation("shutting down"));
    /// assert_eq!(job.failure().unwrap().message(), "shutting down");
    /// ```
    pub fn cancel_with(&self, cause: Failure) {
        self.dismiss(cause.into_cancellation());
    }

    /// Cancels the children, and leaves this job able to have new ones.
    ///
    /// ```
    /// # use suspend_runtime::prelude::*;
    /// # #[suspend(blocking)] fn main() {
    /// coroutine_scope(|scope| {
    ///     scope.launch(|| await_cancellation().suspend);
    ///     scope.job().cancel_children();
    /// })
    /// .suspend;
    /// # }
    /// ```
    pub fn cancel_children(&self) {
        let cause = plain_cancellation();
        attaching::attach_if_running(self);
        for child in self.children_without(flag::TETHER) {
            child.cancel_with(cause.clone());
        }
        self.dismiss_former_children();
    }

    /// Suspends until the job is complete, and starts it if it is lazy. How it ended does not affect
    /// the caller. It is cancellable.
    ///
    /// ```
    /// # use suspend_runtime::prelude::*;
    /// # #[suspend(blocking)] fn main() {
    /// # coroutine_scope(|scope| {
    /// let job = scope.launch(|| yield_now().suspend);
    /// job.join().suspend;
    /// assert!(job.is_completed());
    /// # }).suspend;
    /// # }
    /// ```
    #[suspend_macro::suspends_by_hand]
    #[track_caller]
    pub fn join<'c, 's>(&'s self, cont: Cont<'c, (&'s (),)>) -> Outcome<'c, ()> {
        let mut watch = Watch::new(self);
        Running::calling(&cont);
        wait(cont, first_poll(), move |this| {
            check_before_wait(this)?;
            watch.poll(&Running::expect(this).direct_waker()).map(Ok)
        })
    }

    /// [`cancel`](Self::cancel), then [`join`](Self::join).
    ///
    /// ```
    /// # use suspend_runtime::prelude::*;
    /// # #[suspend(blocking)] fn main() {
    /// # coroutine_scope(|scope| {
    /// let job = scope.launch(|| await_cancellation().suspend);
    /// job.cancel_and_join().suspend;
    /// assert!(job.is_completed());
    /// # }).suspend;
    /// # }
    /// ```
    #[suspend_macro::suspends_by_hand]
    #[track_caller]
    pub fn cancel_and_join<'c, 's>(&'s self, cont: Cont<'c, (&'s (),)>) -> Outcome<'c, ()> {
        self.cancel();
        self.join(cont)
    }

    /// Has `handler` called with the job's [`failure`](Self::failure) when it completes, or now if
    /// it has. Handlers run in the order of registration, on whichever thread completes the job.
    ///
    /// ```
    /// # use suspend_runtime::prelude::*;
    /// let (sender, receiver) = std::sync::mpsc::channel();
    /// let job = CompletableJob::new();
    /// job.invoke_on_completion(|_| unreachable!()).dispose();
    /// job.invoke_on_completion(move |failure| sender.send(failure.is_some()).unwrap());
    /// job.cancel();
    /// assert_eq!(receiver.try_recv(), Ok(true));
    /// ```
    pub fn invoke_on_completion(
        &self,
        handler: impl FnOnce(Option<&Failure>) + Send + 'static,
    ) -> DisposableHandle {
        match self.listen(Listener::Handler(Box::new(handler))) {
            Ok(key) => DisposableHandle(Some((self.clone(), key))),
            Err(listener) => {
                listener.notify(self.failure().as_ref());
                DisposableHandle(None)
            }
        }
    }

    #[inline]
    pub(crate) fn poll_completed(&self) -> Poll<()> {
        if self.is_completed() {
            Poll::Ready(())
        } else {
            Poll::Pending
        }
    }

    /// Whether its body has started and not ended.
    pub(crate) fn has_running_body(&self) -> bool {
        !self.has(flag::BODILESS | flag::LAZY | flag::BODY_ENDED)
    }

    pub(crate) fn state_name(&self) -> &'static str {
        let state =
            (self.0.state).among(flag::LAZY | flag::CANCELLED | flag::BODY_ENDED | flag::COMPLETED);
        match (state & flag::COMPLETED != 0, state & flag::CANCELLED != 0) {
            (true, true) => "cancelled",
            (true, false) => "completed",
            (false, true) => "cancelling",
            _ if state & flag::LAZY != 0 => "new",
            _ if state & flag::BODY_ENDED != 0 => "completing",
            _ => "active",
        }
    }
}

impl From<&Job> for crate::CoroutineContext {
    fn from(job: &Job) -> Self {
        job.clone().into()
    }
}

impl fmt::Debug for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Job({})", self.state_name())
    }
}

/// Withdraws a handler given to [`Job::invoke_on_completion`]. Dropping it leaves the handler.
///
/// ```
/// # use suspend_runtime::prelude::*;
/// let job = CompletableJob::new();
/// let handle: suspend_runtime::DisposableHandle = job.invoke_on_completion(|_| println!("done"));
/// drop(handle);
/// job.complete();
/// ```
#[derive(Debug)]
pub struct DisposableHandle(Option<(Job, ListenerKey)>);

impl DisposableHandle {
    /// Drops the handler, unless it has run or is running.
    ///
    /// ```
    /// # use suspend_runtime::prelude::*;
    /// let job = CompletableJob::new();
    /// job.invoke_on_completion(|_| std::process::abort()).dispose();
    /// job.complete();
    /// ```
    pub fn dispose(self) {
        if let Some((job, key)) = self.0 {
            job.unlisten(key);
        }
    }
}
