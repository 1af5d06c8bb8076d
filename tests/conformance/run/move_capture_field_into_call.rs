//! A field of a capture that is moved into the last call of a `suspending!` is dropped once.

use suspend_runtime::{suspend, yield_now};
use suspend_runtime::{Suspending, suspending};

use crate::Noisy;

struct Letter { envelope: Noisy, page: Noisy }

#[suspend]
fn read(page: Noisy) {
    yield_now().suspend;
    println!("read {}", page.0);
}

#[suspend(blocking)]
fn main() {
    let letter = Letter { envelope: Noisy("envelope"), page: Noisy("page") };
    run(suspending!(move || read(letter.page).suspend)).suspend;
}

#[suspend]
fn run(op: Suspending<impl FnOnce()>) {
    op().suspend
}
