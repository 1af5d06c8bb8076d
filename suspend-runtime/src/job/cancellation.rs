//! Waits that a cancellation ends.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use super::Job;
use super::node::flag;
use super::tree::run_hooks;
use crate::control::continuation::Receiver;
use crate::coroutine::{CoroutineRef, Current, Here, Pause, fail, pause, state, wait};
use crate::event_loop::{Alarm, Clock, Key, virtual_now};
use crate::{Cont, Continuation, CoroutineContext, Failure, Outcome, SharedContinuation, or_fail};

/// The cancellation of the running coroutine, if there is one.
#[inline(always)]
pub(crate) fn check(this: Current<'_>) -> Result<(), Failure> {
    #[cold]
    fn cancellation(this: Current<'_>) -> Failure {
        let cause = Job::of(this).and_then(|job| job.failure());
        cause
            .expect("a cancelled job has a cause")
            .into_cancellation()
    }
    if this.state.has(flag::CANCELLED) {
        Err(cancellation(this))
    } else {
        Ok(())
    }
}

/// Whether the calling coroutine has not been cancelled. It never suspends.
///
/// ```
/// # use suspend_runtime::prelude::*;
/// # #[suspend(blocking)] fn main() {
/// assert!(is_active().suspend);
/// # }
/// ```
#[inline]
pub fn is_active<'c>(cont: Cont<'c>) -> Outcome<'c, bool> {
    let active = !Current::of(&cont).state.has(flag::CANCELLED);
    cont.ready(active)
}

/// Ends the calling coroutine here if it has been cancelled. It costs one load, so it suits the
/// inner loop of a computation.
///
/// ```
/// # use suspend_runtime::prelude::*;
/// #[suspend]
/// fn sum(numbers: &[u64]) -> u64 {
///     let mut total = 0;
///     for number in numbers {
///         ensure_active().suspend;
///         total += number;
///     }
///     total
/// }
/// # #[suspend(blocking)] fn main() { assert_eq!(sum(&[1, 2]).suspend, 3); }
/// ```
#[inline]
pub fn ensure_active<'c>(cont: Cont<'c>) -> Outcome<'c, ()> {
    or_fail(check(Current::of(&cont)), cont)
}

/// Lets the other coroutines that are queued on the dispatcher run first. It is cancellable.
///
/// ```
/// # use suspend_runtime::prelude::*;
/// # #[suspend(blocking)] fn main() {
/// let started = std::cell::Cell::new(false);
/// coroutine_scope(suspending!(|scope| {
///     scope.local().launch(suspending!(|| started.set(true)));
///     yield_now().suspend;
///     assert!(started.get());
/// }))
/// .suspend;
/// # }
/// ```
#[inline]
#[track_caller]
pub fn yield_now<'c>(cont: Cont<'c>) -> Outcome<'c, ()> {
    match check(Current::of(&cont).unrestricted()) {
        Ok(()) => pause(cont, Pause::ForOthers, |this| Poll::Ready(check(this))),
        cancelled => or_fail(cancelled, cont),
    }
}

/// Suspends for at least `duration`, rounded up to a millisecond. It is cancellable, except that a
/// zero duration returns at once.
///
/// ```
/// # use std::time::Duration;
/// # use suspend_runtime::prelude::*;
/// # #[suspend(blocking)] fn main() {
/// delay(Duration::from_millis(2)).suspend;
/// # }
/// ```
#[track_caller]
pub fn delay<'c>(duration: Duration, cont: Cont<'c, (Duration,)>) -> Outcome<'c, ()> {
    #[inline(always)]
    fn poll(this: Current<'_>, clock: Clock, key: Key) -> Poll<Result<(), Failure>> {
        check(this).inspect_err(|_| clock.unset(key, &this.reference()))?;
        if clock.is_set(key, &this.reference()) {
            Poll::Pending
        } else {
            Poll::Ready(Ok(()))
        }
    }

    let this = Current::of(&cont).unrestricted();
    if duration.is_zero() {
        return cont.ready(());
    }
    if let Err(cancellation) = check(this) {
        return fail(cont, cancellation);
    }
    let is_local = this.state.has(state::QUEUES_AT_HOME) || virtual_now().is_some();
    assert!(
        is_local || this.context.interceptor().is_some() || Here::get().loops() > 0,
        "`delay` needs a dispatcher in the coroutine's context, or an event loop on its thread"
    );
    let alarm = Alarm {
        target: this.reference().clone(),
        ring: CoroutineRef::wake,
    };
    // Two closures, so that each fits in the coroutine.
    if is_local {
        let key = Clock::Local.set(duration, alarm);
        pause(cont, Pause::UntilWoken, move |this| {
            poll(this, Clock::Local, key)
        })
    } else {
        let key = Clock::Shared.set(duration, alarm);
        pause(cont, Pause::UntilWoken, move |this| {
            poll(this, Clock::Shared, key)
        })
    }
}

/// Suspends until the coroutine is cancelled, and so never returns.
///
/// ```
/// # use suspend_runtime::prelude::*;
/// # #[suspend(blocking)] fn main() {
/// coroutine_scope(suspending!(|scope| {
///     let server = scope.launch(suspending!(|| await_cancellation().suspend));
///     server.cancel_and_join().suspend;
/// }))
/// .suspend;
/// # }
/// ```
#[inline]
#[track_caller]
pub fn await_cancellation<'c>(cont: Cont<'c>) -> Outcome<'c, ()> {
    wait_cancellably(cont, |_| Poll::Pending)
}

