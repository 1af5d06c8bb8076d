//! Many coroutines on one thread.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use cpu_time::ThreadTime;
use smol::LocalExecutor;
use suspend_runtime::prelude::*;
use tokio::task::{JoinHandle, JoinSet};

use crate::harness::{Sample, Target, Workload};
use crate::peers::{self, block_on, on_local_set, on_tokio};

pub const BATCH: u64 = 1_000;
const BATCHES: u64 = 20;
pub const HOUR: Duration = Duration::from_secs(3600);

/// Spawns children in batches and waits for each. A million at once would measure page faults.
#[suspend]
pub fn spawn_batches() -> Sample {
    coroutine_scope(suspending!(|scope| {
        let (start, mut total, mut children) = (Instant::now(), 0, Vec::new());
        for _ in 0..BATCHES {
            children.extend((0..BATCH).map(|n| scope.spawn(suspending!(move || n))));
            for child in children.drain(..) {
                total += child.wait().suspend;
            }
        }
        Sample::since(start, BATCH * BATCHES, total)
    }))
    .suspend
}

pub async fn async_spawn_batches<F: Future<Output = u64>>(
    spawn_batch: impl Fn(&mut Vec<F>),
) -> Sample {
    let (start, mut total, mut children) = (Instant::now(), 0, Vec::new());
    for _ in 0..BATCHES {
        spawn_batch(&mut children);
        for child in children.drain(..) {
            total += child.await;
        }
    }
    Sample::since(start, BATCH * BATCHES, total)
}

pub fn one_by_one<F>(spawn: impl Fn(u64) -> F) -> impl Fn(&mut Vec<F>) {
    move |children| children.extend((0..BATCH).map(&spawn))
}

pub async fn joined(task: JoinHandle<u64>) -> u64 {
    task.await.unwrap()
}

/// Spawns `count` children and adds up their values.
#[suspend]
pub fn sum_of_children(count: u64, child: Suspending<impl Fn(u64) -> u64 + Sync>) -> u64 {
    let child = &child;
    coroutine_scope(suspending!(|scope| {
        let children = (0..count).map(|n| scope.spawn(suspending!(move || child(n).suspend)));
        wait_all(children).suspend.into_iter().sum()
    }))
    .suspend
}

pub async fn sum_of_tasks(count: u64, spawn: impl Fn(u64) -> JoinHandle<u64>) -> u64 {
    let mut total = 0;
    for task in Vec::from_iter((0..count).map(spawn)) {
        total += joined(task).await;
    }
    total
}

fn yields() -> Workload {
    const YIELDS: u64 = 100;
    #[suspend(blocking)]
    fn ours() -> Sample {
        let start = Instant::now();
        let child = suspending!(|n| {
            for _ in 0..YIELDS {
                yield_now().suspend;
            }
            n
        });
        Sample::since(start, BATCH * YIELDS, sum_of_children(BATCH, child).suspend)
    }
    async fn task(n: u64) -> u64 {
        for _ in 0..YIELDS {
            peers::yield_now().await;
        }
        n
    }
    async fn theirs(spawn: impl Fn(u64) -> JoinHandle<u64>) -> Sample {
        let start = Instant::now();
        Sample::since(start, BATCH * YIELDS, sum_of_tasks(BATCH, spawn).await)
    }
    Workload::new("yield among 1,000 coroutines", ours)
        .peer("tokio", || on_tokio(theirs(|n| tokio::spawn(task(n)))))
        .peer("tokio `LocalSet`", || {
            on_local_set(theirs(|n| tokio::task::spawn_local(task(n))))
        })
        .target(Target::Speed(2.5))
}

fn spawn() -> Workload {
    let ours = || run_blocking(suspending!(|| spawn_batches().suspend));
    let smol = || {
        let executor = LocalExecutor::new();
        block_on(executor.run(async_spawn_batches(one_by_one(|n| {
            executor.spawn(async move { n })
        }))))
    };
    let smol_in_bulk = || {
        let executor = LocalExecutor::new();
        block_on(executor.run(async_spawn_batches(|children| {
            executor.spawn_many((0..BATCH).map(|n| async move { n }), children);
        })))
    };
    let spawn_on_tokio = |n| joined(tokio::spawn(async move { n }));
    Workload::new("spawn and wait", ours)
        .peer("smol", smol)
        .peer("smol `spawn_many`", smol_in_bulk)
        .peer("tokio", move || {
            on_tokio(async_spawn_batches(one_by_one(spawn_on_tokio)))
        })
        .target(Target::Speed(2.0))
}

