//! The body is in the expansion twice, but its errors are reported once.

use suspend_runtime::prelude::*;

#[suspend(blocking)]
fn main() {
    let count: u32 = 1;
    yield_now().suspend;
    let _text: String = count;
    yield_now().suspend;
}
