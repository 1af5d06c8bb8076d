//! A collection that ends early stops a producer that blocks, has children or never waits.

use std::cell::Cell;
use std::sync::mpsc;
use std::thread;

use futures::executor::block_on_stream;
use suspend_flow::prelude::*;
use suspend_flow::{callback_flow, channel_flow, from_iter};
use suspend_runtime::{prelude::*, select, virtual_time};

use crate::ms;

/// Sends from blocking code until it is refused.
fn blocking_numbers() -> impl Flow<Item = u64> + Send {
    channel_flow(
        1,
        suspending!(|sender| {
            let send_all = || (0..).try_for_each(|n| sender.blocking_send(n));
            _ = with_context(Dispatchers::Io, send_all).suspend;
        }),
    )
}

#[test]
#[suspend(blocking)]
fn a_producer_that_blocks_is_refused() {
    assert_eq!(blocking_numbers().take(3).into_vec().suspend, [0, 1, 2]);
    let slowly = blocking_numbers().on_each_suspending(|_| delay(ms(1)).suspend);
    let count = with_timeout(ms(10), move || slowly.count().suspend).suspend;
    assert_eq!(count, Err(Timeout));
}

#[test]
fn a_stream_does_not_wait_for_a_producer_that_blocks() {
    assert!(
        block_on_stream(blocking_numbers().into_stream())
            .take(9)
            .eq(0..9)
    );
    let (ask, questions) = mpsc::channel();
    let mut answers = from_iter(questions)
        .flow_on(Dispatchers::Io)
        .into_blocking_iter();
    for n in 0..3 {
        ask.send(n).unwrap();
        assert_eq!(answers.next(), Some(n));
    }
    drop(ask);
    assert_eq!(answers.next(), None);
}

#[test]
fn a_cleanup_may_emit_after_its_stream_was_dropped() {
    let (say, said) = mpsc::channel();
    let numbers = flow(suspending!(move |out| with_resource(
        out,
        |out| out.emit(1).suspend,
        |out, _| {
            out.emit(2).suspend;
            say.send("clean").unwrap();
        },
    )
    .suspend));
    assert_eq!(numbers.into_blocking_iter().next(), Some(1));
    assert_eq!(said.try_recv(), Ok("clean"));
}

#[test]
#[suspend(blocking)]
fn a_callback_is_refused_before_it_is_unregistered() {
    let numbers = callback_flow(1, |sender| {
        let thread = thread::spawn(move || (0..).try_for_each(|n| sender.blocking_send(n)));
        move || assert!(thread.join().unwrap().is_err())
    });
    assert_eq!(numbers.take(3).into_vec().suspend, [0, 1, 2]);
}

#[suspend(test)]
fn an_emit_in_a_child_ends_the_whole_producer() {
    let went_on = Cell::new(false);
    let numbers = flow(|out| {
        coroutine_scope(|scope| {
            scope.launch(|| delay(ms(1000)).suspend);
            scope.spawn_local(|| out.emit(1).suspend).wait().suspend;
        })
        .suspend;
        went_on.set(true);
    });
    assert_eq!(numbers.first().suspend, Some(1));
    assert_eq!((went_on.get(), virtual_time()), (false, ms(0)));
}

#[test]
#[suspend(blocking)]
fn a_producer_that_never_waits_gives_up_its_thread() {
    let count = select! {
        count = flow_of(0_u64..).count().suspend => Some(count),
        () = delay(ms(2)).suspend => None,
    };
    assert_eq!(count, None);
}

#[suspend(test)]
fn take_counts_a_value_whose_emit_was_interrupted() {
    let impatient = flow(|out| {
        for n in 0..5 {
            _ = with_timeout(ms(5), || out.emit(n).suspend).suspend;
        }
    });
    let mut seen = Vec::new();
    let slowly = |n| {
        seen.push(n);
        delay(ms(10)).suspend
    };
    impatient.take(2).collect_suspending(slowly).suspend;
    assert_eq!(seen, [0, 1]);
}

#[test]
fn a_stream_that_is_always_ready_lets_its_task_do_other_things() {
    use futures::future::{Either, ready, select};
    let endless = futures::StreamExt::count(flow_of(0_u64..).into_stream());
    let first = futures::executor::block_on(select(endless, ready(7)));
    assert!(matches!(first, Either::Right((7, _))));
}
