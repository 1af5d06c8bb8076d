//! First-class continuations.
//!
//! A continuation may outlive its frame, so the two share an `Exchange`. The continuation leaves its result
//! there and wakes the coroutine, whose wait takes the result.

use alloc::sync::Arc;
use core::panic::Location;
use core::task::Poll;
use core::{fmt, mem};

use crate::coroutine::{CoroutineRef, Current, FirstPoll, wait_outside};
use crate::frame::SharedByTwo;
use crate::report::report;
use crate::sync::{BriefLock, Mutex};
use crate::unwind::contain;
use crate::{Cont, CoroutineContext, Failure, Outcome, Resumption};

type Exchange<T> = SharedByTwo<BriefLock<Stage<T>>>;

enum Stage<T> {
    /// The block that received the continuation is still running.
    Registering,
    Waiting,
    Resumed(Result<T, Failure>),
    /// The continuation for this suspension point was dropped unresumed.
    Dropped(&'static Location<'static>),
    /// The block returned a value, so a resume is a mistake.
    Returned,
    /// The wait is over, and a resume is ignored.
    Closed,
}

/// The rest of a suspended coroutine, waiting for a `T`.
///
/// Resuming consumes it, and may be done from any thread: the coroutine continues on its own thread. Dropping
/// it unresumed fails the coroutine with a message that names the suspension point, which
/// [`catching`](crate::catching) does not stop.
///
/// ```
/// # use suspend_runtime::prelude::*;
/// # #[suspend(blocking)] fn main() {
/// let answer = suspend_coroutine(|continuation: Continuation<u32>| {
///     std::thread::spawn(move || continuation.resume(42));
/// })
/// .suspend;
/// assert_eq!(answer, 42);
/// # }
/// ```
///
/// It cannot be resumed twice:
///
/// ```compile_fail,E0382
/// fn twice(continuation: suspend_runtime::Continuation<u32>) {
///     continuation.resume(1);
///     continuation.resume(2);
/// }
/// ```
#[must_use = "dropping a continuation fails its coroutine"]
pub struct Continuation<T> {
    /// `None` once it has been resumed.
    exchange: Option<Exchange<T>>,
    #[doc(hidden)]
    pub coroutine: CoroutineRef,
    /// The first run of a coroutine that was only created.
    pub(super) start: Option<Resumption>,
    site: &'static Location<'static>,
    intercepted: bool,
}

/// The coroutine's end of an exchange.
pub struct ContinuationReceiver<T> {
    exchange: Exchange<T>,
    done: bool,
}

impl<T> ContinuationReceiver<T> {
    /// Returns the two ends of a new exchange. The continuation is not intercepted.
    #[track_caller]
    #[inline]
    pub fn new(coroutine: CoroutineRef) -> (Self, Continuation<T>) {
        let (receiver, exchange) = Self::unconnected();
        (receiver, exchange(coroutine))
    }

    /// As `new`, for a coroutine that does not exist yet.
    #[track_caller]
    #[inline]
    pub fn unconnected() -> (Self, impl FnOnce(CoroutineRef) -> Continuation<T>) {
        let (ours, theirs) = SharedByTwo::pair(BriefLock::new(Stage::Registering));
        let site = Location::caller();
        let connect = move |coroutine| Continuation {
            exchange: Some(theirs),
            coroutine,
            start: None,
            site,
            intercepted: false,
        };
        (
            Self {
                exchange: ours,
                done: false,
            },
            connect,
        )
    }

    /// Takes the result. If there is none yet, records that a resume has to wake the coroutine.
    #[inline]
    pub fn poll(&mut self) -> Poll<Result<T, Failure>> {
        let mut stage = self.exchange.lock();
        let result = match mem::replace(&mut *stage, Stage::Waiting) {
            Stage::Resumed(result) => result,
            Stage::Dropped(site) => Err(Failure::abandoned(alloc::format!(
                "a continuation was dropped without being resumed; it was suspended at {site}"
            ))),
            _ => return Poll::Pending,
        };
        *stage = Stage::Closed;
        self.done = true;
        Poll::Ready(result)
    }

