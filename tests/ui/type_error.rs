//! The body is in the expansion twice, but its errors are reported once.

use suspend_runtime::prelude::*;

#[suspend]
fn assigned(mut text: String) -> String {
    yield_now().suspend;
    println!("{text}");
    text = 1;
    text
}

#[suspend]
fn converted(count: u32) {
    for () in count {
        count.await;
    }
}

#[suspend(blocking)]
fn main() {
    let count: u32 = 1;
    yield_now().suspend;
    let _text: String = count;
    yield_now().suspend;
}
