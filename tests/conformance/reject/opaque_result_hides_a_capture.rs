//! An opaque result cannot hide the lifetime of what a `suspending!` has captured.
//! error: E0700

use suspend_runtime::{suspend, yield_now};
use suspend_runtime::{Suspending, suspending};

#[suspend]
fn counter(letters: std::str::Chars<'_>) -> Suspending<impl FnOnce() -> usize + use<>> {
    yield_now().suspend;
    suspending!(|| Iterator::count(letters))
}

fn main() {}
