//! Calls into the runtime from the user code that it is running.

use std::cell::Cell;
use std::future::poll_fn;
use std::rc::Rc;
use std::sync::{Arc, OnceLock};
use std::task::Poll;

use suspend_runtime::prelude::*;

use crate::support::*;

/// Runs a closure when it is dropped.
struct Finally<F: FnMut()>(F);

impl<F: FnMut()> Drop for Finally<F> {
    fn drop(&mut self) {
        self.0();
    }
}

#[test]
fn two_coroutines_resume_each_other_inside_their_blocks() {
    let (log, slot) = (Log::default(), Rc::new(Cell::new(None)));
    for name in ["a", "b"] {
        let (log, slot) = (log.clone(), slot.clone());
        let body = suspending!(move || {
            for turn in 0..2 {
                log.add(format!("{name}{turn}"));
                suspend_coroutine(|it: Continuation<()>| {
                    if let Some(other) = slot.replace(Some(it)) {
                        other.resume(());
                    }
                })
                .suspend;
            }
            if let Some(other) = slot.take() {
                other.resume(());
            }
        });
        start_local_coroutine(CoroutineContext::EMPTY, body, Result::unwrap);
    }
    assert_eq!(log.take(), ["a0", "b0", "a1", "b1"]);
    assert_eq!(Rc::strong_count(&slot), 1);
}

#[test]
fn a_nested_loop_does_not_enter_the_coroutine_that_it_is_nested_in() {
    let (mut polls, mut is_inside) = (0, false);
    run_blocking(suspending!(|| {
        poll_fn(|context| {
            assert!(!std::mem::replace(&mut is_inside, true));
            context.waker().wake_by_ref();
            run_blocking(suspending!(|| yield_now().suspend));
            (polls, is_inside) = (polls + 1, false);
            if polls < 3 {
                Poll::Pending
            } else {
                Poll::Ready(())
            }
        })
        .await
    }));
    assert_eq!(polls, 3);
}

#[test]
fn a_nested_loop_may_cancel_the_coroutine_that_it_borrows_from() {
    let log = Log::default();
    in_scope(suspending!(|scope| {
        scope.launch(suspending!(|| {
            let (text, _guard) = (String::from("lent"), log.on_drop("dropped"));
            let job = coroutine_element::<Job>().suspend.unwrap();
            run_blocking(suspending!(|| {
                job.cancel();
                delay(ms(1)).suspend;
                log.add(&text);
            }));
            await_cancellation().suspend;
        }));
    }));
    assert_eq!(log.take(), ["lent", "dropped"]);
}

#[test]
fn a_destructor_may_run_coroutines_during_a_cancellation_or_a_panic() {
    let log = Log::default();
    for failure in [Failure::cancellation("cancelled"), Failure::new("panicked")] {
        let flush = || {
            run_blocking(suspending!(|| {
                delay(ms(1)).suspend;
                log.add("flushed");
            }))
        };
        let message = panic_of(|| {
            run_test(suspending!(move || {
                let _flush = Finally(flush);
                or_fail::<()>(Err(failure)).suspend;
            }))
        });
        assert!(message.ends_with("ed"));
        assert_eq!(log.take(), ["flushed"]);
    }
}

#[test]
fn a_destructor_may_launch_into_the_scope_that_is_ending() {
    let log = Log::default();
    let log = &log;
    in_scope(suspending!(move |scope| {
        let atomic = scope.start(CoroutineStart::Atomic);
        let relaunch = move || _ = atomic.launch(suspending!(move || log.add("launched late")));
        let (capture, value) = (Finally(relaunch.clone()), Finally(relaunch));
        scope.launch(suspending!(move || drop(capture))).cancel();
        scope.spawn(suspending!(move || value));
    }));
    assert_eq!(log.take(), ["launched late"; 2]);
}

#[test]
fn handlers_and_hooks_may_use_their_own_job() {
    let log = Log::default();
    let mut kept = None;
    in_scope(suspending!(|scope| {
        let job = scope.launch(suspending!(|| {
            let (job, log) = (coroutine_element::<Job>().suspend.unwrap(), log.clone());
            suspend_cancellable_coroutine::<()>(|continuation| {
                let hooks = continuation.cancellation_hooks();
                continuation.invoke_on_cancellation(move |_| {
                    job.cancel();
                    hooks.add(move |_| log.add(format!("hook: {job:?}")));
                });
                kept = Some(continuation);
            })
            .suspend
        }));
        let (same, log) = (job.clone(), log.clone());
        job.invoke_on_completion(move |_| {
            let child = CompletableJob::child_of(&same);
            same.invoke_on_completion(move |_| log.add(format!("handler: {:?}", *child)));
        });
        yield_now().suspend;
        job.cancel();
    }));
    assert_eq!(
        log.take(),
        ["hook: Job(cancelling)", "handler: Job(cancelled)"]
    );
}

#[test]
fn the_payload_of_a_replaced_cause_may_use_its_job() {
    let (log, slot) = (Log::default(), Arc::new(OnceLock::<Job>::new()));
    let (pump, events, same) = (Pump::new(), log.clone(), slot.clone());
    let scope = GlobalScope.with(log.handler() + pump.clone());
    let body = suspending!(|| quiet_panic("cleanup"));
    let job = slot.get_or_init(|| scope.start(CoroutineStart::Atomic).launch(body));
    let payload = Finally(move || events.add(same.get().unwrap().children().len()));
    job.cancel_with(Failure::from_panic(Box::new(payload)));
    pump.drain();
    assert_eq!(log.take(), ["0", "cleanup"]);
}
