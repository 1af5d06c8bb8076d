//! Two calls of copies would share the captures of the one closure.
//! error: Anchor: Copy` is not satisfied

use suspend_runtime::prelude::*;

#[suspend]
fn call<S: FnOnce() + Copy>(op: &Suspending<S>) {
    op().suspend
}

#[suspend(blocking)]
fn main() {
    let mut count = 0;
    call(&suspending!(move || {
        count += 1;
        println!("{count}");
    }))
    .suspend;
}
