//! Cancellation, cleanup and timeouts.

use std::cell::Cell;
use std::future::pending;
use std::sync::{Mutex, mpsc};
use std::time::Duration;

use suspend_runtime::prelude::*;
use suspend_runtime::virtual_time;

use crate::support::*;

const WAITS: u8 = 10;

/// Waits for ever, in each of the cancellable ways.
#[suspend]
fn wait_in(way: u8) {
    let (never, mut kept) = (CompletableDeferred::<()>::new(), None);
    match way {
        0 => delay(Duration::MAX).suspend,
        1 => loop {
            yield_now().suspend;
        },
        2 => never.join().suspend,
        3 => *never.wait().suspend,
        4 => pending().await,
        5 => suspend_cancellable_coroutine(|continuation| kept = Some(continuation)).suspend,
        6 => {
            with_context(
                Dispatchers::Default,
                suspending!(|| await_cancellation().suspend),
            )
            .suspend
        }
        7 => with_timeout(Duration::MAX, suspending!(|| await_cancellation().suspend))
            .suspend
            .unwrap(),
        8 => {
            coroutine_scope(suspending!(|scope| {
                scope
                    .spawn(suspending!(|| await_cancellation().suspend))
                    .wait()
                    .suspend
            }))
            .suspend
        }
        _ => {
            coroutine_scope(suspending!(|scope| {
                race([scope.spawn(suspending!(|| await_cancellation().suspend))]).suspend
            }))
            .suspend
        }
    }
}

#[suspend]
fn hold_and_wait(log: &Log, way: u8, started: &CompletableJob) {
    let _outer = log.on_drop("outer");
    let inner = suspending!(|| {
        let (_second, _first) = (log.on_drop("second"), log.on_drop("first"));
        started.complete();
        wait_in(way).suspend;
    });
    let _ = catching(inner).suspend;
    unreachable!("the cancellation was swallowed");
}

#[test]
fn every_wait_is_cancellable_on_every_dispatcher_and_drops_locals_innermost_first() {
    let dispatchers = [
        CoroutineContext::EMPTY,
        Dispatchers::Default.into(),
        Dispatchers::Io.into(),
        Dispatchers::Default.limited_parallelism(1).into(),
    ];
    for dispatcher in &dispatchers {
        for way in 0..WAITS {
            let (log, started) = (Log::default(), CompletableJob::new());
            in_scope(suspending!(|scope| {
                let job = scope
                    .with(dispatcher)
                    .launch(suspending!(|| hold_and_wait(&log, way, &started).suspend));
                started.join().suspend;
                yield_now().suspend;
                job.cancel();
            }));
            assert_eq!(
                log.take(),
                ["first", "second", "outer"],
                "{dispatcher:?} {way}"
            );
        }
    }
}

#[test]
fn a_cancellation_does_not_unwind_but_a_panic_does() {
    let mutex = Mutex::new(());
    for panics in [false, true] {
        let hold = suspending!(|| {
            #[allow(deprecated, reason = "the test is about a guard that is held")]
            let _guard = Box::new(mutex.lock().unwrap());
            let failure = if panics {
                Failure::new("broken")
            } else {
                Failure::cancellation("enough")
            };
            or_fail::<()>(Err(failure)).suspend;
        });
        let seen = run_blocking(suspending!(move || {
            suspend_runtime::intrinsics::catching_any(hold).suspend
        }));
        assert_eq!(
            (seen.unwrap_err().is_panic(), mutex.is_poisoned()),
            (panics, panics)
        );
    }
}

#[test]
fn a_value_that_loses_the_race_with_a_cancellation_is_dropped() {
    let census = Census::default();
    for resume_first in [true, false] {
        let slot = Cell::new(None);
        in_scope(suspending!(|scope| {
            let job = scope.local().launch(suspending!(|| {
                suspend_cancellable_coroutine(|continuation| slot.set(Some(continuation))).suspend;
                unreachable!()
            }));
            yield_now().suspend;
            if !resume_first {
                job.cancel_and_join().suspend;
            }
            slot.take().unwrap().resume(census.value());
            job.cancel();
        }));
        assert_eq!(census.alive(), 0);
    }
}

