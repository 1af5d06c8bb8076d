//! Dropping the future, and the cleanup that follows.

use std::rc::Rc;
use std::sync::mpsc;
use std::thread;

use futures::channel::oneshot;
use suspend_runtime::prelude::*;

use super::scopes::receives;
use super::started;
use crate::support::{Log, in_own_process, many, ms, panic_of, quiet_panic};

#[suspend]
fn session(log: &Log, name: &'static str) {
    try_finally(
        || await_cancellation().suspend,
        |_| {
            delay(ms(2)).suspend;
            log.add(name);
        },
    )
    .suspend;
}

/// Its cleanup has to wait, on three dispatchers.
#[suspend]
pub async fn sessions(log: &Log) {
    let _guard = log.on_drop("guard");
    coroutine_scope(|scope| {
        let scope = scope.start(CoroutineStart::Atomic);
        scope.launch(|| session(log, "child").suspend);
        scope
            .with(Dispatchers::Default)
            .launch(|| session(log, "child").suspend);
        scope
            .with(Dispatchers::Io)
            .launch(|| session(log, "child").suspend);
    })
    .suspend
}

pub const CLEANED_UP: [&str; 4] = ["child", "child", "child", "guard"];

#[test]
fn the_drop_of_a_future_that_borrows_waits_for_its_cleanup() {
    let log = Log::default();
    drop(started(sessions(&log), 2));
    assert_eq!(log.take(), CLEANED_UP);

    let future = started(sessions(&log), 2);
    thread::scope(|threads| _ = threads.spawn(|| drop(future)));
    assert_eq!(log.take(), CLEANED_UP);

    panic_of(|| {
        let _future = started(sessions(&log), 2);
        quiet_panic("unwinding");
    });
    assert_eq!(log.take(), CLEANED_UP);

    run_test(suspending!(|| {
        assert!(
            with_timeout(ms(5), || sessions(&log).await)
                .suspend
                .is_err()
        );
    }));
    assert_eq!(log.take(), CLEANED_UP);
}

#[suspend]
async fn crowd(log: Log, size: usize) {
    coroutine_scope(|scope| {
        for _ in 0..size {
            let guard = log.on_drop("child");
            scope.launch(move || {
                let _guard = guard;
                await_cancellation().suspend
            });
        }
    })
    .suspend
}

#[test]
fn a_cleanup_that_need_not_wait_is_over_when_the_drop_returns() {
    let log = Log::default();
    drop(started(crowd(log.clone(), many(200) as usize), 5));
    assert_eq!(log.take().len(), many(200) as usize);
}

/// Its cleanup answers a question that is asked only after the drop.
#[suspend]
pub async fn answers(question: oneshot::Receiver<u8>, answer: oneshot::Sender<u8>) {
    try_finally(
        || await_cancellation().suspend,
        move |_| {
            let number = question.await.unwrap();
            let held = Rc::new(number);
            delay(ms(1)).suspend;
            answer.send(*held + 1).unwrap();
        },
    )
    .suspend;
}

#[test]
fn the_drop_of_a_future_that_borrows_nothing_leaves_its_cleanup_running() {
    let ((ask, question), (answer, answered)) = (oneshot::channel(), oneshot::channel());
    drop(started(answers(question, answer), 1));
    ask.send(1).unwrap();
    assert_eq!(futures::executor::block_on(answered), Ok(2));

    let (sender, numbers) = mpsc::channel();
    let start = std::time::Instant::now();
    drop(started(receives(numbers), 1));
    assert!(cfg!(miri) || start.elapsed() < ms(2000));
    _ = sender.send(1);
}

#[suspend]
async fn cleans_up_with_an_rc(log: Log) {
    try_finally(
        || await_cancellation().suspend,
        |_| {
            let _held = Rc::new(log.on_drop("held"));
            delay(ms(2)).suspend;
        },
    )
    .suspend;
}

#[test]
fn a_cleanup_that_cannot_leave_the_thread_is_waited_for() {
    let log = Log::default();
    drop(started(cleans_up_with_an_rc(log.clone()), 1));
    assert_eq!(log.take(), ["held"]);
}

#[suspend]
async fn never_cleans_up(log: &Log) {
    let _guard = log.on_drop("guard");
    try_finally(
        || await_cancellation().suspend,
        |_| std::future::pending().await,
    )
    .suspend;
}

#[test]
#[cfg_attr(miri, ignore = "it starts a process")]
fn a_cleanup_that_never_ends_is_reported_and_failed() {
    if let Some(stderr) = in_own_process() {
        return assert!(
            stderr.contains("its cleanup has not finished in 3s"),
            "{stderr}"
        );
    }
    let log = Log::default();
    drop(started(never_cleans_up(&log), 1));
    assert_eq!(log.take(), ["guard"]);
}
