//! Several calls at once inside one coroutine.

use std::time::Instant;

use futures_buffered::BufferedStreamExt;
use smol::stream::{self, StreamExt};
use suspend_runtime::prelude::*;
use suspend_runtime::{join, join_all, select};
use tokio::sync::mpsc::{self, Receiver, Sender};

use crate::harness::{Sample, Target, Workload};
use crate::peers::{self, on_tokio};
use crate::tasks::HOUR;

#[suspend]
fn our_call(n: u64) -> u64 {
    yield_now().suspend;
    n
}

async fn their_call(n: u64) -> u64 {
    peers::yield_now().await;
    n
}

fn three() -> Workload {
    const JOINS: u64 = 5_000;
    #[suspend(blocking)]
    fn ours() -> Sample {
        let (start, mut total) = (Instant::now(), 0);
        for n in 0..JOINS {
            let (a, b, c) = join!(
                our_call(n).suspend,
                our_call(1).suspend,
                our_call(2).suspend
            );
            total += a + b + c;
        }
        Sample::since(start, JOINS, total)
    }
    async fn theirs() -> Sample {
        let (start, mut total) = (Instant::now(), 0);
        for n in 0..JOINS {
            let (a, b, c) = tokio::join!(their_call(n), their_call(1), their_call(2));
            total += a + b + c;
        }
        Sample::since(start, JOINS, total)
    }
    Workload::new("`join!` of three that yield", ours)
        .peer("tokio", || on_tokio(theirs()))
        .target(Target::Speed(1.0))
}

fn hundred(name: &str, limit: usize) -> Workload {
    const ROUNDS: u64 = 100;
    const CALLS: u64 = 100;
    #[suspend(blocking)]
    fn ours(limit: usize) -> Sample {
        let (start, mut total) = (Instant::now(), 0);
        for _ in 0..ROUNDS {
            let values = join_all(0..CALLS, limit, |n| our_call(n).suspend).suspend;
            total += values.into_iter().sum::<u64>();
        }
        Sample::since(start, ROUNDS * CALLS, total)
    }
    async fn theirs(limit: usize) -> Sample {
        let (start, mut total) = (Instant::now(), 0);
        for _ in 0..ROUNDS {
            let calls = (0..CALLS).map(their_call);
            let values: Vec<_> = match limit < CALLS as usize {
                true => stream::iter(calls).buffered_ordered(limit).collect().await,
                false => futures_buffered::join_all(calls).await,
            };
            total += values.into_iter().sum::<u64>();
        }
        Sample::since(start, ROUNDS * CALLS, total)
    }
    Workload::new(name, move || ours(limit))
        .peer("futures-buffered", move || on_tokio(theirs(limit)))
        .target(Target::Speed(1.5))
}

fn select_loop() -> Workload {
    const MESSAGES: u64 = 5_000;
    async fn produce(sender: Sender<u64>) {
        for n in 0..MESSAGES {
            sender.send(n).await.unwrap();
        }
    }
    fn channel() -> (impl Future<Output = ()>, Receiver<u64>) {
        let (sender, receiver) = mpsc::channel(16);
        (produce(sender), receiver)
    }
    #[suspend(blocking)]
    fn ours() -> Sample {
        let ((first, mut left), (second, mut right)) = (channel(), channel());
        coroutine_scope(move |scope| {
            scope.launch(move || first.await);
            scope.launch(move || second.await);
            let (start, mut total, mut received) = (Instant::now(), 0, 0);
            while received < 2 * MESSAGES {
                select! {
                    Some(n) = left.recv().await => (total, received) = (total + n, received + 1),
                    Some(n) = right.recv().await => (total, received) = (total + n, received + 1),
                    () = delay(HOUR).suspend => break,
                }
            }
            Sample::since(start, received, total)
        })
        .suspend
    }
    async fn theirs() -> Sample {
        let ((first, mut left), (second, mut right)) = (channel(), channel());
        tokio::spawn(first);
        tokio::spawn(second);
        let (start, mut total, mut received) = (Instant::now(), 0, 0);
        while received < 2 * MESSAGES {
            tokio::select! {
                Some(n) = left.recv() => (total, received) = (total + n, received + 1),
                Some(n) = right.recv() => (total, received) = (total + n, received + 1),
                () = tokio::time::sleep(HOUR) => break,
            }
        }
        Sample::since(start, received, total)
    }
    Workload::new("`select!` over two tokio channels and a timeout", ours)
        .peer("tokio", || on_tokio(theirs()))
        .target(Target::Speed(1.5))
}

pub fn workloads() -> Vec<Workload> {
    vec![
        three(),
        hundred("100 calls at once, each", 100),
        hundred("100 calls, 16 at a time, each", 16),
        select_loop(),
    ]
}
