//! A suspending function cannot be called without the marker, even with its result unused.
//! error: NeedsDotSuspend

use suspend_runtime::{suspend, yield_now};

#[suspend]
fn save(n: u32) {
    yield_now().suspend;
    println!("saved {n}");
}

#[suspend(blocking)]
fn main() {
    save(1).suspend;
    save(2);
}
