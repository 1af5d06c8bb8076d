//! Panics in the user code that the runtime calls: none may stall a tree, or end a scope early.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::task::{Context, Wake, Waker};

use suspend_runtime::debug::{Probe, Probed, install_probe};
use suspend_runtime::prelude::*;
use suspend_runtime::{CoroutineId, Element};

use crate::support::*;

#[test]
fn a_waker_that_panics_does_not_keep_others_from_being_told() {
    struct Broken;
    impl Wake for Broken {
        fn wake(self: Arc<Self>) {
            quiet_panic("waker");
        }
    }

    let (parent, log) = (CompletableJob::new(), Log::default());
    let job = CompletableJob::child_of(&parent);
    let waker = Waker::from(Arc::new(Broken));
    let joined = std::pin::pin!(Job::clone(&job).into_future());
    assert!(joined.poll(&mut Context::from_waker(&waker)).is_pending());
    let events = log.clone();
    job.invoke_on_completion(move |_| events.add("told"));
    assert!(parent.complete() && job.complete() && parent.is_completed());
    assert_eq!(log.take(), ["told"]);
}

#[test]
fn a_hook_that_panics_does_not_stop_the_cancellation() {
    let log = Log::default();
    let mut kept = [None, None];
    in_scope(suspending!(|scope| {
        for slot in &mut kept {
            let log = log.clone();
            scope.launch(suspending!(move || {
                suspend_cancellable_coroutine::<()>(|continuation| {
                    continuation.invoke_on_cancellation(|_| quiet_panic("hook"));
                    continuation.invoke_on_cancellation(move |_| log.add("next hook"));
                    *slot = Some(continuation);
                })
                .suspend
            }));
        }
        yield_now().suspend;
        scope.job().cancel_children();
    }));
    assert_eq!(log.take(), ["next hook", "next hook"]);
}

/// Runs coroutines at once, but panics at this dispatch and when it is released.
#[derive(Debug)]
struct Fragile(std::sync::atomic::AtomicIsize);

impl ContinuationInterceptor for Fragile {
    fn intercept(&self, resumption: Resumption) {
        if self.0.fetch_sub(1, SeqCst) == 0 {
            quiet_panic("intercept");
        }
        resumption.run();
    }

    fn release(&self, _: CoroutineId) {
        quiet_panic("release");
    }
}

#[test]
fn an_interceptor_that_panics_fails_only_the_coroutine_that_it_drops() {
    let census = Census::default();
    for dispatch in 0..3 {
        let value = census.value();
        let block = suspending!(move || {
            yield_now().suspend;
            drop(value);
        });
        let moved = suspending!(move || with_context(Fragile(dispatch.into()), block).suspend);
        let result = run_test(suspending!(move || catching(moved).suspend));
        let was_dropped = |failure: Failure| failure.message().contains("dispatcher dropped it");
        assert_eq!(result.is_err_and(was_dropped), dispatch < 2);
        assert_eq!(census.alive(), 0);
    }
}

#[test]
fn an_interceptor_that_keeps_a_block_and_panics_cannot_end_its_caller_early() {
    #[derive(Debug)]
    struct Hoarder(Pump);
    impl ContinuationInterceptor for Hoarder {
        fn intercept(&self, resumption: Resumption) {
            self.0.intercept(resumption);
            quiet_panic("intercept");
        }
    }

    let (pump, log) = (Pump::new(), Log::default());
    in_scope(suspending!(|scope| {
        scope.launch(suspending!(|| {
            let _lent = log.on_drop("lent");
            with_context(Hoarder(pump.clone()), suspending!(|| log.add("block"))).suspend;
        }));
        delay(ms(1)).suspend;
        pump.drain();
    }));
    assert_eq!(log.take(), ["block", "lent"]);
}

#[test]
fn an_element_whose_key_panics_leaves_the_tree_whole() {
    #[derive(Debug)]
    struct Fickle(Pump, Arc<AtomicBool>);
    impl Element for Fickle {
        type Key = dyn ContinuationInterceptor;

        fn as_key(&self) -> &Self::Key {
            if self.1.load(SeqCst) {
                quiet_panic("key");
            }
            &self.0
        }
    }

    let (pump, broken) = (Pump::new(), Arc::new(AtomicBool::new(false)));
    let scope = CoroutineScope::new(Fickle(pump.clone(), broken.clone()));
    scope.launch(suspending!(move || broken.store(true, SeqCst)));
    pump.drain();
    scope.cancel();
    assert!(scope.job().is_completed());
}

#[test]
fn elements_that_panic_when_they_follow_or_drop_do_not_affect_the_coroutine() {
    #[derive(Debug)]
    struct Broken(Bomb);
    impl Element for Broken {
        type Key = Self;
        const FOLLOWS_THREAD: bool = true;

        fn as_key(&self) -> &Self {
            self
        }

        fn on_resume(&self) {
            quiet_panic("resume");
        }

        fn on_suspend(&self) {
            quiet_panic("suspend");
        }
    }

    let block = suspending!(|| {
        yield_now().suspend;
        7
    });
    let value = run_test(suspending!(
        move || with_context(Broken(Bomb), block).suspend
    ));
    assert_eq!(value, 7);
}

