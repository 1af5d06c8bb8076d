//! What ends a coroutine, a thread or the program loses nothing in silence.

use std::cell::Cell;
use std::error::Error;
use std::sync::mpsc;
use std::task::{Context, Waker};
use std::thread;

use futures::{SinkExt, StreamExt};
use suspend_runtime::intrinsics::{
    Return, catching_any, suspend_coroutine_unintercepted_or_return,
};
use suspend_runtime::prelude::*;
use suspend_runtime::{set_report_hook, try_finally_fallible};

use crate::support::*;

#[suspend(test)]
fn a_dropped_continuation_ends_its_coroutine_through_catching_and_blocks() {
    let log = Log::default();
    let failure = supervisor_scope(|scope| {
        let child = scope.spawn(|| {
            let wait = || with_timeout(ms(10), || suspend_coroutine::<()>(drop).suspend).suspend;
            let _ = try_finally(|| catching(wait).suspend, |_| log.add("cleaned")).suspend;
            log.add("ran on");
        });
        catching(|| child.wait().suspend).suspend
    })
    .suspend;
    assert!(
        failure
            .unwrap_err()
            .message()
            .contains("continuation was dropped")
    );
    assert_eq!(log.take(), ["cleaned"]);
}

#[test]
fn an_unintercepted_resume_inside_its_own_block_returns_without_a_dispatch() {
    let (log, pump) = (Log::default(), Pump::new());
    let events = log.clone();
    GlobalScope.with(pump.clone()).launch(suspending!(move || {
        let value = suspend_coroutine_unintercepted_or_return(|continuation| {
            continuation.resume("value");
            events.add("resumed");
            Return::Suspended
        })
        .suspend;
        events.add(value);
    }));
    pump.pop().unwrap().run();
    assert_eq!(
        (log.take(), pump.pending()),
        (vec!["resumed".into(), "value".into()], 0)
    );
}

#[test]
fn a_waker_never_runs_a_coroutine_in_place() {
    #[derive(Debug)]
    struct InPlace;
    impl ContinuationInterceptor for InPlace {
        fn intercept(&self, resumption: Resumption) {
            resumption.run();
        }
    }
    for context in [
        Dispatchers::Unconfined.into(),
        CoroutineContext::from(InPlace),
    ] {
        for has_loop in [true, false] {
            // This channel wakes the sender while it holds a lock that the sender takes.
            let (mut sender, receiver) = futures::channel::mpsc::channel(0);
            let launcher = GlobalScope.with(&context);
            let send = suspending!(move || for number in 0..3 {
                sender.send(number).await.unwrap()
            });
            let received = async {
                launcher.launch(send);
                receiver.collect::<Vec<u8>>().await
            };
            let received = match has_loop {
                true => run_blocking(suspending!(move || received.await)),
                false => futures::executor::block_on(received),
            };
            assert_eq!(received, [0, 1, 2]);
        }
    }
}

#[test]
#[suspend(blocking)]
fn a_caller_that_is_cancelled_before_it_continues_does_not_run_on() {
    let (away, ran_on) = (Pump::new(), Cell::new(false));
    coroutine_scope(|scope| {
        let caller = scope.local().launch(|| {
            with_context(away.clone(), || ()).suspend;
            ran_on.set(true);
        });
        yield_now().suspend;
        away.drain();
        caller.cancel();
    })
    .suspend;
    assert!(!ran_on.get());
}

#[suspend(test)]
fn a_scope_cancels_a_lazy_child_that_has_another_parent() {
    let parent = CompletableJob::new();
    let job = coroutine_scope(|scope| {
        scope
            .with(&parent)
            .start(CoroutineStart::Lazy)
            .launch(|| ())
    })
    .suspend;
    assert!(job.is_cancelled() && job.is_completed());
}

#[suspend(test)]
fn the_children_of_a_childs_own_scope_end_with_it() {
    let log = Log::default();
    coroutine_scope(|scope| {
        let child = scope.launch_scope(|scope| {
            scope.launch(|| {
                let _local = log.on_drop("grandchild");
                await_cancellation().suspend
            });
        });
        delay(ms(1)).suspend;
        child.cancel_and_join().suspend;
        assert_eq!(log.take(), ["grandchild"]);
    })
    .suspend;
}

