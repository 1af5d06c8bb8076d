//! A temporary that one end of a range borrows is not dropped before the range is used.

use suspend_runtime::{suspend, yield_now};

use crate::{Noisy, echo};

#[suspend(blocking)]
fn main() {
    let end = Noisy("end");
    let range = &Noisy("start")..echo(&end).suspend;
    yield_now().suspend;
    println!("{} {}", range.start.0, range.end.0);
}
