//! What a `suspending!` writes to a capture is written to the variable itself.

use suspend_runtime::{suspend, yield_now};
use suspend_runtime::{Suspending, suspending};

use crate::echo;

#[suspend]
fn stamp(bytes: &mut [u8]) {
    yield_now().suspend;
    bytes[0] = bytes.len() as u8;
}

#[suspend(blocking)]
fn twice(mut op: Suspending<impl FnMut()>) {
    op().suspend;
    op().suspend;
}

#[suspend]
fn count(mut calls: u8) {
    yield_now().suspend;
    let mut in_plain_closure = || {
        let before = calls;
        twice(suspending!(|| calls += 1));
        calls - before
    };
    println!("{}", in_plain_closure());
    println!("{}", echo(calls).suspend);
}

fn advance() {
    let mut bytes = [0; 3];
    let mut cursor = &mut bytes[..];
    twice(suspending!(|| {
        stamp(cursor).suspend;
        cursor = std::mem::take(&mut cursor).split_at_mut(1).1;
    }));
    println!("{}", cursor.len());
    println!("{bytes:?}");
}

#[suspend(blocking)]
fn main() {
    count(3).suspend;
    advance();
}
