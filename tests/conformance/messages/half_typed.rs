//! A body that does not parse gives errors where it is unfinished, and none for the lines that are right.

use suspend_runtime::prelude::*;

#[suspend]
fn length(text: &str) -> usize {
    yield_now().suspend;
    let one: usize = async { 1 }.await;
    length(&text[one..]).suspend;
    text.
}

#[suspend(blocking)]
fn main() {
    length("callers stay quiet").suspend;
}

fn _closure(text: &str) {
    run_blocking(suspending!(|| {
        length(text).suspend;
        text.
    }));
}
