//! Suspensions inside the call of a macro.

use std::future::poll_fn;
use std::task::Poll;

use anyhow::{anyhow, bail, ensure};
use suspend_runtime::prelude::*;

use crate::echo;
use crate::support::Log;

/// Gives its argument at the second poll.
async fn later<T>(value: T) -> T {
    let mut is_ready = false;
    let once = poll_fn(|context| {
        context.waker().wake_by_ref();
        match std::mem::replace(&mut is_ready, true) {
            true => Poll::Ready(()),
            false => Poll::Pending,
        }
    });
    once.await;
    value
}

macro_rules! twice {
    ($it:expr) => {
        ($it, $it, stringify!($it))
    };
}

macro_rules! or_return {
    ($it:expr, $default:expr) => {
        match $it {
            Some(it) => it,
            None => return $default,
        }
    };
}

macro_rules! pop {
    ($from:expr) => {
        later($from.pop()).await.ok_or("empty")
    };
}

#[test]
#[suspend(blocking)]
fn a_macro_evaluates_an_await_as_often_as_it_likes() {
    let mut numbers = echo(vec![1, 2, 3]).suspend;
    let both = twice!(later(numbers.pop()).await);
    assert_eq!(both, (Some(3), Some(2), "later(numbers.pop()).await"));
    let op = suspending!(|n: u8| twice!(later(n).await).1);
    assert_eq!(op(4).suspend, 4);
    assert_eq!(numbers, [1]);
}

#[test]
#[suspend(blocking)]
fn a_macro_that_awaits_can_return_anything() {
    #[suspend]
    fn shout(word: Option<&str>, log: &Log) -> Vec<String> {
        let _guard = log.on_drop("dropped");
        vec![or_return!(later(word).await, Vec::new()).to_uppercase()]
    }
    let log = Log::default();
    assert_eq!(shout(Some("a"), &log).suspend, ["A"]);
    assert!(shout(None, &log).suspend.is_empty());
    assert_eq!(log.take(), ["dropped", "dropped"]);
}

#[test]
#[suspend(blocking)]
fn a_macro_before_a_question_mark_can_hide_an_await() {
    #[suspend]
    fn sum(mut numbers: Vec<u8>) -> Result<u8, String> {
        let first = pop!(numbers).map_err(|it| format!("first: {it}"))?;
        Ok(later(first).await + pop!(numbers)?)
    }
    assert_eq!(sum(vec![1, 2]).suspend, Ok(3));
    assert_eq!(sum(vec![1]).suspend, Err("empty".into()));
    assert_eq!(sum(vec![]).suspend, Err("first: empty".into()));
}

#[test]
#[suspend(blocking)]
fn a_macro_before_a_question_mark_can_still_move_and_borrow() {
    macro_rules! plain {
        ($it:expr) => {
            $it
        };
    }
    #[suspend]
    fn all(mut numbers: Vec<u8>, text: Option<String>) -> Option<(u8, u8, String)> {
        later(()).await;
        let text = plain!(std::convert::identity(text))?;
        Some((plain!(numbers.pop())?, plain!(numbers.pop())?, text))
    }
    assert_eq!(
        all(vec![1, 2], Some("a".into())).suspend,
        Some((2, 1, "a".into()))
    );
}

#[test]
#[suspend(blocking)]
fn the_temporaries_of_a_macro_end_with_the_statement() {
    let log = Log::default();
    macro_rules! second {
        ($first:expr, $second:expr) => {
            ($first, $second).1
        };
    }
    log.add(second!(log.on_drop("awaits"), later(1).await));
    log.add(echo(second!(log.on_drop("waits"), 2)).suspend);
    assert_eq!(log.take(), ["1", "awaits", "2", "waits"]);

    log.add(second!(log.on_drop("operand"), 1) + echo(2).suspend);
    for n in second!(log.on_drop("for"), 4..5) {
        log.add(echo(n).suspend);
    }
    if let Some(n) = second!(log.on_drop("if"), Some(5)) {
        log.add(echo(n).suspend);
    }
    match second!(log.on_drop("match"), 6) {
        0 => {}
        n => log.add(echo(n).suspend),
    }
    assert_eq!(log.take().join(" "), "3 operand 4 for 5 if 6 match");
}

