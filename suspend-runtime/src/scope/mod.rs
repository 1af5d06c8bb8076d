//! Structured concurrency: the functions that run a block in a job of its own.
//!
//! Each of them returns only when that job and all its children are complete, even if the caller is
//! cancelled. The caller's frames are only ever dropped by its own runner, after that, or leaked
//! with everything that they borrow. So the block and its children may borrow from the caller.

pub(crate) mod block;
pub(crate) mod blocking;
pub(crate) mod borrowing;
mod cleanup;
mod deep_call;
mod fallible;
mod launcher;
mod owned;
mod setup;
mod several;
mod timeout;

use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;

use block::unless_cancelled;
pub use blocking::{run_blocking, run_test, start_virtual_time};
use borrowing::run_block;
pub use cleanup::{try_finally, try_finally_fallible, with_resource, with_resource_fallible};
pub use deep_call::deep_call;
pub use fallible::{LocalTryScope, TryScope, try_scope};
pub(crate) use launcher::split_job;
pub use launcher::{CoroutineStart, Launcher, LocalLauncher};
pub use owned::{CoroutineScope, GlobalScope};
use setup::{BlockSetup, context_of_block, may_move};
pub use several::{race, wait_all};
use suspend_core::raw::fail;
pub use timeout::{Timeout, with_deadline, with_timeout};

use crate::flag;
use crate::job::attaching::Asking;
use crate::job::cancellation::{check_as, check_before_wait};
use crate::task::Running;
use crate::{Block, Cont, CoroutineContext, Deferred, Job, Outcome, Suspending};

/// What the block of [`coroutine_scope`] launches its children with. See [`Launcher`].
///
/// As with `std::thread::scope`, children may borrow for `'scope`: the scope itself, and whatever
/// lives outside the block (`'env`), but not the block's own locals.
///
/// ```
/// # use suspend_runtime::prelude::*;
/// fn start_worker<'scope>(scope: &Scope<'scope, '_>, name: &'scope str) {
///     scope.launch(move || println!("{name}"));
/// }
/// let name = String::from("worker");
/// run_blocking(suspending!(|| {
///     coroutine_scope(|scope| start_worker(scope, &name)).suspend
/// }));
/// ```
pub struct Scope<'scope, 'env: 'scope> {
    launcher: Launcher<'scope>,
    _invariant: PhantomData<fn(&'env ()) -> &'env ()>,
}

impl Scope<'_, '_> {
    /// The job of the block, and the parent of its children.
    ///
    /// ```
    /// # use suspend_runtime::prelude::*;
    /// # #[suspend(blocking)] fn main() {
    /// # coroutine_scope(|scope| {
    /// assert!(scope.job().is_active());
    /// # }).suspend;
    /// # }
    /// ```
    pub fn job(&self) -> &Job {
        self.launcher.parent()
    }
}

impl<'scope> Deref for Scope<'scope, '_> {
    type Target = Launcher<'scope>;

    #[inline]
    fn deref(&self) -> &Launcher<'scope> {
        &self.launcher
    }
}

impl fmt::Debug for Scope<'_, '_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Scope").field(&self.launcher).finish()
    }
}

/// Runs `block`, and returns its value when all the children that it launched have ended.
///
/// If the block or a child panics, the others are cancelled, and the caller fails with that panic
/// once they have ended. Cancelling the caller cancels them all.
///
/// ```
/// # use suspend_runtime::prelude::*;
/// # #[suspend(blocking)] fn main() {
/// let text = String::from("borrowed by both");
/// let (words, bytes) = coroutine_scope(|scope| {
///     let words = scope.with(Dispatchers::Default).spawn(|| text.split(' ').count());
///     (words.wait().suspend, text.len())
/// })
/// .suspend;
/// assert_eq!((words, bytes), (3, 16));
/// # }
/// ```
#[suspend_macro::suspends_by_hand]
#[inline]
#[track_caller]
pub fn coroutine_scope<'c, 'env: 'c, T: 'c>(
    block: Suspending<impl for<'scope> FnOnce(&'scope Scope<'scope, 'env>) -> T + 'c>,
    cont: Cont<'c>,
) -> Outcome<'c, T> {
    BlockSetup::under(&cont).open_scope(block, cont)
}

/// As [`coroutine_scope`], but a child's panic goes to its
/// [`CoroutineExceptionHandler`](crate::CoroutineExceptionHandler) or its `Deferred`, and leaves the
/// others running.
///
/// ```
/// # use suspend_runtime::prelude::*;
/// # #[suspend(blocking)] fn main() {
/// let survivor = supervisor_scope(|scope| {
///     let broken = scope.spawn(|| assert_eq!(1, 2));
///     let fine = scope.spawn(|| "fine");
///     assert!(broken.try_wait().suspend.is_err());
///     fine.wait().suspend
/// })
/// .suspend;
/// assert_eq!(survivor, "fine");
/// # }
/// ```
#[suspend_macro::suspends_by_hand]
#[inline]
#[track_caller]
pub fn supervisor_scope<'c, 'env: 'c, T: 'c>(
    block: Suspending<impl for<'scope> FnOnce(&'scope Scope<'scope, 'env>) -> T + 'c>,
    cont: Cont<'c>,
) -> Outcome<'c, T> {
    let mut setup = BlockSetup::under(&cont);
    setup.flags |= flag::SUPERVISOR;
    setup.open_scope(block, cont)
}

