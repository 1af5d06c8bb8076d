//! A scope for children that return errors.

use std::fmt;
use std::marker::PhantomData;

use suspend_core::raw::sync::Mutex;

use crate::intrinsics::catching_any;
use crate::{
    Block, CoroutineContext, CoroutineStart, Deferred, Failure, Job, Launcher, Scope, Suspending,
    coroutine_scope, or_fail, suspend, suspending,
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

    /// See [`Launcher::start`].
    ///
    /// ```
    /// # use suspend_runtime::prelude::*;
    /// # #[suspend(blocking)] fn main() {
    /// let unused = try_scope(|scope| Ok::<_, ()>(scope.start(CoroutineStart::Lazy).launch(|| Err(())))).suspend;
    /// assert!(unused.unwrap().is_cancelled());
    /// # }
    /// ```
    #[must_use]
    pub fn start(&self, start: CoroutineStart) -> Self {
        Self {
            launcher: self.launcher.start(start),
            ..*self
        }
    }

    /// See [`Launcher::local`].
    ///
    /// ```
    /// # use suspend_runtime::prelude::*;
    /// # #[suspend(blocking)] fn main() {
    /// let error = std::rc::Rc::new("refused");
    /// let result = try_scope(|scope| Ok(drop(scope.local().launch(|| Err(*error))))).suspend;
    /// assert_eq!(result, Err("refused"));
    /// # }
    /// ```
    pub fn local(&self) -> LocalTryScope<'_, 'scope, E> {
        LocalTryScope {
            launcher: &self.launcher,
            errors: self.errors,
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

    /// As [`Launcher::launch_scope`], for a child whose own scope is a [`try_scope`].
    ///
    /// ```
    /// # use suspend_runtime::prelude::*;
    /// # #[suspend(blocking)] fn main() {
    /// let result = try_scope(|scope| {
    ///     scope.launch_scope(|scope| Ok(drop(scope.launch(|| Err("refused")))));
    ///     Ok(())
    /// })
    /// .suspend;
    /// assert_eq!(result, Err("refused"));
    /// # }
    /// ```
    #[track_caller]
    pub fn launch_scope(
        &self,
        block: Suspending<
            impl for<'own> FnOnce(TryScope<'own, 'scope, E>) -> Result<(), E> + Send + 'scope,
        >,
    ) -> Job
    where
        E: Send,
    {
        self.launch(suspending!(move || try_scope(block).suspend))
    }

    /// As [`launch_scope`](Self::launch_scope), for a child with a value.
    ///
    /// ```
    /// # use suspend_runtime::prelude::*;
    /// # #[suspend(blocking)] fn main() {
    /// let result = try_scope(|scope| {
    ///     let child = scope.spawn_scope(|scope| Ok(scope.spawn(|| "7".parse::<u8>()).wait().suspend));
    ///     Ok(child.wait().suspend)
    /// })
    /// .suspend;
    /// assert_eq!(result, Ok(7));
    /// # }
    /// ```
    #[track_caller]
    pub fn spawn_scope<T: Send + 'scope>(
        &self,
        block: Suspending<
            impl for<'own> FnOnce(TryScope<'own, 'scope, E>) -> Result<T, E> + Send + 'scope,
        >,
    ) -> Deferred<T>
    where
        E: Send,
    {
        self.spawn(suspending!(move || try_scope(block).suspend))
    }

    /// Short for `local().spawn(body)`.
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
        self.local().spawn(body)
    }
}

/// What [`TryScope::local`] returns.
///
/// ```
/// # use suspend_runtime::prelude::*;
/// # #[suspend(blocking)] fn main() {
/// let result = try_scope(|scope| {
///     let local: suspend_runtime::LocalTryScope<'_, '_, ()> = scope.local();
///     Ok(local.spawn(|| Ok(1)).wait().suspend)
/// })
/// .suspend;
/// assert_eq!(result, Ok(1));
/// # }
/// ```
pub struct LocalTryScope<'a, 'scope, E> {
    launcher: &'a Launcher<'scope>,
    errors: Errors<'scope, E>,
}

impl<'scope, E> LocalTryScope<'_, 'scope, E> {
    /// As [`TryScope::launch`], on this thread. [`TryScope::local`] has an example.
    #[track_caller]
    pub fn launch(&self, body: impl Block<Result<(), E>> + 'scope) -> Job {
        let errors = self.errors;
        (self.launcher.local()).launch(suspending!(move || run_checked(errors, body).suspend))
    }

    /// As [`TryScope::spawn`], on this thread. [`LocalTryScope`] has an example.
    #[track_caller]
    pub fn spawn<T: 'scope>(&self, body: impl Block<Result<T, E>> + 'scope) -> Deferred<T> {
        let errors = self.errors;
        (self.launcher.local()).spawn(suspending!(move || run_checked(errors, body).suspend))
    }
}

impl<E> fmt::Debug for LocalTryScope<'_, '_, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("LocalTryScope").field(self.launcher).finish()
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
