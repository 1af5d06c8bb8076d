use std::time::Duration;

use super::*;
use crate::support::{in_scope, ms};

pub const TRACES: &str = include_str!("traces/scheduling.out");

const MODES: [(CoroutineStart, &str); 4] = [
    (CoroutineStart::Default, "DEFAULT"),
    (CoroutineStart::Lazy, "LAZY"),
    (CoroutineStart::Atomic, "ATOMIC"),
    (CoroutineStart::Undispatched, "UNDISPATCHED"),
];

#[test]
fn start_modes() {
    in_scope(suspending!(|scope| {
        let jobs = MODES.map(|(mode, name)| {
            scope.start(mode).launch(suspending!(move || {
                say(format!("{name} begins"));
                yield_now().suspend;
                say(format!("{name} ends"));
            }))
        });
        say("all launched");
        for _ in 0..3 {
            yield_now().suspend;
        }
        say(format!(
            "start() returns {:?}",
            jobs.each_ref().map(Job::start)
        ));
    }));
    same_trace!();
}

#[test]
fn cancel_before_start() {
    in_scope(suspending!(|scope| {
        for (mode, name) in MODES {
            let job = scope.start(mode).launch(suspending!(move || {
                let active = is_active().suspend;
                say(format!("{name} body active={active}"));
                park(name).suspend;
            }));
            job.cancel();
            say(format!("{name} after cancel: {}", flags(&job)));
            job.join().suspend;
        }
    }));
    same_trace!();
}

#[test]
fn launch_order() {
    in_scope(suspending!(|scope| {
        for name in ["a", "b"] {
            scope.launch(suspending!(move || {
                say(name);
                scope.launch(suspending!(move || say(format!("{name}.1"))));
                scope.launch(suspending!(move || say(format!("{name}.2"))));
                say(format!("{name} end"));
            }));
        }
        say("root end");
    }));
    same_trace!();
}

#[test]
fn yield_is_round_robin() {
    in_scope(suspending!(|scope| {
        for (name, steps) in [("a", 3), ("b", 1), ("c", 2)] {
            scope.launch(suspending!(move || {
                for step in 0..steps {
                    say(format!("{name}{step}"));
                    yield_now().suspend;
                }
            }));
        }
    }));
    same_trace!();
}

#[test]
fn delay_order_and_ties() {
    in_scope(suspending!(|scope| {
        for (name, time) in [
            ("slow", 500),
            ("tie1", 300),
            ("tie2", 300),
            ("quick", 100),
            ("tie3", 300),
        ] {
            scope.launch(suspending!(move || {
                delay(ms(time)).suspend;
                say(name);
            }));
        }
    }));
    same_trace!();
}

#[test]
fn delay_zero() {
    in_scope(suspending!(|scope| {
        scope.launch(suspending!(|| {
            own_job().suspend.cancel();
            attempt("delay(0)", suspending!(|| delay(Duration::ZERO).suspend)).suspend;
            attempt(
                "delay(-1)",
                suspending!(|| delay(ms(1).saturating_sub(ms(2))).suspend),
            )
            .suspend;
            attempt("delay(1)", suspending!(|| delay(ms(1)).suspend)).suspend;
        }));
        scope.launch(suspending!(|| say("sibling")));
    }));
    same_trace!();
}

#[test]
fn unconfined_runs_in_resumer() {
    let gate = CompletableDeferred::new();
    let waiter = gate.clone();
    GlobalScope
        .with(Dispatchers::Unconfined)
        .launch(suspending!(move || {
            say("begins");
            let value = waiter.wait().suspend;
            say(format!("got {value}"));
        }));
    say("launched");
    gate.complete(3);
    say("complete returned");
    same_trace!();
}

#[test]
fn unconfined_nested_event_loop() {
    GlobalScope
        .with(Dispatchers::Unconfined)
        .launch(suspending!(|| {
            coroutine_scope(suspending!(|scope| {
                scope.launch(suspending!(move || {
                    say("a");
                    scope.launch(suspending!(|| say("a.1")));
                    say("a end");
                }));
                scope.launch(suspending!(|| say("b")));
                say("outer yields");
                yield_now().suspend;
                say("outer end");
            }))
            .suspend
        }));
    say("launch returned");
    same_trace!();
}

#[test]
fn limited_parallelism_is_not_a_lock() {
    let pump = Pump::new();
    let scope = CoroutineScope::new(Dispatcher::new(pump.clone()).limited_parallelism(1));
    for name in ["a", "b", "c"] {
        scope.launch(suspending!(move || {
            say(format!("{name} enters"));
            yield_now().suspend;
            say(format!("{name} leaves"));
        }));
    }
    say(format!("workers queued: {}", pump.pending()));
    pump.drain();
    same_trace!();
}

#[test]
fn run_blocking_waits_for_children() {
    #[suspend]
    fn launch_in_own_job(child: Suspending<impl FnOnce() + Send + 'static>) {
        CoroutineScope::new(coroutine_context().suspend).launch(child);
    }

    attempt_plain("first", || {
        run_blocking(suspending!(|| {
            launch_in_own_job(suspending!(|| {
                delay(ms(2)).suspend;
                say("child");
            }))
            .suspend;
            say("body end");
            1
        }))
    });
    attempt_plain("second", || {
        run_blocking(suspending!(|| {
            launch_in_own_job(suspending!(|| boom("late"))).suspend;
            2
        }))
    });
    same_trace!();
}

#[test]
fn nested_run_blocking() {
    let outer = suspending!(|| {
        coroutine_scope(suspending!(|scope| {
            scope.launch(suspending!(|| say("outer child")));
            run_blocking(suspending!(|| {
                let a = value_of_a(&coroutine_context().suspend);
                let parent = own_job().suspend.parent().map_or("null", |_| "present");
                say(format!("inner body, A={a}, parent={parent}"));
            }));
            say("outer continues");
        }))
        .suspend
    });
    run_blocking(suspending!(move || with_context(A(1), outer).suspend));
    same_trace!();
}

#[test]
fn with_context_same_dispatcher() {
    let pump = named_pump("home");
    let same = pump.clone();
    CoroutineScope::new(pump.clone()).launch(suspending!(move || {
        let job = own_job().suspend;
        let inner = with_context(A(1), suspending!(|| own_job().suspend)).suspend;
        say(format!("added element, new job: {}", inner != job));
        let context = with_context(same, suspending!(|| coroutine_context().suspend)).suspend;
        say(format!("same dispatcher, A={}", value_of_a(&context)));
        say("end");
    }));
    pump.drain();
    same_trace!();
}

#[test]
fn with_context_other_dispatcher() {
    let (home, away) = (named_pump("home"), named_pump("away"));
    let there = away.clone();
    CoroutineScope::new(home.clone()).launch(suspending!(move || {
        let block = suspending!(|| {
            say("block");
            9
        });
        let value = with_context(there, block).suspend;
        say(format!("got {value}"));
    }));
    home.drain();
    say("home idle");
    away.drain();
    say("away idle");
    home.drain();
    same_trace!();
}
