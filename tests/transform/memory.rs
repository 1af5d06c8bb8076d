//! What frames ask of the allocator and of the native stack.

use std::cell::Cell;
use std::rc::Rc;

use allocation_counter::{AllocationInfo, measure};
use suspend_runtime::prelude::*;

use crate::support::{Census, on_small_stack};

/// What a coroutine that runs `block` allocates, once an earlier one has warmed the thread.
fn when_warm(block: Suspending<impl Fn()>) -> AllocationInfo {
    let run = || run_blocking(suspending!(|| (block)().suspend));
    run();
    measure(run)
}

fn assert_no_allocation(block: Suspending<impl Fn()>) {
    let idle = when_warm(suspending!(|| ()));
    assert_eq!(when_warm(block).count_total, idle.count_total);
}

/// Borrows no local across a call, so its frame starts on the native stack.
#[suspend]
fn fibonacci(n: u32) -> u32 {
    if n < 2 {
        return n;
    }
    fibonacci(n - 1).suspend + fibonacci(n - 2).suspend
}

/// Lends a local, so its frame comes from the pool.
#[suspend]
fn lending(outer: &u32, pauses: bool) -> u32 {
    if *outer == 0 {
        if pauses {
            yield_now().suspend;
        }
        return 0;
    }
    let own = outer - 1;
    lending(&own, pauses).suspend + 1
}

#[test]
fn a_frame_on_the_native_stack_needs_no_warming() {
    let calls = |n, expected| {
        let run = || assert_eq!(run_blocking(suspending!(|| fibonacci(n).suspend)), expected);
        measure(run).count_total
    };
    calls(0, 0);
    assert_eq!(calls(20, 6765), calls(0, 0));
}

#[test]
fn a_pooled_frame_does_not_allocate() {
    assert_no_allocation(suspending!(|| {
        for pauses in [false, true].into_iter().cycle().take(100) {
            assert_eq!(lending(&20, pauses).suspend, 20);
        }
    }));
}

#[test]
fn an_await_does_not_allocate() {
    assert_no_allocation(suspending!(|| {
        for n in 0..100 {
            assert_eq!(async { n }.await, n);
        }
    }));
}

#[suspend]
fn count_down(n: u32, sum: u64) -> u64 {
    if n == 0 {
        return sum;
    }
    yield_now().suspend;
    count_down(n - 1, sum + u64::from(n)).suspend
}

#[test]
fn a_tail_recursive_loop_keeps_no_frames() {
    let peak = |n: u32| {
        let sum = u64::from(n) * u64::from(n + 1) / 2;
        when_warm(suspending!(|| assert_eq!(count_down(n, 0).suspend, sum))).bytes_max
    };
    assert_eq!(
        on_small_stack(|| peak(100_000)),
        on_small_stack(|| peak(10))
    );
}

const DEPTH: usize = 1_000_000;

/// Holds a counted value at each of `levels`, and runs `bottom` under them all.
#[suspend]
fn chain(levels: usize, census: &Census, bottom: &Suspending<impl Fn()>) -> usize {
    if levels == 0 {
        bottom().suspend;
        return 0;
    }
    let _held = census.value();
    yield_now().suspend;
    chain(levels - 1, census, bottom).suspend + 1
}

#[test]
fn a_million_frames_resume_on_a_small_stack() {
    let census = Census::default();
    let depth = on_small_stack(|| {
        run_blocking(suspending!(|| {
            let bottom = suspending!(|| assert_eq!(census.alive(), DEPTH));
            chain(DEPTH, &census, &bottom).suspend
        }))
    });
    assert_eq!((depth, census.alive()), (DEPTH, 0));
}

#[test]
fn a_million_frames_are_dropped_on_a_small_stack() {
    #[suspend(blocking)]
    fn cancel_at_the_bottom(census: &Census) -> bool {
        let reached = Rc::new(Cell::new(false));
        coroutine_scope(suspending!(|scope| {
            let reached = reached.clone();
            let job = scope.job().clone();
            scope.local().launch(suspending!(move || {
                let bottom = suspending!(|| {
                    reached.set(census.alive() == DEPTH);
                    job.cancel_children();
                    await_cancellation().suspend;
                });
                chain(DEPTH, census, &bottom).suspend;
                reached.set(false);
            }));
        }))
        .suspend;
        reached.get()
    }
    let census = Census::default();
    assert!(on_small_stack(|| cancel_at_the_bottom(&census)));
    assert_eq!(census.alive(), 0);
}