#[test]
#[suspend(blocking)]
fn a_method_changes_the_place_that_a_macro_gives() {
    macro_rules! at {
        ($list:expr, $index:expr) => {
            $list[$index]
        };
    }
    let mut slots = [Some(1), Some(2)];
    assert_eq!(at!(slots, later(1).await).take(), Some(2));
    assert_eq!(slots, [Some(1), None]);
}

#[test]
#[suspend(blocking)]
fn a_macro_that_does_not_wait_is_no_place_to_be_cancelled() {
    macro_rules! some {
        ($it:expr) => {
            Some($it)
        };
    }
    #[suspend]
    fn run(job: &Job, log: &Log) -> Option<()> {
        job.cancel();
        log.add(some!("runs")?);
        later(()).await;
        log.add("never");
        Some(())
    }
    let log = Log::default();
    let block = suspending!(|| {
        coroutine_scope(suspending!(|scope| run(scope.job(), &log).suspend)).suspend;
    });
    coroutine_scope(suspending!(|scope| _ = scope.launch(block))).suspend;
    assert_eq!(log.take(), ["runs"]);
}

struct Quota(u8);

impl Quota {
    #[suspend]
    fn take(&mut self) -> u8 {
        self.0 -= 1;
        echo(self.0).suspend
    }

    #[suspend]
    fn spend(&mut self, note: String) -> anyhow::Result<()> {
        ensure!(later(self.0).await < 9);
        ensure!(self.take().suspend != 7, "{} left", self.0);
        ensure!(self.0 != 6, "then {}", self.take().suspend);
        match self.0 {
            4 => bail!("{note}: {}", self.take().suspend),
            2 => Err(anyhow!("{}", echo(note).suspend)),
            _ => Ok(()),
        }
    }
}

#[test]
#[suspend(blocking)]
fn anyhow_evaluates_a_message_only_to_fail() {
    let error = Quota(9).spend("".into()).suspend.unwrap_err().to_string();
    assert_eq!(
        error,
        "Condition failed: `later(self.0).await < 9` (9 vs 9)"
    );
    let mut quota = Quota(8);
    for expected in ["7 left", "then 5", "note: 3", "note"] {
        let error = quota.spend("note".into()).suspend.unwrap_err();
        assert_eq!(error.to_string(), expected);
    }
    quota.spend("".into()).suspend.unwrap();
    assert_eq!(quota.0, 1);
}

#[test]
#[suspend(blocking)]
fn an_awaited_argument_moves_a_local_only_if_it_is_evaluated() {
    #[suspend]
    fn run(log: &Log) -> anyhow::Result<()> {
        let (unused, taken) = (log.on_drop("unused"), log.on_drop("taken"));
        ensure!(async { true }.await, "{}", (later(unused).await, 0).1);
        ensure!((later(taken).await, true).1, "never");
        log.add("end");
        Ok(())
    }
    let log = Log::default();
    run(&log).suspend.unwrap();
    assert_eq!(log.take(), ["taken", "end", "unused"]);
}

#[test]
fn a_macro_is_an_operand_in_a_sequence() {
    macro_rules! next {
        ($it:expr) => {
            $it + 1
        };
    }
    assert!(sequence(suspending!(|out| out.yield_value(next!(1)).suspend)).eq([2]));
}

#[test]
#[suspend(blocking)]
fn an_arm_of_cfg_select_suspends() {
    let first = cfg_select! {
        any() => { missing().suspend }
        test => echo(1).suspend,
        _ => { 0 }
    };
    cfg_select! {
        not(test) => { let second = 0; }
        _ => { let second = echo(2).suspend; }
    }
    assert_eq!((first, echo(second).suspend), (1, 2));
}
