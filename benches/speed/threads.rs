//! Work that crosses threads. Each side starts its threads once, outside the samples.

use std::hint::black_box;
use std::sync::{LazyLock, Once};
use std::thread::{self, ThreadId};
use std::time::Instant;

use smol::Executor;
use suspend_runtime::prelude::*;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;

use crate::harness::{Method, Sample, Target, Workload};
use crate::peers::{self, block_on};
use crate::tasks::{
    BATCH, async_spawn_batches, joined, one_by_one, spawn_batches, sum_of_children, sum_of_tasks,
};

const THREADS: usize = 2;

fn on_pool(block: Suspending<impl FnOnce() -> Sample + Send>) -> Sample {
    static POOL: LazyLock<Dispatcher> = LazyLock::new(|| Dispatcher::pool("bench", THREADS));
    run_blocking(suspending!(|| with_context(POOL.clone(), block).suspend))
}

fn on_tokio_pool(future: impl Future<Output = Sample> + Send + 'static) -> Sample {
    static POOL: LazyLock<Runtime> = LazyLock::new(|| {
        let mut builder = Builder::new_multi_thread();
        builder.worker_threads(THREADS).build().unwrap()
    });
    POOL.block_on(POOL.spawn(future)).unwrap()
}

static SMOL: Executor<'static> = Executor::new();

fn on_smol_pool(future: impl Future<Output = Sample> + Send + 'static) -> Sample {
    static STARTED: Once = Once::new();
    STARTED.call_once(|| {
        for _ in 0..THREADS {
            std::thread::spawn(|| block_on(SMOL.run(std::future::pending::<()>())));
        }
    });
    block_on(SMOL.spawn(future))
}

fn spawn() -> Workload {
    let ours = || on_pool(suspending!(|| spawn_batches().suspend));
    let smol = || {
        on_smol_pool(async_spawn_batches(one_by_one(|n| {
            SMOL.spawn(async move { n })
        })))
    };
    let smol_in_bulk = || {
        on_smol_pool(async_spawn_batches(|children| {
            SMOL.spawn_many((0..BATCH).map(|n| async move { n }), children);
        }))
    };
    let spawn_on_tokio = |n| joined(tokio::spawn(async move { n }));
    Workload::new("spawn and wait, two threads", ours)
        .peer("smol", smol)
        .peer("smol `spawn_many`", smol_in_bulk)
        .peer("tokio", move || {
            on_tokio_pool(async_spawn_batches(one_by_one(spawn_on_tokio)))
        })
        .target(Target::Speed(1.5))
}

/// Each child computes for a few microseconds, so both threads are needed.
fn spawn_with_work() -> Workload {
    const ROUNDS: u64 = 4;
    #[inline(never)]
    fn work(n: u64) -> u64 {
        (0..10_000).fold(n, |value, round| black_box(value ^ round))
    }
    #[suspend]
    fn ours() -> Sample {
        let (start, mut total) = (Instant::now(), 0);
        for _ in 0..ROUNDS {
            total += sum_of_children(BATCH, suspending!(|n| work(n))).suspend;
        }
        Sample::since(start, ROUNDS * BATCH, total)
    }
    async fn theirs<F: Future<Output = u64>>(spawn: impl Fn(u64) -> F) -> Sample {
        let (start, mut total) = (Instant::now(), 0);
        for _ in 0..ROUNDS {
            for child in Vec::from_iter((0..BATCH).map(&spawn)) {
                total += child.await;
            }
        }
        Sample::since(start, ROUNDS * BATCH, total)
    }
    let ours = || on_pool(suspending!(|| ours().suspend));
    Workload::new("spawn children that compute, two threads", ours)
        .peer("smol", || {
            on_smol_pool(theirs(|n| SMOL.spawn(async move { work(n) })))
        })
        .peer("tokio", || {
            on_tokio_pool(theirs(|n| joined(tokio::spawn(async move { work(n) }))))
        })
}

fn round_trip() -> Workload {
    const TRIPS: u64 = 200;
    #[suspend(blocking)]
    fn ours() -> Sample {
        let (start, mut total) = (Instant::now(), 0);
        for n in 0..TRIPS {
            total += with_context(Dispatchers::Io, suspending!(move || n)).suspend;
        }
        Sample::since(start, TRIPS, total)
    }
    let runtime = Builder::new_current_thread().build().unwrap();
    let theirs = move || {
        runtime.block_on(async {
            let (start, mut total) = (Instant::now(), 0);
            for n in 0..TRIPS {
                total += joined(tokio::task::spawn_blocking(move || n)).await;
            }
            Sample::since(start, TRIPS, total)
        })
    };
    Workload::new("`with_context` to another thread and back", ours)
        .peer("`spawn_blocking`", theirs)
        .target(Target::Speed(1.0))
}

