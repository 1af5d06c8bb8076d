//! Runs the runtime's own synchronisation under every interleaving that loom finds:
//!
//! ```sh
//! RUSTFLAGS="--cfg suspend_loom" cargo test --release -p suspend-runtime --test loom
//! ```
//!
//! A lost wake leaves `run_blocking` parked, which loom reports as a deadlock.

#![cfg(suspend_loom)]

use std::cell::Cell;
use std::future::poll_fn;
use std::sync::Mutex;
use std::task::Poll;

use loom::sync::Arc;
use loom::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use loom::thread::{self, JoinHandle};
use suspend_runtime::prelude::*;

fn spawn<T: Send + 'static>(code: impl FnOnce() -> T + Send + 'static) -> JoinHandle<T> {
    thread::Builder::new()
        .stack_size(1 << 16)
        .spawn(code)
        .unwrap()
}

/// Loom's own first thread has too small a stack for the runtime.
fn model(preemptions: usize, code: fn()) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound.get_or_insert(preemptions);
    builder.max_branches = 100_000;
    builder.check(move || spawn(code).join().unwrap());
}

/// Runs each coroutine on a new thread, which ends with it.
#[derive(Clone, Debug, Default)]
struct NewThread(std::sync::Arc<Mutex<Vec<JoinHandle<()>>>>);

impl ContinuationInterceptor for NewThread {
    fn intercept(&self, resumption: Resumption) {
        let thread = spawn(|| resumption.run());
        self.0.lock().unwrap().push(thread);
    }
}

impl NewThread {
    fn join(self) {
        let threads = std::mem::take(&mut *self.0.lock().unwrap());
        threads
            .into_iter()
            .for_each(|thread| thread.join().unwrap());
    }
}

/// Loom fails the test if an `Arc` is leaked.
struct Value(Arc<AtomicUsize>);

impl Drop for Value {
    fn drop(&mut self) {
        self.0.fetch_add(1, Relaxed);
    }
}

#[test]
fn wake_against_park() {
    model(4, || {
        let (ready, mut waker) = (Arc::new(AtomicBool::new(false)), None);
        run_blocking(suspending!(|| {
            poll_fn(|context| {
                let (flag, handle) = (ready.clone(), context.waker().clone());
                waker.get_or_insert_with(|| {
                    spawn(move || {
                        flag.store(true, Relaxed);
                        handle.wake();
                    })
                });
                if ready.load(Relaxed) {
                    Poll::Ready(())
                } else {
                    Poll::Pending
                }
            })
            .await
        }));
        waker.unwrap().join().unwrap();
    });
}

