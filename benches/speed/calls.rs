//! Calls. Most never suspend, but each has a real suspension point behind an opaque flag.

use std::hint::black_box;
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use async_trait::async_trait;
use suspend_runtime::prelude::*;

use crate::harness::{Sample, Target, Workload};
use crate::peers::{self, block_on};
use crate::report::IS_TUNED;

const CALLS: u64 = 50_000;

static FLAG: AtomicBool = AtomicBool::new(false);

#[inline(always)]
fn never() -> bool {
    FLAG.load(Ordering::Relaxed)
}

/// Times a loop in which `$value` is replaced by `$next`, as ordinary code.
macro_rules! chain {
    ($value:ident => $next:expr) => {{
        let (start, mut $value) = (Instant::now(), 1_u64);
        for _ in 0..CALLS {
            $value = $next;
        }
        Sample::since(start, CALLS, $value)
    }};
}

/// As `chain`, in a coroutine.
macro_rules! suspending_chain {
    ($value:ident => $next:expr) => {
        run_blocking(suspending!(|| {
            let (start, mut $value) = (Instant::now(), 1_u64);
            for _ in 0..CALLS {
                $value = $next;
            }
            Sample::since(start, CALLS, $value)
        }))
    };
}

#[inline(always)]
fn mix(value: u64) -> u64 {
    value.rotate_left(5) ^ 0x9e37_79b9
}

#[suspend]
fn step(value: u64) -> u64 {
    if never() {
        yield_now().suspend;
    }
    mix(value)
}

async fn async_step(value: u64) -> u64 {
    if never() {
        peers::yield_now().await;
    }
    mix(value)
}

#[inline(always)]
fn plain_step(value: u64) -> u64 {
    if never() {
        std::thread::yield_now();
    }
    mix(value)
}

/// Defines functions that are not inlined, each around a call of another.
macro_rules! levels {
    ($($ours:ident -> $callee:ident, $plain:ident -> $plain_callee:ident;)*) => {$(
        #[suspend]
        #[inline(never)]
        fn $ours(value: u64) -> u64 {
            mix($callee(value).suspend)
        }

        #[inline(never)]
        fn $plain(value: u64) -> u64 {
            mix($plain_callee(value))
        }
    )*};
}

levels! {
    level_1 -> level_2, plain_1 -> plain_2;
    level_2 -> level_3, plain_2 -> plain_3;
    level_3 -> level_4, plain_3 -> plain_4;
    level_4 -> step, plain_4 -> plain_step;
}

fn nested() -> Workload {
    let ours = || suspending_chain!(value => level_1(value).suspend);
    Workload::new("4 nested calls", ours)
        .peer("plain functions", || chain!(value => plain_1(value)))
        .target(Target::Time(1.15))
}

fn hot_loop() -> Workload {
    let ours = || suspending_chain!(value => step(value).suspend);
    let theirs = || block_on(async { chain!(value => async_step(value).await) });
    Workload::new("hot loop, suspension never taken", ours)
        .peer("`async fn`", theirs)
        .target(Target::Speed(1.0))
}

/// The recursions visit a full binary tree of this height.
const HEIGHT: u32 = 13;
const NODES: u64 = (2 << HEIGHT) - 1;

#[suspend]
fn recurse(height: u32, seed: u64) -> u64 {
    if height == 0 {
        return step(seed).suspend;
    }
    let left = recurse(height - 1, seed).suspend;
    let right = recurse(height - 1, seed + 1).suspend;
    mix(left).wrapping_add(right)
}

async fn async_recurse(height: u32, seed: u64) -> u64 {
    if height == 0 {
        return async_step(seed).await;
    }
    let left = Box::pin(async_recurse(height - 1, seed)).await;
    let right = Box::pin(async_recurse(height - 1, seed + 1)).await;
    mix(left).wrapping_add(right)
}

#[suspend]
fn lend(height: u32, total: &mut u64) {
    if height == 0 {
        *total = step(*total).suspend;
        return;
    }
    let mut subtotal = u64::from(height);
    lend(height - 1, &mut subtotal).suspend;
    lend(height - 1, &mut subtotal).suspend;
    *total = total.wrapping_add(subtotal);
}

async fn async_lend(height: u32, total: &mut u64) {
    if height == 0 {
        *total = async_step(*total).await;
        return;
    }
    let mut subtotal = u64::from(height);
    Box::pin(async_lend(height - 1, &mut subtotal)).await;
    Box::pin(async_lend(height - 1, &mut subtotal)).await;
    *total = total.wrapping_add(subtotal);
}

fn recursion() -> Workload {
    #[suspend(blocking)]
    fn ours() -> Sample {
        let start = Instant::now();
        Sample::since(start, NODES, recurse(black_box(HEIGHT), 1).suspend)
    }
    let theirs = || {
        let start = Instant::now();
        Sample::since(start, NODES, block_on(async_recurse(black_box(HEIGHT), 1)))
    };
    Workload::new("recursive call", ours)
        .peer("`Box::pin`", theirs)
        .target(Target::Speed(if IS_TUNED { 3.0 } else { 5.0 }))
}

