//! Continuations, interceptors and `catching`.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, mpsc};
use std::thread;

use suspend_runtime::intrinsics::*;
use suspend_runtime::prelude::*;

use crate::support::*;

const EMPTY: CoroutineContext = CoroutineContext::EMPTY;

fn counting_pump() -> (Pump, Arc<AtomicUsize>) {
    let dispatches = Arc::new(AtomicUsize::new(0));
    let counter = dispatches.clone();
    (
        Pump::observed(move || _ = counter.fetch_add(1, SeqCst)),
        dispatches,
    )
}

fn logged<T: std::fmt::Debug>(log: &Log) -> impl FnOnce(Result<T, Failure>) + Send + use<T> {
    let log = log.clone();
    move |result| {
        log.add(result.map_or_else(|failure| failure.to_string(), |value| format!("{value:?}")))
    }
}

#[test]
fn a_resume_inside_the_block_neither_dispatches_nor_grows_the_stack() {
    let ((pump, dispatches), log) = (counting_pump(), Log::default());
    let body = suspending!(|| {
        let mut sum = 0_u64;
        for step in 0..u64::from(many(100_000)) {
            sum += suspend_coroutine(|continuation| continuation.resume(step)).suspend;
        }
        let from_elsewhere = |continuation: Continuation<u64>| {
            thread::spawn(|| continuation.resume(1)).join().unwrap();
        };
        sum + suspend_coroutine(from_elsewhere).suspend
    });
    start_coroutine(pump.clone(), body, logged(&log));
    on_small_stack(|| pump.drain());
    assert_eq!(
        log.take(),
        [((0..u64::from(many(100_000))).sum::<u64>() + 1).to_string()]
    );
    assert_eq!(dispatches.load(SeqCst), 1);
}

#[test]
fn racing_resumes_all_arrive_on_the_coroutines_thread() {
    let (sender, requests) = mpsc::channel::<(u32, Continuation<u32>)>();
    let server = thread::spawn(|| {
        requests
            .into_iter()
            .for_each(|(n, reply)| reply.resume(n + 1))
    });
    let home = thread::current().id();
    run_blocking(suspending!(move || {
        for n in 0..many(5_000) {
            assert_eq!(
                suspend_coroutine(|reply| sender.send((n, reply)).unwrap()).suspend,
                n + 1
            );
            assert_eq!(thread::current().id(), home);
        }
    }));
    server.join().unwrap();
}

#[test]
fn a_dropped_continuation_fails_its_coroutine_and_names_the_suspension_point() {
    let (log, slot) = (Log::default(), Rc::new(Cell::new(None)));
    let (guard, kept) = (log.on_drop("local"), slot.clone());
    let line = line!() + 3;
    let body = suspending!(move || {
        let _guard = guard;
        suspend_coroutine(|continuation: Continuation<()>| kept.set(Some(continuation))).suspend
    });
    start_local_coroutine(EMPTY, body, logged(&log));
    assert!(log.take().is_empty());
    drop(slot.take());
    let events = log.take();
    assert_eq!(events[0], "local");
    assert!(events[1].contains("dropped without being resumed"));
    assert!(
        events[1].contains(&format!("{}:{line}:", file!())),
        "{events:?}"
    );
}

#[test]
fn a_continuation_dropped_in_its_block_or_by_all_sharers_fails_too() {
    let in_block = panic_of(|| run_blocking(suspending!(|| suspend_coroutine::<()>(drop).suspend)));
    assert!(in_block.contains("dropped without being resumed"));
    let by_all = panic_of(|| {
        run_blocking(suspending!(|| {
            suspend_coroutine::<()>(|continuation| {
                let shared = continuation.shared();
                let other = shared.clone();
                thread::spawn(|| drop(other));
            })
            .suspend
        }))
    });
    assert!(by_all.contains("dropped without being resumed"));
}

#[test]
fn a_created_coroutine_that_is_dropped_releases_its_captures_and_completes() {
    let log = Log::default();
    let guard = log.on_drop("capture");
    drop(create_coroutine(
        EMPTY,
        suspending!(move || drop(guard)),
        logged(&log),
    ));
    let events = log.take();
    assert_eq!(events[0], "capture");
    assert!(events[1].contains("dropped without being resumed"));
}

#[test]
fn exactly_one_of_two_racing_sharers_wins() {
    for _ in 0..many(200) {
        let mut racers = Vec::new();
        let winner = run_blocking(suspending!(|| {
            suspend_coroutine(|continuation| {
                let shared = continuation.shared();
                for (id, shared) in [shared.clone(), shared].into_iter().enumerate() {
                    racers.push(thread::spawn(move || shared.resume(id)));
                }
            })
            .suspend
        }));
        let won: Vec<_> = racers
            .into_iter()
            .map(|racer| racer.join().unwrap())
            .collect();
        assert_eq!(won, [winner == 0, winner == 1]);
    }
}

