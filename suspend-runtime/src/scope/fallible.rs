//! A scope for children that return errors.

use std::fmt;
use std::marker::PhantomData;

use crate::intrinsics::catching_any;
use crate::sync::Mutex;
use crate::{
    Block, CoroutineContext, Deferred, Failure, Job, Launcher, Scope, Suspending, coroutine_scope,
    or_fail, suspend, suspending,
};

/// What the block of [`try_scope`] launches its children with. They return a `Result`, and the
/// handle of each stands for its `Ok` value.
///
/// ```
/// # use suspend_runtime::prelude::*;
/// # #[suspend(blocking)] fn main() {
/// let result = try_scope(|scope| {
///     let scope: TryScope<'_, '_, &str> = scope;
///     scope.launch(|| Err("refused"));
///     Ok(())
/// })
/// .suspend;
/// assert_eq!(result, Err("refused"));
/// # }
/// ```
pub struct TryScope<'scope, 'env: 'scope, E> {
    launcher: Launcher<'scope>,
    errors: Errors<'scope, E>,
    _invariant: PhantomData<fn(&'env ()) -> &'env ()>,
}

struct Errors<'scope, E> {
    first: &'scope Mutex<Option<E>>,
    scope: &'scope Job,
}

impl<E> Errors<'_, E> {
    /// Keeps the first error, and turns any into a cancellation of the whole scope.
    fn check<T>(self, result: Result<T, E>) -> Result<T, Failure> {
        result.map_err(|error| {
            let mut error = Some(error);
            let mut first = self.first.lock();
            *first = first.take().or_else(|| error.take());
            drop(first);
            let cause = Failure::cancellation("an error ended the scope");
            self.scope.cancel_with(cause.clone());
            cause
        })
    }
}

#[suspend(crate = crate)]
fn run_checked<T, E>(errors: Errors<'_, E>, body: impl Block<Result<T, E>>) -> T {
    let result = body.into_suspending().call_once(()).suspend;
    or_fail(errors.check(result)).suspend
}

impl<'scope, E> TryScope<'scope, '_, E> {
    fn new(scope: &'scope Scope<'scope, '_>, first: &'scope Mutex<Option<E>>) -> Self {
        Self {
            launcher: Launcher::clone(scope),
            errors: Errors {
                first,
                scope: scope.job(),
            },
            _invariant: PhantomData,
        }
    }

    /// The job of the block, and the parent of its children.
    ///
    /// ```
    /// # use suspend_runtime::prelude::*;
    /// # #[suspend(blocking)] fn main() {
    /// let result = try_scope(|scope| {
    ///     assert!(scope.job().is_active());
    ///     scope.launch(|| Err("refused"));
    ///     Ok(())
    /// })
    /// .suspend;
    /// assert_eq!(result, Err("refused"));
    /// # }
    /// ```
    pub fn job(&self) -> &Job {
        self.errors.scope
    }

    /// See [`Launcher::with`].
    ///
    /// ```
    /// # use suspend_runtime::prelude::*;
    /// # #[suspend(blocking)] fn main() {
    /// let result = try_scope(|scope| {
    ///     scope.with(Dispatchers::Io).launch(|| Err("refused"));
    ///     Ok(())
    /// })
    /// .suspend;
    /// assert_eq!(result, Err("refused"));
    /// # }
    /// ```
    #[must_use]
    pub fn with(&self, context: impl Into<CoroutineContext>) -> Self {
        Self {
            launcher: self.launcher.with(context),
            ..*self
        }
    }

    /// Starts a child whose error ends the scope.
    ///
    /// ```
    /// # use suspend_runtime::prelude::*;
    /// # #[suspend(blocking)] fn main() {
    /// let result = try_scope(|scope| {
    ///     scope.launch(|| Err("refused"));
    ///     await_cancellation().suspend;
    ///     Ok(())
    /// })
    /// .suspend;
    /// assert_eq!(result, Err("refused"));
    /// # }
    /// ```
    #[track_caller]
    pub fn launch(&self, body: impl Block<Result<(), E>> + Send + 'scope) -> Job
    where
        E: Send,
    {
        let errors = self.errors;
        self.launcher
            .launch(suspending!(move || run_checked(errors, body).suspend))
    }

    /// As [`launch`](Self::launch), for a child with a value.
    ///
    /// ```
    /// # use suspend_runtime::prelude::*;
    /// # #[suspend(blocking)] fn main() {
    /// let result = try_scope(|scope| {
    ///     assert_eq!(scope.spawn(|| Ok(1)).wait().suspend, 1);
    ///     scope.spawn(|| Err::<u8, _>("refused"));
    ///     Ok(())
    /// })
    /// .suspend;
    /// assert_eq!(result, Err("refused"));
    /// # }
    /// ```
    #[track_caller]
    pub fn spawn<T: Send + 'scope>(
        &self,
        body: impl Block<Result<T, E>> + Send + 'scope,
    ) -> Deferred<T>
    where
        E: Send,
    {
        let errors = self.errors;
        self.launcher
            .spawn(suspending!(move || run_checked(errors, body).suspend))
    }

    /// As [`spawn`](Self::spawn), on this thread, so that the child needs no `Send`.
    ///
    /// ```
    /// # use suspend_runtime::prelude::*;
    /// # #[suspend(blocking)] fn main() {
    /// let result = try_scope(|scope| {
    ///     let shared = std::rc::Rc::new("refused");
    ///     scope.spawn_local(move || Err::<(), _>(*shared));
    ///     Ok(())
    /// })
    /// .suspend;
    /// assert_eq!(result, Err("refused"));
    /// # }
    /// ```
    #[track_caller]
    pub fn spawn_local<T: 'scope>(&self, body: impl Block<Result<T, E>> + 'scope) -> Deferred<T> {
        let errors = self.errors;
        self.launcher
            .local()
            .spawn(suspending!(move || run_checked(errors, body).suspend))
    }
}

