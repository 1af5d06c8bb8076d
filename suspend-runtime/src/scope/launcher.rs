//! Starting children.

use std::borrow::Borrow;
use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;
use std::panic::Location;
use std::sync::LazyLock;

use crate::coroutine::{Call, Current, Here, state};
use crate::job::flag;
use crate::job::spawn::{INHERITED_FLAGS, Plan, check_start, dispatch_flags};
use crate::{Block, CompletableJob, CoroutineContext, Deferred, Dispatchers, Job, Resumption};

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
    context: CoroutineContext,
    dispatch_flags: u32,
    parent: Option<Job>,
    /// The borrowing scope, which has to wait for the children even if it is not their parent.
    lender: Lender,
    start: CoroutineStart,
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
pub(super) fn split_job(context: CoroutineContext) -> (CoroutineContext, Option<Job>) {
    match context.get::<Job>() {
        Some(job) => (context.minus_key::<Job>(), Some(job.clone())),
        None => (context, None),
    }
}

impl Launcher<'static> {
    fn owned(context: CoroutineContext, parent: Option<Job>) -> Self {
        Self::new(context, 0, parent, Lender::Nobody)
    }
}

impl<'scope> Launcher<'scope> {
    fn new(
        mut context: CoroutineContext,
        inherited: u32,
        parent: Option<Job>,
        lender: Lender,
    ) -> Self {
        if !context.has_interceptor() {
            context = context + Dispatchers::Default;
        }
        let flags = dispatch_flags(&context, inherited);
        Self::with_flags(context, flags, parent, lender)
    }

    #[inline]
    fn with_flags(
        context: CoroutineContext,
        dispatch_flags: u32,
        parent: Option<Job>,
        lender: Lender,
    ) -> Self {
        Self {
            dispatch_flags,
            context,
            parent,
            lender,
            start: CoroutineStart::Default,
            _invariant: PhantomData,
        }
    }

    /// # Safety
    ///
    /// Whatever outlives `'scope` stays valid until `job` is complete, and the launcher and its
    /// copies are used only by the job's body and by what they launch.
    #[inline]
    pub(super) unsafe fn borrowing(job: &Job) -> Self {
        let (context, parent) = (job.coroutine().context.clone(), Some(job.clone()));
        match job.coroutine().state.among(INHERITED_FLAGS) {
            0 => Self::new(context, 0, parent, Lender::Parent),
            flags => Self::with_flags(context, flags, parent, Lender::Parent),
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
        Self {
            start: self.start,
            ..Self::new(&self.context + context, self.dispatch_flags, parent, lender)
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
        // SAFETY: the body is `Send` and returns `()`.
        unsafe { self.create(body, 0, false, |job| job) }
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
        // SAFETY: the body and its value are `Send`, and this is the job's only `Deferred`.
        unsafe { self.create(body, flag::DEFERRED, false, |job| Deferred::new(job)) }
    }

    /// # Safety
    ///
    /// As for `Plan::create`, but for the lifetime, which `'scope` answers. `handle` must not panic.
    #[inline]
    #[track_caller]
    unsafe fn create<T: 'scope, H: Borrow<Job>>(
        &self,
        closure: impl Block<T> + 'scope,
        flags: u32,
        local: bool,
        handle: impl FnOnce(Job) -> H,
    ) -> H {
        let plan = self.plan(flags, local);
        let body = Call {
            closure: closure.into_suspending(),
            prepare: |this: Current<'_>| check_start(this),
        };
        // SAFETY: the lender is the job's parent, or is tied to it before it can start or this
        // returns. Until then the lender is kept open by whoever is using this launcher.
        let (job, resumption) = unsafe { plan.create(body, local) };
        let handle = handle(job);
        self.begin(handle.borrow(), resumption);
        handle
    }

    #[inline]
    #[track_caller]
    fn plan(&self, flags: u32, local: bool) -> Plan<'_> {
        let stays_here = local || self.start == CoroutineStart::Undispatched;
        assert!(
            !stays_here
                || self.dispatch_flags & state::QUEUES_AT_HOME == 0
                || Here::get().loops() > 0,
            "a local or undispatched coroutine stays on this thread, which is running no event loop"
        );
        let start = match self.start {
            CoroutineStart::Default => 0,
            CoroutineStart::Lazy => flag::LAZY,
            CoroutineStart::Atomic | CoroutineStart::Undispatched => flag::ATOMIC,
        };
        let context = match self.parent.as_ref().map(Job::coroutine) {
            Some(parent) if parent.context.ptr_eq(&self.context) => parent.bequeath_context(),
            _ => self.context.clone(),
        };
        Plan {
            context,
            parent: self.parent.as_ref(),
            flags: flags | start | self.dispatch_flags,
            site: Location::caller(),
        }
    }