    /// Ends the wait, and returns the result if it was resumed.
    pub fn close(&mut self) -> Option<Result<T, Failure>> {
        self.end_as(Stage::Closed)
    }

    fn end_as(&mut self, end: Stage<T>) -> Option<Result<T, Failure>> {
        if mem::replace(&mut self.done, true) {
            return None;
        }
        let stage = mem::replace(&mut *self.exchange.lock(), end);
        match stage {
            Stage::Resumed(result) => Some(result),
            _ => None,
        }
    }
}

impl<T> Drop for ContinuationReceiver<T> {
    #[inline]
    fn drop(&mut self) {
        self.end_as(Stage::Closed);
    }
}

impl<T> Continuation<T> {
    /// The context of the suspended coroutine.
    ///
    /// ```
    /// # use suspend_runtime::prelude::*;
    /// # #[suspend(blocking)] fn main() {
    /// let has_job = suspend_coroutine(|continuation| {
    ///     let has_job = continuation.context().get::<Job>().is_some();
    ///     continuation.resume(has_job);
    /// })
    /// .suspend;
    /// assert!(has_job);
    /// # }
    /// ```
    pub fn context(&self) -> CoroutineContext {
        self.coroutine.full_context()
    }

    /// Continues the coroutine with `value`.
    ///
    /// # Panics
    ///
    /// If the coroutine is not `Send`, and belongs to another thread, which is running no event loop.
    ///
    /// ```
    /// # use suspend_runtime::prelude::*;
    /// # #[suspend(blocking)] fn main() {
    /// assert_eq!(suspend_coroutine(|continuation| continuation.resume(1)).suspend, 1);
    /// # }
    /// ```
    #[inline]
    #[track_caller]
    pub fn resume(self, value: T) {
        self.resume_with(Ok(value));
    }

    /// Continues the coroutine with a value or a failure. It panics as [`resume`](Self::resume) does.
    ///
    /// ```should_panic
    /// # use suspend_runtime::prelude::*;
    /// # #[suspend(blocking)] fn main() {
    /// suspend_coroutine(|continuation: Continuation<()>| {
    ///     continuation.resume_with(Err(Failure::new("the device is gone")));
    /// })
    /// .suspend;
    /// # }
    /// ```
    #[inline]
    #[track_caller]
    pub fn resume_with(mut self, result: Result<T, Failure>) {
        let site = self.site;
        match self.deliver(Stage::Resumed(result)) {
            Some(Stage::Returned) => {
                panic!("the call at {site} was resumed after its block had returned a value")
            }
            Some(Stage::Resumed(Err(failure))) if failure.is_panic() => {
                report(format_args!(
                    "the wait at {site} was over when it failed: {failure}"
                ));
            }
            _ => {}
        }
    }

    /// Leaves `end` in the exchange, and wakes or starts the coroutine. Gives back `end` if the wait is over,
    /// and `Returned` if the block returned a value and so never waited.
    #[inline]
    fn deliver(&mut self, end: Stage<T>) -> Option<Stage<T>> {
        let exchange = self.exchange.take()?;
        let mut stage = exchange.lock();
        let waiting = match *stage {
            Stage::Registering => false,
            Stage::Waiting => true,
            Stage::Returned => return Some(Stage::Returned),
            _ => return Some(end),
        };
        *stage = end;
        drop(stage);
        drop(exchange);
        let resumption = if waiting {
            self.coroutine.claim()
        } else {
            self.start.take()
        };
        match resumption {
            Some(resumption) if self.intercepted => resumption.dispatch(),
            Some(resumption) => resumption.run(),
            None => {}
        }
        None
    }

