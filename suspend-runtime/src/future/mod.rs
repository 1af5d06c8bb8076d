//! Coroutines as futures, and futures in coroutines.

pub(crate) mod awaiting;
mod cleanup;
pub(crate) mod polled;
mod runner;
#[cfg(feature = "stream")]
mod stream;

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use polled::{NotSend, Polled};
#[cfg(feature = "stream")]
pub use stream::{CoroutineStream, Emitter, next_item, to_stream};

use crate::job::Watch;
use crate::task::exit::Cleanup;
use crate::{
    Block, CoroutineContext, CoroutineStart, Deferred, Dispatchers, Failure, GlobalScope, Job,
};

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
pub struct CoroutineFuture<T>(Execution<T>);

enum Execution<T> {
    OnDispatcher {
        _job: CancelOnDrop,
        result: WaitFuture<T>,
    },
    InPolls(Polled<T, ()>),
}

/// Cancels a job, and has the end of the program wait for its cleanup.
struct CancelOnDrop(Job);

/// Runs `body` as a coroutine with this context, for an `async` caller on any executor. The future
/// is `Send`, and starts the coroutine when it is first polled.
///
/// The coroutine's panic comes out of the poll. Dropping the future cancels the coroutine, whose
/// cleanup then finishes on its dispatcher. The end of the program waits up to five seconds for that. With
/// [`Dispatchers::Unconfined`], the coroutine runs in the future's polls, as with [`run_async`], and a cleanup
/// that has to wait finishes on [`Dispatchers::Default`].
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
    let context = context.into();
    if context.get() == Some(&Dispatchers::Unconfined) {
        let context = context.minus_key::<Dispatchers>();
        return CoroutineFuture(Execution::InPolls(polled::owning(context, body)));
    }
    let deferred = GlobalScope
        .with(context)
        .start(CoroutineStart::Lazy)
        .spawn_unsupervised(body);
    CoroutineFuture(Execution::OnDispatcher {
        _job: CancelOnDrop(Job::clone(&deferred)),
        result: deferred.into_future(),
    })
}

impl<T> Future for CoroutineFuture<T> {
    type Output = T;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<T> {
        match &mut self.0 {
            Execution::InPolls(polled) => Pin::new(polled).poll(context),
            Execution::OnDispatcher { result, .. } => {
                let result = ready!(Pin::new(result).poll(context));
                Poll::Ready(result.unwrap_or_else(|failure| failure.resume_unwind()))
            }
        }
    }
}

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        if !self.0.is_completed() {
            let in_progress = Cleanup::begin();
            self.0.invoke_on_completion(|_| drop(in_progress));
            self.0
                .cancel_with(Failure::cancellation("its future was dropped"));
        }
    }
}

/// Runs `block` inside the polls of the returned future, on any executor. It is the function form of
/// `#[suspend] async fn`: the block may borrow, and the future is `Send` if the block is.
///
/// If the future is `Send`, a value that is not must not be held across a suspension. That fails the
/// coroutine there, with a panic that names the function.
///
/// Dropping the future cancels the coroutine and runs its cleanup. If that has to wait, the drop blocks for
/// up to three seconds, after which each of its waits fails. A poll also blocks while a child is running
/// on another dispatcher, since the future could otherwise be leaked under it.
///
/// ```
/// # use suspend_runtime::{prelude::*, run_async};
/// async fn length(text: &str) -> usize {
///     run_async(suspending!(|| {
///         yield_now().suspend;
///         text.len()
///     }))
///     .await
/// }
/// assert_eq!(futures::executor::block_on(length("four")), 4);
/// ```
#[inline]
#[track_caller]
pub fn run_async<T, B: Block<T>>(block: B) -> impl Future<Output = T> + Unpin {
    polled::borrowing::<T, B, ()>(block)
}

/// As [`run_async`], but the future is never `Send`, and so its coroutines may hold anything.
///
/// ```
/// # use suspend_runtime::{prelude::*, run_local_async};
/// let future = run_local_async(suspending!(|| {
///     let shared = std::rc::Rc::new(42);
///     yield_now().suspend;
///     *shared
/// }));
/// assert_eq!(futures::executor::block_on(future), 42);
/// ```
#[inline]
#[track_caller]
pub fn run_local_async<T, B: Block<T>>(block: B) -> impl Future<Output = T> + Unpin {
    polled::borrowing::<T, B, NotSend>(block)
}

/// What [`to_local_future`] returns.
///
/// ```
/// # use suspend_runtime::prelude::*;
/// let future: suspend_runtime::LocalCoroutineFuture<u8> = to_local_future(|| 1);
/// assert_eq!(futures::executor::block_on(future), 1);
/// ```
#[must_use = "futures do nothing unless they are awaited"]
pub struct LocalCoroutineFuture<T>(Polled<T, NotSend>);

/// As [`run_local_async`], for a block that borrows nothing. The future's type has a name, and its polls
/// never wait for a child on another dispatcher.
///
/// ```
/// # use std::{rc::Rc, time::Duration};
/// # use suspend_runtime::prelude::*;
/// let shared = Rc::new(41);
/// let future = to_local_future(suspending!(move || {
///     delay(Duration::from_millis(1)).suspend;
///     *shared + 1
/// }));
/// assert_eq!(futures::executor::block_on(future), 42);
/// ```
#[track_caller]
pub fn to_local_future<T: 'static>(body: impl Block<T> + 'static) -> LocalCoroutineFuture<T> {
    LocalCoroutineFuture(polled::owning_local(body))
}

impl<T> Future for LocalCoroutineFuture<T> {
    type Output = T;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<T> {
        Pin::new(&mut self.0).poll(context)
    }
}

impl<T> fmt::Debug for LocalCoroutineFuture<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LocalCoroutineFuture")
            .finish_non_exhaustive()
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
        f.debug_struct("CoroutineFuture").finish_non_exhaustive()
    }
}
