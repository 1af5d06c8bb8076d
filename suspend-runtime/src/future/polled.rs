//! A coroutine that runs inside the polls of a future. `task::host` argues that this is sound.

#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::panic::Location;
use std::pin::Pin;
use std::task::{Context, Poll};

use suspend_core::raw::{Body, FunctionBody, is_send};

use super::runner::Runner;
use crate::flag;
use crate::job::spawn::Plan;
use crate::scope::block::unless_cancelled;
use crate::scope::split_job;
use crate::task::host::FutureRules;
use crate::task::{self, Placement, Route};
use crate::{Block, Cont, CoroutineContext, Deferred, Job, Outcome};

/// The future of a coroutine that gives a `T`. It borrows as a `Captures` would, and is `Send` if `Captures`
/// is.
#[must_use = "futures do nothing unless they are awaited"]
pub struct Polled<T, Captures> {
    /// `None` once it has given its result.
    root: Option<Deferred<T>>,
    runner: Runner,
    _captures: PhantomData<Captures>,
}

// SAFETY: if `Captures` is `Send`, `FutureRules::is_send` is set. Between polls, the future's coroutines then hold
// only what is `Send`, and none has left a value that is not.
unsafe impl<T, Captures: Send> Send for Polled<T, Captures> {}
// SAFETY: no method takes `&self`.
unsafe impl<T, Captures: Sync> Sync for Polled<T, Captures> {}
/// The coroutines are on the heap, and do not point into the future.
impl<T, Captures> Unpin for Polled<T, Captures> {}

impl<T, Captures> Polled<T, Captures> {
    /// # Safety
    ///
    /// What `body` and its output borrow outlives `Captures`, or is `'static` unless it `borrows`. The
    /// body is `Send` if `Captures` is.
    #[inline(always)]
    #[track_caller]
    unsafe fn new(context: CoroutineContext, borrows: bool, body: impl Body<Output = T>) -> Self {
        // Should the probe ever fail, every future counts as `Send`, which is the safe side.
        let rules = FutureRules {
            is_send: is_send::<Captures>() || !is_send::<()>(),
            borrows,
        };
        let (context, parent) = split_job(context);
        let plan = Plan {
            context: context.into(),
            parent: parent.as_ref(),
            placement: &Placement {
                route: Route::Host,
                is_awaited: false,
                host: None,
            },
            flags: flag::SCOPED | flag::DEFERRED,
            site: Location::caller(),
        };
        // SAFETY: the root runs only in polls and in `drop`. If the body borrows, `drop` returns only when the
        // root is complete. If the future is leaked, the root and its descendants never run again.
        let (root, next) = unsafe {
            let (job, resumption) = plan.create(body, false);
            (Some(Deferred::new(job)), resumption)
        };
        Self {
            root,
            runner: Runner::new(rules, next),
            _captures: PhantomData,
        }
    }
}

pub(super) type NotSend = *const ();

/// Runs a block that may borrow. The future is `Send` if the block and `Marker` are.
#[inline(always)]
#[track_caller]
pub(super) fn borrowing<T, B: Block<T>, Marker>(block: B) -> Polled<T, (B, Marker)> {
    // SAFETY: the body is the block.
    unsafe { Polled::new(CoroutineContext::EMPTY, true, unless_cancelled(block)) }
}

/// Runs a block that borrows nothing, so its children on other dispatchers are not gated.
#[inline(always)]
#[track_caller]
pub(super) fn owning<T: 'static>(
    context: CoroutineContext,
    block: impl Block<T> + Send + 'static,
) -> Polled<T, ()> {
    // SAFETY: the body is the block, which is `Send` and `'static`.
    unsafe { Polled::new(context, false, unless_cancelled(block)) }
}

/// As [`owning`], in a future that is not `Send`.
#[inline(always)]
#[track_caller]
pub(super) fn owning_local<T: 'static>(block: impl Block<T> + 'static) -> Polled<T, NotSend> {
    // SAFETY: the body is the block, which is `'static`.
    unsafe { Polled::new(CoroutineContext::EMPTY, false, unless_cancelled(block)) }
}

/// The call that is the body of a `#[suspend] async fn`. `F` holds the function's parameters.
pub struct FunctionCall<'c, F, Marker> {
    call: FunctionBody<'c, F>,
    borrows: bool,
    _marker: PhantomData<Marker>,
}

/// A call whose parameters may borrow.
#[inline(always)]
pub fn borrowing_future<'c, T, F>(call: F) -> FunctionCall<'c, F, ()>
where
    F: FnOnce(Cont<'c>) -> Outcome<'c, T>,
{
    FunctionCall {
        call: FunctionBody::new(call),
        borrows: true,
        _marker: PhantomData,
    }
}

/// A call whose parameters borrow nothing. Nor can its value or its locals then, whatever their types.
#[inline(always)]
pub fn owning_future<'c, T, F>(call: F) -> FunctionCall<'c, F, ()>
where
    F: FnOnce(Cont<'c>) -> Outcome<'c, T> + 'static,
{
    FunctionCall {
        borrows: false,
        ..borrowing_future(call)
    }
}

impl<'c, T, F: FnOnce(Cont<'c>) -> Outcome<'c, T>, Marker> FunctionCall<'c, F, Marker> {
    /// Keeps the future from being `Send`.
    #[inline(always)]
    pub fn local(self) -> FunctionCall<'c, F, NotSend> {
        FunctionCall {
            call: self.call,
            borrows: self.borrows,
            _marker: PhantomData,
        }
    }

    #[inline(always)]
    #[track_caller]
    pub fn start(self) -> Polled<T, (F, Marker)> {
        // SAFETY: the body holds only `F`, and can borrow only through that. It is `'static` unless the
        // call `borrows`.
        unsafe { Polled::new(CoroutineContext::EMPTY, self.borrows, self.call) }
    }
}

impl<T, Captures> Future for Polled<T, Captures> {
    type Output = T;

    #[inline]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<T> {
        let this = self.get_mut();
        let root = this.root.as_ref().expect("polled after completion");
        let violation = std::task::ready!(this.runner.poll(root, is_send::<T>(), context.waker()));
        let root = this.root.take().expect("it was just there");
        task::with_running(|caller| caller.inherit_loans(root.coroutine()));
        match (root.into_result(), violation) {
            (Ok(value), None) => Poll::Ready(value),
            (Err(failure), _) | (_, Some(failure)) => failure.resume_unwind(),
        }
    }
}

impl<T, Captures> Drop for Polled<T, Captures> {
    #[inline]
    fn drop(&mut self) {
        if let Some(root) = self.root.take()
            && self.runner.cancel(&root, is_send::<T>()).is_pending()
        {
            let job = Job::clone(&root);
            // A value that is made on another thread from now on is also dropped there.
            drop(root);
            std::mem::take(&mut self.runner).finish_elsewhere(job);
        }
    }
}