#[test]
fn a_continuation_may_outlive_a_block_that_panicked() {
    let (census, slot) = (Census::default(), Cell::new(None));
    let message = panic_of(|| {
        run_blocking(suspending!(|| {
            suspend_coroutine(|continuation| {
                slot.set(Some(continuation));
                quiet_panic("in the block");
            })
            .suspend
        }))
    });
    assert_eq!(message, "in the block");
    slot.take().unwrap().resume(census.value());
    assert_eq!(census.alive(), 0);
}

#[test]
fn returning_a_value_and_resuming_as_well_is_refused() {
    let both = |continuation: Continuation<u8>| {
        continuation.resume(1);
        Return::Value(2)
    };
    let at_once = panic_of(|| {
        run_blocking(suspending!(|| suspend_coroutine_unintercepted_or_return(
            both
        )
        .suspend))
    });
    assert!(at_once.contains("both resumed"));

    let slot = Cell::new(None);
    let keep = |continuation| {
        slot.set(Some(continuation));
        Return::Value(2)
    };
    assert_eq!(
        run_blocking(suspending!(|| suspend_coroutine_unintercepted_or_return(
            keep
        )
        .suspend)),
        2
    );
    assert!(panic_of(|| slot.take().unwrap().resume(1)).contains("had returned a value"));
}

#[test]
fn only_an_intercepted_continuation_passes_the_interceptor() {
    let ((pump, dispatches), log) = (counting_pump(), Log::default());
    let slot = Arc::new(Mutex::new(None));
    let kept = slot.clone();
    let body = suspending!(move || {
        for _ in 0..2 {
            suspend_coroutine_unintercepted_or_return(|continuation: Continuation<()>| {
                *kept.lock().unwrap() = Some(continuation);
                Return::Suspended
            })
            .suspend;
        }
    });
    let next = || slot.lock().unwrap().take().unwrap();
    create_coroutine_unintercepted(pump.clone(), body, logged(&log)).resume(());
    next().resume(());
    assert_eq!(dispatches.load(SeqCst), 0);
    next().intercepted().resume(());
    assert_eq!((dispatches.load(SeqCst), log.take().len()), (1, 0));
    pump.drain();
    assert_eq!(log.take(), ["()"]);
}

#[test]
fn a_resume_from_another_thread_is_loud_without_an_event_loop_and_not_lost() {
    let (log, slot) = (Log::default(), Rc::new(Cell::new(None)));
    let kept = slot.clone();
    let body =
        suspending!(move || suspend_coroutine(|continuation| kept.set(Some(continuation))).suspend);
    start_local_coroutine(EMPTY, body, logged(&log));
    let continuation: Continuation<u8> = slot.take().unwrap();
    let message = thread::spawn(|| panic_of(|| continuation.resume(7)))
        .join()
        .unwrap();
    assert!(message.contains("not running an event loop"));
    assert!(log.take().is_empty());
    run_blocking(suspending!(|| yield_now().suspend));
    assert_eq!(log.take(), ["7"]);
}

#[test]
#[suspend(blocking)]
fn catching_returns_a_panic_from_before_or_after_a_suspension() {
    let log = Log::default();
    for suspends in [false, true] {
        let guard = log.on_drop("capture");
        let result = catching(suspending!(move || {
            let _guard = &guard;
            if suspends {
                yield_now().suspend;
            }
            std::panic::resume_unwind(Box::new(7_u8));
        }))
        .suspend;
        assert_eq!(log.take(), ["capture"]);
        assert_eq!(
            result.unwrap_err().into_payload().downcast_ref(),
            Some(&7_u8)
        );
    }
    let value = catching(suspending!(|| {
        yield_now().suspend;
        String::from("kept")
    }))
    .suspend;
    assert_eq!(value.unwrap(), "kept");
}

#[test]
fn a_cancellation_passes_any_number_of_catchers() {
    #[suspend]
    fn nest(depth: u32) {
        yield_now().suspend;
        if depth == 0 {
            or_fail::<()>(Err(Failure::cancellation("enough"))).suspend;
        }
        let _ = catching(suspending!(move || nest(depth - 1).suspend)).suspend;
        unreachable!("the cancellation was swallowed");
    }
    let seen = on_small_stack(|| {
        run_blocking(suspending!(|| catching_any(suspending!(|| nest(many(
            50_000
        ))
        .suspend))
        .suspend))
    });
    assert_eq!(seen.unwrap_err().message(), "enough");
}
