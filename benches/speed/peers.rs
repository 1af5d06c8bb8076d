//! The executors of the peers, each in its fastest form.

use std::task::Poll;

pub use smol::future::block_on;
use tokio::runtime::Builder;
use tokio::task::LocalSet;

/// A yield that wakes itself. That of tokio waits for its driver, and is slower.
pub fn yield_now() -> impl Future<Output = ()> {
    let mut yielded = false;
    std::future::poll_fn(move |context| {
        if std::mem::replace(&mut yielded, true) {
            return Poll::Ready(());
        }
        context.waker().wake_by_ref();
        Poll::Pending
    })
}

/// Runs `future` as a task on one thread, with timers and without an I/O driver. A task is woken
/// faster than the future that `block_on` is given.
pub fn on_tokio<T: Send + 'static>(future: impl Future<Output = T> + Send + 'static) -> T {
    let runtime = Builder::new_current_thread().enable_time().build().unwrap();
    runtime.block_on(runtime.spawn(future)).unwrap()
}

/// Runs `future` as a task of a `LocalSet`.
pub fn on_local_set<T: 'static>(future: impl Future<Output = T> + 'static) -> T {
    let runtime = Builder::new_current_thread().build().unwrap();
    let tasks = LocalSet::new();
    tasks.block_on(&runtime, tasks.spawn_local(future)).unwrap()
}
