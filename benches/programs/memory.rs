//! The resident memory of requests that wait three calls deep, under a timeout. Each side runs in a
//! process of its own, where it cannot use what the other has freed.

use std::env;
use std::hint::black_box;
use std::process::{self, Command};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use suspend_runtime::prelude::*;

use crate::harness::{Method, Sample, Target, Workload};
use crate::peers;

const REQUESTS: u64 = 200_000;
/// They are started in batches, so that no side pays for a queue that holds them all.
const BATCH: u64 = 1_000;
/// Tells a child process which side it is.
const SIDE: &str = "SUSPEND_BENCH_REQUESTS_ON";
const LIMIT: Duration = Duration::from_secs(3600);
const LATENCY: Duration = Duration::from_secs(1800);

static WAITING: AtomicU64 = AtomicU64::new(0);

fn resident_bytes() -> usize {
    memory_stats::memory_stats().unwrap().physical_mem
}

fn report(before: usize) -> ! {
    println!("{} {}", resident_bytes() - before, WAITING.load(Relaxed));
    process::exit(0)
}

mod ours {
    use super::*;

    #[suspend]
    fn serve(user: u64) {
        let reply = with_timeout(LIMIT, || handle(user).suspend).suspend;
        black_box(reply.ok());
    }

    #[suspend]
    fn handle(user: u64) -> u64 {
        let key = [user, 1];
        look_up(&key).suspend + user
    }

    #[suspend]
    fn look_up(key: &[u64; 2]) -> u64 {
        query(key[0]).suspend * key[1]
    }

    #[suspend]
    fn query(row: u64) -> u64 {
        WAITING.fetch_add(1, Relaxed);
        delay(LATENCY).suspend;
        row
    }

    #[suspend(blocking)]
    pub fn run(before: usize) {
        coroutine_scope(|scope| {
            for user in 1..=REQUESTS {
                scope.launch(move || serve(user).suspend);
                while user % BATCH == 0 && WAITING.load(Relaxed) < user {
                    yield_now().suspend;
                }
            }
            report(before)
        })
        .suspend
    }
}

mod theirs {
    use super::*;

    async fn serve(user: u64) {
        let reply = tokio::time::timeout(LIMIT, handle(user)).await;
        black_box(reply.ok());
    }

    async fn handle(user: u64) -> u64 {
        let key = [user, 1];
        look_up(&key).await + user
    }

    async fn look_up(key: &[u64; 2]) -> u64 {
        query(key[0]).await * key[1]
    }

    async fn query(row: u64) -> u64 {
        WAITING.fetch_add(1, Relaxed);
        tokio::time::sleep(LATENCY).await;
        row
    }

    pub async fn run(before: usize) {
        for user in 1..=REQUESTS {
            tokio::spawn(serve(user));
            while user % BATCH == 0 && WAITING.load(Relaxed) < user {
                peers::yield_now().await;
            }
        }
        report(before)
    }
}

/// In a child process, measures one side and exits.
pub fn serve_if_child() {
    match env::var(SIDE).as_deref() {
        Ok("suspend") => ours::run(resident_bytes()),
        Ok(_) => peers::on_tokio(theirs::run(resident_bytes())),
        Err(_) => {}
    }
}

fn measure(side: &str) -> Sample {
    let mut child = Command::new(env::current_exe().unwrap());
    let output = String::from_utf8(child.env(SIDE, side).output().unwrap().stdout).unwrap();
    let (bytes, waiting) = output.trim().split_once(' ').unwrap();
    Sample {
        cost: bytes.parse::<f64>().unwrap() / REQUESTS as f64,
        result: waiting.parse().unwrap(),
    }
}

pub fn workload() -> Workload {
    Workload::new("memory of a request that waits under a timeout", || {
        measure("suspend")
    })
    .peer("tokio", || measure("tokio"))
    .target(Target::Speed(1.0))
    .method(Method::Once)
}
