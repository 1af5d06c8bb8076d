#![deny(unused_variables)]

use suspend_runtime::prelude::*;

#[suspend]
fn pause(parameter: u8) {
    let held = String::new();
    yield_now().suspend;
    let last = 1;
}

fn main() {
    run_blocking(suspending!(|| {
        let in_closure = 1;
        pause(1).suspend;
    }));
}
