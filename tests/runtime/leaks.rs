//! `mem::forget` on each handle, and threads that end too early. These leak on purpose, so each runs
//! in a process of its own.

use std::cell::RefCell;
use std::mem::forget;
use std::sync::mpsc;
use std::task::{Context, Waker};
use std::thread;

use suspend_runtime::prelude::*;

use crate::support::*;

#[test]
fn forgetting_handles_does_not_let_a_scope_end_early() {
    if in_own_process().is_some() {
        return;
    }
    let mut done = [false; 2];
    let [first, second] = &mut done;
    let outsider = CompletableJob::new();
    in_scope(suspending!(|scope| {
        let handle = scope.spawn(suspending!(|| {
            delay(ms(5)).suspend;
            *first = true;
        }));
        let adopting = scope.with(&outsider);
        let stray = adopting.launch(suspending!(|| {
            delay(ms(9)).suspend;
            *second = true;
        }));
        let handler = stray.invoke_on_completion(|_| ());
        forget((handle.into_future(), stray, adopting, handler));
    }));
    assert_eq!(done, [true, true]);
}

#[test]
fn a_forgotten_lazy_child_loses_its_borrows_when_the_scope_ends() {
    if in_own_process().is_some() {
        return;
    }
    let log = Log::default();
    let job = in_scope(suspending!(|scope| {
        let guard = log.on_drop("capture");
        let lazy = scope.start(CoroutineStart::Lazy);
        let value = lazy.spawn(suspending!(move || must_not_run(guard)));
        let job = Job::clone(&value);
        forget(value);
        job
    }));
    assert!(!job.start());
    assert_eq!(log.take(), ["capture"]);
}

#[test]
fn a_forgotten_resumption_or_continuation_keeps_what_is_borrowed_alive() {
    if in_own_process().is_some() {
        return;
    }
    let (home, away, log) = (Pump::new(), Pump::new(), Log::default());
    let scope = CoroutineScope::new(home.clone());
    for there in [away.context(), CoroutineContext::EMPTY] {
        let guard = log.on_drop("lent");
        scope.launch(suspending!(move || {
            let _lent = guard;
            with_context(
                there,
                suspending!(|| suspend_coroutine::<()>(forget).suspend),
            )
            .suspend;
        }));
    }
    home.drain();
    forget(away.pop().unwrap());
    scope.cancel();
    home.drain();
    assert_eq!(scope.job().children().len(), 2);
    assert!(log.take().is_empty());
}

#[test]
fn a_forgotten_cancellable_continuation_can_still_be_cancelled() {
    if in_own_process().is_some() {
        return;
    }
    let wait = suspending!(|| suspend_cancellable_coroutine::<()>(forget).suspend);
    let limited = suspending!(move || with_timeout(ms(1), wait).suspend);
    assert_eq!(run_test(limited), Err(Timeout));
}

#[test]
fn a_forgotten_sequence_never_runs_or_drops_again_and_its_frames_are_not_reused() {
    if in_own_process().is_some() {
        return;
    }
    let log = Log::default();
    let address_of_a_local = || {
        let mut items = sequence(suspending!(|out| {
            let guard = log.on_drop("local");
            let lent = &guard;
            out.yield_value(std::ptr::from_ref(lent)).suspend;
            must_not_run(guard);
        }));
        let address = items.next();
        forget(items);
        address
    };
    assert_ne!(address_of_a_local(), address_of_a_local());
    assert!(log.take().is_empty());
}

#[test]
fn the_coroutine_of_a_forgotten_future_never_runs_again() {
    if in_own_process().is_some() {
        return;
    }
    let (gate, log) = (CompletableJob::new(), Log::default());
    let body = |name| {
        let (gate, log) = (gate.clone(), log.clone());
        suspending!(move || {
            gate.join().suspend;
            log.add(name);
        })
    };
    let mut context = Context::from_waker(Waker::noop());
    let mut sent = Box::pin(to_future(Dispatchers::Unconfined, body("sent")));
    let mut local = Box::pin(to_local_future(body("local")));
    assert!(sent.as_mut().poll(&mut context).is_pending());
    assert!(local.as_mut().poll(&mut context).is_pending());
    forget((sent, local));
    gate.complete();
    run_blocking(suspending!(|| yield_now().suspend));
    assert!(log.take().is_empty());
}

