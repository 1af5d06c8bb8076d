//! Inside tokio's tasks, with its attributes, budget and clock.

use std::rc::Rc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use futures::channel::oneshot;
use suspend_runtime::now;
use suspend_runtime::prelude::*;
use tokio::runtime::{Builder, Runtime};
use tokio::task::LocalSet;
use tokio::time::timeout;

use super::dropping::{CLEANED_UP, answers, sessions};
use super::echo;
use super::scopes::{lengths, receives};
use crate::support::{Log, ms};

#[suspend]
#[tokio::test]
async fn above_tokio_test_it_may_hold_anything() {
    assert_eq!(*echo(Rc::new(1)).suspend, 1);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
#[suspend]
async fn below_tokio_test_it_may_hold_anything() -> Result<(), Box<dyn std::error::Error>> {
    let shared = Rc::new(tokio::spawn(async { 1 }).await?);
    assert_eq!(*echo(shared).suspend, 1);
    Ok(())
}

#[tokio::test]
#[suspend]
#[should_panic = "expected"]
async fn a_test_may_panic() {
    panic!("{}", echo("expected").suspend);
}

#[test]
fn tokio_main_goes_above_or_below() {
    #[suspend]
    #[tokio::main]
    async fn above(text: &str) -> usize {
        echo(Rc::new(text)).suspend.len()
    }

    #[tokio::main(flavor = "current_thread")]
    #[suspend]
    async fn below(text: &str) -> Option<usize> {
        tokio::time::sleep(ms(1)).await;
        Some(echo(Rc::new(text.get(1..)?)).suspend.len())
    }
    assert_eq!(
        (above("four"), below("four"), below("")),
        (4, Some(3), None)
    );
}

tokio::task_local!(static USER: &'static str);

#[suspend]
async fn users() -> [&'static str; 2] {
    delay(ms(1)).suspend;
    coroutine_scope(|scope| [USER.get(), scope.spawn(|| USER.get()).wait().suspend]).suspend
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn task_locals_apply() {
    let task = tokio::spawn(USER.scope("ada", users()));
    assert_eq!(task.await.unwrap(), ["ada"; 2]);
}

#[suspend]
#[tokio::test]
async fn the_budget_makes_a_busy_loop_yield_to_other_tasks() {
    let (has_run, lock) = (Arc::new(AtomicBool::new(false)), tokio::sync::Mutex::new(0));
    let flag = has_run.clone();
    tokio::spawn(async move { flag.store(true, SeqCst) });
    while !has_run.load(SeqCst) {
        let mut count = lock.lock().await;
        *count += 1;
        assert!(*count < 1000);
    }
}

#[suspend]
#[tokio::test(start_paused = true)]
async fn time_follows_the_paused_clock() {
    let (real, start, hour) = (Instant::now(), now(), Duration::from_secs(3600));
    delay(hour).suspend;
    assert_eq!(now() - start, hour);
    assert_eq!(now(), tokio::time::Instant::now().into_std());
    assert!(
        with_timeout(hour, || tokio::time::sleep(2 * hour).await)
            .suspend
            .is_err()
    );
    assert!(
        with_timeout(2 * hour, || delay(hour).suspend)
            .suspend
            .is_ok()
    );
    coroutine_scope(|scope| _ = scope.launch(|| delay(hour).suspend)).suspend;
    assert_eq!(now() - start, 4 * hour);
    assert!(real.elapsed() < hour);
}

#[tokio::test]
#[suspend]
async fn a_delay_ends_when_a_test_advances_the_clock() {
    tokio::time::pause();
    let task = tokio::spawn(suspend_runtime::run_async(|| delay(ms(5000)).suspend));
    tokio::task::yield_now().await;
    tokio::time::advance(ms(4000)).await;
    assert!(!task.is_finished());
    assert!(timeout(ms(1100), task).await.is_ok());
}

fn runtimes() -> [Runtime; 2] {
    let mut several = Builder::new_multi_thread();
    several.worker_threads(1);
    [Builder::new_current_thread(), several].map(|mut it| it.enable_all().build().unwrap())
}

/// Runs a future on each kind of runtime: in `block_on`, as a task, and as a task of a `LocalSet`.
fn everywhere<F: Future<Output = ()> + Send + 'static>(make: fn() -> F) {
    for runtime in runtimes() {
        runtime.block_on(make());
        runtime.block_on(runtime.spawn(make())).unwrap();
        let local = LocalSet::new();
        local.block_on(&runtime, local.spawn_local(make())).unwrap();
    }
}

#[test]
fn children_borrow_on_every_dispatcher() {
    everywhere(|| async {
        let words = ["a", "bb", "ccc"].map(String::from);
        assert_eq!(lengths(&words).await, [1, 2, 3]);
    });
}

#[test]
fn blocking_work_of_a_future_that_borrows_nothing_leaves_the_executor_free() {
    everywhere(|| async {
        let (sender, numbers) = mpsc::channel();
        let send = async move {
            tokio::time::sleep(ms(2)).await;
            sender.send(7).unwrap();
        };
        assert_eq!(tokio::join!(receives(numbers), send).0, 7);
    });
}

#[test]
fn a_timeout_drops_the_future_and_its_cleanup_runs() {
    everywhere(|| async {
        let log = Log::default();
        assert!(timeout(ms(2), sessions(&log)).await.is_err());
        assert_eq!(log.take(), CLEANED_UP);

        let ((ask, question), (answer, answered)) = (oneshot::channel(), oneshot::channel());
        assert!(timeout(ms(2), answers(question, answer)).await.is_err());
        ask.send(1).unwrap();
        assert_eq!(answered.await, Ok(2));
    });
}

#[suspend]
fn sleeps_in_its_cleanup(on_tokio: bool, started: oneshot::Sender<()>, ended: &mpsc::Sender<()>) {
    try_finally(
        move || {
            started.send(()).unwrap();
            await_cancellation().suspend
        },
        |_| {
            for _ in 0..2 {
                match on_tokio {
                    true => tokio::time::sleep(ms(1)).await,
                    false => delay(ms(1)).suspend,
                }
            }
            ended.send(()).unwrap();
        },
    )
    .suspend;
}

#[test]
fn a_cleanup_may_sleep_when_its_task_is_aborted_or_its_runtime_ends() {
    #[suspend]
    async fn borrowing(on_tokio: bool, started: oneshot::Sender<()>, ended: &mpsc::Sender<()>) {
        sleeps_in_its_cleanup(on_tokio, started, ended).suspend
    }

    #[suspend]
    async fn owning(on_tokio: bool, started: oneshot::Sender<()>, ended: mpsc::Sender<()>) {
        sleeps_in_its_cleanup(on_tokio, started, &ended).suspend
    }

    for (aborts, borrows) in [(true, true), (true, false), (false, true), (false, false)] {
        for runtime in runtimes() {
            let ((started, has_started), (ended, has_ended)) =
                (oneshot::channel(), mpsc::channel());
            let task = runtime.spawn(async move {
                match borrows {
                    true => borrowing(aborts, started, &ended).await,
                    false => owning(aborts, started, ended).await,
                }
            });
            runtime.block_on(has_started).unwrap();
            if aborts {
                task.abort();
                assert!(runtime.block_on(task).unwrap_err().is_cancelled());
            } else {
                drop(runtime);
            }
            assert!(
                has_ended.recv().is_ok(),
                "aborts: {aborts}, borrows: {borrows}"
            );
        }
    }
}

#[suspend]
async fn keeps_an_rc() -> u8 {
    *echo(Rc::new(1)).suspend
}

#[tokio::test]
async fn a_task_that_holds_an_rc_says_where() {
    let error = tokio::spawn(keeps_an_rc()).await.unwrap_err().to_string();
    assert!(
        error.contains("async_fn::echo") && error.contains("not `Send`"),
        "{error}"
    );
}
