//! The scopes for `'static` work.

use std::ops::Deref;
use std::sync::LazyLock;

use super::launcher::{Launcher, split_job};
use crate::{CompletableJob, CoroutineContext, Job};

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