    /// This continuation, resumed through the coroutine's interceptor. Only a continuation from
    /// [`intrinsics`](crate::intrinsics) needs this call.
    ///
    /// ```
    /// # use suspend_runtime::{intrinsics::create_coroutine_unintercepted, prelude::*};
    /// let (sender, receiver) = std::sync::mpsc::channel();
    /// let body = || std::thread::current().id();
    /// create_coroutine_unintercepted(Dispatchers::Default, body, move |id| sender.send(id).unwrap())
    ///     .intercepted()
    ///     .resume(());
    /// assert_ne!(receiver.recv().unwrap().unwrap(), std::thread::current().id());
    /// ```
    #[inline]
    pub fn intercepted(mut self) -> Self {
        self.intercepted = true;
        self
    }

    /// Lets several callbacks hold the continuation. See [`SharedContinuation`].
    ///
    /// ```
    /// # use suspend_runtime::prelude::*;
    /// # #[suspend(blocking)] fn main() {
    /// assert_eq!(suspend_coroutine(|continuation| _ = continuation.shared().resume(1)).suspend, 1);
    /// # }
    /// ```
    pub fn shared(self) -> SharedContinuation<T> {
        SharedContinuation(Arc::new(Mutex::new(Some(self))))
    }

    /// Runs `code` unless the wait is over, and keeps the wait from ending meanwhile.
    #[doc(hidden)]
    pub fn while_waiting<R>(&self, code: impl FnOnce() -> R) -> Option<R> {
        let stage = self.exchange.as_ref()?.lock();
        matches!(*stage, Stage::Registering | Stage::Waiting).then(code)
    }
}

impl<T> Drop for Continuation<T> {
    #[inline]
    fn drop(&mut self) {
        if self.exchange.is_some() {
            contain(|| drop(self.deliver(Stage::Dropped(self.site))));
        }
    }
}

impl<T> fmt::Debug for Continuation<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Continuation({})", self.site)
    }
}

/// A continuation with several owners, of which the first to resume wins. If all are dropped
/// unresumed, the coroutine fails.
///
/// ```
/// # use suspend_runtime::prelude::*;
/// fn fetch(on_success: impl FnOnce(u32), on_error: impl FnOnce(String)) {
///     on_error("unreachable host".into());
/// #   drop(on_success);
/// }
///
/// # #[suspend(blocking)] fn main() {
/// let reply = suspend_coroutine(|continuation| {
///     let shared = continuation.shared();
///     fetch(
///         |value| drop(shared.resume(Ok(value))),
///         |error| drop(shared.resume(Err(error))),
///     );
/// })
/// .suspend;
/// assert_eq!(reply, Err("unreachable host".into()));
/// # }
/// ```
pub struct SharedContinuation<T>(Arc<Mutex<Option<Continuation<T>>>>);

impl<T> SharedContinuation<T> {
    /// Continues the coroutine with `value`. Returns false, and drops `value`, if another owner was first.
    ///
    /// ```
    /// # use suspend_runtime::prelude::*;
    /// # #[suspend(blocking)] fn main() {
    /// suspend_coroutine(|continuation| {
    ///     let shared = continuation.shared();
    ///     assert!(shared.resume(()) && !shared.resume(()));
    /// })
    /// .suspend;
    /// # }
    /// ```
    #[track_caller]
    pub fn resume(&self, value: T) -> bool {
        self.resume_with(Ok(value))
    }

    /// As [`resume`](Self::resume), with a value or a failure.
    ///
    /// ```
    /// # use suspend_runtime::prelude::*;
    /// # #[suspend(blocking)] fn main() {
    /// suspend_coroutine(|continuation| {
    ///     let shared = continuation.shared();
    ///     assert!(shared.resume_with(Ok(())));
    ///     assert!(!shared.resume_with(Err(Failure::new("too late"))));
    /// })
    /// .suspend;
    /// # }
    /// ```
    #[track_caller]
    pub fn resume_with(&self, result: Result<T, Failure>) -> bool {
        let Some(continuation) = self.0.lock().take() else {
            return false;
        };
        continuation.resume_with(result);
        true
    }
}

