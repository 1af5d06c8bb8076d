//! Continuations whose wait a cancellation ends.

use std::task::{Poll, ready};
use std::{fmt, mem};

use suspend_core::raw::{ContinuationReceiver, CoroutineRef, Current, wait_outside};

use super::Job;
use super::attaching::attach_running;
use super::budget::first_poll;
use super::node::Hook;
use super::tree::run_hooks;
use crate::flag;
use crate::task::Running;
use crate::{Cont, Continuation, CoroutineContext, Failure, Outcome, SharedContinuation};

/// A [`Continuation`] whose coroutine stops waiting when it is cancelled. A value that comes too
/// late is dropped. See [`suspend_cancellable_coroutine`].
///
/// ```
/// # use suspend_runtime::prelude::*;
/// # #[suspend(blocking)] fn main() {
/// let answer = suspend_cancellable_coroutine(|continuation: CancellableContinuation<u32>| {
///     std::thread::spawn(|| continuation.resume(42));
/// })
/// .suspend;
/// assert_eq!(answer, 42);
/// # }
/// ```
#[must_use = "dropping a continuation fails its coroutine"]
pub struct CancellableContinuation<T>(Continuation<T>);

impl<T> CancellableContinuation<T> {
    /// Has `hook` called if the wait ends in a cancellation: inside `cancel`, or now if that is past.
    /// It may run on any thread, and should be quick.
    ///
    /// ```
    /// # use suspend_runtime::prelude::*;
    /// # #[suspend(blocking)] fn main() {
    /// suspend_cancellable_coroutine(|continuation| {
    ///     continuation.invoke_on_cancellation(|cause| println!("giving up: {cause}"));
    ///     continuation.resume(());
    /// })
    /// .suspend;
    /// # }
    /// ```
    pub fn invoke_on_cancellation(&self, hook: impl FnOnce(&Failure) + Send + 'static) {
        self.cancellation_hooks().add(hook);
    }

    /// Lets hooks be added after the continuation has been given away, which is when a callback API
    /// returns the handle that aborts it.
    ///
    /// ```
    /// # use suspend_runtime::prelude::*;
    /// # struct Request;
    /// # impl Request { fn abort(self) {} }
    /// # fn fetch(callback: impl FnOnce(u16)) -> Request { callback(200); Request }
    /// # #[suspend(blocking)] fn main() {
    /// let status = suspend_cancellable_coroutine(|continuation| {
    ///     let hooks = continuation.cancellation_hooks();
    ///     let request = fetch(|status| continuation.resume(status));
    ///     hooks.add(|_| request.abort());
    /// })
    /// .suspend;
    /// assert_eq!(status, 200);
    /// # }
    /// ```
    pub fn cancellation_hooks(&self) -> CancellationHooks {
        let coroutine = &self.0.coroutine;
        CancellationHooks(coroutine.state.has(flag::JOB).then(|| {
            let job = Job::from_coroutine(CoroutineRef::clone(coroutine));
            // Only a cancellation ends a wait while its continuation is there to ask.
            let wait = self.0.while_waiting(|| job.lock().extras().wait);
            (job, wait)
        }))
    }

    /// Whether the coroutine has been cancelled, so that a resume would be ignored.
    ///
    /// ```
    /// # use suspend_runtime::prelude::*;
    /// fn forget_those_who_left(waiting: &mut Vec<CancellableContinuation<()>>) {
    ///     waiting.retain(|continuation| !continuation.is_cancelled());
    /// }
    /// # #[suspend(blocking)] fn main() {
    /// # let mut waiting = Vec::new();
    /// # let wait = || suspend_cancellable_coroutine(|it| waiting.push(it)).suspend;
    /// # assert!(with_timeout(std::time::Duration::from_millis(1), wait).suspend.is_err());
    /// # forget_those_who_left(&mut waiting);
    /// # assert!(waiting.is_empty());
    /// # }
    /// ```
    pub fn is_cancelled(&self) -> bool {
        self.0.coroutine.state.has(flag::CANCELLED)
    }

