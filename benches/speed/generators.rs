//! Resumes without a scheduler.

use std::cell::Cell;
use std::hint::black_box;
use std::pin::pin;
use std::task::{Context, Poll, Waker};
use std::time::Instant;
use std::{future, iter, mem};

use corosensei::{Coroutine, Yielder};
use suspend_runtime::prelude::*;

use crate::harness::{Sample, Target, Workload};

pub const DEPTHS: [u32; 4] = [1, 8, 64, 512];
const VALUES: u64 = 30_000;

/// Times `count` values. Making the generator and getting its first value are left out, and with
/// them the mapping of corosensei's stack.
#[inline(never)]
fn consume(mut values: impl Iterator<Item = u64>, count: u64) -> Sample {
    let mut result = values.next().unwrap();
    let start = Instant::now();
    for _ in 0..count {
        result = result.rotate_left(1) ^ values.next().unwrap();
    }
    Sample::since(start, count, result)
}

fn stackful(body: impl FnOnce(&Yielder<(), u64>) + 'static) -> impl Iterator<Item = u64> {
    let mut coroutine = Coroutine::new(|out, ()| body(out));
    iter::from_fn(move || coroutine.resume(()).as_yield())
}

#[suspend]
fn descend(out: &SequenceScope<u64>, depth: u32) {
    if depth > 1 {
        descend(out, depth - 1).suspend;
        // Keeps this from being a tail call, which would need no frame.
        black_box(depth);
    } else {
        for value in 0..u64::MAX {
            out.yield_value(value).suspend;
        }
    }
}

fn stackful_descend(out: &Yielder<(), u64>, depth: u32) {
    if depth > 1 {
        stackful_descend(out, depth - 1);
        black_box(depth);
    } else {
        for value in 0..u64::MAX {
            out.suspend(value);
        }
    }
}

async fn async_descend(out: &Cell<u64>, depth: u32) {
    if depth > 1 {
        Box::pin(async_descend(out, depth - 1)).await;
        black_box(depth);
    } else {
        for value in 0..u64::MAX {
            out.set(value);
            let mut polled = false;
            future::poll_fn(|_| match mem::replace(&mut polled, true) {
                true => Poll::Ready(()),
                false => Poll::Pending,
            })
            .await;
        }
    }
}

pub fn resume_name(depth: u32) -> String {
    format!("resume at depth {depth}")
}

fn resume(depth: u32) -> Workload {
    // The boxed future would take too long for more.
    const RESUMES: u64 = 4_000;
    let ours = move || {
        let values = sequence(suspending!(|out| descend(out, depth).suspend));
        consume(values, RESUMES)
    };
    let boxed = move || {
        let (out, mut context) = (Cell::new(0), Context::from_waker(Waker::noop()));
        let mut future = pin!(async_descend(&out, depth));
        let next = || (future.as_mut().poll(&mut context).is_pending()).then(|| out.get());
        consume(iter::from_fn(next), RESUMES)
    };
    Workload::new(resume_name(depth), ours)
        .peer("corosensei", move || {
            consume(stackful(move |out| stackful_descend(out, depth)), RESUMES)
        })
        .charted("boxed `async`", boxed)
        .target(Target::Speed(1.0))
}

fn generator() -> Workload {
    let ours = || {
        let fibonacci = sequence(suspending!(|out| {
            let (mut a, mut b) = (0_u64, 1);
            loop {
                out.yield_value(a).suspend;
                (a, b) = (b, a.wrapping_add(b));
            }
        }));
        consume(fibonacci, VALUES)
    };
    let theirs = || {
        let fibonacci = stackful(|out| {
            let (mut a, mut b) = (0_u64, 1);
            loop {
                out.suspend(a);
                (a, b) = (b, a.wrapping_add(b));
            }
        });
        consume(fibonacci, VALUES)
    };
    Workload::new("generator, per value", ours)
        .peer("corosensei", theirs)
        .target(Target::Speed(1.5))
}

struct Tree {
    left: Option<Box<Tree>>,
    value: u64,
    right: Option<Box<Tree>>,
}

/// A balanced tree of the values from `low` up to `high`.
fn grow(low: u64, high: u64) -> Option<Box<Tree>> {
    let value = low.midpoint(high);
    (low < high).then(|| {
        let (left, right) = (grow(low, value), grow(value + 1, high));
        Box::new(Tree { left, value, right })
    })
}

#[suspend]
fn walk(out: &SequenceScope<u64>, tree: &Tree) {
    if let Some(left) = &tree.left {
        walk(out, left).suspend;
    }
    out.yield_value(tree.value).suspend;
    if let Some(right) = &tree.right {
        walk(out, right).suspend;
    }
}

fn stackful_walk(out: &Yielder<(), u64>, tree: &Tree) {
    if let Some(left) = &tree.left {
        stackful_walk(out, left);
    }
    out.suspend(tree.value);
    if let Some(right) = &tree.right {
        stackful_walk(out, right);
    }
}

fn tree_generator() -> Workload {
    let tree: &Tree = Box::leak(grow(0, VALUES + 1).unwrap());
    let ours = move || consume(sequence(suspending!(|out| walk(out, tree).suspend)), VALUES);
    let theirs = move || consume(stackful(move |out| stackful_walk(out, tree)), VALUES);
    Workload::new("recursive tree generator, per node", ours)
        .peer("corosensei", theirs)
        .target(Target::Speed(1.5))
}

pub fn workloads() -> Vec<Workload> {
    let resumes = DEPTHS.into_iter().map(resume);
    resumes.chain([generator(), tree_generator()]).collect()
}