#[test]
fn the_hook_of_a_wait_that_succeeded_never_runs() {
    let log = Log::default();
    in_scope(suspending!(|scope| {
        let job = scope.launch(suspending!(|| {
            let guard = log.on_drop("hook dropped");
            suspend_cancellable_coroutine(|continuation| {
                continuation.invoke_on_cancellation(move |_| must_not_run(guard));
                continuation.resume(());
            })
            .suspend;
            log.add("resumed");
            await_cancellation().suspend
        }));
        yield_now().suspend;
        job.cancel();
    }));
    assert_eq!(log.take(), ["hook dropped", "resumed"]);
}

#[test]
fn a_late_hook_runs_only_if_its_own_wait_was_cancelled() {
    let (log, handles) = (Log::default(), std::cell::RefCell::new(Vec::new()));
    in_scope(suspending!(|scope| {
        let job = scope.local().launch(suspending!(|| {
            let mut kept = None;
            for resumes in [true, false] {
                suspend_cancellable_coroutine(|continuation| {
                    handles.borrow_mut().push(continuation.cancellation_hooks());
                    if resumes {
                        continuation.resume(())
                    } else {
                        kept = Some(continuation)
                    }
                })
                .suspend;
            }
        }));
        yield_now().suspend;
        let add = |index: usize, event: &'static str| {
            let log = log.clone();
            handles.borrow()[index].add(move |_| log.add(event));
        };
        add(0, "first wait, before");
        add(1, "second wait, before");
        job.cancel();
        add(0, "first wait, after");
        add(1, "second wait, after");
        job.join().suspend;
        add(1, "second wait, at the end");
    }));
    assert_eq!(
        log.take(),
        [
            "second wait, before",
            "second wait, after",
            "second wait, at the end"
        ]
    );
}

#[test]
fn a_hook_can_interrupt_a_blocking_call() {
    let blocked = CompletableJob::new();
    in_scope(suspending!(|scope| {
        let job = scope.with(Dispatchers::Io).launch(suspending!(|| {
            suspend_cancellable_coroutine(|continuation| {
                let (interrupt, call) = mpsc::channel();
                continuation.invoke_on_cancellation(move |_| interrupt.send(()).unwrap());
                blocked.complete();
                call.recv().unwrap();
                continuation.resume(());
            })
            .suspend
        }));
        blocked.join().suspend;
        job.cancel_and_join().suspend;
        assert_eq!(job.failure().unwrap().message(), "cancelled");
    }));
}

#[test]
fn cleanup_suspends_on_return_panic_and_cancellation() {
    let log = Log::default();
    let log = &log;
    run_test(suspending!(|| {
        supervisor_scope(suspending!(|scope| {
            for end in ["return", "panic", "wait"] {
                let job = scope.with(log.handler()).launch(suspending!(move || {
                    let body = suspending!(move |steps: &mut Vec<_>| {
                        steps.push(end);
                        match end {
                            "return" => {}
                            "panic" => quiet_panic("broken"),
                            _ => await_cancellation().suspend,
                        }
                    });
                    let cleanup = suspending!(move |steps: Vec<_>, failure: Option<&Failure>| {
                        delay(ms(5)).suspend;
                        log.add(format!("{steps:?} {failure:?}"));
                    });
                    with_resource(Vec::new(), body, cleanup).suspend;
                    log.add("goes on");
                }));
                delay(ms(10)).suspend;
                job.cancel_and_join().suspend;
            }
        }))
        .suspend
    }));
    let expected = [
        r#"["return"] None"#,
        "goes on",
        r#"["panic"] Some(Panic("broken"))"#,
        "broken",
        r#"["wait"] Some(Cancellation("cancelled"))"#,
    ];
    assert_eq!(log.take(), expected);
}

