//! The macros that await by themselves.

use std::future::{pending, ready};

use futures::{FutureExt, StreamExt};
use suspend_runtime::prelude::*;
use tokio::sync::{mpsc, oneshot};

use crate::echo;
use crate::support::Log;

/// The same tests of a crate's `join!` and `try_join!`.
macro_rules! joins {
    ($name:ident, $library:ident) => {
        #[test]
        #[suspend(blocking)]
        fn $name() {
            let (sender, receiver) = oneshot::channel();
            let (text, mut sent) = (String::from("text"), false);
            yield_now().suspend;
            let (received, ()) = $library::join!(receiver, async {
                sent = sender.send(text.len()).is_ok();
            });
            assert_eq!((received, sent), (Ok(4), true));

            let both =
                $library::try_join!(ready(Ok::<_, ()>(echo(1).suspend)), async { Ok(&text) });
            assert_eq!(both, Ok((1, &text)));
            let failed = $library::try_join!(pending::<Result<(), _>>(), ready(Err::<(), _>(2)));
            assert_eq!(failed, Err(2));
        }
    };
}
joins!(tokio_joins, tokio);
joins!(futures_joins, futures);

#[suspend]
fn tokio_sum(numbers: &[i32]) -> Result<i32, String> {
    let (sender, mut receiver) = mpsc::unbounded_channel();
    numbers.iter().for_each(|n| sender.send(*n).unwrap());
    drop(sender);
    let mut sum = 0;
    loop {
        tokio::select! {
            biased;
            () = ready(()), if sum > 100 => return Err(echo(format!("{sum} is too much")).suspend),
            Some(n) = receiver.recv() => {
                if n < 0 {
                    continue;
                }
                sum += echo(n).suspend;
            }
            else => break,
        }
    }
    Ok(sum)
}

#[suspend]
fn futures_sum(numbers: &[i32]) -> Result<i32, String> {
    let mut stream = futures::stream::iter(numbers).fuse();
    let mut sum = 0;
    loop {
        futures::select! {
            next = stream.next() => match next {
                Some(n) if *n > 0 => sum += echo(n).suspend,
                _ => continue,
            },
            complete => break,
        }
        futures::select_biased! {
            too_much = ready(sum > 100).fuse() => if too_much {
                return Err(echo(format!("{sum} is too much")).suspend);
            },
            default => unreachable!(),
        }
    }
    Ok(sum)
}

#[test]
#[suspend(blocking)]
fn handlers_suspend_and_jump() {
    for (numbers, expected) in [
        ([1, -5, 2], Ok(3)),
        ([99, 2, 3], Err("101 is too much".into())),
    ] {
        assert_eq!(tokio_sum(&numbers).suspend, expected);
        assert_eq!(futures_sum(&numbers).suspend, expected);
    }
}

#[test]
#[suspend(blocking)]
fn the_loser_is_dropped_before_the_handler_runs() {
    let log = Log::default();
    let guard = log.on_drop("loser dropped");
    let value = tokio::select! {
        () = async move { let _guard = guard; pending().await } => 0,
        n = async { 1 } => {
            log.add("handler");
            echo(n).suspend + 1
        }
    };
    assert_eq!(value, 2);
    assert_eq!(log.take(), ["loser dropped", "handler"]);
}

#[test]
#[suspend(blocking)]
fn a_named_future_survives_a_select_that_it_loses() {
    let (sender, receiver) = oneshot::channel();
    let mut receiver = receiver.fuse();
    futures::select! {
        _ = receiver => unreachable!(),
        default => sender.send(echo(1).suspend).unwrap(),
    }
    tokio::select! {
        received = &mut receiver => assert_eq!(received, Ok(1)),
    }
}

#[test]
#[suspend(blocking)]
fn an_output_that_is_not_bound_lives_until_its_handler_ends() {
    let log = Log::default();
    let output = || ready((log.on_drop("output"), 1));
    tokio::select! {
        _ = output() => log.add(echo("wildcard").suspend),
    }
    futures::select! {
        (_, n) = output().fuse() => log.add(echo(n).suspend),
    }
    async {
        futures::select! {
            _ = output().fuse() => log.add("async"),
        }
    }
    .await;
    let expected = ["wildcard", "output", "1", "output", "async", "output"];
    assert_eq!(log.take(), expected);
}

#[test]
#[suspend(blocking)]
fn a_question_mark_in_a_future_leaves_the_function() {
    #[suspend]
    fn choose(input: Result<u8, ()>, log: &Log) -> Result<(), ()> {
        tokio::select! {
            () = pending() => log.add("pending"),
            n = ready(input?) => log.add(echo(n).suspend),
        }
        log.add("after");
        Ok(())
    }
    let log = Log::default();
    assert_eq!(choose(Err(()), &log).suspend, Err(()));
    assert_eq!(choose(Ok(1), &log).suspend, Ok(()));
    assert_eq!(log.take(), ["1", "after"]);
}

#[test]
#[suspend(blocking)]
fn an_imported_select_of_futures_only_borrows_a_named_future() {
    use futures::select;

    let log = Log::default();
    let guard = log.on_drop("loser dropped");
    let mut loser = Box::pin(async move {
        let _guard = guard;
        pending::<()>().await;
    })
    .fuse();
    select! {
        () = loser => unreachable!(),
        word = ready("handler").fuse() => log.add(echo(word).suspend),
    }
    assert_eq!(log.take(), ["handler"]);
}
