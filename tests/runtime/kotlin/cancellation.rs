use std::cell::Cell;

use super::*;
use crate::support::{in_scope, ms};

pub const TRACES: &str = include_str!("traces/cancellation.out");

/// Runs `body` in a child that cancels itself first.
fn cancelled(why: &'static str, body: Suspending<impl FnOnce()>) {
    in_scope(suspending!(move |scope| {
        scope.local().launch(suspending!(move || {
            own_job().suspend.cancel_with(stop(why));
            body.call_once(()).suspend;
        }));
    }));
}

#[test]
fn cancel_order_across_tree() {
    fn node(parent: &Launcher<'static>, name: &'static str) -> Job {
        let children: &[_] = match name {
            "root" => &["a", "b"],
            "a" => &["a.1", "a.2"],
            "b" => &["b.1"],
            _ => &[],
        };
        let job = parent.launch(suspending!(move || {
            let own = CoroutineScope::new(coroutine_context().suspend);
            for child in children {
                node(&own, child);
            }
            park(name).suspend;
        }));
        job.invoke_on_completion(move |_| say(format!("{name} completed")));
        job
    }

    run_test(suspending!(|| {
        let root = node(&CoroutineScope::new(coroutine_context().suspend), "root");
        for _ in 0..3 {
            yield_now().suspend;
        }
        root.cancel_with(stop("all"));
        say("cancel returned");
        root.join().suspend;
    }));
    same_trace!();
}

#[test]
fn cancellation_is_sticky() {
    cancelled(
        "first",
        suspending!(|| {
            own_job().suspend.cancel_with(stop("second"));
            say("still running");
            attempt("yield", suspending!(|| yield_now().suspend)).suspend;
            attempt("ensureActive", suspending!(|| ensure_active().suspend)).suspend;
            attempt("delay", suspending!(|| delay(ms(1)).suspend)).suspend;
            let plain =
                suspending!(|| suspend_coroutine(|continuation| continuation.resume(1)).suspend);
            attempt("suspendCoroutine", plain).suspend;
        }),
    );
    same_trace!();
}

#[test]
fn scopes_when_already_cancelled() {
    cancelled(
        "early",
        suspending!(|| {
            let block = suspending!(|| say("withContext block"));
            attempt(
                "withContext",
                suspending!(move || with_context(A(1), block).suspend),
            )
            .suspend;
            let scope = suspending!(|| {
                coroutine_scope(suspending!(|_| {
                    say("coroutineScope block");
                    1
                }))
                .suspend
            });
            attempt("coroutineScope", scope).suspend;
        }),
    );
    same_trace!();
}

#[test]
fn non_cancellable_cleanup() {
    cancelled(
        "early",
        suspending!(|| {
            let cleanup = suspending!(|| {
                delay(ms(5)).suspend;
                format!("active={}", is_active().suspend)
            });
            attempt(
                "cleanup",
                suspending!(move || non_cancellable(cleanup).suspend),
            )
            .suspend;
            attempt("afterwards", suspending!(|| yield_now().suspend)).suspend;
        }),
    );
    same_trace!();
}

#[suspend]
fn wait_with_hook<T>(slot: &Cell<Option<CancellableContinuation<T>>>, hook: fn(&Failure)) {
    suspend_cancellable_coroutine(|continuation| {
        continuation.invoke_on_cancellation(hook);
        slot.set(Some(continuation));
    })
    .suspend;
}

#[test]
fn prompt_cancellation() {
    let slot = Cell::new(None);
    in_scope(suspending!(|scope| {
        let wait = suspending!(|| wait_with_hook(&slot, |_| say("invokeOnCancellation")).suspend);
        let job = scope
            .local()
            .launch(suspending!(move || attempt("wait", wait).suspend));
        yield_now().suspend;
        slot.take().unwrap().resume(Finally("the value is dropped"));
        say("resumed");
        job.cancel_with(stop("late"));
        say("cancelled");
    }));
    same_trace!("onCancellation Stop(late)" => "the value is dropped");
}

