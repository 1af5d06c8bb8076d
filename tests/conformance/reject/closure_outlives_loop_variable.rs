//! A `suspending!` without `move` cannot keep a borrow of the loop variable itself.
//! error: E0597

use suspend_runtime::{suspend, yield_now};
use suspend_runtime::{Suspending, suspending};

#[suspend(blocking)]
fn main() {
    let mut ops = Vec::new();
    for word in [String::from("a"), String::from("b")] {
        ops.push(suspending!(|| word.len()));
        yield_now().suspend;
    }
    drop(ops);
}