#[test]
fn a_waker_on_another_thread_against_the_end() {
    #[derive(Debug)]
    struct Held(#[expect(dead_code)] Arc<()>);
    context_element!(Held);

    model(3, || {
        let mut dropper = None;
        let block = suspending!(|| {
            yield_now().suspend;
            poll_fn(|context| {
                drop(context.waker().clone());
                let waker = context.waker().clone();
                dropper = Some(spawn(|| waker.wake()));
                drop(context.waker().clone());
                Poll::Ready(())
            })
            .await
        });
        let held = Held(Arc::new(()));
        run_blocking(suspending!(move || with_local_context(held, block).suspend));
        dropper.unwrap().join().unwrap();
    });
}

#[test]
fn resume_against_the_end_of_the_block() {
    model(4, || {
        let mut resumer = None;
        let value = run_blocking(suspending!(|| {
            suspend_coroutine(|continuation| resumer = Some(spawn(|| continuation.resume(7))))
                .suspend
        }));
        assert_eq!(value, 7);
        resumer.unwrap().join().unwrap();
    });
}

#[test]
fn resume_against_cancel() {
    static ENDINGS: [std::sync::atomic::AtomicUsize; 2] =
        [const { std::sync::atomic::AtomicUsize::new(0) }; 2];
    model(2, || {
        let (drops, hooks) = (Arc::new(AtomicUsize::new(0)), Arc::new(AtomicUsize::new(0)));
        let (threads, received) = (Cell::new(None), Cell::new(false));
        let wait = suspending!(|| {
            let (value, hook) = (Value(drops.clone()), hooks.clone());
            suspend_cancellable_coroutine(|continuation| {
                let job = continuation.context().get::<Job>().unwrap().clone();
                continuation.invoke_on_cancellation(move |_| _ = hook.fetch_add(1, Relaxed));
                threads.set(Some([
                    spawn(|| continuation.resume(value)),
                    spawn(move || job.cancel()),
                ]));
            })
            .suspend;
            received.set(true);
        });
        run_blocking(suspending!(move || {
            coroutine_scope(suspending!(move |scope| drop(scope.local().launch(wait)))).suspend
        }));
        threads
            .take()
            .unwrap()
            .into_iter()
            .for_each(|thread| thread.join().unwrap());
        assert_eq!(drops.load(Relaxed), 1);
        assert_eq!(hooks.load(Relaxed), usize::from(!received.get()));
        ENDINGS[usize::from(received.get())].fetch_add(1, Relaxed);
    });
    assert!(
        ENDINGS.iter().all(|count| count.load(Relaxed) > 0),
        "each side must win sometimes"
    );
}

#[test]
fn completion_against_join() {
    model(3, || {
        let (threads, written) = (NewThread::default(), AtomicBool::new(false));
        run_blocking(suspending!(|| {
            coroutine_scope(suspending!(|scope| {
                let job = scope
                    .with(threads.clone())
                    .launch(suspending!(|| written.store(true, Relaxed)));
                job.join().suspend;
                assert!(written.load(Relaxed));
            }))
            .suspend
        }));
        threads.join();
    });
}

#[test]
fn the_last_child_against_the_end_of_the_scope_and_a_dropped_deferred() {
    model(3, || {
        let (threads, drops) = (NewThread::default(), Arc::new(AtomicUsize::new(0)));
        run_blocking(suspending!(|| {
            coroutine_scope(suspending!(|scope| {
                drop(
                    scope
                        .with(threads.clone())
                        .spawn(suspending!(|| Value(drops.clone()))),
                );
            }))
            .suspend;
            assert_eq!(drops.load(Relaxed), 1);
        }));
        threads.join();
    });
}

#[test]
fn a_new_child_against_a_cancel() {
    model(4, || {
        let parent = CompletableJob::new();
        let handle = Job::clone(&parent);
        let canceller = spawn(move || handle.cancel());
        let child = CompletableJob::child_of(&parent);
        canceller.join().unwrap();
        assert!(child.is_cancelled() && child.is_completed() && parent.is_completed());
    });
}

/// A lost wake leaves the coroutine in the queue and every thread asleep.
#[test]
fn a_launch_against_a_worker_that_goes_to_sleep() {
    model(2, || {
        let pool = Dispatcher::pool("loom", 1);
        assert_eq!(
            run_blocking(suspending!(move || with_context(pool, || 7).suspend)),
            7
        );
    });
}

/// The first worker blocks until the second has run the child from its queue.
#[test]
fn a_child_of_a_blocked_worker_is_stolen() {
    model(1, || {
        let block = suspending!(|| {
            coroutine_scope(|scope| {
                let waiting = thread::current();
                let has_run = Arc::new(AtomicBool::new(false));
                let flag = has_run.clone();
                scope.launch(move || {
                    flag.store(true, Relaxed);
                    waiting.unpark();
                });
                while !has_run.load(Relaxed) {
                    thread::park();
                }
            })
            .suspend
        });
        let pool = Dispatcher::pool("loom", 2);
        run_blocking(suspending!(move || with_context(pool, block).suspend));
    });
}

/// Loom checks that each use of the cell, and of the coroutine's own cells, happens after the last.
#[test]
fn a_coroutine_that_changes_thread_sees_its_own_writes() {
    static MOVES: std::sync::atomic::AtomicUsize = std::sync::atomic::AtomicUsize::new(0);
    model(1, || {
        let block = suspending!(|| {
            let (cell, before) = (loom::cell::Cell::new(1), thread::current().id());
            cell.set(2);
            yield_now().suspend;
            assert_eq!(cell.get(), 2);
            MOVES.fetch_add(usize::from(thread::current().id() != before), Relaxed);
        });
        let pool = Dispatcher::pool("loom", 2);
        run_blocking(suspending!(move || with_context(pool, block).suspend));
    });
    assert!(MOVES.load(Relaxed) > 0, "it must move sometimes");
}

#[test]
fn a_wake_of_a_branch_against_its_owner_parking() {
    model(2, || {
        let mut resumer = None;
        let values = run_blocking(suspending!(|| {
            suspend_runtime::join!(
                suspend_coroutine(|it| resumer = Some(spawn(|| it.resume(7)))).suspend,
                yield_now().suspend,
            )
        }));
        assert_eq!(values, (7, ()));
        resumer.unwrap().join().unwrap();
    });
}
