//! Futures in coroutines, and coroutines as futures.

use std::cell::Cell;
use std::future::poll_fn;
use std::pin::pin;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};
use std::thread;

use futures::channel::{mpsc, oneshot};
use futures::executor::{LocalPool, block_on};
use futures::task::LocalSpawnExt;
use futures::{SinkExt, StreamExt};
use suspend_runtime::prelude::*;

use crate::support::*;

fn assert_send<T: Send>(value: T) -> T {
    value
}

#[test]
#[suspend(blocking)]
fn a_stream_fed_by_another_thread_is_read_in_a_loop() {
    let (mut sender, mut numbers) = mpsc::channel(1);
    let feeder =
        thread::spawn(move || (0..many(2_000)).for_each(|n| block_on(sender.send(n)).unwrap()));
    let mut expected = 0;
    while let Some(number) = numbers.next().await {
        assert_eq!(number, expected);
        expected += 1;
    }
    feeder.join().unwrap();
    assert_eq!(expected, many(2_000));
}

#[test]
fn a_future_that_wakes_itself_lets_others_run() {
    let done = Cell::new(false);
    in_scope(suspending!(|scope| {
        scope.local().launch(suspending!(|| done.set(true)));
        poll_fn(|context| {
            context.waker().wake_by_ref();
            if done.get() {
                Poll::Ready(())
            } else {
                Poll::Pending
            }
        })
        .await;
    }));
    assert!(done.get());
}

#[test]
fn stale_wakers_do_not_end_a_later_wait_and_outlive_the_coroutine() {
    let waker = in_scope(suspending!(|scope| {
        let waker = poll_fn(|context| Poll::Ready(context.waker().clone())).await;
        let stale = waker.clone();
        scope.launch(suspending!(move || stale.wake()));
        delay(ms(7)).suspend;
        assert_eq!(suspend_runtime::virtual_time(), ms(7));
        waker
    }));
    thread::spawn(|| waker.wake()).join().unwrap();
}

#[test]
fn a_panic_in_a_later_poll_fails_the_coroutine() {
    let mut polls = 0;
    let future = poll_fn(|context| {
        polls += 1;
        if polls == 2 {
            quiet_panic("second poll");
        }
        context.waker().wake_by_ref();
        Poll::<()>::Pending
    });
    assert_eq!(
        panic_of(|| run_blocking(suspending!(move || future.await))),
        "second poll"
    );
}

#[test]
fn jobs_and_deferreds_are_send_futures() {
    let lazy = GlobalScope.start(CoroutineStart::Lazy);
    let job = lazy.launch(suspending!(|| delay(ms(1)).suspend));
    block_on(assert_send(job.clone().into_future()));
    assert!(job.is_completed() && !job.is_cancelled());
    let value = assert_send(
        lazy.spawn(suspending!(|| String::from("value")))
            .into_future(),
    );
    assert_eq!(block_on(value).unwrap(), "value");
    let broken = GlobalScope.spawn(suspending!(|| quiet_panic("broken")));
    assert_eq!(
        block_on(broken.into_future()).unwrap_err().message(),
        "broken"
    );
}

#[test]
fn a_job_future_wakes_the_waker_of_its_latest_poll() {
    let gate = CompletableJob::new();
    let mut future = Job::clone(&gate).into_future();
    assert!(
        pin!(&mut future)
            .poll(&mut Context::from_waker(Waker::noop()))
            .is_pending()
    );
    block_on(futures::future::join(future, async {
        assert!(gate.complete())
    }));
}

#[test]
fn a_closure_runs_as_a_future_and_passes_on_its_panic() {
    let future = assert_send(to_future(
        Dispatchers::Default,
        suspending!(|| delay(ms(1)).suspend),
    ));
    block_on(future);
    let broken = to_future(Dispatchers::Io, suspending!(|| quiet_panic("broken")));
    assert_eq!(panic_of(|| block_on(broken)), "broken");
}

#[test]
fn a_future_that_is_never_polled_never_runs() {
    let log = Log::default();
    let (first, second) = (log.on_drop("send"), log.on_drop("local"));
    drop(to_future(
        Dispatchers::Default,
        suspending!(move || must_not_run(first)),
    ));
    drop(to_local_future(suspending!(move || must_not_run(second))));
    assert_eq!(log.take(), ["send", "local"]);
}

#[suspend]
fn wait_then_clean_up(started: oneshot::Sender<()>, cleaned: oneshot::Sender<String>) {
    let body = suspending!(move || {
        started.send(()).unwrap();
        await_cancellation().suspend
    });
    let cleanup = suspending!(move |failure: Option<&Failure>| {
        delay(ms(1)).suspend;
        cleaned.send(failure.unwrap().to_string()).unwrap();
    });
    try_finally(body, cleanup).suspend
}

#[test]
fn dropping_the_future_cancels_the_coroutine_and_lets_its_cleanup_finish() {
    for local in [false, true] {
        let ((started, is_started), (cleaned, is_cleaned)) =
            (oneshot::channel(), oneshot::channel());
        let body = suspending!(move || wait_then_clean_up(started, cleaned).suspend);
        let future: std::pin::Pin<Box<dyn Future<Output = ()>>> = match local {
            true => Box::pin(to_local_future(body)),
            false => Box::pin(to_future(Dispatchers::Default, body)),
        };
        drop(block_on(futures::future::select(future, is_started)));
        assert_eq!(block_on(is_cleaned).unwrap(), "its future was dropped");
    }
}

#[test]
fn another_executor_hosts_the_event_loop_beside_its_own_tasks() {
    let mut pool = LocalPool::new();
    let (sum, (sender, receiver)) = (Rc::new(Cell::new(0)), oneshot::channel::<u32>());
    let (first, second) = (sum.clone(), sum.clone());
    let waiter = to_local_future(suspending!(move || {
        let sent = receiver.await.unwrap();
        let computed = with_context(Dispatchers::Default, suspending!(|| 20)).suspend;
        first.set(first.get() + sent + computed);
    }));
    let spinner = to_local_future(suspending!(move || {
        while second.get() == 0 {
            yield_now().suspend;
        }
        delay(ms(2)).suspend;
        second.set(second.get() + 300);
    }));
    pool.spawner().spawn_local(spinner).unwrap();
    pool.spawner().spawn_local(waiter).unwrap();
    pool.spawner()
        .spawn_local(async { sender.send(1).unwrap() })
        .unwrap();
    pool.run();
    assert_eq!(sum.get(), 321);
}