#[test]
fn resume_after_cancel() {
    let slot = Cell::new(None);
    in_scope(suspending!(|scope| {
        let wait =
            suspending!(
                || wait_with_hook(&slot, |cause| say(format!("hook {}", show(cause)))).suspend
            );
        let job = scope
            .local()
            .launch(suspending!(move || attempt("wait", wait).suspend));
        yield_now().suspend;
        job.cancel_with(stop("why"));
        say("cancel returned");
        let continuation = slot.take().unwrap().shared();
        attempt_plain("first resume", || assert!(continuation.resume(1)));
        attempt_plain("second resume", || continuation.resume(2));
    }));
    same_trace!("threw IllegalStateException" => "ok false");
}

#[test]
fn plain_suspension_ignores_cancel() {
    let slot = Cell::new(None);
    in_scope(suspending!(|scope| {
        let wait =
            suspending!(|| suspend_coroutine(|continuation| slot.set(Some(continuation))).suspend);
        let job = scope
            .local()
            .launch(suspending!(move || attempt("wait", wait).suspend));
        yield_now().suspend;
        job.cancel();
        yield_now().suspend;
        say(flags(&job));
        slot.take().unwrap().resume(4);
        job.join().suspend;
        say(flags(&job));
    }));
    same_trace!();
}

#[suspend]
fn attempt_within<T: Debug>(label: &str, limit: u64, block: Suspending<impl FnOnce() -> T>) {
    match with_timeout(ms(limit), block).suspend {
        Ok(value) => say(format!("{label}: {}", outcome(Ok(value)))),
        Err(Timeout) => say(format!("{label}: ok Err(Timeout)")),
    }
}

#[test]
fn timeout_basics() {
    run_test(suspending!(|| {
        let quick = suspending!(|| {
            yield_now().suspend;
            1
        });
        attempt_within("in time", 60_000, quick).suspend;
        attempt_within("late", 20, suspending!(|| park("block").suspend)).suspend;
        attempt_within("late or null", 20, suspending!(|| park("block").suspend)).suspend;
        attempt_within("zero", 0, suspending!(|| say("unreachable"))).suspend;
        let active = is_active().suspend;
        say(format!("caller active={active}"));
    }));
    same_trace!(
        "late: threw Timeout" => "late: ok Err(Timeout)",
        "ok null" => "ok Err(Timeout)",
        "zero: threw Timeout" => "zero: ok Err(Timeout)",
    );
}

#[test]
fn timeout_in_launch_is_silent() {
    run_test(suspending!(|| {
        let context = coroutine_context().suspend + CompletableJob::new() + handler("root");
        let scope = CoroutineScope::new(context);
        let job = scope.launch(suspending!(|| {
            let result = with_timeout(ms(10), suspending!(|| await_cancellation().suspend)).suspend;
            say(format!("goes on with {result:?}"));
        }));
        job.invoke_on_completion(|cause| say(format!("ended with {}", show_cause(cause))));
        job.join().suspend;
        say(format!("scope active={}", scope.job().is_active()));
    }));
    same_trace!("ended with Timeout" => "goes on with Err(Timeout)\nended with none");
}

#[test]
fn timeout_without_suspension() {
    let block = suspending!(|| {
        let busy = suspending!(|| {
            while is_active().suspend {
                std::thread::sleep(ms(1));
            }
            "value"
        });
        attempt_within("never suspended", 5, busy).suspend;
        let stubborn = suspending!(|| {
            // However late the thread is, this suspends.
            non_cancellable(suspending!(|| yield_now().suspend)).suspend;
            let _ = catching_any(suspending!(|| await_cancellation().suspend)).suspend;
            "value"
        });
        attempt_within("suspended once", 5, stubborn).suspend;
        SAID.take()
    });
    SAID.set(run_blocking(suspending!(move || with_context(
        Dispatcher::thread("worker"),
        block
    )
    .suspend)));
    same_trace!("threw Timeout" => "ok value");
}
