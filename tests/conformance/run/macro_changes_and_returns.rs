//! An unknown macro changes a local that it is given, and returns a number with locals still live.

use suspend_runtime::{suspend, yield_now};

use crate::Noisy;

macro_rules! shout {
    ($text:expr) => {
        $text.push('!')
    };
}

macro_rules! zero_if {
    ($condition:expr) => {
        if $condition {
            return 0;
        }
    };
}

#[suspend]
fn length(limit: usize) -> usize {
    let _guard = Noisy("guard");
    let mut text = String::from("a");
    yield_now().suspend;
    shout!(text);
    zero_if!(text.len() > limit);
    yield_now().suspend;
    text.len()
}

#[suspend(blocking)]
fn main() {
    println!("{}", length(1).suspend);
    println!("{}", length(2).suspend);
}
