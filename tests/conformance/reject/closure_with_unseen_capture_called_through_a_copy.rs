//! The macro takes a bare callee for a function, but it may be a closure that changes.
//! error: Anchor: Copy` is not satisfied

use suspend_runtime::prelude::*;

fn needs_copy<S: FnOnce() -> u32 + Copy>(_: Suspending<S>) {}

fn main() {
    let mut count = 0;
    let mut next = move || {
        count += 1;
        count
    };
    needs_copy(suspending!(move || next()));
}
