//! A suspending argument cannot end up inside a plain closure that a macro builds.
//! error: cannot tell when `deferred!` evaluates

use suspend_runtime::{suspend, yield_now};

#[suspend]
fn step<T>(label: &str, value: T) -> T {
    println!("step {label}");
    yield_now().suspend;
    value
}

macro_rules! deferred {
    ($e:expr) => {
        || $e
    };
}

#[suspend(blocking)]
fn main() {
    let job = deferred!(step("late", 1).suspend);
    println!("built");
    println!("{}", job());
}
