//! Coroutines that are resumed by hand: a step, a whole short life, and the memory of many.

use std::env;
use std::hint::black_box;
use std::process::{self, Command};
use std::time::Instant;

use corosensei::Coroutine;
use corosensei::stack::DefaultStack;
use suspend_runtime::prelude::*;

use crate::harness::{Method, Sample, Target, Workload};

const STEPS: u64 = 30_000;
const LIVES: u64 = 5_000;
const ACTORS: u64 = 10_000;
/// Tells a child process which side it is.
const SIDE: &str = "SUSPEND_BENCH_ACTORS_OF";

fn value<T>(step: Step<T, T>) -> T {
    let (Step::Yielded(value) | Step::Returned(value)) = step;
    value
}

/// Times `count` calls after the first. Each gets its number.
#[inline(never)]
fn repeat(count: u64, mut operation: impl FnMut(u64) -> u64) -> Sample {
    let mut result = operation(0);
    let start = Instant::now();
    for number in 0..count {
        result = result.rotate_left(1) ^ operation(number);
    }
    Sample::since(start, count, result)
}

/// On both sides the resume is in the loop itself, and not behind a call of the closure.
fn exchange() -> Workload {
    let ours = || {
        let mut adder = Stepped::new(suspending!(|co, mut total: u64| loop {
            total += co.yield_value(total).suspend;
        }));
        repeat(
            STEPS,
            #[inline(always)]
            move |input| value(adder.resume(input)),
        )
    };
    let theirs = || {
        let mut adder = Coroutine::<_, _, ()>::new(|co, mut total: u64| {
            loop {
                total += co.suspend(total);
            }
        });
        repeat(
            STEPS,
            #[inline(always)]
            move |input| adder.resume(input).as_yield().unwrap(),
        )
    };
    Workload::new("stepped: a value each way", ours)
        .peer("corosensei", theirs)
        .target(Target::Speed(1.5))
}

/// The coroutine yields once, and then returns.
fn short_life() -> Workload {
    let ours = || {
        repeat(LIVES, |number| {
            let mut once = Stepped::new(suspending!(move |co, first: u64| {
                co.yield_value(first + number).suspend + first
            }));
            value(once.resume(black_box(1))) + value(once.resume(black_box(2)))
        })
    };
    let theirs = || {
        let mut stack = Some(DefaultStack::default());
        repeat(LIVES, move |number| {
            let mut once = Coroutine::with_stack(stack.take().unwrap(), move |co, first: u64| {
                co.suspend(first + number) + first
            });
            let yielded = once.resume(black_box(1)).as_yield().unwrap();
            let returned = once.resume(black_box(2)).as_return().unwrap();
            stack = Some(once.into_stack());
            yielded + returned
        })
    };
    Workload::new("stepped: make, run and drop", ours)
        .peer("corosensei, reusing a stack", theirs)
        .target(Target::Speed(2.0))
}

#[suspend]
fn walk(co: &Yielder<u64, u64>, position: &mut u64, goal: u64) {
    while *position < goal {
        *position += co.yield_value(*position).suspend;
    }
}

fn stackful_walk(co: &corosensei::Yielder<u64, u64>, position: &mut u64, goal: u64) {
    while *position < goal {
        *position += co.suspend(*position);
    }
}

/// Makes the actors, leaves each suspended in a call, and prints how much the process has grown.
fn report<A>(make: impl Fn(u64) -> A, step: impl Fn(&mut A) -> u64) -> ! {
    let resident_bytes = || memory_stats::memory_stats().unwrap().physical_mem;
    // One more actor first, so that the pages of its code are not counted.
    step(&mut make(1));
    let before = resident_bytes();
    let mut actors: Vec<_> = (1..=ACTORS).map(make).collect();
    let sum: u64 = actors.iter_mut().map(step).sum();
    println!("{} {sum}", resident_bytes() - before);
    process::exit(0)
}

/// In a child process, measures one side and exits.
pub fn serve_if_child() {
    match env::var(SIDE).as_deref() {
        Ok("suspend") => report(
            |goal| {
                Stepped::new(suspending!(move |co, mut position| loop {
                    let goal = position + goal;
                    walk(co, &mut position, goal).suspend;
                }))
            },
            |actor| value(actor.resume(1)),
        ),
        Ok(_) => report(
            |goal| {
                Coroutine::<_, _, ()>::new(move |co, mut position| {
                    loop {
                        let goal = position + goal;
                        stackful_walk(co, &mut position, goal);
                    }
                })
            },
            |actor| actor.resume(1).as_yield().unwrap(),
        ),
        Err(_) => {}
    }
}

fn actors() -> Workload {
    let measure = |side| {
        let mut child = Command::new(env::current_exe().unwrap());
        let output = String::from_utf8(child.env(SIDE, side).output().unwrap().stdout).unwrap();
        let (bytes, sum) = output.trim().split_once(' ').unwrap();
        Sample {
            cost: bytes.parse::<f64>().unwrap() / ACTORS as f64,
            result: sum.parse().unwrap(),
        }
    };
    let name = "stepped: memory of 10,000 actors, each";
    Workload::new(name, move || measure("suspend"))
        .peer("corosensei", move || measure("corosensei"))
        .target(Target::Speed(10.0))
        .method(Method::Once)
}

pub fn workloads() -> Vec<Workload> {
    vec![exchange(), short_life(), actors()]
}