    fn begin(&self, job: &Job, resumption: Option<Resumption>) {
        if let Lender::Other(lender) = &self.lender {
            lender.tether().tie(job);
        }
        match resumption {
            Some(resumption) if self.start == CoroutineStart::Undispatched => resumption.run(),
            // The launcher keeps the dispatcher alive, which saves the coroutine a count.
            Some(resumption) => match self.context.interceptor() {
                Some(builtin) if self.dispatch_flags != 0 => builtin.intercept(resumption),
                _ => resumption.dispatch(),
            },
            None => {}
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
        // SAFETY: it is local, and returns `()`.
        unsafe { self.0.create(body, 0, true, |job| job) }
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
        // SAFETY: it is local, and this is the job's only `Deferred`.
        unsafe {
            self.0
                .create(body, flag::DEFERRED, true, |job| Deferred::new(job))
        }
    }
}

/// An owned scope for `'static` work, such as that of a service or a window. Clones share it.
///
/// Dropping it leaves the children running; call [`cancel`](Self::cancel) to stop them.
///
/// ```
/// # use suspend_runtime::prelude::*;
/// # #[suspend(blocking)] fn main() {
/// let service = CoroutineScope::new(CoroutineName::new("service"));
/// service.launch(|| await_cancellation().suspend);
/// service.cancel();
/// service.job().join().suspend;
/// # }
/// ```
#[derive(Clone, Debug)]
pub struct CoroutineScope(Launcher<'static>);

impl CoroutineScope {
    /// The job in `context`, or else a new one, is the parent of the children.
    ///
    /// ```
    /// # use suspend_runtime::prelude::*;
    /// let parent = CompletableJob::new();
    /// assert_eq!(*CoroutineScope::new(&parent).job(), *parent);
    /// ```
    #[track_caller]
    pub fn new(context: impl Into<CoroutineContext>) -> Self {
        let (context, job) = split_job(context.into());
        let job = match job {
            Some(job) => job,
            None => Job::clone(&CompletableJob::new()),
        };
        Self(Launcher::owned(context, Some(job)))
    }

    /// The parent of the children.
    ///
    /// ```
    /// # use suspend_runtime::prelude::*;
    /// assert!(CoroutineScope::new(Dispatchers::Io).job().children().is_empty());
    /// ```
    pub fn job(&self) -> &Job {
        self.0.parent()
    }

    /// Cancels the children, and any that are launched later.
    ///
    /// ```
    /// # use suspend_runtime::prelude::*;
    /// let scope = CoroutineScope::new(Dispatchers::Default);
    /// scope.cancel();
    /// assert!(scope.launch(|| ()).is_cancelled());
    /// ```
    pub fn cancel(&self) {
        self.job().cancel();
    }
}

impl Deref for CoroutineScope {
    type Target = Launcher<'static>;

    fn deref(&self) -> &Launcher<'static> {
        &self.0
    }
}

/// Launches coroutines without a parent. Nothing waits for them, not even the end of the program.
///
/// ```
/// # use suspend_runtime::prelude::*;
/// # #[suspend(blocking)] fn main() {
/// assert_eq!(GlobalScope.spawn(|| 1).wait().suspend, 1);
/// # }
/// ```
#[derive(Clone, Copy, Debug)]
pub struct GlobalScope;

impl Deref for GlobalScope {
    type Target = Launcher<'static>;

    fn deref(&self) -> &Launcher<'static> {
        static GLOBAL: LazyLock<Launcher<'static>> =
            LazyLock::new(|| Launcher::owned(CoroutineContext::EMPTY, None));
        &GLOBAL
    }
}
