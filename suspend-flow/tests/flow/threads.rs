//! Flows on other threads, and inside futures.

use std::cell::Cell;
use std::rc::Rc;

use futures::StreamExt;
use futures::executor::block_on;
use suspend_flow::prelude::*;
use suspend_runtime::prelude::*;

use crate::ms;

fn slowly(last: u64) -> impl Flow<Item = u64> + Send {
    flow(suspending!(move |out| for n in 1..=last {
        delay(ms(1)).suspend;
        out.emit(n).suspend;
    }))
}

/// A future that is `Send` fails if it holds anything else across a suspension.
#[test]
fn operators_hold_only_what_is_send() {
    #[suspend]
    async fn total() -> u64 {
        let mixed = slowly(3)
            .buffer(1)
            .merge(slowly(3))
            .map_concurrent(2, suspending!(|n| n));
        let paired = mixed
            .zip(slowly(9), |n, _| n)
            .timeout(ms(60_000))
            .catch(|_| None);
        let inner = paired.flat_map_merge(2, |n| flow_of([n])).boxed();
        inner.take(6).fold(0, |sum, n| sum + n).suspend
    }
    let future = total();
    assert_eq!(std::thread::spawn(|| block_on(future)).join().unwrap(), 12);
}

#[test]
fn a_stream_moves_between_threads_and_never_runs_ahead() {
    let made = std::sync::atomic::AtomicU64::new(0);
    let count = || made.load(std::sync::atomic::Ordering::Relaxed);
    let numbers = slowly(3).on_each(|&n| made.store(n, std::sync::atomic::Ordering::Relaxed));
    let mut stream = numbers.into_borrowing_stream();
    for n in 1..=3 {
        let next = std::thread::scope(|it| it.spawn(|| block_on(stream.next())).join());
        assert_eq!((next.unwrap(), count()), (Some(n), n));
    }
    assert_eq!(
        [block_on(stream.next()), block_on(stream.next())],
        [None, None]
    );
}

#[test]
fn dropping_an_iterator_runs_the_cleanup_of_its_flow() {
    let is_clean = Rc::new(Cell::new(false));
    let cleaned = is_clean.clone();
    let numbers = slowly(9).on_completion_suspending(suspending!(move |_| {
        delay(ms(1)).suspend;
        cleaned.set(true);
    }));
    assert!(numbers.into_blocking_iter().take(2).eq([1, 2]));
    assert!(is_clean.get());
}

#[test]
#[suspend(blocking)]
fn a_collector_that_is_not_send_stays_on_its_thread_in_a_pool() {
    coroutine_scope(|scope| {
        for _ in 0..16 {
            scope.with(Dispatchers::Default).launch(|| {
                let home = Rc::new(std::thread::current().id());
                let numbers = flow(|out| {
                    let block = || {
                        for n in 0..200 {
                            yield_now().suspend;
                            out.emit(n).suspend;
                        }
                    };
                    with_timeout(ms(60_000), block).suspend.unwrap();
                });
                numbers
                    .collect(|_| assert_eq!(std::thread::current().id(), *home))
                    .suspend;
            });
        }
    })
    .suspend;
}

#[test]
#[should_panic = "use `flow_on` or `channel_flow`"]
#[suspend(blocking)]
fn emitting_to_such_a_collector_from_another_thread_fails_at_once() {
    let seen = Cell::new(0);
    let numbers = flow(|out| with_context(Dispatchers::Io, || out.emit(1).suspend).suspend);
    numbers.collect(|n| seen.set(n)).suspend;
}

#[test]
#[suspend(blocking)]
fn a_producer_that_never_waits_can_be_cancelled() {
    let endless = || {
        flow(|out| {
            loop {
                out.emit(()).suspend
            }
        })
        .count()
        .suspend
    };
    assert_eq!(with_timeout(ms(5), endless).suspend, Err(Timeout));
}

#[test]
#[suspend(blocking)]
fn a_timeout_keeps_a_value_that_it_has_taken_from_a_channel() {
    let (sender, receiver) = channel(1);
    let seen = coroutine_scope(|scope| {
        scope.launch(move || {
            delay(ms(1)).suspend;
            sender.try_send(7).unwrap();
            std::thread::sleep(ms(30));
        });
        receiver
            .clone()
            .into_flow()
            .timeout(ms(20))
            .into_vec()
            .suspend
    })
    .suspend;
    let all = seen.into_iter().flatten().chain(receiver.try_recv());
    assert_eq!(Vec::from_iter(all), [7]);
}
