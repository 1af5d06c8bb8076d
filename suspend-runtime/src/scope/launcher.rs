//! Starting children.

use std::fmt;
use std::marker::PhantomData;
use std::panic::Location;

use suspend_core::raw::Inherited;

use super::{Scope, coroutine_scope};
use crate::flag;
use crate::job::spawn::Plan;
use crate::task::thread::here;
use crate::task::{self, Placement, Route};
use crate::{
    Block, CoroutineContext, Deferred, Dispatchers, Job, Suspending, suspending, tokio_runtime,
};

/// When the body of a new coroutine starts.
///
/// ```
/// # use suspend_runtime::prelude::*;
/// # #[suspend(blocking)] fn main() {
/// coroutine_scope(|scope| {
///     let job = scope.start(CoroutineStart::Lazy).launch(|| ());
///     assert!(!job.is_active());
///     assert!(job.start());
/// })
/// .suspend;
/// # }
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum CoroutineStart {
    /// When its dispatcher gets to it, unless it is cancelled by then.
    #[default]
    Default,
    /// When it is started, joined or waited for. It is cancelled if its last handle is dropped
    /// before that, or if its parent has nothing else left to wait for.
    Lazy,
    /// When its dispatcher gets to it, even if it is cancelled by then.
    Atomic,
    /// Inside the call that launches it, even if it is cancelled. It then stays on that thread.
    Undispatched,
}

/// Starts children that may borrow for `'scope`. Every kind of scope dereferences to one.
///
/// A child's context is the scope's, plus what [`with`](Self::with) adds, plus a new job, plus
/// [`Dispatchers::Default`] if there is no dispatcher.
///
/// ```
/// # use suspend_runtime::prelude::*;
/// # #[suspend(blocking)] fn main() {
/// let mut squares = [1, 2, 3, 4];
/// coroutine_scope(|scope| {
///     let parallel = scope.with(Dispatchers::Default);
///     for number in &mut squares {
///         parallel.launch(move || *number *= *number);
///     }
/// })
/// .suspend;
/// assert_eq!(squares, [1, 4, 9, 16]);
/// # }
/// ```
#[derive(Clone)]
pub struct Launcher<'scope> {
    /// Has a dispatcher, and no job.
    pub(super) context: CoroutineContext,
    pub(super) placement: Placement,
    parent: Option<Job>,
    /// The borrowing scope, which has to wait for the children even if it is not their parent.
    lender: Lender,
    pub(super) start: CoroutineStart,
    _invariant: PhantomData<fn(&'scope ()) -> &'scope ()>,
}

#[derive(Clone)]
enum Lender {
    Nobody,
    Parent,
    Other(Job),
}

/// Separates the job, which becomes a parent, from the elements that are inherited.
#[inline]
pub(crate) fn split_job(context: CoroutineContext) -> (CoroutineContext, Option<Job>) {
    match context.get::<Job>() {
        Some(job) => (context.minus_key::<Job>(), Some(job.clone())),
        None => (context, None),
    }
}

impl Launcher<'static> {
    pub(super) fn owned(context: CoroutineContext, parent: Option<Job>) -> Self {
        Self::new(Placement::by(&context), context, parent, Lender::Nobody)
    }

    /// As [`spawn`](Self::spawn), but its panic goes only to the `Deferred`, and not to a parent.
    #[track_caller]
    pub(crate) fn spawn_unsupervised<T: Send + 'static>(
        &self,
        body: impl Block<T> + Send + 'static,
    ) -> Deferred<T> {
        self.spawn_anywhere(body, flag::SCOPED)
    }
}

impl<'scope> Launcher<'scope> {
    #[inline]
    fn new(
        mut placement: Placement,
        mut context: CoroutineContext,
        parent: Option<Job>,
        lender: Lender,
    ) -> Self {
        if placement.route == Route::Intercept && !context.has_interceptor() {
            context = context + Dispatchers::Default;
            placement = Placement::by(&context);
        }
        Self {
            context,
            placement,
            parent,
            lender,
            start: CoroutineStart::Default,
            _invariant: PhantomData,
        }
    }

    /// Only `open_scope` calls this, which sees to it that `'scope` lasts until `job` is complete.
    #[inline]
    pub(super) fn of_scope(context: CoroutineContext, placement: Placement, job: Job) -> Self {
        Self::new(placement, context, Some(job), Lender::Parent)
    }

    /// The scope that waits for the children, if that is not their parent.
    #[inline]
    pub(super) fn other_lender(&self) -> Option<&Job> {
        match &self.lender {
            Lender::Other(lender) => Some(lender),
            _ => None,
        }
    }

    pub(super) fn parent(&self) -> &Job {
        self.parent
            .as_ref()
            .expect("every scope but the global one has a job")
    }

