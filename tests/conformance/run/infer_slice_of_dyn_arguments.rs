//! The elements of a borrowed array are coerced to the trait object that a suspending callee takes.

use suspend_runtime::{suspend, yield_now};

use crate::echo;

#[suspend]
fn show(values: &[&dyn std::fmt::Debug]) {
    yield_now().suspend;
    println!("{values:?}");
}

#[suspend(blocking)]
fn main() {
    let (number, text) = (1, String::from("a"));
    show(&[&number, &text]).suspend;
    show(&[&text, &text.len(), &echo(number).suspend]).suspend;
}
