#![deny(unused_must_use)]

use suspend_runtime::prelude::*;

#[suspend]
#[must_use]
fn reserve() -> bool {
    yield_now().suspend;
    false
}

#[suspend]
fn send() -> Result<(), ()> {
    yield_now().suspend;
    Ok(())
}

#[suspend(blocking)]
fn main() {
    reserve().suspend;
    send().suspend;
    let _ = reserve().suspend;
    yield_now().suspend;
}