fn lending_recursion() -> Workload {
    #[suspend(blocking)]
    fn ours() -> Sample {
        let (start, mut total) = (Instant::now(), 0);
        lend(black_box(HEIGHT), &mut total).suspend;
        Sample::since(start, NODES, total)
    }
    let theirs = || {
        let (start, mut total) = (Instant::now(), 0);
        block_on(async_lend(black_box(HEIGHT), &mut total));
        Sample::since(start, NODES, total)
    };
    Workload::new("recursive call that lends a local", ours)
        .peer("`Box::pin`", theirs)
        .target(Target::Speed(2.0))
}

trait Service {
    #[suspend]
    fn call(&self, value: u64) -> u64;
}

#[async_trait]
trait AsyncService {
    async fn call(&self, value: u64) -> u64;
}

struct Salt(u64);

impl Service for Salt {
    #[suspend]
    fn call(&self, value: u64) -> u64 {
        step(value).suspend ^ self.0
    }
}

#[async_trait]
impl AsyncService for Salt {
    async fn call(&self, value: u64) -> u64 {
        async_step(value).await ^ self.0
    }
}

fn dynamic() -> Workload {
    let ours = || {
        let service: &dyn Service = black_box(&Salt(7));
        suspending_chain!(value => service.call(value).suspend)
    };
    let theirs = || {
        let service: &dyn AsyncService = black_box(&Salt(7));
        block_on(async { chain!(value => service.call(value).await) })
    };
    Workload::new("`dyn` call", ours)
        .peer("async-trait", theirs)
        .target(Target::Speed(3.5))
}

#[suspend(blocking)]
fn chain_of_closure(operation: Suspending<impl Fn(u64) -> u64 + ?Sized>) -> Sample {
    let (start, mut value) = (Instant::now(), 1);
    for _ in 0..CALLS {
        value = operation(value).suspend;
    }
    Sample::since(start, CALLS, value)
}

fn closure() -> Workload {
    async fn theirs(operation: impl AsyncFn(u64) -> u64) -> Sample {
        chain!(value => operation(value).await)
    }
    let salt = black_box(7);
    Workload::new("generic closure call", move || {
        chain_of_closure(suspending!(|value| step(value).suspend ^ salt))
    })
    .peer("`AsyncFn`", move || {
        block_on(theirs(async |value| async_step(value).await ^ salt))
    })
    .target(Target::Speed(0.9))
}

fn dynamic_closure() -> Workload {
    type Boxed = dyn Fn(u64) -> Pin<Box<dyn Future<Output = u64>>>;
    let salt = black_box(7);
    let ours = move || {
        let operation = suspending!(move |value: u64| step(value).suspend ^ salt);
        let operation: Suspending<dyn Fn(u64) -> u64> = black_box(suspending_dyn!(operation));
        chain_of_closure(operation)
    };
    let theirs = move || {
        let operation: &Boxed =
            &move |value| Box::pin(async move { async_step(value).await ^ salt });
        let operation = black_box(operation);
        block_on(async { chain!(value => operation(value).await) })
    };
    Workload::new("`dyn` closure call", ours).peer("boxed future", theirs)
}

/// 4 KiB.
type Big = [u64; 512];

fn big_local() -> Workload {
    #[suspend]
    fn buffered(value: u64) -> u64 {
        let mut buffer: Big = [value; _];
        black_box(&mut buffer);
        yield_now().suspend;
        mix(buffer[value as usize % buffer.len()])
    }
    async fn async_buffered(value: u64) -> u64 {
        let mut buffer: Big = [value; _];
        black_box(&mut buffer);
        peers::yield_now().await;
        mix(buffer[value as usize % buffer.len()])
    }
    let ours = || suspending_chain!(value => buffered(value).suspend);
    let theirs = || peers::on_local_set(async { chain!(value => async_buffered(value).await) });
    Workload::new("4 KiB local across a yield", ours).peer("tokio", theirs)
}

fn big_result() -> Workload {
    #[suspend]
    fn fill(value: u64) -> Big {
        yield_now().suspend;
        black_box([mix(value); _])
    }
    async fn async_fill(value: u64) -> Big {
        peers::yield_now().await;
        black_box([mix(value); _])
    }
    fn last(big: Big) -> u64 {
        black_box(&big)[big.len() - 1]
    }
    let ours = || suspending_chain!(value => last(fill(value).suspend));
    let theirs = || peers::on_local_set(async { chain!(value => last(async_fill(value).await)) });
    Workload::new("4 KiB result after a yield", ours).peer("tokio", theirs)
}

pub fn workloads() -> Vec<Workload> {
    // Without a store, the optimiser would know the flag.
    FLAG.store(black_box(false), Ordering::Relaxed);
    vec![
        nested(),
        recursion(),
        lending_recursion(),
        dynamic(),
        hot_loop(),
        closure(),
        dynamic_closure(),
        big_local(),
        big_result(),
    ]
}
