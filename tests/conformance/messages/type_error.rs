//! The body is in the expansion twice, but these errors are reported once.

use suspend_runtime::prelude::*;

#[suspend]
fn called(text: String) {
    yield_now().suspend;
    text.no_such_method();
    yield_now().suspend;
}

#[suspend]
fn passed(count: u32) {
    delay(count).suspend;
    yield_now().suspend;
}

#[suspend(blocking)]
fn main() {
    let count: u32 = 1;
    yield_now().suspend;
    let _text: String = count;
    yield_now().suspend;
}
