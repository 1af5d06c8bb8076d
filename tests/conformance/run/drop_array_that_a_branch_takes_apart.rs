//! A pattern that may move an element changes the order in which rustc drops the others.

use suspend_runtime::{suspend, yield_now};

use crate::{Noisy, echo};

#[suspend]
fn take_second(takes: bool) {
    let items = [Noisy("a"), Noisy("b"), Noisy("c"), Noisy("d")];
    if echo(takes).suspend {
        let [_, _second, ..] = items;
    }
    yield_now().suspend;
}

#[suspend(blocking)]
fn main() {
    take_second(false).suspend;
    take_second(true).suspend;
}