impl<T> Clone for SharedContinuation<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> fmt::Debug for SharedContinuation<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SharedContinuation").finish_non_exhaustive()
    }
}

/// Hands the rest of the coroutine to `block`, and returns the value that the continuation is resumed with.
///
/// If the resume comes before `block` has returned, from any thread, nothing suspends. The wait
/// ignores cancellation; `suspend_cancellable_coroutine` does not.
///
/// ```
/// # use suspend_runtime::prelude::*;
/// fn read_sensor(callback: impl FnOnce(f32) + Send + 'static) {
///     std::thread::spawn(|| callback(21.5));
/// }
///
/// #[suspend]
/// fn temperature() -> f32 {
///     suspend_coroutine(|continuation| read_sensor(|value| continuation.resume(value))).suspend
/// }
///
/// # #[suspend(blocking)] fn main() {
/// assert_eq!(temperature().suspend, 21.5);
/// # }
/// ```
#[suspend_macro::suspends_by_hand]
#[track_caller]
#[inline]
pub fn suspend_coroutine<'c, T: 'c>(
    block: impl FnOnce(Continuation<T>),
    cont: Cont<'c>,
) -> Outcome<'c, T> {
    let block = |continuation: Continuation<T>| {
        block(continuation.intercepted());
        Return::Suspended
    };
    suspend_coroutine_unintercepted_or_return(block, cont)
}

/// A value, or the sentinel, which says that the value comes later.
///
/// ```
/// # use suspend_runtime::{intrinsics::*, prelude::*};
/// let body = || 1;
/// let first_run = start_coroutine_unintercepted_or_return(CoroutineContext::EMPTY, body, drop);
/// assert_eq!(first_run, Return::Value(1));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Return<T> {
    /// The call is over.
    Value(T),
    /// The result will go to the continuation.
    Suspended,
}

/// Hands the rest of the coroutine to `block`, which returns a value at once or the sentinel.
///
/// A block that returns a value just drops the continuation; to resume it as well panics. A resume bypasses
/// the interceptor: on the coroutine's own thread it runs the coroutine inside `resume`. Inside `block`
/// itself the coroutine is still running, so such a resume only leaves its value. The call then returns the
/// value, without a dispatch, as soon as `block` has returned the sentinel.
///
/// ```
/// # use suspend_runtime::{intrinsics::*, prelude::*};
/// #[suspend]
/// fn look_up(cached: Option<u32>) -> u32 {
///     suspend_coroutine_unintercepted_or_return(|continuation| match cached {
///         Some(value) => Return::Value(value),
///         None => {
///             std::thread::spawn(|| continuation.intercepted().resume(2));
///             Return::Suspended
///         }
///     })
///     .suspend
/// }
///
/// # #[suspend(blocking)] fn main() {
/// assert_eq!(look_up(Some(1)).suspend + look_up(None).suspend, 3);
/// # }
/// ```
#[suspend_macro::suspends_by_hand]
#[track_caller]
#[inline]
pub fn suspend_coroutine_unintercepted_or_return<'c, T: 'c>(
    block: impl FnOnce(Continuation<T>) -> Return<T>,
    cont: Cont<'c>,
) -> Outcome<'c, T> {
    let coroutine = Current::of(&cont).unrestricted().reference().clone();
    let (mut receiver, continuation) = ContinuationReceiver::new(coroutine);
    match block(continuation) {
        Return::Suspended => wait_outside(cont, FirstPoll::Now, move |_| receiver.poll()),
        Return::Value(value) => match receiver.end_as(Stage::Returned) {
            None => cont.ready(value),
            Some(_) => panic!("the block both resumed its continuation and returned a value"),
        },
    }
}
