//! `#[suspend] async fn`.

mod dropping;
mod exactness;
#[cfg(feature = "ecosystem")]
mod in_tokio;
mod scopes;
mod sending;
#[cfg(feature = "ecosystem")]
mod spans;
mod traits;

use std::pin::Pin;
use std::task::{Context, Poll, Waker};

use suspend_runtime::prelude::*;

#[suspend]
fn echo<T>(value: T) -> T {
    yield_now().suspend;
    value
}

fn sendable<F: Future + Send>(future: F) -> F {
    future
}

fn poll_once<F: Future + Unpin>(future: &mut F) -> Poll<F::Output> {
    Pin::new(future).poll(&mut Context::from_waker(Waker::noop()))
}

/// A future that has been polled `polls` times, and is not ready.
#[track_caller]
fn started<F: Future>(future: F, polls: usize) -> Pin<Box<F>> {
    let mut future = Box::pin(future);
    for _ in 0..polls {
        assert!(poll_once(&mut future).is_pending());
    }
    future
}

/// Wakes itself, and is pending once.
async fn pause() {
    let mut is_ready = false;
    std::future::poll_fn(|context| match std::mem::replace(&mut is_ready, true) {
        true => Poll::Ready(()),
        false => {
            context.waker().wake_by_ref();
            Poll::Pending
        }
    })
    .await
}
