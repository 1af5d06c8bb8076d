//! A borrow of a number that a closure passes on stays valid across a suspension.

use suspend_runtime::{suspend, yield_now};

trait Wrap {
    fn wrap(&self) -> Option<&Self> {
        Some(self)
    }
}

impl Wrap for u64 {}

#[suspend(blocking)]
fn main() {
    let number: u64 = 7;
    let text = String::new();
    yield_now().suspend;
    let kept = number.wrap().map(|it| (it, text.len()));
    yield_now().suspend;
    println!("{kept:?}");
}
