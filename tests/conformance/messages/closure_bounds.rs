//! A bound that a suspending closure does not meet is reported once, at the closure.

use suspend_runtime::prelude::*;

fn plain(_: impl Fn(u8)) {}

fn sendable(_: impl Send) {}

#[suspend]
fn where_a_plain_one_is_expected() {
    plain(|_| yield_now().suspend);
}

#[suspend]
fn with_a_kept_local(pointer: *const u8) {
    yield_now().suspend;
    sendable(move || pointer.is_null());
    yield_now().suspend;
}

fn main() {}
