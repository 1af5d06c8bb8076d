//! What the runtime asks of the global allocator.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::future::poll_fn;
use std::task::Poll;

use suspend_runtime::prelude::*;

use crate::support::*;

struct Counting;

thread_local! {
    static ASKED_FOR_NOTHING: Cell<bool> = const { Cell::new(false) };
    static CALLS: Cell<usize> = const { Cell::new(0) };
    static BYTES: Cell<isize> = const { Cell::new(0) };
}

// SAFETY: it forwards to `System`, and its counters need no allocation.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        CALLS.set(CALLS.get() + 1);
        ASKED_FOR_NOTHING.set(ASKED_FOR_NOTHING.get() || layout.size() == 0);
        BYTES.set(BYTES.get() + layout.size() as isize);
        // SAFETY: the contract is the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        BYTES.set(BYTES.get() - layout.size() as isize);
        // SAFETY: the contract is the same.
        unsafe { System.dealloc(block, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[suspend]
fn assert_no_allocation_when_warm(name: &str, operation: Suspending<impl Fn()>) {
    operation().suspend;
    let before = CALLS.get();
    for _ in 0..20 {
        operation().suspend;
    }
    assert_eq!(CALLS.get() - before, 0, "{name}");
}

#[test]
fn warm_operations_do_not_allocate() {
    in_scope(suspending!(|scope| {
        assert_no_allocation_when_warm("yield", suspending!(|| yield_now().suspend)).suspend;
        assert_no_allocation_when_warm("delay", suspending!(|| delay(ms(1)).suspend)).suspend;
        assert_no_allocation_when_warm(
            "context",
            suspending!(|| drop(coroutine_context().suspend)),
        )
        .suspend;
        let callback =
            suspending!(|| suspend_coroutine(|continuation| continuation.resume(())).suspend);
        assert_no_allocation_when_warm("callback", callback).suspend;
        let spawn = suspending!(|| scope
            .spawn(suspending!(|| yield_now().suspend))
            .wait()
            .suspend);
        assert_no_allocation_when_warm("spawn and wait", spawn).suspend;
        let nested = suspending!(|| coroutine_scope(suspending!(|_| yield_now().suspend)).suspend);
        assert_no_allocation_when_warm("scope", nested).suspend;
        let limited = suspending!(|| with_timeout(ms(9), suspending!(|| yield_now().suspend))
            .suspend
            .unwrap());
        assert_no_allocation_when_warm("timeout", limited).suspend;
        let awaited = suspending!(|| {
            let mut polled = false;
            poll_fn(|context| {
                let waker = context.waker().clone();
                waker.wake_by_ref();
                if std::mem::replace(&mut polled, true) {
                    Poll::Ready(())
                } else {
                    Poll::Pending
                }
            })
            .await
        });
        assert_no_allocation_when_warm("await", awaited).suspend;
    }));
}

#[test]
#[ignore = "takes long, so only CI runs it"]
fn the_memory_of_a_million_cancelled_sleepers_comes_back() {
    const SLEEPERS: isize = 1_000_000;
    let before = BYTES.get();
    let parked = in_scope(suspending!(|scope| {
        for _ in 0..SLEEPERS {
            scope.launch(suspending!(|| delay(ms(1_000)).suspend));
        }
        delay(ms(1)).suspend;
        let parked = BYTES.get() - before;
        scope.job().cancel_children();
        parked
    }));
    let kept = BYTES.get() - before;
    assert!(parked / SLEEPERS <= 230, "{} bytes each", parked / SLEEPERS);
    assert!(kept < 1 << 20, "{kept} bytes kept");
}

/// Each level is two jobs: a scope and its child.
#[suspend]
fn nest(depth: u32, census: &Census, bottom: &CompletableJob) {
    let _level = census.value();
    if depth == 0 {
        bottom.complete();
        return await_cancellation().suspend;
    }
    coroutine_scope(suspending!(move |scope| {
        scope.launch(suspending!(move || nest(depth - 1, census, bottom).suspend));
    }))
    .suspend
}

#[test]
fn a_tree_that_is_100_000_jobs_deep_is_cancelled_on_a_small_stack_and_freed() {
    let (census, bottom) = (Census::default(), CompletableJob::new());
    let kept = on_small_stack(|| {
        let before = BYTES.get();
        in_scope(suspending!(|scope| {
            let root = scope.launch(suspending!(|| nest(50_000, &census, &bottom).suspend));
            bottom.join().suspend;
            assert_eq!(census.alive(), 50_001);
            root.cancel();
        }));
        BYTES.get() - before
    });
    assert_eq!(census.alive(), 0);
    assert!(kept < 4 << 20, "{kept} bytes kept");
}

#[test]
fn a_closure_of_no_size_asks_for_no_empty_block() {
    #[repr(align(4096))]
    struct Empty;

    let empty = Empty;
    let align = move || align_of_val(&empty);
    assert_eq!(run_blocking(suspending!(move || align())), 4096);
    assert!(!ASKED_FOR_NOTHING.get());
}
