use super::*;
use crate::support::in_scope;

pub const TRACES: &str = include_str!("traces/jobs.out");

fn attempt_scope<T: Debug>(block: Suspending<impl FnOnce() -> T>) {
    run_test(suspending!(move || attempt("scope", block).suspend));
}

#[test]
fn flags_normal_life() {
    let gate = CompletableJob::new();
    in_scope(suspending!(|scope| {
        let job = scope.start(CoroutineStart::Lazy).launch(suspending!(|| {
            let gate = gate.clone();
            CoroutineScope::new(coroutine_context().suspend)
                .launch(suspending!(move || gate.join().suspend));
            say("body end");
        }));
        say(format!("new {}", flags(&job)));
        job.start();
        say(format!("active {}", flags(&job)));
        yield_now().suspend;
        say(format!("completing {}", flags(&job)));
        gate.complete();
        job.join().suspend;
        say(format!("completed {}", flags(&job)));
        job.cancel();
        say(format!("cancel afterwards {}", flags(&job)));
    }));
    same_trace!();
}

#[test]
fn flags_cancelled_life() {
    let gate = CompletableJob::new();
    in_scope(suspending!(|scope| {
        let job = scope.launch(suspending!(|| {
            let body = suspending!(|| await_cancellation().suspend);
            try_finally(body, suspending!(|_| gate.join().suspend)).suspend
        }));
        yield_now().suspend;
        job.cancel();
        yield_now().suspend;
        say(format!("cancelling {}", flags(&job)));
        gate.complete();
        job.join().suspend;
        say(format!("cancelled {}", flags(&job)));
    }));
    same_trace!();
}

#[test]
fn join_rules() {
    in_scope(suspending!(|scope| {
        let isolated = scope.with(CompletableJob::supervisor() + handler("own"));
        let job = isolated.start(CoroutineStart::Lazy).launch(suspending!(|| {
            say("body");
            boom("x");
        }));
        attempt("join", suspending!(|| job.join().suspend)).suspend;
        scope.launch(suspending!(|| say("queued sibling")));
        attempt("join again", suspending!(|| job.join().suspend)).suspend;
        say(flags(&job));
    }));
    same_trace!();
}

#[test]
fn completion_handlers() {
    in_scope(suspending!(|scope| {
        let job = scope.launch(suspending!(|| park("body").suspend));
        job.invoke_on_completion(|cause| say(format!("first {}", show_cause(cause))));
        job.invoke_on_completion(|_| say("disposed")).dispose();
        job.invoke_on_completion(|cause| say(format!("second {}", show_cause(cause))));
        yield_now().suspend;
        job.cancel_with(stop("why"));
        say("cancel returned");
        job.join().suspend;
        job.invoke_on_completion(|cause| say(format!("late {}", show_cause(cause))));
        say("end");
    }));
    same_trace!();
}

#[test]
fn async_failure_cancels_parent() {
    #[suspend]
    fn run() -> &'static str {
        coroutine_scope(suspending!(|scope| {
            let deferred = scope.spawn(suspending!(|| boom("x")));
            attempt("await", suspending!(move || deferred.wait().suspend)).suspend;
            say(format!("scope active={}", scope.job().is_active()));
            "value"
        }))
        .suspend
    }
    attempt_scope(suspending!(run()));
    same_trace!();
}

#[test]
fn coroutine_scope_failure() {
    #[suspend]
    fn run() {
        coroutine_scope(suspending!(|scope| {
            scope.launch(suspending!(|| park("sibling").suspend));
            scope.launch(suspending!(|| boom("x")));
            park("body").suspend;
        }))
        .suspend
    }
    run_test(suspending!(|| {
        attempt("scope", suspending!(|| run().suspend)).suspend;
        let active = is_active().suspend;
        say(format!("caller active={active}"));
    }));
    same_trace!();
}

#[test]
fn supervisor_scope_isolates() {
    #[suspend]
    fn run() -> &'static str {
        supervisor_scope(suspending!(|scope| {
            scope
                .with(handler("child"))
                .launch(suspending!(|| boom("x")));
            scope.launch(suspending!(|| {
                yield_now().suspend;
                say("sibling ends");
            }));
            "value"
        }))
        .suspend
    }
    attempt_scope(suspending!(run()));
    same_trace!();
}

#[test]
fn handler_root_child_async() {
    run_test(suspending!(|| {
        let context = coroutine_context().suspend + CompletableJob::supervisor() + handler("scope");
        let scope = CoroutineScope::new(context);
        let root = scope.with(handler("root")).launch(suspending!(|| {
            let own = CoroutineScope::new(coroutine_context().suspend);
            own.with(handler("child")).launch(suspending!(|| boom("1")));
        }));
        root.join().suspend;
        scope.launch(suspending!(|| boom("2"))).join().suspend;
        let deferred = scope
            .with(handler("async"))
            .spawn(suspending!(|| boom("3")));
        deferred.join().suspend;
        attempt("await", suspending!(move || deferred.wait().suspend)).suspend;
    }));
    same_trace!();
}

#[test]
fn second_failure_is_suppressed() {
    #[suspend]
    fn run() {
        coroutine_scope(suspending!(|scope| {
            scope.launch(suspending!(|| {
                let body = suspending!(|| await_cancellation().suspend);
                try_finally(body, suspending!(|_| boom("second"))).suspend
            }));
            scope.launch(suspending!(|| boom("first")));
        }))
        .suspend
    }
    attempt_scope(suspending!(run()));
    same_trace!();
}

#[test]
fn cancellation_is_not_failure() {
    in_scope(suspending!(|scope| {
        let quit = suspending!(|| or_fail(Err(stop("quit"))).suspend);
        let child = scope.with(handler("root")).launch(quit);
        child.join().suspend;
        say(format!("child {}", flags(&child)));
        say(format!("parent active={}", scope.job().is_active()));
    }));
    same_trace!();
}

#[test]
fn manual_job_completion() {
    in_scope(suspending!(|scope| {
        let job = CompletableJob::new();
        scope.with(&job).launch(suspending!(|| ())).join().suspend;
        say(format!("idle {}", flags(&job)));
        scope.with(&job).launch(suspending!(|| say("child")));
        say(format!(
            "complete {} {} {}",
            job.complete(),
            job.complete(),
            flags(&job)
        ));
        job.join().suspend;
        let late = scope.with(&job).launch(suspending!(|| say("unreachable")));
        late.join().suspend;
        say(format!("late child {}", flags(&late)));
    }));
    same_trace!();
}