    /// See [`Continuation::context`].
    ///
    /// ```
    /// # use suspend_runtime::prelude::*;
    /// fn name_of(continuation: &CancellableContinuation<()>) -> Option<CoroutineName> {
    ///     continuation.context().get().cloned()
    /// }
    /// # #[suspend(blocking)] fn main() {
    /// # let ask = || suspend_cancellable_coroutine(|it| (assert!(name_of(&it).is_some()), it.resume(())).1).suspend;
    /// # with_context(CoroutineName::new("caller"), ask).suspend;
    /// # }
    /// ```
    pub fn context(&self) -> CoroutineContext {
        self.0.context()
    }

    /// See [`Continuation::resume`].
    ///
    /// ```
    /// # use suspend_runtime::prelude::*;
    /// # #[suspend(blocking)] fn main() {
    /// assert_eq!(suspend_cancellable_coroutine(|continuation| continuation.resume(1)).suspend, 1);
    /// # }
    /// ```
    #[track_caller]
    pub fn resume(self, value: T) {
        self.0.resume(value);
    }

    /// See [`Continuation::resume_with`].
    ///
    /// ```
    /// # use suspend_runtime::prelude::*;
    /// # #[suspend(blocking)] fn main() {
    /// assert_eq!(suspend_cancellable_coroutine(|it| it.resume_with(Ok(1))).suspend, 1);
    /// # }
    /// ```
    #[track_caller]
    pub fn resume_with(self, result: Result<T, Failure>) {
        self.0.resume_with(result);
    }

    /// Lets several callbacks hold the continuation. The wait stays cancellable.
    ///
    /// ```
    /// # use suspend_runtime::prelude::*;
    /// # #[suspend(blocking)] fn main() {
    /// assert_eq!(suspend_cancellable_coroutine(|it| _ = it.shared().resume(1)).suspend, 1);
    /// # }
    /// ```
    pub fn shared(self) -> SharedContinuation<T> {
        self.0.shared()
    }
}

impl<T> fmt::Debug for CancellableContinuation<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Cancellable{:?}", self.0)
    }
}

/// What [`CancellableContinuation::cancellation_hooks`] returns.
///
/// ```
/// # use suspend_runtime::prelude::*;
/// fn send(continuation: CancellableContinuation<()>) -> suspend_runtime::CancellationHooks {
///     let hooks = continuation.cancellation_hooks();
///     std::thread::spawn(|| continuation.resume(()));
///     hooks
/// }
/// # #[suspend(blocking)] fn main() {
/// # suspend_cancellable_coroutine(|it| send(it).add(|_| unreachable!())).suspend;
/// # }
/// ```
#[derive(Debug)]
pub struct CancellationHooks(Option<(Job, Option<u64>)>);

impl CancellationHooks {
    /// As [`CancellableContinuation::invoke_on_cancellation`]. Once the whole job is complete, the
    /// hook runs if that was cancelled.
    ///
    /// ```
    /// # use std::{sync::mpsc, time::Duration};
    /// # use suspend_runtime::prelude::*;
    /// # #[suspend(blocking)] fn main() {
    /// let ((abort, aborted), mut pending) = (mpsc::channel(), Vec::new());
    /// let request = suspending!(|| {
    ///     suspend_cancellable_coroutine::<()>(|continuation| {
    ///         let (hooks, abort) = (continuation.cancellation_hooks(), abort.clone());
    ///         pending.push(continuation);
    ///         hooks.add(move |cause| abort.send(cause.is_timeout()).unwrap());
    ///     })
    ///     .suspend
    /// });
    /// assert!(with_timeout(Duration::from_millis(1), request).suspend.is_err());
    /// assert_eq!(aborted.recv(), Ok(true));
    /// # }
    /// ```
    pub fn add(&self, hook: impl FnOnce(&Failure) + Send + 'static) {
        let Some((job, wait)) = &self.0 else { return };
        let mut locked = job.lock();
        let current = locked.extras.as_ref().map(|extras| extras.wait);
        if wait
            .zip(current)
            .is_some_and(|(wait, current)| wait != current)
        {
            return;
        }
        match locked.cause.clone() {
            Some(cause) => {
                drop(locked);
                hook(&cause.into_cancellation());
            }
            None if wait.is_some() && current.is_some() => {
                locked.extras().hooks.push(Box::new(hook))
            }
            None => {}
        }
    }
}

