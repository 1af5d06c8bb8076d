//! A borrowed constant outlives the frame, also if it holds a closure.

use suspend_runtime::{suspend, yield_now};

use crate::echo;

struct Rule { name: &'static str, test: fn(u8) -> bool }

#[suspend]
fn rules() -> [&'static Rule; 2] {
    let even = echo(&Rule { name: "even", test: |n| n % 2 == 0 }).suspend;
    let small = echo(&Rule { name: "small", test: |n| n < 3 }).suspend;
    yield_now().suspend;
    [even, small]
}

#[suspend(blocking)]
fn main() {
    for rule in rules().suspend {
        println!("{} {}", rule.name, echo((rule.test)(4)).suspend);
    }
}
