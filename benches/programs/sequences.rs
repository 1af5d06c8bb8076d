//! Three generators, each of which reads the one before: readings, those that have changed, and the
//! sum of every two of those.

use std::hint::black_box;
use std::pin::pin;
use std::time::Instant;

use async_stream::stream;
use futures::{Stream, StreamExt};
use suspend_runtime::Sequence;
use suspend_runtime::prelude::*;

use crate::harness::{Sample, Target, Workload};
use crate::peers::block_on;

const READINGS: u64 = 30_000;

fn reading(n: u64) -> u64 {
    (n - n / 4) * 7 % 1024
}

fn readings(count: u64) -> Sequence<'static, u64> {
    sequence(suspending!(move |out| {
        for n in 0..count {
            out.yield_value(reading(n)).suspend;
        }
    }))
}

fn changes(values: Sequence<'_, u64>) -> Sequence<'_, u64> {
    sequence(suspending!(move |out| {
        let mut last = None;
        for value in values {
            if last.replace(value) != Some(value) {
                out.yield_value(value).suspend;
            }
        }
    }))
}

fn neighbour_sums(values: Sequence<'_, u64>) -> Sequence<'_, u64> {
    sequence(suspending!(move |out| {
        let mut last = 0;
        for value in values {
            out.yield_value(last + value).suspend;
            last = value;
        }
    }))
}

fn ours() -> Sample {
    let (start, mut digest) = (Instant::now(), 0_u64);
    for value in neighbour_sums(changes(readings(black_box(READINGS)))) {
        digest = digest.rotate_left(1) ^ value;
    }
    Sample::since(start, READINGS, digest)
}

fn async_readings(count: u64) -> impl Stream<Item = u64> {
    stream! {
        for n in 0..count {
            yield reading(n);
        }
    }
}

fn async_changes(values: impl Stream<Item = u64>) -> impl Stream<Item = u64> {
    stream! {
        let mut last = None;
        for await value in values {
            if last.replace(value) != Some(value) {
                yield value;
            }
        }
    }
}

fn async_neighbour_sums(values: impl Stream<Item = u64>) -> impl Stream<Item = u64> {
    stream! {
        let mut last = 0;
        for await value in values {
            yield last + value;
            last = value;
        }
    }
}

async fn theirs() -> Sample {
    let (start, mut digest) = (Instant::now(), 0_u64);
    let mut sums = pin!(async_neighbour_sums(async_changes(async_readings(
        black_box(READINGS)
    ))));
    while let Some(value) = sums.next().await {
        digest = digest.rotate_left(1) ^ value;
    }
    Sample::since(start, READINGS, digest)
}

pub fn workload() -> Workload {
    Workload::new("three sequences, per value", ours)
        .peer("async-stream", || block_on(theirs()))
        .target(Target::Speed(1.5))
}