/// Takes the hooks and decides, under one lock, whether the wait of `this` ends in a cancellation.
fn end_wait(this: Current<'_>) -> (Vec<Hook>, Option<Failure>) {
    let Some(job) = Job::of(this) else {
        return (Vec::new(), None);
    };
    let mut locked = job.lock();
    let cause = locked.cause.clone();
    let hooks = locked.extras.as_mut().map(|extras| {
        extras.wait += u64::from(cause.is_none());
        mem::take(&mut extras.hooks)
    });
    drop(locked);
    (
        hooks.unwrap_or_default(),
        cause.map(Failure::into_cancellation),
    )
}

/// The waiting coroutine's side of a cancellable continuation. Dropping it withdraws the hooks, also if the
/// registering block panics.
struct CancellableWait<T> {
    receiver: ContinuationReceiver<T>,
    has_ended: bool,
}

impl<T> Drop for CancellableWait<T> {
    fn drop(&mut self) {
        let _result = self.receiver.close();
        if !self.has_ended {
            crate::task::with_running(|this| end_wait(this.coroutine));
        }
    }
}

/// As [`suspend_coroutine`](crate::suspend_coroutine), but a cancellation ends the wait. That holds
/// even if the resume has come and the coroutine has not run yet, except that a timeout keeps such a value.
///
/// ```
/// # use std::sync::{Arc, atomic::{AtomicBool, Ordering}};
/// # use suspend_runtime::prelude::*;
/// # #[suspend(blocking)] fn main() {
/// let aborted = Arc::new(AtomicBool::new(false));
/// let flag = aborted.clone();
/// let mut pending = None;
/// coroutine_scope(|scope| {
///     let request = scope.launch(|| {
///         suspend_cancellable_coroutine(|continuation| {
///             continuation.invoke_on_cancellation(move |_| flag.store(true, Ordering::Relaxed));
///             pending = Some(continuation);
///         })
///         .suspend
///     });
///     yield_now().suspend;
///     request.cancel();
/// })
/// .suspend;
/// assert!(aborted.load(Ordering::Relaxed) && pending.unwrap().is_cancelled());
/// # }
/// ```
#[suspend_macro::suspends_by_hand]
#[track_caller]
pub fn suspend_cancellable_coroutine<'c, T: 'c>(
    block: impl FnOnce(CancellableContinuation<T>),
    cont: Cont<'c>,
) -> Outcome<'c, T> {
    attach_running(Running::calling(&cont));
    let this = Current::of(&cont);
    let (receiver, continuation) = ContinuationReceiver::new(this.reference().clone());
    let mut waiting = CancellableWait {
        receiver,
        has_ended: false,
    };
    // `cancel` leaves the hooks to a coroutine that is marked as woken. Without that mark it runs them itself,
    // which matters if `block` blocks the thread until a hook has run.
    this.state.absorb_wakes();
    block(CancellableContinuation(continuation.intercepted()));
    wait_outside(cont, first_poll(), move |this| {
        let waiting = &mut waiting;
        let result = if this.state.has(flag::CANCELLED) {
            waiting.receiver.close()
        } else {
            Some(ready!(waiting.receiver.poll()))
        };
        waiting.has_ended = true;
        let (hooks, Some(cancellation)) = end_wait(this) else {
            return Poll::Ready(
                result.expect("only a cancellation ends the wait without a result"),
            );
        };
        if cancellation.keeps_values()
            && let Some(Ok(value)) = result
        {
            return Poll::Ready(Ok(value));
        }
        run_hooks(hooks, &cancellation);
        Poll::Ready(Err(match result {
            Some(Err(failure)) if failure.is_panic() => failure,
            _ => cancellation,
        }))
    })
}
