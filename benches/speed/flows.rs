//! A chain of operators on a producer that is written as a loop.

use std::future::ready;
use std::hint::black_box;
use std::time::Instant;

use futures::StreamExt;
use suspend_flow::prelude::*;
use suspend_runtime::prelude::*;

use crate::harness::{Sample, Target, Workload};
use crate::peers::{self, on_tokio};

const VALUES: u64 = 100_000;

#[suspend(blocking)]
fn ours(waits: bool) -> Sample {
    let start = Instant::now();
    let numbers = flow(move |out| {
        for n in 0..VALUES {
            if waits {
                yield_now().suspend;
            }
            out.emit(black_box(n)).suspend;
        }
    });
    let chain = numbers
        .map(|n| n * 3)
        .filter(|n| n % 4 != 0)
        .drop(10)
        .map(|n| n ^ 5)
        .take_while(|&n| n != u64::MAX);
    let sum = chain.fold(0, |sum, n| sum + n).suspend;
    Sample::since(start, VALUES, sum)
}

async fn theirs(waits: bool) -> Sample {
    let start = Instant::now();
    let numbers = async_stream::stream! {
        for n in 0..VALUES {
            if waits {
                peers::yield_now().await;
            }
            yield black_box(n);
        }
    };
    let chain = numbers
        .map(|n| n * 3)
        .filter(|n| ready(n % 4 != 0))
        .skip(10)
        .map(|n| n ^ 5)
        .take_while(|&n| ready(n != u64::MAX));
    let sum = chain.fold(0, |sum, n| ready(sum + n)).await;
    Sample::since(start, VALUES, sum)
}

pub fn workloads() -> Vec<Workload> {
    let workload = |name, waits| {
        Workload::new(name, move || ours(black_box(waits)))
            .peer("async-stream", move || on_tokio(theirs(black_box(waits))))
    };
    vec![
        workload("flow with five operators", false).target(Target::Speed(2.0)),
        workload("flow with five operators, yielding", true),
    ]
}