    /// A launcher whose children also have these context elements.
    ///
    /// A [`Job`] among them becomes their parent. A borrowing scope then no longer cancels them or
    /// fails with them, but still waits for them.
    ///
    /// ```
    /// # use suspend_runtime::prelude::*;
    /// # #[suspend(blocking)] fn main() {
    /// # coroutine_scope(|scope| {
    /// scope.with(Dispatchers::Io + CoroutineName::new("backup")).launch(|| ());
    /// # }).suspend;
    /// # }
    /// ```
    #[must_use]
    pub fn with(&self, context: impl Into<CoroutineContext>) -> Self {
        let (context, job) = split_job(context.into());
        let lender = match (&self.lender, &job) {
            (Lender::Parent, Some(_)) => Lender::Other(self.parent().clone()),
            (lender, _) => lender.clone(),
        };
        let parent = job.or_else(|| self.parent.clone());
        let (context, placement, _) = self.placement.adding(&self.context, context);
        Self {
            start: self.start,
            ..Self::new(placement, context, parent, lender)
        }
    }

    /// A launcher whose children start in this way.
    ///
    /// ```
    /// # use suspend_runtime::prelude::*;
    /// # #[suspend(blocking)] fn main() {
    /// # coroutine_scope(|scope| {
    /// assert!(scope.start(CoroutineStart::Undispatched).launch(|| ()).is_completed());
    /// # }).suspend;
    /// # }
    /// ```
    #[must_use]
    pub fn start(&self, start: CoroutineStart) -> Self {
        Self {
            start,
            ..self.clone()
        }
    }

    /// A launcher whose children stay on the thread that launches them, and so need no `Send`.
    ///
    /// ```
    /// # use suspend_runtime::prelude::*;
    /// # #[suspend(blocking)] fn main() {
    /// let log = std::cell::RefCell::new(Vec::new());
    /// coroutine_scope(|scope| {
    ///     scope.local().launch(|| log.borrow_mut().push("child"));
    ///     log.borrow_mut().push("parent");
    /// })
    /// .suspend;
    /// assert_eq!(*log.borrow(), ["parent", "child"]);
    /// # }
    /// ```
    #[inline]
    pub fn local(&self) -> LocalLauncher<'_, 'scope> {
        LocalLauncher(self)
    }

    /// Starts a child. Its panic cancels its siblings and goes to the parent.
    ///
    /// # Panics
    ///
    /// If the child is local or undispatched, and so stays on this thread, but has a dispatcher with
    /// threads of ours while this thread is running no event loop.
    ///
    /// ```
    /// # use suspend_runtime::prelude::*;
    /// # #[suspend(blocking)] fn main() {
    /// # coroutine_scope(|scope| {
    /// scope.launch(|| println!("second"));
    /// println!("first");
    /// # }).suspend;
    /// # }
    /// ```
    #[inline]
    #[track_caller]
    pub fn launch(&self, body: impl Block<()> + Send + 'scope) -> Job {
        self.launch_anywhere(body)
    }

