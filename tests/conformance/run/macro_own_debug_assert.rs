//! A `debug_assert!` of one's own decides what is evaluated, and what a failure does.

use suspend_runtime::{suspend, yield_now};

use crate::Noisy;

macro_rules! debug_assert {
    (skip $it:expr) => { () };
    ($it:expr) => { println!("own debug_assert {}", $it) };
}

#[suspend(blocking)]
fn main() {
    let item = Noisy("item");
    yield_now().suspend;
    debug_assert!(item.0.is_empty());
    drop(item);
    debug_assert!(skip item.0.is_empty());
    yield_now().suspend;
}
