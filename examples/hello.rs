//! A suspending function that borrows from its caller, and suspends in a loop.

use std::time::Duration;

use suspend_runtime::prelude::*;

#[suspend]
fn greet(names: &[&str]) -> usize {
    for name in names {
        delay(Duration::from_millis(100)).suspend;
        println!("Hello, {name}!");
    }
    names.len()
}

#[suspend(blocking)]
fn main() {
    let names = vec!["frames", "labels", "continuations"];
    let count = greet(&names).suspend;
    println!("Greeted {count} of {}.", names.len());
}
