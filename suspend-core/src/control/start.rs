//! Coroutines without a job, whose result goes to a completion.

use alloc::rc::Rc;
use core::cell::Cell;
use core::task::Poll;

use super::continuation::{ContinuationReceiver, Return};
use crate::coroutine::probe::Event;
use crate::coroutine::{Current, Scheduler, allocate_owned};
use crate::{Block, Continuation, CoroutineContext, Failure};

/// Makes a coroutine of the scheduler `S`, and a continuation that starts it unintercepted.
#[track_caller]
pub fn create<S: Scheduler, T>(
    context: CoroutineContext,
    body: impl Block<T> + 'static,
    completion: impl FnOnce(Result<T, Failure>) + 'static,
    local: bool,
) -> Continuation<()> {
    let (mut receiver, connect) = ContinuationReceiver::unconnected();
    let prepare = move |_: Current<'_>| match receiver.poll() {
        Poll::Ready(result) => result,
        Poll::Pending => unreachable!("the continuation holds the first resumption"),
    };
    let (coroutine, mut resumption) =
        allocate_owned::<S, T, _, _, _>(context, local, (prepare, body), completion);
    resumption.current().announce(Event::Created);
    let mut continuation = connect(coroutine);
    continuation.start = Some(resumption);
    continuation
}

/// Runs a local coroutine of the scheduler `S` until it first suspends.
#[track_caller]
pub fn start_or_return<S: Scheduler, T: 'static>(
    context: CoroutineContext,
    body: impl Block<T> + 'static,
    completion: impl FnOnce(Result<T, Failure>) + 'static,
) -> Return<T> {
    let early = Rc::new(Cell::new(None));
    let caller = Rc::downgrade(&early);
    let completion = move |result| match caller.upgrade() {
        Some(early) => early.set(Some(result)),
        None => completion(result),
    };
    create::<S, T>(context, body, completion, true).resume(());
    match early.take() {
        Some(Ok(value)) => Return::Value(value),
        Some(Err(failure)) => failure.resume_unwind(),
        None => Return::Suspended,
    }
}

/// Defines the public functions for the coroutines of one scheduler. The caller imports the types that they
/// name.
#[doc(hidden)]
#[macro_export]
macro_rules! __start_functions {
    ($scheduler:ty) => {
        /// Makes a coroutine that starts when the returned continuation is resumed, through the
        /// interceptor in `context`. `completion` receives its result, on the coroutine's thread.
        ///
        /// The coroutine has no job, so nothing cancels it or waits for it.
        ///
        /// ```
        /// # use suspend_runtime::prelude::*;
        /// let (sender, receiver) = std::sync::mpsc::channel();
        /// let start = create_coroutine(CoroutineContext::EMPTY, || 1 + 1, move |sum| {
        ///     sender.send(sum.unwrap()).unwrap();
        /// });
        /// assert!(receiver.try_recv().is_err());
        /// start.resume(());
        /// assert_eq!(receiver.try_recv(), Ok(2));
        /// ```
        #[track_caller]
        pub fn create_coroutine<T>(
            context: impl Into<CoroutineContext>,
            body: impl Block<T> + Send + 'static,
            completion: impl FnOnce(Result<T, Failure>) + Send + 'static,
        ) -> Continuation<()> {
            create_coroutine_unintercepted(context, body, completion).intercepted()
        }

        /// As [`create_coroutine`], but the first resume bypasses the interceptor.
        ///
        /// ```
        /// # use suspend_runtime::{intrinsics::create_coroutine_unintercepted, prelude::*};
        /// let here = std::thread::current().id();
        /// let body = || std::thread::current().id();
        /// create_coroutine_unintercepted(Dispatchers::Default, body, move |id| assert_eq!(id.unwrap(), here))
        ///     .resume(());
        /// ```
        #[track_caller]
        pub fn create_coroutine_unintercepted<T>(
            context: impl Into<CoroutineContext>,
            body: impl Block<T> + Send + 'static,
            completion: impl FnOnce(Result<T, Failure>) + Send + 'static,
        ) -> Continuation<()> {
            $crate::raw::start::create::<$scheduler, T>(context.into(), body, completion, false)
        }

        /// As [`create_coroutine`], but the coroutine belongs to this thread, and so needs no `Send`.
        ///
        /// ```
        /// # use suspend_runtime::prelude::*;
        /// let shared = std::rc::Rc::new(3);
        /// let body = move || *shared;
        /// create_local_coroutine(CoroutineContext::EMPTY, body, |n| assert_eq!(n.unwrap(), 3)).resume(());
        /// ```
        #[track_caller]
        pub fn create_local_coroutine<T>(
            context: impl Into<CoroutineContext>,
            body: impl Block<T> + 'static,
            completion: impl FnOnce(Result<T, Failure>) + 'static,
        ) -> Continuation<()> {
            $crate::raw::start::create::<$scheduler, T>(context.into(), body, completion, true)
                .intercepted()
        }

        /// [Creates](create_coroutine) a coroutine and resumes it. Without an interceptor, it runs here
        /// until it first suspends.
        ///
        /// ```
        /// # use suspend_runtime::prelude::*;
        /// start_coroutine(CoroutineContext::EMPTY, || "done", |result| {
        ///     assert_eq!(result.unwrap(), "done");
        /// });
        /// ```
        #[track_caller]
        pub fn start_coroutine<T>(
            context: impl Into<CoroutineContext>,
            body: impl Block<T> + Send + 'static,
            completion: impl FnOnce(Result<T, Failure>) + Send + 'static,
        ) {
            create_coroutine(context, body, completion).resume(());
        }

        /// As [`start_coroutine`], but the coroutine belongs to this thread, and so needs no `Send`.
        ///
        /// ```
        /// # use std::{cell::Cell, rc::Rc};
        /// # use suspend_runtime::prelude::*;
        /// let seen = Rc::new(Cell::new(0));
        /// let slot = seen.clone();
        /// start_local_coroutine(CoroutineContext::EMPTY, || 5, move |n| slot.set(n.unwrap()));
        /// assert_eq!(seen.get(), 5);
        /// ```
        #[track_caller]
        pub fn start_local_coroutine<T>(
            context: impl Into<CoroutineContext>,
            body: impl Block<T> + 'static,
            completion: impl FnOnce(Result<T, Failure>) + 'static,
        ) {
            create_local_coroutine(context, body, completion).resume(());
        }

        /// Runs `body` here until it first suspends. If it ends before that, its value is returned, or its
        /// failure raised as a panic, and `completion` is not called.
        ///
        /// ```
        /// # use suspend_runtime::{intrinsics::*, prelude::*};
        /// let first_run = start_coroutine_unintercepted_or_return(
        ///     CoroutineContext::EMPTY,
        ///     || 8,
        ///     |_| unreachable!(),
        /// );
        /// assert_eq!(first_run, Return::Value(8));
        /// ```
        #[track_caller]
        pub fn start_coroutine_unintercepted_or_return<T: 'static>(
            context: impl Into<CoroutineContext>,
            body: impl Block<T> + 'static,
            completion: impl FnOnce(Result<T, Failure>) + 'static,
        ) -> Return<T> {
            $crate::raw::start::start_or_return::<$scheduler, T>(context.into(), body, completion)
        }
    };
}

__start_functions!(crate::coroutine::WithoutLoop);
