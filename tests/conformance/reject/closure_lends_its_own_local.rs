//! A plain closure that is handed the hidden parameter cannot lend its own stack to a callee.
//! error: is a plain closure

use suspend_runtime::{suspend, yield_now};

#[suspend]
fn length(text: &str) -> usize {
    yield_now().suspend;
    text.to_owned().len()
}

#[suspend(blocking)]
fn main() {
    let lend = |hidden| {
        let gone = String::from("freed before the resume");
        length(&gone, hidden)
    };
    let n = lend().suspend;
    println!("{n}");
}
