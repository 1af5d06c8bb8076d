//! tokio's budget, which makes a loop in somebody else's `async fn` yield although its futures are ready.
//!
//! tokio gives a budget only to its own tasks. But dropping a `RestoreOnPending` sets the thread's budget
//! to what it was when that was made. So each thread keeps one that stands for a full budget.

use std::cell::Cell;
use std::future::poll_fn;
use std::mem::ManuallyDrop;
use std::pin::pin;
use std::task::{Context, Poll, Waker};

use tokio::task::LocalSet;
use tokio::task::coop::{RestoreOnPending, poll_proceed, unconstrained};

use super::Restore;

/// The budget under which this thread's coroutines poll their futures.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Budget {
    /// Whatever the caller has.
    OfTask,
    /// A full one for each `.await`. Plain code between them has none, and so may block on futures.
    EachAwait,
    /// None, because the wake after it runs out would never come.
    Unlimited,
}

thread_local! {
    static BUDGET: Cell<Budget> = const { Cell::new(Budget::OfTask) };
    /// It is never dropped with the thread, which would limit the destructors that follow.
    static FULL: ManuallyDrop<Cell<Option<RestoreOnPending>>> = const { ManuallyDrop::new(Cell::new(None)) };
}

impl Budget {
    #[inline(always)]
    pub fn is_current(self) -> bool {
        BUDGET.get() == self
    }

    #[inline(always)]
    pub fn apply(self) -> Restore<Self> {
        Restore::set(&BUDGET, self)
    }
}

#[inline(always)]
fn remember_budget() {
    if let Poll::Ready(full) = poll_proceed(&mut Context::from_waker(Waker::noop())) {
        FULL.with(|it| it.set(Some(full)));
    }
}

/// The tasks of a `LocalSet` get a budget even outside a runtime.
#[cold]
fn first_full_budget() -> Option<RestoreOnPending> {
    if tokio::runtime::Handle::try_current().is_ok() {
        let tasks = pin!(LocalSet::new());
        tasks.spawn_local(async { remember_budget() });
        let _done = tasks.poll(&mut Context::from_waker(Waker::noop()));
    }
    FULL.with(|it| it.take())
}

/// Runs the poll of a future that a coroutine awaits.
#[inline(always)]
pub(crate) fn with_budget<R>(poll: impl FnOnce() -> R) -> R {
    let (budget, mut poll) = (BUDGET.get(), Some(poll));
    let mut call = || poll.take().expect("it is called once")();
    if budget == Budget::OfTask {
        return call();
    }
    // `unconstrained` puts the earlier budget back afterwards.
    let future = unconstrained(poll_fn(|_| {
        if budget == Budget::EachAwait {
            drop(FULL.with(|it| it.take()).or_else(first_full_budget));
            remember_budget();
        }
        Poll::Ready(call())
    }));
    match pin!(future).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(result) => result,
        Poll::Pending => unreachable!("the future is ready"),
    }
}
