//! Scopes, their children, and the values and failures that come back.

use std::rc::Rc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Barrier, OnceLock};

use suspend_runtime::prelude::*;
use suspend_runtime::virtual_time;

use crate::support::*;

#[test]
fn borrowing_children_run_in_parallel() {
    let (mut halves, meeting) = ([0, 0], Barrier::new(2));
    let (pool, meeting) = (Dispatcher::pool("pair", 2), &meeting);
    in_scope(suspending!(|scope| {
        for half in &mut halves {
            scope.with(pool.clone()).launch(suspending!(move || {
                meeting.wait();
                *half += 1;
            }));
        }
    }));
    assert_eq!(halves, [1, 1]);
}

/// Children on other threads go on using the parent's heap data after the parent was told to end.
#[suspend]
fn lend_to_other_threads(total: &AtomicU64, when_all_run: impl FnOnce(&Job)) {
    let data: Vec<Box<u64>> = (1..=100).map(Box::new).collect();
    let running = [(); 4].map(|()| CompletableJob::new());
    let (data, running) = (&data, &running);
    coroutine_scope(suspending!(move |scope| {
        for (index, started) in running.iter().enumerate() {
            let dispatcher = [Dispatchers::Default, Dispatchers::Io][index % 2];
            scope.with(dispatcher).launch(suspending!(move || {
                started.complete();
                let read_late = suspending!(move |_: Option<&Failure>| {
                    delay(ms(2)).suspend;
                    total.fetch_add(data.iter().map(|n| **n).sum(), SeqCst);
                });
                try_finally(suspending!(|| await_cancellation().suspend), read_late).suspend
            }));
        }
        for started in running {
            started.join().suspend;
        }
        when_all_run(&scope.job().parent().unwrap());
        await_cancellation().suspend
    }))
    .suspend
}

#[test]
fn a_cancelled_parent_outlives_its_borrowing_children() {
    let total = AtomicU64::new(0);
    let message = panic_of(|| {
        run_blocking(suspending!(
            || lend_to_other_threads(&total, Job::cancel).suspend
        ))
    });
    assert!(message.contains("cancelled"));
    assert_eq!(total.into_inner(), 4 * 5050);
}

#[test]
fn a_panicking_parent_outlives_its_borrowing_children() {
    let total = AtomicU64::new(0);
    let body = suspending!(|| lend_to_other_threads(&total, |_| quiet_panic("parent")).suspend);
    assert_eq!(panic_of(|| run_blocking(body)), "parent");
    assert_eq!(total.into_inner(), 4 * 5050);
}

#[test]
fn local_children_stay_on_the_thread_whatever_the_dispatcher() {
    let shared = Rc::new(std::thread::current().id());
    let returned = in_scope(suspending!(|scope| {
        let child = scope
            .with(Dispatchers::Default)
            .local()
            .spawn(suspending!(|| {
                yield_now().suspend;
                assert_eq!(*shared, std::thread::current().id());
                shared.clone()
            }));
        child.wait().suspend
    }));
    assert!(Rc::ptr_eq(&returned, &shared));
}

#[test]
fn a_local_block_cannot_change_its_dispatcher() {
    let block = suspending!(|| with_local_context(Dispatchers::Io, suspending!(|| ())).suspend);
    assert!(panic_of(|| run_blocking(block)).contains("only `with_context`"));
}

#[test]
fn a_local_child_needs_an_event_loop() {
    assert!(panic_of(|| GlobalScope.local().launch(suspending!(|| ()))).contains("no event loop"));
}

#[test]
fn a_value_that_nobody_takes_is_dropped_once() {
    let census = Census::default();
    let late = in_scope(suspending!(|scope| {
        drop(scope.spawn(suspending!(|| census.value())));
        scope.spawn(suspending!(|| census.value()))
    }));
    assert_eq!(census.alive(), 1);
    let job = Job::clone(&late);
    drop(late);
    assert_eq!((census.alive(), job.is_completed()), (0, true));
}

#[test]
fn a_supervised_panic_in_a_dropped_deferred_reaches_the_handler() {
    let log = Log::default();
    run_test(suspending!(|| {
        supervisor_scope(suspending!(|scope| {
            let scope = scope.with(log.handler());
            drop(scope.spawn(suspending!(|| quiet_panic("dropped before"))));
            let late = scope.spawn(suspending!(|| quiet_panic("dropped after")));
            let read = scope.spawn(suspending!(|| quiet_panic("read")));
            assert!(read.try_wait().suspend.is_err());
            drop(late);
        }))
        .suspend
    }));
    assert_eq!(log.take(), ["dropped before", "dropped after"]);
}