#[suspend(test)]
fn a_cancellation_reaches_children_that_come_and_go_between_its_batches() {
    let census = Census::default();
    let parent = CompletableJob::new();
    let children = Vec::from_iter((0..200).map(|_| CompletableJob::child_of(&parent)));
    for (index, child) in children
        .iter()
        .enumerate()
        .filter(|(index, _)| index % 7 == 0)
    {
        let (later, value) = (children[(index + 33) % 200].clone(), census.value());
        child.invoke_on_completion(move |_| _ = (later.complete(), value));
    }
    parent.cancel();
    assert!(parent.is_completed() && children.iter().all(|it| it.is_completed()));
    assert_eq!(census.alive(), 0);
}

#[test]
fn a_cancellation_has_the_panic_that_caused_it_as_its_source() {
    let job = CompletableJob::new();
    job.cancel_with(Failure::new("broken"));
    assert_eq!(
        job.failure().unwrap().source().unwrap().to_string(),
        "broken"
    );
}

#[test]
#[suspend(blocking)]
fn a_child_on_the_loop_of_a_thread_that_ends_fails_and_its_caller_goes_on() {
    let ((sender, receiver), (has_started, wait)) =
        (mpsc::channel(), futures::channel::oneshot::channel());
    let other = thread::spawn(move || {
        run_blocking(move || {
            sender
                .send(coroutine_context().suspend.minus_key::<Job>())
                .unwrap();
            wait.await.unwrap();
        })
    });
    let stay = move || {
        has_started.send(()).unwrap();
        delay(ms(3_600_000)).suspend
    };
    let visit = || with_context(receiver.recv().unwrap(), stay).suspend;
    assert!(catching_any(visit).suspend.unwrap_err().is_cancellation());
    other.join().unwrap();
}

#[test]
#[cfg_attr(miri, ignore = "it needs a process of its own")]
fn every_message_goes_through_the_hook() {
    if let Some(stderr) = in_own_process() {
        return assert_eq!(stderr, "");
    }
    let log = Log::default();
    let messages = log.clone();
    set_report_hook(move |message| messages.add(message.lines().next().unwrap()));
    run_test(suspending!(|| {
        supervisor_scope(|scope| _ = scope.launch(|| quiet_panic("unhandled"))).suspend;
        assert_eq!(
            try_finally_fallible(|| Err::<(), _>(1), |_| Err(2)).suspend,
            Err(1)
        );
        coroutine_scope(|scope| race([scope.spawn(|| 1), scope.spawn(|| 2)]).suspend).suspend;
    }));
    let messages = log.take();
    assert_eq!(
        messages[..2],
        ["a coroutine failed: unhandled", "a cleanup also failed: 2"]
    );
    assert!(messages[2].contains("`race`") && messages.len() == 3);
}

/// Drops a future whose cleanup takes `time`, and returns when that has begun.
fn leave_a_cleanup(time: u64) {
    let (has_started, wait) = mpsc::channel();
    let mut future = to_future(
        Dispatchers::Default,
        suspending!(move || {
            let body = || {
                has_started.send(()).unwrap();
                await_cancellation().suspend
            };
            try_finally::<()>(body, |_| {
                delay(ms(time)).suspend;
                eprintln!("cleaned");
            })
            .suspend
        }),
    );
    assert!(
        std::pin::Pin::new(&mut future)
            .poll(&mut Context::from_waker(Waker::noop()))
            .is_pending()
    );
    wait.recv().unwrap();
}

#[test]
#[cfg_attr(miri, ignore = "it needs a process of its own")]
fn the_program_ends_after_the_cleanup_of_a_dropped_future() {
    match in_own_process() {
        Some(stderr) => assert_eq!(stderr, "cleaned\n"),
        None => leave_a_cleanup(200),
    }
}

#[test]
#[cfg_attr(miri, ignore = "it needs a process of its own")]
fn a_cleanup_that_outlasts_the_program_is_reported() {
    match in_own_process() {
        Some(stderr) => assert!(stderr.contains("cleanup(s) unfinished"), "{stderr}"),
        None => leave_a_cleanup(3_600_000),
    }
}

#[test]
fn try_finally_works_in_a_sequence() {
    let cleaned = &Cell::new(0);
    let numbers = || {
        sequence(suspending!(move |out| try_finally(
            || out.yield_all([1, 2]).suspend,
            |_| cleaned.update(|it| it + 1)
        )
        .suspend))
    };
    assert!(numbers().eq([1, 2]) && numbers().next() == Some(1));
    assert_eq!(cleaned.get(), 2);
}