#[test]
fn a_thread_that_ends_cancels_its_suspended_coroutines() {
    let (log, (sender, receiver)) = (Log::default(), mpsc::channel());
    let (guard, events) = (log.on_drop("local"), log.clone());
    let body = suspending!(move || {
        let _local = guard;
        suspend_coroutine(|it| sender.send(it).unwrap()).suspend
    });
    let completion = move |result: Result<(), Failure>| events.add(result.unwrap_err());
    let start = || start_coroutine(CoroutineContext::EMPTY, body, completion);
    thread::spawn(start).join().unwrap();
    assert_eq!(
        log.take(),
        ["local", "the coroutine's thread or future has ended"]
    );
    receiver.recv().unwrap().resume(());
}

#[test]
fn a_job_whose_thread_ends_is_completed_after_its_children() {
    let log = Log::default();
    let (outer, inner) = (log.on_drop("parent"), log.on_drop("child"));
    let parent = suspending!(move || {
        let _outer = outer;
        let child = suspending!(move || {
            let _inner = inner;
            delay(ms(3_600_000)).suspend
        });
        coroutine_scope(suspending!(move |scope| drop(scope.launch(child)))).suspend
    });
    let leave_behind = suspending!(move || {
        let here = coroutine_context().suspend.minus_key::<Job>();
        let job = GlobalScope.with(here).launch(parent);
        delay(ms(5)).suspend;
        job
    });
    let job = thread::spawn(|| run_blocking(leave_behind)).join().unwrap();
    assert!(job.is_completed() && job.is_cancelled());
    assert_eq!(log.take(), ["child", "parent"]);
}

#[test]
#[suspend(blocking)]
fn a_thread_that_ends_cancels_its_local_child_in_the_scope_of_another() {
    let log = Log::default();
    coroutine_scope(|scope| {
        let guard = log.on_drop("dropped");
        let launch = move || {
            scope.local().launch(move || {
                let _guard = guard;
                await_cancellation().suspend
            });
            yield_now().suspend;
        };
        thread::scope(|threads| threads.spawn(|| run_blocking(launch)).join().unwrap());
    })
    .suspend;
    assert_eq!(log.take(), ["dropped"]);
}

#[test]
fn a_thread_that_ends_leaves_what_its_coroutines_lent_to_other_threads() {
    if let Some(stderr) = in_own_process() {
        let message = "a thread ended with 1 suspended coroutine";
        return assert!(stderr.contains(message), "{stderr}");
    }
    let (away, log) = (Pump::new(), Log::default());
    let (there, events) = (away.clone(), log.clone());
    let lender = suspending!(move || {
        let (text, _guard) = (String::from("still there"), events.on_drop("dropped"));
        with_context(there, suspending!(|| events.add(&text))).suspend;
    });
    let start = || start_coroutine(CoroutineContext::EMPTY, lender, drop);
    thread::spawn(start).join().unwrap();
    assert!(log.take().is_empty());
    away.drain();
    assert_eq!(log.take(), ["still there", "dropped"]);
}

#[test]
fn a_destructor_of_a_thread_local_may_use_the_runtime() {
    struct AtExit(Log);
    impl Drop for AtExit {
        fn drop(&mut self) {
            run_blocking(suspending!(|| {
                delay(ms(1)).suspend;
                with_context(Dispatchers::Unconfined, suspending!(|| yield_now().suspend)).suspend;
                with_timeout(ms(3_600_000), suspending!(|| yield_now().suspend))
                    .suspend
                    .unwrap();
            }));
            self.0.add("flushed");
        }
    }
    thread_local!(static LAST_WORDS: RefCell<Option<AtExit>> = const { RefCell::new(None) });

    if in_own_process().is_some() {
        return;
    }
    let log = Log::default();
    // Destructors run in one order or its reverse, so one of these finds the runtime's locals gone.
    for is_first in [true, false] {
        let (early, late) = (log.clone(), log.clone());
        let register = |log| LAST_WORDS.set(Some(AtExit(log)));
        let thread = thread::spawn(move || {
            is_first.then(|| register(early));
            let sleep = suspending!(|| delay(ms(1)).suspend);
            run_blocking(suspending!(
                || with_context(Dispatchers::Unconfined, sleep).suspend
            ));
            (!is_first).then(|| register(late));
        });
        thread.join().unwrap();
    }
    assert_eq!(log.take(), ["flushed", "flushed"]);
}