#[test]
fn panics_in_handlers_and_destructors_do_not_stall_the_tree() {
    let log = Log::default();
    run_test(suspending!(|| {
        supervisor_scope(suspending!(|scope| {
            let broken = CoroutineExceptionHandler::new(|_, _| quiet_panic("handler"));
            let job = scope
                .with(broken)
                .launch(suspending!(|| quiet_panic("expected in this test")));
            job.invoke_on_completion(|_| quiet_panic("listener"));
            let scope = scope.with(log.handler());
            drop(scope.spawn(suspending!(|| Bomb)));
            let capture = Bomb;
            scope.launch(suspending!(move || drop(capture))).cancel();
        }))
        .suspend
    }));
    assert_eq!(log.take(), ["destructor", "destructor"]);
}

#[test]
fn waiting_for_a_cancelled_deferred_is_an_error() {
    let message = panic_of(|| {
        in_scope(suspending!(|scope| {
            let child = scope.spawn(suspending!(|| 1));
            child.cancel_with(Failure::cancellation("not needed"));
            child.wait().suspend
        }))
    });
    assert_eq!(
        message,
        "waited for a `Deferred` that was cancelled: not needed"
    );
}

#[test]
fn a_completable_deferred_serves_every_waiter_once() {
    let (answer, broken) = (CompletableDeferred::new(), CompletableDeferred::<u8>::new());
    in_scope(suspending!(|scope| {
        let waiters = [(); 3].map(|()| scope.spawn(suspending!(|| *answer.wait().suspend)));
        yield_now().suspend;
        assert!(answer.complete(4) && !answer.complete(5) && !answer.fail(Failure::new("late")));
        assert_eq!(wait_all(waiters).suspend, [4, 4, 4]);
        assert!(broken.fail(Failure::new("no answer")) && !broken.complete(1));
        let failure = catching(suspending!(|| *broken.wait().suspend))
            .suspend
            .unwrap_err();
        assert_eq!(failure.message(), "no answer");
    }));
}

#[test]
fn a_lazy_child_that_nobody_can_start_does_not_hang_its_scope() {
    let (log, parent) = (Log::default(), CompletableJob::new());
    let escaped = in_scope(suspending!(|scope| {
        let lazy = scope.start(CoroutineStart::Lazy);
        let (first, second) = (log.on_drop("handle dropped"), log.on_drop("handle escaped"));
        drop(
            lazy.with(&parent)
                .launch(suspending!(move || must_not_run(first))),
        );
        assert_eq!(log.take(), ["handle dropped"]);
        lazy.launch(suspending!(move || must_not_run(second)))
    }));
    assert!(escaped.is_completed() && escaped.is_cancelled() && !escaped.start());
    assert_eq!(log.take(), ["handle escaped"]);
}

#[test]
fn a_lazy_child_waits_for_a_sibling_that_may_start_it() {
    let (log, slot) = (Log::default(), OnceLock::new());
    in_scope(suspending!(|scope| {
        slot.set(
            scope
                .start(CoroutineStart::Lazy)
                .launch(suspending!(|| log.add("ran"))),
        )
        .unwrap();
        scope.launch(suspending!(|| {
            delay(ms(5)).suspend;
            slot.get().unwrap().start();
        }));
    }));
    assert_eq!(log.take(), ["ran"]);
}

#[suspend]
fn after<T>(time: u64, value: T) -> T {
    delay(ms(time)).suspend;
    value
}

#[test]
fn the_first_error_cancels_the_rest_and_is_returned() {
    let log = Log::default();
    run_test(suspending!(|| {
        let result: Result<(), &str> = try_scope(suspending!(|scope| {
            scope.launch(suspending!(|| {
                let _guard = log.on_drop("slow one stops");
                after(9, Err("second")).suspend
            }));
            let failing = scope.spawn(suspending!(|| after(3, Err::<u8, _>("first")).suspend));
            failing.wait().suspend;
            unreachable!()
        }))
        .suspend;
        assert_eq!((result, virtual_time()), (Err("first"), ms(3)));
        assert_eq!(log.take(), ["slow one stops"]);
        assert!(is_active().suspend);
    }));
}

