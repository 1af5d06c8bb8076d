//! The context elements that say who a coroutine is and where its unhandled panic goes.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use suspend_core::raw;

use super::Job;
use crate::{CoroutineContext, Failure, context_element};

/// A name for reports and dumps. Children inherit it.
///
/// ```
/// # use suspend_runtime::prelude::*;
/// assert_eq!(CoroutineName::new("importer").as_str(), "importer");
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct CoroutineName(Cow<'static, str>);
context_element!(CoroutineName);

impl CoroutineName {
    /// Makes a name from a literal or a `String`.
    ///
    /// ```
    /// # use suspend_runtime::prelude::*;
    /// let name = CoroutineName::new(format!("worker {}", 1));
    /// assert_eq!(name.to_string(), "worker 1");
    /// ```
    pub fn new(name: impl Into<Cow<'static, str>>) -> Self {
        Self(name.into())
    }

    /// The name as text.
    ///
    /// ```
    /// # use suspend_runtime::prelude::*;
    /// assert!(CoroutineName::new("worker 1").as_str().starts_with("worker"));
    /// ```
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for CoroutineName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Receives the panics that have no parent to go to: those of a supervisor's children, of root
/// coroutines, and of a `Deferred` among them that is dropped unread. Without one they are
/// [reported](crate::set_report_hook).
///
/// ```
/// # use suspend_runtime::prelude::*;
/// # #[suspend(blocking)] fn main() {
/// let (sender, failures) = std::sync::mpsc::channel();
/// let handler = CoroutineExceptionHandler::new(move |_context, failure| {
///     sender.send(failure.message().to_owned()).unwrap();
/// });
/// supervisor_scope(|scope| {
///     scope.with(handler).launch(|| panic!("lost the connection"));
/// })
/// .suspend;
/// assert_eq!(failures.try_recv().unwrap(), "lost the connection");
/// # }
/// ```
#[derive(Clone)]
pub struct CoroutineExceptionHandler(Arc<HandlerFn>);
context_element!(CoroutineExceptionHandler);

type HandlerFn = dyn Fn(&CoroutineContext, &Failure) + Send + Sync;

impl CoroutineExceptionHandler {
    /// `handler` gets the context of the coroutine that failed. It may be called on any thread.
    ///
    /// ```
    /// # use suspend_runtime::prelude::*;
    /// let handler = CoroutineExceptionHandler::new(|_, failure| eprintln!("{failure:#}"));
    /// let sessions = CoroutineScope::new(CompletableJob::supervisor() + handler);
    /// ```
    pub fn new(handler: impl Fn(&CoroutineContext, &Failure) + Send + Sync + 'static) -> Self {
        Self(Arc::new(handler))
    }
}

impl PartialEq for CoroutineExceptionHandler {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl fmt::Debug for CoroutineExceptionHandler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("CoroutineExceptionHandler")
    }
}

/// Gives `panic` to the job's handler, or reports it if there is none or that panics too.
pub(super) fn report(job: &Job, panic: &Failure) {
    let context = &job.0.context;
    if let Some(handler) = context.get::<CoroutineExceptionHandler>()
        && Failure::catch(|| handler.0(&job.0.full_context(), panic)).is_ok()
    {
        return;
    }
    match context.get::<CoroutineName>() {
        Some(name) => raw::report(format_args!("coroutine '{name}' failed: {panic:#}")),
        None => raw::report(format_args!("a coroutine failed: {panic:#}")),
    }
}