/// Runs `block` with these elements added to the context, and returns its value.
///
/// With another dispatcher the block runs there, and the caller then continues on its own dispatcher.
/// Otherwise nothing is dispatched. If the caller is cancelled already, the block does not run. If it is
/// cancelled before it continues, the value is dropped, unless that is a timeout.
///
/// ```
/// # use suspend_runtime::prelude::*;
/// # #[suspend(blocking)] fn main() {
/// let path = std::env::temp_dir();
/// let exists = with_context(Dispatchers::Io, || path.exists()).suspend;
/// assert!(exists);
/// # }
/// ```
#[suspend_macro::suspends_by_hand]
#[inline]
#[track_caller]
pub fn with_context<'c, T: Send + 'c>(
    context: impl Into<CoroutineContext>,
    block: impl Block<T> + Send + 'c,
    cont: Cont<'c>,
) -> Outcome<'c, T> {
    #[inline(never)]
    #[track_caller]
    fn anywhere<'c, T: Send + 'c>(
        elements: CoroutineContext,
        block: impl Block<T> + Send + 'c,
        cont: Cont<'c>,
    ) -> Outcome<'c, T> {
        let setup = BlockSetup::under(&cont).adding(elements);
        setup
            .create_anywhere(block)
            .run(cont, Deferred::into_result)
    }
    match context.into() {
        elements if may_move(&elements) => anywhere(elements, block, cont),
        elements => with_plain_elements(elements, block, cont),
    }
}

/// Runs a block whose context differs from its caller's only in elements that the runtime does not read.
#[cfg_attr(not(debug_assertions), inline(always))]
#[track_caller]
fn with_plain_elements<'c, T: 'c>(
    elements: CoroutineContext,
    block: impl Block<T> + 'c,
    cont: Cont<'c>,
) -> Outcome<'c, T> {
    let caller = Running::calling(&cont);
    if let Err(cancellation) = check_before_wait(caller.coroutine) {
        drop(block);
        return fail(cont, cancellation);
    }
    let context = &*context_of_block(caller) + elements;
    run_block(
        (context.into(), block),
        |_| None::<()>,
        |value| match check_as(caller.coroutine, Asking::InPassing) {
            Err(cancellation) if !cancellation.keeps_values() => Err(cancellation),
            _ => Ok(value),
        },
        |job, _| job.into_result(),
        cont,
    )
}

/// As [`with_context`], on this thread, so that the block needs no `Send`.
///
/// # Panics
///
/// If `context` holds another dispatcher than the caller's.
///
/// ```
/// # use suspend_runtime::prelude::*;
/// # #[suspend(blocking)] fn main() {
/// let shared = std::rc::Rc::new(1);
/// assert_eq!(with_local_context(CoroutineName::new("step"), || *shared).suspend, 1);
/// # }
/// ```
#[suspend_macro::suspends_by_hand]
#[inline]
#[track_caller]
pub fn with_local_context<'c, T: 'c>(
    context: impl Into<CoroutineContext>,
    block: impl Block<T> + 'c,
    cont: Cont<'c>,
) -> Outcome<'c, T> {
    let elements = context.into();
    if !may_move(&elements) {
        return with_plain_elements(elements, block, cont);
    }
    let setup = BlockSetup::under(&cont).adding(elements);
    setup
        .create(unless_cancelled(block))
        .run(cont, Deferred::into_result)
}

/// Runs `block` to its end even if the caller is cancelled, before or meanwhile.
///
/// ```
/// # use suspend_runtime::prelude::*;
/// # #[suspend(blocking)] fn main() {
/// let mut flushed = false;
/// coroutine_scope(|scope| {
///     let job = scope.start(CoroutineStart::Atomic).launch(|| {
///         non_cancellable(|| yield_now().suspend).suspend;
///         flushed = true;
///     });
///     job.cancel();
/// })
/// .suspend;
/// assert!(flushed);
/// # }
/// ```
#[suspend_macro::suspends_by_hand]
#[inline]
#[track_caller]
pub fn non_cancellable<'c, T: 'c>(block: impl Block<T> + 'c, cont: Cont<'c>) -> Outcome<'c, T> {
    let setup = BlockSetup::under(&cont).detached();
    setup
        .create(unless_cancelled(block))
        .run(cont, Deferred::into_result)
}
