//! The crate root of the cases, with the items that many of them use.

use suspend_runtime::{suspend, yield_now};

struct Noisy(&'static str);

impl Drop for Noisy {
    fn drop(&mut self) {
        println!("drop {}", self.0);
    }
}

#[suspend]
fn echo<T>(value: T) -> T {
    yield_now().suspend;
    value
}

fn note<T>(label: &str, value: T) -> T {
    println!("note {label}");
    value
}

#[suspend]
fn pause(label: &str) {
    println!("before {label}");
    yield_now().suspend;
    println!("after {label}");
}

#[suspend]
fn step<T>(label: &str, value: T) -> T {
    println!("step {label}");
    yield_now().suspend;
    value
}