/// Every coroutine yields between slices of work, and a few have slices 50 times as long.
fn uneven_load() -> Workload {
    const TASKS: u64 = 200;
    const SLICES: u64 = 10;
    #[inline(never)]
    fn slice(n: u64) -> u64 {
        let rounds = if n.is_multiple_of(13) { 25_000 } else { 500 };
        (0..rounds).fold(n, |value, round| black_box(value ^ round))
    }
    let ours = || {
        on_pool(suspending!(|| {
            let start = Instant::now();
            let child = suspending!(|n| {
                let mut total = 0;
                for _ in 0..SLICES {
                    yield_now().suspend;
                    total += slice(n);
                }
                total
            });
            Sample::since(start, TASKS, sum_of_children(TASKS, child).suspend)
        }))
    };
    async fn task(n: u64) -> u64 {
        let mut total = 0;
        for _ in 0..SLICES {
            peers::yield_now().await;
            total += slice(n);
        }
        total
    }
    async fn theirs() -> Sample {
        let start = Instant::now();
        let total = sum_of_tasks(TASKS, |n| tokio::spawn(task(n))).await;
        Sample::since(start, TASKS, total)
    }
    Workload::new("uneven load on two threads, per coroutine", ours)
        .peer("tokio", || on_tokio_pool(theirs()))
}

/// Long-lived coroutines wait for work, and then two that have waited on the same thread get some.
fn two_busy() -> Workload {
    const TASKS: u64 = 64;
    const SLICES: u64 = 1_000;
    #[inline(never)]
    fn slice(n: u64) -> u64 {
        (0..100_000).fold(n, |value, round| black_box(value ^ round)) - n
    }
    type Waiting = (ThreadId, oneshot::Sender<u64>);
    /// Sends work to two of those that wait on the fuller thread, and none to the others.
    fn hand_out(mut waiting: Vec<Waiting>) -> Instant {
        let on = |thread| waiting.iter().filter(|it| it.0 == thread).count();
        let fuller = waiting.iter().map(|it| it.0).max_by_key(|&it| on(it));
        waiting.sort_by_key(|it| Some(it.0) != fuller);
        let start = Instant::now();
        for (_, work) in waiting.into_iter().take(2) {
            work.send(SLICES).unwrap();
        }
        start
    }
    async fn work_for(ready: mpsc::UnboundedSender<Waiting>) -> u64 {
        let (sender, work) = oneshot::channel();
        ready.send((thread::current().id(), sender)).unwrap();
        work.await.unwrap_or(0)
    }
    async fn all_waiting(mut ready: mpsc::UnboundedReceiver<Waiting>) -> Vec<Waiting> {
        let mut waiting = Vec::new();
        while waiting.len() < TASKS as usize {
            waiting.extend(ready.recv().await);
        }
        waiting
    }
    #[suspend]
    fn ours() -> Sample {
        let (sender, ready) = mpsc::unbounded_channel();
        let child = || {
            let mut total = 0;
            for n in 0..work_for(sender.clone()).await {
                total += slice(n) + 1;
                yield_now().suspend;
            }
            total
        };
        coroutine_scope(|scope| {
            let mut children = Vec::new();
            for _ in 0..TASKS {
                children.push(scope.spawn(|| child().suspend));
            }
            let start = hand_out(all_waiting(ready).await);
            let total = wait_all(children).suspend.into_iter().sum();
            Sample::since(start, 1, total)
        })
        .suspend
    }
    async fn task(sender: mpsc::UnboundedSender<Waiting>) -> u64 {
        let mut total = 0;
        for n in 0..work_for(sender).await {
            total += slice(n) + 1;
            peers::yield_now().await;
        }
        total
    }
    async fn theirs() -> Sample {
        let (sender, ready) = mpsc::unbounded_channel();
        let children: JoinSet<_> = (0..TASKS).map(|_| task(sender.clone())).collect();
        let start = hand_out(all_waiting(ready).await);
        let total = children.join_all().await.into_iter().sum();
        Sample::since(start, 1, total)
    }
    let ours = || on_pool(suspending!(|| ours().suspend));
    Workload::new("two of 64 on one thread become busy", ours)
        .peer("tokio", || on_tokio_pool(theirs()))
        .target(Target::Time(1.05))
}

pub fn workloads() -> Vec<Workload> {
    let workloads = [
        spawn(),
        spawn_with_work(),
        round_trip(),
        uneven_load(),
        two_busy(),
    ];
    workloads.map(|it| it.method(Method::Median)).into()
}