#[test]
fn a_try_scope_returns_the_error_or_value_of_its_body_and_passes_on_panics() {
    run_test(suspending!(|| {
        let from_body: Result<(), _> = try_scope(suspending!(|scope| {
            scope.launch(suspending!(|| after(u64::MAX, Ok(())).suspend));
            Err("body")
        }))
        .suspend;
        assert_eq!(from_body, Err("body"));

        let value: Result<_, Rc<u8>> = try_scope(suspending!(|scope| {
            Ok(scope
                .spawn_local(suspending!(|| after(1, Ok(Rc::new(5))).suspend))
                .wait()
                .suspend)
        }))
        .suspend;
        assert_eq!(value, Ok(Rc::new(5)));
    }));
    let both = suspending!(|| {
        try_scope(suspending!(|scope| {
            scope.launch(suspending!(|| {
                let wait = suspending!(|| after(9, Ok(())).suspend);
                try_finally(wait, suspending!(|_| quiet_panic("cleanup"))).suspend
            }));
            after(1, Err::<(), _>("error")).suspend
        }))
        .suspend
    });
    assert_eq!(panic_of(|| run_test(both)), "cleanup");
}

#[test]
fn wait_all_keeps_the_order_and_fails_at_the_first_failure() {
    run_test(suspending!(|| {
        supervisor_scope(suspending!(|scope| {
            let lazy = scope.start(CoroutineStart::Lazy);
            let jobs =
                [3, 1, 2].map(|time| lazy.spawn(suspending!(move || after(time, time).suspend)));
            assert_eq!(wait_all(jobs).suspend, [3, 1, 2]);
            assert!(wait_all::<()>([]).suspend.is_empty());

            let slow = scope.spawn(suspending!(|| after(100, ()).suspend));
            let broken = scope.spawn(suspending!(|| quiet_panic(after(2, "broken").suspend)));
            let failure = catching(suspending!(move || wait_all([slow, broken]).suspend)).suspend;
            assert_eq!(
                (failure.unwrap_err().message(), virtual_time()),
                ("broken", ms(5))
            );
        }))
        .suspend
    }));
}

#[test]
fn race_returns_the_first_value_and_cancels_the_losers() {
    let census = Census::default();
    let census = &census;
    run_test(suspending!(|| {
        let winner = coroutine_scope(suspending!(|scope| {
            let runner = |time| {
                scope.spawn(suspending!(
                    move || after(time, (time, census.value())).suspend
                ))
            };
            let runners = [1, 50, 4, 4].map(runner);
            runners[0].cancel();
            race(runners).suspend
        }))
        .suspend;
        assert_eq!((winner.0, virtual_time(), census.alive()), (4, ms(4), 1));
    }));
}

#[test]
fn a_scope_on_the_same_dispatcher_adds_no_dispatch() {
    let (log, gate) = (Log::default(), CompletableJob::new());
    let (observer, waiter, events) = (log.clone(), gate.clone(), log.clone());
    let pump = Pump::observed(move || observer.add("dispatch"));
    CoroutineScope::new(pump.clone()).launch(suspending!(move || {
        with_context(
            CoroutineName::new("inner"),
            suspending!(|| waiter.join().suspend),
        )
        .suspend;
        events.add("end");
    }));
    pump.drain();
    gate.complete();
    pump.drain();
    assert_eq!(log.take(), ["dispatch", "dispatch", "end"]);
}

#[test]
fn a_scope_follows_the_job_in_the_context_of_a_plain_coroutine() {
    let (log, job) = (Log::default(), CompletableJob::new());
    let events = log.clone();
    let body =
        suspending!(|| coroutine_scope(suspending!(|_| await_cancellation().suspend)).suspend);
    start_coroutine(&job, body, move |result| events.add(result.unwrap_err()));
    job.cancel();
    assert_eq!(log.take(), ["cancelled"]);
}

#[test]
fn a_panic_climbs_a_very_deep_chain_of_jobs_on_a_small_stack() {
    on_small_stack(|| {
        let root = CompletableJob::new();
        let leaf =
            (0..many(100_000)).fold(root.clone(), |parent, _| CompletableJob::child_of(&parent));
        assert!(leaf.fail(Failure::new("leaf")));
        assert!(root.is_completed() && root.failure().unwrap().message() == "leaf");
    });
}
