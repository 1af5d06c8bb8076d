//! Channels, each on the executor that it is used with: ours on ours, and the peers on tokio.

use std::time::Instant;

use suspend_flow::channel;
use suspend_runtime::prelude::*;
use tokio::sync::mpsc;

use crate::harness::{Method, Sample, Target, Workload};
use crate::peers::on_tokio;

const TRIPS: u64 = 10_000;
const VALUES: u64 = 100_000;
const CAPACITY: usize = 64;

#[suspend(blocking)]
fn our_round_trips() -> Sample {
    let ((ask, questions), (answer, answers)) = (channel(1), channel(1));
    coroutine_scope(move |scope| {
        scope.launch(move || {
            while let Some(n) = questions.recv().suspend {
                answer.send(n + 1).suspend.unwrap();
            }
        });
        let (start, mut value) = (Instant::now(), 0_u64);
        for _ in 0..TRIPS {
            ask.send(value).suspend.unwrap();
            value = answers.recv().suspend.unwrap();
        }
        drop(ask);
        Sample::since(start, TRIPS, value)
    })
    .suspend
}

#[suspend]
fn our_producer(sender: suspend_flow::Sender<u64>) {
    for n in 0..VALUES {
        sender.send(n).suspend.unwrap();
    }
}

#[suspend(blocking)]
fn our_stream(threads: u8) -> Sample {
    let (sender, receiver) = channel(CAPACITY);
    let start = Instant::now();
    coroutine_scope(move |scope| {
        if threads == 1 {
            scope.launch(move || our_producer(sender).suspend);
        } else {
            std::thread::spawn(|| run_blocking(suspending!(move || our_producer(sender).suspend)));
        }
        let mut sum = 0;
        while let Some(n) = receiver.recv().suspend {
            sum += n;
        }
        Sample::since(start, VALUES, sum)
    })
    .suspend
}

/// A module with both workloads for the channel that `$new` makes. `$got` matches a received value.
macro_rules! peer {
    ($name:ident, $new:expr, $got:path) => {
        #[allow(unused_mut, reason = "only tokio's receiver needs it")]
        mod $name {
            use super::*;

            pub fn round_trips() -> Sample {
                on_tokio(async {
                    let ((ask, mut questions), (answer, mut answers)) = ($new(1), $new(1));
                    tokio::spawn(async move {
                        while let $got(n) = questions.recv().await {
                            answer.send(n + 1).await.unwrap();
                        }
                    });
                    let (start, mut value) = (Instant::now(), 0_u64);
                    for _ in 0..TRIPS {
                        ask.send(value).await.unwrap();
                        value = answers.recv().await.unwrap();
                    }
                    Sample::since(start, TRIPS, value)
                })
            }

            pub fn stream(threads: u8) -> Sample {
                on_tokio(async move {
                    let (sender, mut receiver) = $new(CAPACITY);
                    let start = Instant::now();
                    let producer = async move {
                        for n in 0..VALUES {
                            sender.send(n).await.unwrap();
                        }
                    };
                    if threads == 1 {
                        tokio::spawn(producer);
                    } else {
                        std::thread::spawn(|| on_tokio(producer));
                    }
                    let mut sum = 0;
                    while let $got(n) = receiver.recv().await {
                        sum += n;
                    }
                    Sample::since(start, VALUES, sum)
                })
            }
        }
    };
}
peer!(of_kanal, kanal::bounded_async::<u64>, Ok);
peer!(of_crossfire, crossfire::mpmc::bounded_async::<u64>, Ok);
peer!(of_tokio, mpsc::channel::<u64>, Some);

/// One row for each of the two targets.
fn streams(threads: u8, place: &str, method: Method) -> [Workload; 2] {
    let beside_tokio = |name| {
        Workload::new(name, move || our_stream(threads))
            .peer("tokio `mpsc`", move || of_tokio::stream(threads))
            .method(method)
    };
    [
        beside_tokio(format!("channel stream, {place}, beside tokio")).target(Target::Speed(2.0)),
        beside_tokio(format!("channel stream, {place}"))
            .peer("kanal", move || of_kanal::stream(threads))
            .peer("crossfire", move || of_crossfire::stream(threads))
            .target(Target::Speed(1.0)),
    ]
}

pub fn workloads() -> Vec<Workload> {
    let round_trip = Workload::new("channel round trip", our_round_trips)
        .peer("kanal", of_kanal::round_trips)
        .peer("crossfire", of_crossfire::round_trips)
        .peer("tokio `mpsc`", of_tokio::round_trips)
        .target(Target::Speed(2.0));
    let mut workloads = vec![round_trip];
    workloads.extend(streams(1, "one thread", Method::Decile));
    workloads.extend(streams(2, "two threads", Method::Median));
    workloads
}
