//! A `vec!` of one's own is not taken to move its argument as the standard one does.
//! error: E0659

use suspend_runtime::{suspend, yield_now};

macro_rules! vec { ($it:expr) => { [$it.len()] }; }

#[suspend(blocking)]
fn main() {
    let item = String::from("item");
    yield_now().suspend;
    let names = vec![item];
    yield_now().suspend;
    println!("{names:?} {}", item);
}
