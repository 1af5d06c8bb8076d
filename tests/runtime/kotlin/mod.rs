//! Kotlin's behaviour, scenario by scenario.
//!
//! `traces/` holds the output of the same scenarios under Kotlin 2.3.20 with kotlinx.coroutines
//! 1.8.0. `Boom` is a panic there, `Stop` a cancellation with a chosen message, and `Cancelled` one
//! that the library made. Each difference that a test lists is explained in `docs/kotlin.md`.

use std::cell::RefCell;
use std::fmt::{Debug, Display};

use suspend_runtime::intrinsics::catching_any;
use suspend_runtime::prelude::*;

use crate::support::Pump;

/// Ends a test by comparing what it said with the section of its name, after the listed replacements.
macro_rules! same_trace {
    ($($kotlin:literal => $ours:literal),* $(,)?) => {{
        fn here() {}
        crate::kotlin::compare(TRACES, std::any::type_name_of_val(&here), &[$(($kotlin, $ours)),*]);
    }};
}

mod cancellation;
mod context;
mod continuations;
mod jobs;
mod scheduling;

thread_local! {
    static SAID: RefCell<String> = const { RefCell::new(String::new()) };
}

fn say(line: impl Display) {
    let line = format!("{line}\n");
    SAID.with_borrow_mut(|said| said.push_str(&line));
}

#[track_caller]
fn compare(traces: &str, path: &str, differences: &[(&str, &str)]) {
    let name = path.rsplit("::").nth(1).unwrap();
    let (_, rest) = traces
        .split_once(&format!("== {name}\n"))
        .expect("no such scenario");
    let mut expected = rest.split("== ").next().unwrap().to_owned();
    for (kotlin, ours) in differences {
        assert!(expected.contains(kotlin), "Kotlin does not say {kotlin:?}");
        expected = expected.replacen(kotlin, ours, 1);
    }
    assert_eq!(SAID.take(), expected);
}

#[test]
fn every_scenario_has_a_test() {
    let files = [
        (cancellation::TRACES, include_str!("cancellation.rs")),
        (context::TRACES, include_str!("context.rs")),
        (continuations::TRACES, include_str!("continuations.rs")),
        (jobs::TRACES, include_str!("jobs.rs")),
        (scheduling::TRACES, include_str!("scheduling.rs")),
    ];
    for (traces, source) in files {
        for name in traces.lines().filter_map(|line| line.strip_prefix("== ")) {
            assert!(source.contains(&format!("#[test]\nfn {name}()")), "{name}");
        }
    }
}

fn boom(message: &str) {
    std::panic::resume_unwind(Box::new(format!("Boom({message})")));
}

fn stop(message: &str) -> Failure {
    Failure::cancellation(format!("Stop({message})"))
}

fn show(failure: &Failure) -> String {
    let suppressed: Vec<_> = failure.suppressed().iter().map(show).collect();
    match failure.cause() {
        _ if !suppressed.is_empty() => {
            format!(
                "{} suppressed=[{}]",
                failure.message(),
                suppressed.join(", ")
            )
        }
        _ if failure.is_timeout() => "Timeout".into(),
        _ if failure.is_panic() || failure.message().starts_with("Stop(") => {
            failure.message().into()
        }
        Some(cause) => format!("Cancelled(cause={})", show(cause)),
        None => "Cancelled".into(),
    }
}

fn show_cause(failure: Option<&Failure>) -> String {
    failure.map_or("none".into(), show)
}

fn outcome(result: Result<impl Debug, Failure>) -> String {
    match result {
        Ok(value) => format!("ok {value:?}").replace(" ()", "").replace('"', ""),
        Err(failure) => format!("threw {}", show(&failure)),
    }
}

#[suspend]
fn attempt<T: Debug>(label: &str, block: Suspending<impl FnOnce() -> T>) {
    let result = catching_any(block).suspend;
    say(format!("{label}: {}", outcome(result)));
}

fn attempt_plain<T: Debug>(label: &str, block: impl FnOnce() -> T) {
    let result = std::panic::catch_unwind(std::panic::AssertUnwindSafe(block));
    say(format!(
        "{label}: {}",
        outcome(result.map_err(Failure::from_panic))
    ));
}

fn report<T: Debug>(result: Result<T, Failure>) {
    say(format!("completion: {}", outcome(result)));
}

fn flags(job: &Job) -> String {
    let (active, completed, cancelled) = (job.is_active(), job.is_completed(), job.is_cancelled());
    format!("active={active} completed={completed} cancelled={cancelled}")
}

fn handler(name: &'static str) -> CoroutineExceptionHandler {
    CoroutineExceptionHandler::new(move |_, failure| {
        say(format!("handler {name}: {}", show(failure)))
    })
}

#[suspend]
fn park(name: &str) {
    let result = catching_any(suspending!(|| await_cancellation().suspend)).suspend;
    say(format!("{name} sees {}", show_cause(result.as_ref().err())));
    or_fail(result).suspend;
}

#[suspend]
fn own_job() -> Job {
    coroutine_context().suspend.get::<Job>().unwrap().clone()
}

/// A pump that says when it is given a coroutine.
fn named_pump(name: &'static str) -> Pump {
    Pump::observed(move || say(format!("dispatch on {name}")))
}

/// Says its text when it is dropped, as a `finally` would.
struct Finally<T: Display>(T);

impl<T: Display> Drop for Finally<T> {
    fn drop(&mut self) {
        say(&self.0);
    }
}

macro_rules! tags {
    ($($name:ident)*) => {$(
        #[derive(Debug)]
        struct $name(u8);
        context_element!($name);
    )*};
}
tags!(A B C);

fn value_of_a(context: &CoroutineContext) -> String {
    context
        .get::<A>()
        .map_or("null".into(), |a| a.0.to_string())
}
