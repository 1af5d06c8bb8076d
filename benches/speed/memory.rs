//! The resident memory of sleeping coroutines. Each side runs in a process of its own, where it
//! cannot use what another has freed.

use std::env;
use std::process::{self, Command};

use suspend_runtime::prelude::*;

use crate::harness::{Method, Sample, Target, Workload};
use crate::peers;
use crate::tasks::{HOUR, Sleeper};

const COROUTINES: u64 = 1_000_000;
/// They are started in batches, so that no side pays for a queue that holds them all.
const BATCH: u64 = 1_000;
/// Tells a child process which side it is.
const SIDE: &str = "SUSPEND_BENCH_MEMORY_OF";

fn resident_bytes() -> usize {
    memory_stats::memory_stats().unwrap().physical_mem
}

fn report(before: usize) -> ! {
    println!("{} {}", resident_bytes() - before, Sleeper::count());
    process::exit(0)
}

#[suspend(blocking)]
fn ours(before: usize) {
    coroutine_scope(suspending!(|scope| {
        for count in 1..=COROUTINES {
            scope.launch(suspending!(|| {
                Sleeper::add();
                delay(HOUR).suspend
            }));
            while count % BATCH == 0 && Sleeper::count() < count {
                yield_now().suspend;
            }
        }
        report(before)
    }))
    .suspend
}

async fn theirs(before: usize, spawn: impl Fn()) {
    for count in 1..=COROUTINES {
        spawn();
        while count % BATCH == 0 && Sleeper::count() < count {
            peers::yield_now().await;
        }
    }
    report(before)
}

/// In a child process, measures one side and exits.
pub fn serve_if_child() {
    let Ok(side) = env::var(SIDE) else { return };
    let before = resident_bytes();
    match &*side {
        "suspend" => ours(before),
        "smol" => {
            let executor = smol::LocalExecutor::new();
            let task = || async {
                Sleeper::add();
                smol::Timer::after(HOUR).await;
            };
            smol::block_on(executor.run(theirs(before, || executor.spawn(task()).detach())));
        }
        _ => peers::on_tokio(theirs(before, || {
            tokio::spawn(async {
                Sleeper::add();
                tokio::time::sleep(HOUR).await;
            });
        })),
    }
}

fn measure(side: &str) -> Sample {
    let mut child = Command::new(env::current_exe().unwrap());
    let output = String::from_utf8(child.env(SIDE, side).output().unwrap().stdout).unwrap();
    let (bytes, sleepers) = output.trim().split_once(' ').unwrap();
    Sample {
        cost: bytes.parse::<f64>().unwrap() / COROUTINES as f64,
        result: sleepers.parse().unwrap(),
    }
}

pub fn workloads() -> Vec<Workload> {
    let name = "memory of 1,000,000 coroutines in `delay`, each";
    let workload = Workload::new(name, || measure("suspend"))
        .peer("smol", || measure("smol"))
        .peer("tokio", || measure("tokio"));
    vec![workload.target(Target::Bytes(160.0)).method(Method::Once)]
}
