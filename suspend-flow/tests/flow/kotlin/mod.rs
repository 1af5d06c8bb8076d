//! Kotlin's channels and flows, scenario by scenario.
//!
//! `traces/` holds the output of the same scenarios under Kotlin 2.3.20 with kotlinx.coroutines
//! 1.8.0, on virtual time. Each difference that a test lists is explained in `docs/kotlin.md`.

use std::cell::RefCell;
use std::fmt::Display;
use std::time::Duration;

use suspend_runtime::prelude::*;
use suspend_runtime::virtual_time;

/// Ends a test by comparing what it said with the section of its name, after the listed replacements.
macro_rules! same_trace {
    ($($kotlin:literal => $ours:literal),* $(,)?) => {{
        fn here() {}
        crate::kotlin::compare(TRACES, std::any::type_name_of_val(&here), &[$(($kotlin, $ours)),*]);
    }};
}

mod channels;
mod flows;

thread_local! {
    static SAID: RefCell<String> = const { RefCell::new(String::new()) };
}

fn say(line: impl Display) {
    let line = format!("{line}\n");
    SAID.with_borrow_mut(|said| said.push_str(&line));
}

fn at(line: impl Display) {
    say(format!("{} ms: {line}", virtual_time().as_millis()));
}

fn ms(count: u64) -> Duration {
    Duration::from_millis(count)
}

#[suspend]
fn pause(milliseconds: u64) {
    delay(ms(milliseconds)).suspend
}

#[track_caller]
fn compare(traces: &str, path: &str, differences: &[(&str, &str)]) {
    let name = path.split("::").nth(3).unwrap();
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
        (channels::TRACES, include_str!("channels.rs")),
        (flows::TRACES, include_str!("flows.rs")),
    ];
    for (traces, source) in files {
        for name in traces.lines().filter_map(|line| line.strip_prefix("== ")) {
            assert!(
                source.contains(&format!("#[suspend(test)]\nfn {name}()")),
                "{name}"
            );
        }
    }
}

/// Calls its closure when it is dropped, as a `finally` would.
struct Finally<F: FnMut()>(F);

impl<F: FnMut()> Drop for Finally<F> {
    fn drop(&mut self) {
        (self.0)();
    }
}