/// Suspends until `poll` is ready or the coroutine is cancelled, which is checked first.
#[inline(always)]
#[track_caller]
pub(crate) fn wait_cancellably<'c, X, T>(
    cont: Cont<'c, X>,
    mut poll: impl FnMut(&mut Context<'_>) -> Poll<T> + 'c,
) -> Outcome<'c, T> {
    Current::of(&cont).unrestricted();
    wait(cont, move |this| {
        check(this)?;
        poll(&mut Context::from_waker(&this.waker())).map(Ok)
    })
}

/// What `future.await` expands to.
#[inline]
#[track_caller]
pub fn await_future<'c, F: Future>(
    mut future: Pin<&'c mut F>,
    cont: Cont<'c>,
) -> Outcome<'c, F::Output> {
    wait_cancellably(cont, move |context| future.as_mut().poll(context))
}

/// A [`Continuation`] whose coroutine stops waiting when it is cancelled. A value that comes too
/// late is dropped. See [`suspend_cancellable_coroutine`].
#[must_use = "dropping a continuation fails its coroutine"]
pub struct CancellableContinuation<T>(Continuation<T>);

impl<T> CancellableContinuation<T> {
    /// Has `hook` called if the wait ends in a cancellation: inside `cancel`, or now if that is past.
    /// It may run on any thread, and should be quick.
    pub fn invoke_on_cancellation(&self, hook: impl FnOnce(&Failure) + Send + 'static) {
        let Some(job) = self.job() else { return };
        let mut hook = Some(Box::new(hook) as _);
        self.0
            .while_waiting(|| hook = hook.take().and_then(|hook| job.add_hook(hook)));
        if let (Some(hook), Some(cause)) = (hook, job.failure()) {
            hook(&cause.into_cancellation());
        }
    }

    fn job(&self) -> Option<Job> {
        let coroutine = &self.0.coroutine;
        coroutine
            .state
            .has(flag::JOB)
            .then(|| Job::from_coroutine(coroutine.clone()))
    }

    /// Whether the coroutine has been cancelled, so that a resume would be ignored.
    pub fn is_cancelled(&self) -> bool {
        self.0.coroutine.state.has(flag::CANCELLED)
    }

    /// See [`Continuation::context`].
    pub fn context(&self) -> CoroutineContext {
        self.0.context()
    }

    /// See [`Continuation::resume`].
    #[track_caller]
    pub fn resume(self, value: T) {
        self.0.resume(value);
    }

    /// See [`Continuation::resume_with`].
    #[track_caller]
    pub fn resume_with(self, result: Result<T, Failure>) {
        self.0.resume_with(result);
    }

    /// Lets several callbacks hold the continuation. The wait stays cancellable.
    pub fn shared(self) -> SharedContinuation<T> {
        self.0.shared()
    }
}

impl<T> fmt::Debug for CancellableContinuation<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Cancellable{:?}", self.0)
    }
}

/// Ends the wait and withdraws its hooks, also if the registering block panics.
struct CancellableWait<T> {
    receiver: Receiver<T>,
    job: Option<Job>,
}

impl<T> Drop for CancellableWait<T> {
    fn drop(&mut self) {
        if let Some(job) = &self.job {
            let _result = self.receiver.close();
            job.take_hooks();
        }
    }
}

/// As [`suspend_coroutine`](crate::suspend_coroutine), but a cancellation ends the wait. That holds
/// even if the resume has come and the coroutine has not run yet.
///
/// ```
/// # use std::sync::{Arc, atomic::{AtomicBool, Ordering}};
/// # use suspend_runtime::prelude::*;
/// # #[suspend(blocking)] fn main() {
/// let aborted = Arc::new(AtomicBool::new(false));
/// let flag = aborted.clone();
/// let mut pending = None;
/// coroutine_scope(suspending!(|scope| {
///     let request = scope.launch(suspending!(|| {
///         suspend_cancellable_coroutine(|continuation| {
///             continuation.invoke_on_cancellation(move |_| flag.store(true, Ordering::Relaxed));
///             pending = Some(continuation);
///         })
///         .suspend
///     }));
///     yield_now().suspend;
///     request.cancel();
/// }))
/// .suspend;
/// assert!(aborted.load(Ordering::Relaxed) && pending.unwrap().is_cancelled());
/// # }
/// ```
#[track_caller]
pub fn suspend_cancellable_coroutine<'c, T: 'c>(
    block: impl FnOnce(CancellableContinuation<T>),
    cont: Cont<'c>,
) -> Outcome<'c, T> {
    let this = Current::of(&cont).unrestricted();
    let (receiver, continuation) = Receiver::new(this.reference().clone());
    let job = Job::of(this).map(|job| job.clone());
    let mut waiting = CancellableWait { receiver, job };
    // `cancel` leaves the hooks to a coroutine that has been woken, and the block may be blocked.
    this.state.absorb_wakes();
    block(CancellableContinuation(continuation.intercepted()));
    wait(cont, move |this| {
        let result = if this.state.has(flag::CANCELLED) {
            waiting.receiver.close()
        } else {
            Some(ready!(waiting.receiver.poll()))
        };
        // The hooks go first: after that, a cancellation cannot run one for a wait that succeeds.
        let hooks = waiting
            .job
            .take()
            .map(|job| job.take_hooks())
            .unwrap_or_default();
        let Err(cancellation) = check(this) else {
            return Poll::Ready(
                result.expect("only a cancellation ends the wait without a result"),
            );
        };
        run_hooks(hooks, &cancellation);
        Poll::Ready(Err(match result {
            Some(Err(failure)) if failure.is_panic() => failure,
            _ => cancellation,
        }))
    })
}
