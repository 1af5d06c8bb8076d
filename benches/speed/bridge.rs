//! Calling a suspending function from a tokio task.

use std::hint::black_box;
use std::time::Instant;

use suspend_runtime::prelude::*;

use crate::harness::{Sample, Target, Workload};
use crate::peers::{self, on_tokio};

const CALLS: u64 = 10_000;

#[suspend]
fn look_up(n: u64, yields: bool) -> u64 {
    if black_box(yields) {
        yield_now().suspend;
    }
    n
}

#[suspend]
async fn converted(n: u64, yields: bool) -> u64 {
    look_up(n, yields).suspend
}

async fn spawned(n: u64, yields: bool) -> u64 {
    let task = async move {
        if black_box(yields) {
            peers::yield_now().await;
        }
        n
    };
    tokio::spawn(task).await.unwrap()
}

async fn calls<F: Future<Output = u64>>(call: impl Fn(u64) -> F) -> Sample {
    let (start, mut total) = (Instant::now(), 0);
    for n in 0..CALLS {
        total += call(n).await;
    }
    Sample::since(start, CALLS, total)
}

fn call(name: &str, yields: bool) -> Workload {
    Workload::new(name, move || on_tokio(calls(move |n| converted(n, yields))))
        .peer("`tokio::spawn`", move || {
            on_tokio(calls(move |n| spawned(n, yields)))
        })
}

pub fn workloads() -> Vec<Workload> {
    vec![
        call("call from `async` code", false).target(Target::Speed(3.0)),
        call("call from `async` code, with a yield", true),
    ]
}