/// As [`coroutine_scope`], but the first `Err`, from the block or a child, cancels the rest and is
/// returned once they have ended. Later errors are dropped. A panic takes precedence.
///
/// ```
/// # use suspend_runtime::prelude::*;
/// # #[suspend(blocking)] fn main() {
/// let sum = try_scope(|scope| {
///     let left = scope.spawn(|| "20".parse::<u32>());
///     let right = scope.with(Dispatchers::Default).spawn(|| "x".parse::<u32>());
///     Ok(left.wait().suspend + right.wait().suspend)
/// })
/// .suspend;
/// assert!(sum.is_err());
/// # }
/// ```
#[suspend(crate = crate)]
pub fn try_scope<'env, T, E: 'env>(
    block: Suspending<impl for<'scope> FnOnce(TryScope<'scope, 'env, E>) -> Result<T, E>>,
) -> Result<T, E> {
    let first = Mutex::new(None);
    let result = catching_any(suspending!(|| run_scope(&first, block).suspend)).suspend;
    let error = first.lock().take();
    match (result, error) {
        (Err(failure), Some(error)) if failure.is_cancellation() => Err(error),
        (result, _) => Ok(or_fail(result).suspend),
    }
}

#[suspend(crate = crate)]
fn run_scope<'first, 'env: 'first, T, E>(
    first: &'first Mutex<Option<E>>,
    block: Suspending<impl for<'scope> FnOnce(TryScope<'scope, 'env, E>) -> Result<T, E>>,
) -> T {
    coroutine_scope(suspending!(move |scope| {
        let scope = TryScope::new(scope, first);
        let errors = scope.errors;
        let result = block.call_once((scope,)).suspend;
        or_fail(errors.check(result)).suspend
    }))
    .suspend
}

impl<E> Clone for Errors<'_, E> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<E> Copy for Errors<'_, E> {}

impl<E> Clone for TryScope<'_, '_, E> {
    fn clone(&self) -> Self {
        Self {
            launcher: self.launcher.clone(),
            ..*self
        }
    }
}

impl<E> fmt::Debug for TryScope<'_, '_, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("TryScope").field(&self.launcher).finish()
    }
}