#[test]
fn a_probe_that_panics_does_not_affect_coroutines_or_later_probes() {
    struct Observer(Log, bool);
    impl Observer {
        fn see(&self, event: &str) {
            match self.1 {
                true => quiet_panic("probe"),
                false => self.0.add(event),
            }
        }
    }
    impl Probe for Observer {
        fn created(&self, _: Probed<'_>) {
            self.see("created");
        }
        fn resumed(&self, _: Probed<'_>) {
            self.see("resumed");
        }
        fn suspended(&self, _: Probed<'_>) {
            self.see("suspended");
        }
        fn ended(&self, _: Probed<'_>) {
            self.see("ended");
        }
    }

    if in_own_process().is_some() {
        return;
    }
    let log = Log::default();
    install_probe(Observer(log.clone(), true));
    install_probe(Observer(log.clone(), false));
    run_test(suspending!(|| yield_now().suspend));
    assert_eq!(
        log.take(),
        ["created", "resumed", "suspended", "resumed", "ended"]
    );
}

#[test]
fn a_completion_that_panics_does_so_in_its_resumer_after_the_locals_are_gone() {
    let census = Census::default();
    let value = census.value();
    let body = suspending!(move || value);
    let start = create_coroutine(CoroutineContext::EMPTY, body, |_| quiet_panic("completion"));
    assert_eq!(panic_of(|| start.resume(())), "completion");
    assert_eq!(census.alive(), 0);
}

#[test]
fn a_destructor_that_panics_during_a_cancellation_spares_no_other_local() {
    #[suspend]
    fn hold(log: &Log) {
        let (_first, _bomb, _last) = (log.on_drop("first"), Bomb, log.on_drop("last"));
        await_cancellation().suspend;
    }

    let log = Log::default();
    let block = suspending!(|| {
        let _outer = log.on_drop("outer");
        hold(&log).suspend;
    });
    let limited = suspending!(move || with_timeout(ms(1), block).suspend);
    assert_eq!(panic_of(|| run_test(limited)), "destructor");
    assert_eq!(log.take(), ["last", "first", "outer"]);
}

#[test]
fn a_capture_that_panics_when_its_scopes_block_ends_still_waits_for_the_children() {
    let log = Log::default();
    let (events, bomb) = (&log, Bomb);
    let message = panic_of(|| {
        in_scope(suspending!(move |scope| {
            let _capture = &bomb;
            scope
                .start(CoroutineStart::Atomic)
                .launch(suspending!(move || {
                    non_cancellable(suspending!(|| delay(ms(5)).suspend)).suspend;
                    events.add("child");
                }));
        }))
    });
    assert_eq!(
        (&*message, log.take()),
        ("destructor", vec!["child".into()])
    );
}

#[test]
fn a_payload_that_panics_when_it_is_dropped_is_contained() {
    // The payload of the second panic is leaked, since it might panic too.
    if in_own_process().is_some() {
        return;
    }
    let log = Log::default();
    let scope = GlobalScope.with(Dispatchers::Unconfined + log.handler());
    let job = scope.launch(suspending!(|| std::panic::resume_unwind(Box::new(Bomb))));
    drop(job);
    assert_eq!(log.take(), ["a panic whose payload is not a string"]);
}

#[test]
fn a_sequence_whose_local_panics_when_dropped_passes_that_on_once() {
    let census = Census::default();
    let mut items = sequence(suspending!(|out| {
        let (_value, _bomb) = (census.value(), Bomb);
        out.yield_value(1).suspend;
    }));
    assert_eq!(items.next(), Some(1));
    assert_eq!(panic_of(|| drop(items)), "destructor");
    assert_eq!(census.alive(), 0);
}

#[test]
fn a_continuation_that_is_dropped_by_unwinding_fails_its_coroutine() {
    let (log, gate) = (Log::default(), std::sync::mpsc::channel());
    let (guard, events) = (log.on_drop("local"), log.clone());
    let sender = gate.0;
    let body = suspending!(move || {
        let _guard = guard;
        suspend_coroutine::<()>(|it| sender.send(it).unwrap()).suspend
    });
    start_coroutine(CoroutineContext::EMPTY, body, move |result| {
        events.add(result.unwrap_err().is_panic());
    });
    let message = panic_of(|| {
        let _continuation = gate.1.recv();
        quiet_panic("resumer");
    });
    assert_eq!(message, "resumer");
    assert_eq!(log.take(), ["local", "true"]);
}

#[test]
fn a_cleanup_that_is_cancelled_by_the_bodys_panic_makes_no_cycle() {
    let (panic, job) = (Failure::new("body"), CompletableJob::new());
    job.cancel_with(panic.clone());
    let cancellation = job.failure().unwrap();
    let both = suspending!(move || {
        try_finally(
            suspending!(move || or_fail::<()>(Err(panic)).suspend),
            suspending!(move |_| or_fail(Err(cancellation)).suspend),
        )
        .suspend
    });
    let failure = run_test(suspending!(move || catching(both).suspend)).unwrap_err();
    assert_eq!(failure.to_string(), "body");
}