    /// As [`launch`](Self::launch), for a child with a value. Kotlin calls it `async`.
    ///
    /// ```
    /// # use suspend_runtime::prelude::*;
    /// # #[suspend(blocking)] fn main() {
    /// # coroutine_scope(|scope| {
    /// assert_eq!(scope.spawn(|| 6 * 7).wait().suspend, 42);
    /// # }).suspend;
    /// # }
    /// ```
    #[inline]
    #[track_caller]
    pub fn spawn<T: Send + 'scope>(&self, body: impl Block<T> + Send + 'scope) -> Deferred<T> {
        self.spawn_anywhere(body, 0)
    }

    /// Short for `local().spawn(body)`.
    ///
    /// ```
    /// # use suspend_runtime::prelude::*;
    /// # #[suspend(blocking)] fn main() {
    /// # coroutine_scope(|scope| {
    /// assert_eq!(*scope.spawn_local(|| std::rc::Rc::new(1)).wait().suspend, 1);
    /// # }).suspend;
    /// # }
    /// ```
    #[track_caller]
    pub fn spawn_local<T: 'scope>(&self, body: impl Block<T> + 'scope) -> Deferred<T> {
        self.spawn_here(body)
    }

    /// Starts a child that has a scope of its own, as each has in Kotlin. What it launches there are its
    /// children, which are cancelled with it. What it launches in the outer scope are its siblings.
    ///
    /// ```
    /// # use suspend_runtime::prelude::*;
    /// # #[suspend(blocking)] fn main() {
    /// coroutine_scope(|scope| {
    ///     let request = scope.launch_scope(|scope| {
    ///         scope.launch(|| await_cancellation().suspend);
    ///     });
    ///     yield_now().suspend;
    ///     request.cancel();
    /// })
    /// .suspend;
    /// # }
    /// ```
    #[track_caller]
    pub fn launch_scope(
        &self,
        block: Suspending<impl for<'own> FnOnce(&'own Scope<'own, 'scope>) + Send + 'scope>,
    ) -> Job {
        self.launch(suspending!(move || coroutine_scope(block).suspend))
    }

    /// As [`launch_scope`](Self::launch_scope), for a child with a value.
    ///
    /// ```
    /// # use suspend_runtime::prelude::*;
    /// # #[suspend(blocking)] fn main() {
    /// # coroutine_scope(|scope| {
    /// let sum = scope.spawn_scope(|scope| scope.spawn(|| 20).wait().suspend + 22);
    /// assert_eq!(sum.wait().suspend, 42);
    /// # }).suspend;
    /// # }
    /// ```
    #[track_caller]
    pub fn spawn_scope<T: Send + 'scope>(
        &self,
        block: Suspending<impl for<'own> FnOnce(&'own Scope<'own, 'scope>) -> T + Send + 'scope>,
    ) -> Deferred<T> {
        self.spawn(suspending!(move || coroutine_scope(block).suspend))
    }

    #[inline]
    #[track_caller]
    fn check_can_stay(&self) {
        let is_in_poll = || task::with_running(|it| it.task().route) == Some(Route::Host);
        let needs_loop = match self.placement.route {
            Route::Home | Route::Pool => true,
            Route::Gated => is_in_poll(),
            Route::Intercept => crate::dispatch::needs_event_loop(&self.context),
            Route::Ticked | Route::Host => false,
        };
        assert!(
            !needs_loop || here(|here| here.loops()) > 0,
            "a local or undispatched coroutine stays on this thread, which is running no event loop"
        );
    }

    /// Panics unless a local child can stay with the coroutine that launches it. Pins that coroutine if the
    /// child is not `Send`.
    #[track_caller]
    pub(super) fn prepare_to_stay(&self, is_block_send: bool, is_value_send: bool) {
        self.check_can_stay();
        if !(is_block_send && is_value_send) {
            task::host::check_may_hold_unsendable(&self.placement);
        }
        if !is_block_send {
            let scope = (self.parent.as_ref()).filter(|_| matches!(self.lender, Lender::Parent));
            task::pin_lender(scope.map(Job::coroutine));
        }
    }

    #[inline]
    #[track_caller]
    pub(super) fn plan(&self, flags: u32) -> Plan<'_> {
        let start = match self.start {
            CoroutineStart::Default => 0,
            CoroutineStart::Lazy => flag::LAZY,
            CoroutineStart::Atomic => flag::ATOMIC,
            CoroutineStart::Undispatched => {
                self.check_can_stay();
                flag::ATOMIC
            }
        };
        let stays = self.placement.is_awaited || self.placement.route == Route::Host;
        let with_runtime = (!stays).then(|| tokio_runtime::added_to(&self.context));
        let context = match (with_runtime.flatten(), &self.lender, &self.parent) {
            (Some(context), ..) => context.into(),
            // A `Deferred` usually outlives the job, which would have to count the context after all.
            (_, Lender::Parent, Some(scope))
                if flags & flag::DEFERRED == 0
                    && scope.coroutine().context.ptr_eq(&self.context) =>
            {
                Inherited::Lent(&scope.coroutine().context)
            }
            _ => self.context.clone().into(),
        };
        Plan {
            context,
            parent: self.parent.as_ref(),
            placement: &self.placement,
            flags: flags | start,
            site: Location::caller(),
        }
    }
}

impl fmt::Debug for Launcher<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Launcher")
            .field("context", &self.context)
            .field("parent", &self.parent)
            .field("start", &self.start)
            .finish()
    }
}

/// What [`Launcher::local`] returns. Call `with` and `start` before `local`.
///
/// ```
/// # use suspend_runtime::prelude::*;
/// # #[suspend(blocking)] fn main() {
/// # coroutine_scope(|scope| {
/// scope.with(CoroutineName::new("view")).local().launch(|| ());
/// # }).suspend;
/// # }
/// ```
#[derive(Clone, Copy, Debug)]
pub struct LocalLauncher<'a, 'scope>(&'a Launcher<'scope>);

impl<'scope> LocalLauncher<'_, 'scope> {
    /// As [`Launcher::launch`], on this thread.
    ///
    /// ```
    /// # use suspend_runtime::prelude::*;
    /// # #[suspend(blocking)] fn main() {
    /// # coroutine_scope(|scope| {
    /// let shared = std::rc::Rc::new(1);
    /// scope.local().launch(move || println!("{shared}"));
    /// # }).suspend;
    /// # }
    /// ```
    #[inline]
    #[track_caller]
    pub fn launch(self, body: impl Block<()> + 'scope) -> Job {
        self.0.launch_here(body)
    }

    /// As [`Launcher::spawn`], on this thread.
    ///
    /// ```
    /// # use suspend_runtime::prelude::*;
    /// # #[suspend(blocking)] fn main() {
    /// # coroutine_scope(|scope| {
    /// assert_eq!(*scope.local().spawn(|| std::rc::Rc::new(1)).wait().suspend, 1);
    /// # }).suspend;
    /// # }
    /// ```
    #[inline]
    #[track_caller]
    pub fn spawn<T: 'scope>(self, body: impl Block<T> + 'scope) -> Deferred<T> {
        self.0.spawn_here(body)
    }
}
