//! A parameter that is bound by `ref` lives to the end of the call.

use suspend_runtime::{suspend, yield_now};

use crate::{Noisy, pause};

#[suspend]
fn look(ref whole: Noisy, (ref left, right): (Noisy, Noisy), ref mut changed: Noisy) {
    pause(whole.0).suspend;
    changed.0 = left.0;
    drop(right);
    pause(changed.0).suspend;
}

#[suspend(blocking)]
fn main() {
    look(Noisy("whole"), (Noisy("left"), Noisy("right")), Noisy("changed")).suspend;
}