/// Counts the sleepers that have started and not been dropped.
pub struct Sleeper;

static SLEEPERS: AtomicU64 = AtomicU64::new(0);

impl Sleeper {
    /// Sleepers are all on one thread, so they need not pay for an atomic addition.
    pub fn add() {
        SLEEPERS.store(Self::count() + 1, Relaxed);
    }

    fn new() -> Self {
        Self::add();
        Self
    }

    pub fn count() -> u64 {
        SLEEPERS.load(Relaxed)
    }
}

impl Drop for Sleeper {
    fn drop(&mut self) {
        SLEEPERS.store(Self::count() - 1, Relaxed);
    }
}

fn cancel() -> Workload {
    const CHILDREN: u64 = 100_000;
    #[suspend]
    fn parent() {
        coroutine_scope(suspending!(|scope| {
            for _ in 0..CHILDREN {
                scope.launch(suspending!(|| {
                    let _sleeper = Sleeper::new();
                    delay(HOUR).suspend;
                }));
            }
        }))
        .suspend
    }
    #[suspend(blocking)]
    fn ours() -> Sample {
        coroutine_scope(suspending!(|scope| {
            let parent = scope.launch(suspending!(|| parent().suspend));
            while Sleeper::count() < CHILDREN {
                yield_now().suspend;
            }
            let start = Instant::now();
            parent.cancel_and_join().suspend;
            Sample::since(start, CHILDREN, Sleeper::count())
        }))
        .suspend
    }
    async fn child() {
        let _sleeper = Sleeper::new();
        tokio::time::sleep(HOUR).await;
    }
    async fn all_asleep() -> Instant {
        while Sleeper::count() < CHILDREN {
            peers::yield_now().await;
        }
        Instant::now()
    }
    async fn join_set() -> Sample {
        let mut children: JoinSet<()> = (0..CHILDREN).map(|_| child()).collect();
        let start = all_asleep().await;
        children.shutdown().await;
        Sample::since(start, CHILDREN, Sleeper::count())
    }
    async fn handles() -> Sample {
        let children = Vec::from_iter((0..CHILDREN).map(|_| tokio::spawn(child())));
        let start = all_asleep().await;
        children.iter().for_each(JoinHandle::abort);
        for child in children {
            child.await.unwrap_err();
        }
        Sample::since(start, CHILDREN, Sleeper::count())
    }
    Workload::new("cancel 100,000 sleeping children, each", ours)
        .peer("tokio `JoinSet`", || on_tokio(join_set()))
        .peer("tokio", || on_tokio(handles()))
        .target(Target::Speed(2.0))
}

fn delays() -> Workload {
    const TASKS: u64 = 10_000;
    const DELAYS: u64 = 10;
    const PAUSE: Duration = Duration::from_millis(2);
    #[suspend(blocking)]
    fn ours() -> Sample {
        let start = ThreadTime::now();
        let child = suspending!(|n| {
            for _ in 0..DELAYS {
                delay(PAUSE).suspend;
            }
            n
        });
        let total = sum_of_children(TASKS, child).suspend;
        Sample::of(start.elapsed(), TASKS * DELAYS, total)
    }
    async fn task(n: u64) -> u64 {
        for _ in 0..DELAYS {
            tokio::time::sleep(PAUSE).await;
        }
        n
    }
    let theirs = || {
        let start = ThreadTime::now();
        let total = on_tokio(sum_of_tasks(TASKS, |n| tokio::spawn(task(n))));
        Sample::of(start.elapsed(), TASKS * DELAYS, total)
    };
    Workload::new("CPU per `delay`, 10,000 coroutines", ours)
        .peer("tokio", theirs)
        .target(Target::Speed(2.0))
}

pub fn workloads() -> Vec<Workload> {
    vec![yields(), spawn(), cancel(), delays()]
}
