//! Coroutines as futures. The other direction is `.await`.

mod hosted;
#[cfg(feature = "stream")]
mod stream;

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

pub use hosted::{LocalCoroutineFuture, to_local_future};
#[cfg(feature = "stream")]
pub use stream::{CoroutineStream, Emitter, next_item, to_stream};

use crate::job::Watch;
use crate::{Block, CoroutineContext, CoroutineStart, Deferred, Failure, GlobalScope, Job};

/// The future of awaiting a [`Job`]. It starts a lazy job, and dropping it affects nothing.
///
/// ```
/// # use suspend_runtime::prelude::*;
/// # futures::executor::block_on(async {
/// let job = GlobalScope.launch(suspending!(|| yield_now().suspend));
/// job.clone().await;
/// assert!(job.is_completed());
/// # });
/// ```
#[must_use = "futures do nothing unless they are awaited"]
pub struct JoinFuture(Watch<Job>);

impl IntoFuture for Job {
    type Output = ();
    type IntoFuture = JoinFuture;

    fn into_future(self) -> JoinFuture {
        JoinFuture(Watch::new(self))
    }
}

impl Future for JoinFuture {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        self.0.poll(context.waker())
    }
}

/// The future of awaiting a [`Deferred`]: its value, or its panic or cancellation. It starts a lazy
/// job, and dropping it does not cancel that.
///
/// ```
/// # use suspend_runtime::prelude::*;
/// # futures::executor::block_on(async {
/// assert_eq!(GlobalScope.spawn(|| 6 * 7).await.unwrap(), 42);
/// # });
/// ```
#[must_use = "futures do nothing unless they are awaited"]
pub struct WaitFuture<T>(Watch<Deferred<T>>);

/// The value is in the coroutine, and is never pinned.
impl<T> Unpin for WaitFuture<T> {}

impl<T> IntoFuture for Deferred<T> {
    type Output = Result<T, Failure>;
    type IntoFuture = WaitFuture<T>;

    fn into_future(self) -> WaitFuture<T> {
        WaitFuture(Watch::new(self))
    }
}

impl<T> Future for WaitFuture<T> {
    type Output = Result<T, Failure>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        ready!(self.0.poll(context.waker()));
        Poll::Ready(self.0.finish().into_result())
    }
}

/// What [`to_future`] returns.
///
/// ```
/// # use suspend_runtime::prelude::*;
/// let future: suspend_runtime::CoroutineFuture<u8> = to_future(Dispatchers::Io, || 1);
/// assert_eq!(futures::executor::block_on(future), 1);
/// ```
#[must_use = "futures do nothing unless they are awaited"]
pub struct CoroutineFuture<T> {
    job: Job,
    result: WaitFuture<T>,
}

/// Runs `body` as a coroutine with this context, for an `async` caller on any executor. The future
/// is `Send`, and starts the coroutine when it is first polled.
///
/// The coroutine's panic comes out of the poll. Dropping the future cancels the coroutine, whose
/// cleanup then finishes on its dispatcher.
///
/// ```
/// # use suspend_runtime::prelude::*;
/// async fn handler(name: String) -> String {
///     to_future(Dispatchers::Default, suspending!(move || {
///         yield_now().suspend;
///         format!("hello, {name}")
///     }))
///     .await
/// }
/// assert_eq!(futures::executor::block_on(handler("Ada".into())), "hello, Ada");
/// ```
#[track_caller]
pub fn to_future<T: Send + 'static>(
    context: impl Into<CoroutineContext>,
    body: impl Block<T> + Send + 'static,
) -> CoroutineFuture<T> {
    CoroutineFuture::new(
        GlobalScope
            .with(context)
            .start(CoroutineStart::Lazy)
            .spawn(body),
    )
}

impl<T> CoroutineFuture<T> {
    fn new(deferred: Deferred<T>) -> Self {
        Self {
            job: Job::clone(&deferred),
            result: deferred.into_future(),
        }
    }
}

impl<T> Future for CoroutineFuture<T> {
    type Output = T;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<T> {
        let result = ready!(Pin::new(&mut self.result).poll(context));
        Poll::Ready(result.unwrap_or_else(|failure| failure.resume_unwind()))
    }
}

impl<T> Drop for CoroutineFuture<T> {
    fn drop(&mut self) {
        if !self.job.is_completed() {
            self.job
                .cancel_with(Failure::cancellation("its future was dropped"));
        }
    }
}

impl fmt::Debug for JoinFuture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("JoinFuture").field(self.0.job()).finish()
    }
}

impl<T> fmt::Debug for WaitFuture<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WaitFuture").finish_non_exhaustive()
    }
}

impl<T> fmt::Debug for CoroutineFuture<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("CoroutineFuture").field(&self.job).finish()
    }
}
