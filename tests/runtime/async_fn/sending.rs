//! What a future that is `Send` may hold.

use std::error::Error;
use std::rc::Rc;
use std::task::Poll;
use std::thread;

use futures::executor::block_on;
use suspend_runtime::prelude::*;
use suspend_runtime::{run_async, run_local_async};

use super::{echo, poll_once, sendable};
use crate::support::{Log, ms, panic_of};

/// Polls `future` on a new thread each time.
fn hopping<T>(future: impl Future<Output = T> + Send, show: fn(T) -> String) -> String {
    let mut future = Box::pin(future);
    loop {
        let poll = || poll_once(&mut future).map(show);
        if let Poll::Ready(text) = thread::scope(|it| it.spawn(poll).join().unwrap()) {
            return text;
        }
    }
}

#[suspend]
fn keeps_an_rc(log: &Log) {
    let shared = Rc::new(log.on_drop("dropped"));
    yield_now().suspend;
    log.add(Rc::strong_count(&shared));
}

#[suspend]
async fn calls(log: &Log) {
    keeps_an_rc(log).suspend;
}

/// Each yield finds another coroutine ready, so all of it could run within one poll.
#[suspend]
async fn launches(log: &Log) {
    coroutine_scope(|scope| {
        scope.launch(|| keeps_an_rc(log).suspend);
        scope.launch(|| yield_now().suspend);
    })
    .suspend
}

#[suspend]
async fn catches(log: &Log) {
    _ = catching(|| with_timeout(ms(60_000), || keeps_an_rc(log).suspend).suspend).suspend;
}

#[suspend]
async fn joins(log: &Log) {
    suspend_runtime::join!(keeps_an_rc(log).suspend, yield_now().suspend);
}

/// The whole function ends in its first run.
#[suspend]
async fn selects(log: &Log) {
    suspend_runtime::select! {
        biased;
        () = keeps_an_rc(log).suspend => {}
        () = async {}.await => {}
    }
}

#[test]
fn holding_an_rc_fails_at_the_suspension_and_names_the_function() {
    let log = Log::default();
    let check = |message: String| {
        assert!(
            message.contains("keeps_an_rc`") && message.contains("not `Send`"),
            "{message}"
        );
        assert_eq!(log.take(), ["dropped"]);
    };
    check(panic_of(|| block_on(sendable(calls(&log)))));
    check(panic_of(|| block_on(sendable(launches(&log)))));
    check(panic_of(|| block_on(sendable(catches(&log)))));
    check(panic_of(|| block_on(sendable(joins(&log)))));
    check(panic_of(|| block_on(sendable(selects(&log)))));
    check(panic_of(|| {
        block_on(run_async(suspending!(|| keeps_an_rc(&log).suspend)))
    }));
}

#[suspend]
async fn holds_itself() -> u8 {
    let shared = Rc::new(1);
    futures::channel::oneshot::channel::<()>().1.await.ok();
    delay(ms(1)).suspend;
    *shared
}

#[test]
fn the_async_fn_itself_is_named() {
    let message = panic_of(|| block_on(holds_itself()));
    assert!(message.contains("holds_itself`"), "{message}");
    assert!(message.contains("#[suspend(local)]"), "{message}");
}

#[suspend]
async fn returns_before_its_child() -> Rc<u8> {
    coroutine_scope(|scope| {
        scope.launch(|| delay(ms(60_000)).suspend);
        Rc::new(1)
    })
    .suspend
}

#[test]
fn a_scope_may_not_keep_such_a_value_for_its_children() {
    let message = panic_of(|| block_on(returns_before_its_child()));
    assert!(message.contains("waits for its children"), "{message}");
}

#[suspend(local)]
async fn local(log: &Log) {
    keeps_an_rc(log).suspend;
}

#[suspend]
async fn local_by_argument(log: Rc<Log>) {
    keeps_an_rc(&log).suspend;
}

#[test]
fn a_future_that_is_not_send_holds_anything() {
    let log = Log::default();
    block_on(local(&log));
    block_on(local_by_argument(Rc::new(log.clone())));
    block_on(run_local_async(suspending!(|| keeps_an_rc(&log).suspend)));
    assert_eq!(log.take(), ["1", "dropped"].repeat(3));
}

type Fallible<T> = Result<T, Box<dyn Error>>;

#[suspend]
fn number(text: &str) -> Fallible<u32> {
    Ok(echo(text).suspend.parse()?)
}

async fn awaited(text: &str) -> Fallible<u32> {
    run_async(suspending!(|| number(text).suspend)).await
}

macro_rules! sum {
    ($($term:expr),*) => { 0 $(+ $term)* };
}

#[suspend]
async fn accepted_by_async(text: &str) -> Fallible<String> {
    let shared = Rc::new(1);
    drop(shared);
    let mut total = {
        let shared = Rc::new(1);
        sum!(*shared, 0)
    };
    yield_now().suspend;
    let first = number(text).suspend?;
    let second = awaited(text).await?;
    let third = with_timeout(ms(60_000), || number(text).suspend).suspend??;
    let fourth = coroutine_scope(|_| number(text).suspend).suspend?;
    total += first + second + third + fourth;
    total += suspend_runtime::select! {
        fifth = number(text).suspend => fifth?,
        () = delay(ms(60_000)).suspend => 0,
    };
    for _ in 0..2 {
        match number(text).suspend {
            Ok(value) => total += value,
            Err(error) => return Err(error),
        }
    }
    let message = echo(format!("{total} of {text}")).suspend;
    tokio::select! {
        () = std::future::pending() => unreachable!(),
        text = async { &message } => {
            yield_now().suspend;
            Ok(text.clone())
        }
    }
}

#[test]
fn what_async_accepts_as_send_moves_between_threads() {
    let show = |result: Fallible<String>| result.unwrap_or_else(|error| error.to_string());
    assert_eq!(hopping(accepted_by_async("2"), show), "15 of 2");
    assert!(hopping(accepted_by_async("two"), show).contains("invalid digit"));
}

#[suspend]
async fn sends_away(log: &Log) {
    with_context(Dispatchers::Default, || keeps_an_rc(log).suspend).suspend
}

#[suspend]
async fn launches_locally() {
    coroutine_scope(|scope| {
        let shared = Rc::new(1);
        scope.local().launch(move || drop(shared));
    })
    .suspend
}

#[test]
fn a_child_may_hold_an_rc_only_on_another_dispatcher() {
    let log = Log::default();
    hopping(sends_away(&log), |()| String::new());
    assert_eq!(log.take(), ["1", "dropped"]);
    let message = panic_of(|| block_on(launches_locally()));
    assert!(message.contains("cannot be launched"), "{message}");
}