#[test]
#[suspend(blocking)]
fn a_panic_in_cleanup_is_attached_to_that_of_the_body() {
    let (body, cleanup) = (
        suspending!(|| quiet_panic("body")),
        suspending!(|_: Option<&Failure>| quiet_panic("cleanup")),
    );
    let failure = catching(suspending!(move || try_finally(body, cleanup).suspend))
        .suspend
        .unwrap_err();
    assert_eq!(failure.to_string(), "body (followed by: cleanup)");
}

#[test]
fn each_timeout_is_returned_by_its_own_call() {
    #[suspend]
    fn nested(outer: u64, inner: u64) -> Result<Result<(), Timeout>, Timeout> {
        let wait = suspending!(|| await_cancellation().suspend);
        with_timeout(
            ms(outer),
            suspending!(move || with_timeout(ms(inner), wait).suspend),
        )
        .suspend
    }
    run_test(suspending!(|| {
        assert_eq!(nested(10, 20).suspend, Err(Timeout));
        assert_eq!(nested(20, 10).suspend, Ok(Err(Timeout)));
        assert_eq!(virtual_time(), ms(20));
    }));
}

#[test]
fn alarms_that_are_no_longer_needed_do_not_move_the_clock() {
    in_scope(suspending!(|scope| {
        with_timeout(ms(500), suspending!(|| delay(ms(1)).suspend))
            .suspend
            .unwrap();
        let sleeper = scope.launch(suspending!(|| delay(ms(900)).suspend));
        yield_now().suspend;
        sleeper.cancel_and_join().suspend;
        // The loop is idle while another thread sleeps, and would jump to any alarm that is left.
        with_context(Dispatchers::Io, suspending!(|| std::thread::sleep(ms(2)))).suspend;
        assert_eq!(virtual_time(), ms(1));
    }));
}

#[test]
fn a_real_delay_is_never_early() {
    for dispatcher in [
        CoroutineContext::EMPTY,
        Dispatchers::Unconfined.into(),
        Dispatchers::Io.into(),
    ] {
        let start = std::time::Instant::now();
        let sleep = suspending!(|| delay(Duration::from_micros(2_500)).suspend);
        run_blocking(suspending!(move || with_context(dispatcher, sleep).suspend));
        assert!(start.elapsed() >= Duration::from_micros(2_500));
    }
}

#[test]
fn siblings_are_cancelled_in_order_whether_or_not_they_have_hooks() {
    let ended = std::cell::RefCell::new(Vec::new());
    let (seen, seen_by_hook) = std::sync::mpsc::channel();
    let (ended, seen) = (&ended, &seen);
    run_blocking(suspending!(|| {
        let family = suspending!(|| coroutine_scope(suspending!(|scope| {
            let parent = scope.job().clone();
            for index in 0..5 {
                let parent = parent.clone();
                scope.local().launch(suspending!(move || {
                    let wait = suspending!(move || {
                        let mut kept = None;
                        suspend_cancellable_coroutine(
                            |continuation: CancellableContinuation<()>| {
                                if index == 2 {
                                    let seen = seen.clone();
                                    continuation.invoke_on_cancellation(move |_| {
                                        let siblings = parent.children();
                                        let cancelled = siblings.iter().map(Job::is_cancelled);
                                        seen.send(Vec::from_iter(cancelled)).unwrap();
                                    });
                                }
                                kept = Some(continuation);
                            },
                        )
                        .suspend;
                    });
                    suspend_runtime::intrinsics::catching_any(wait)
                        .suspend
                        .unwrap_err();
                    ended.borrow_mut().push(index);
                }));
            }
            yield_now().suspend;
            parent.cancel();
        }))
        .suspend);
        suspend_runtime::intrinsics::catching_any(family)
            .suspend
            .unwrap_err();
    }));
    assert_eq!(
        seen_by_hook.try_recv(),
        Ok(vec![true, true, true, false, false])
    );
    assert_eq!(*ended.borrow(), [0, 1, 2, 3, 4]);
}
