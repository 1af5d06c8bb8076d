//! Each misplaced marker is one error, and the callers of its function stay quiet.

use suspend_runtime::prelude::*;

#[suspend]
fn weight(word: &str) -> usize {
    word.len()
}

#[suspend]
fn in_a_comparator(words: &mut [&str]) {
    words.sort_by_key(|word| weight(word).suspend);
}

#[suspend]
fn in_a_nested_function() -> usize {
    fn nested() -> usize {
        weight("word").suspend
    }
    nested()
}

#[suspend]
fn after_a_future(future: impl Future<Output = u8>) -> u8 {
    future.suspend
}

#[suspend(blocking)]
fn main() {
    in_a_comparator(&mut ["word"]).suspend;
    in_a_nested_function().suspend;
    after_a_future(async { 1 }).suspend;
}
