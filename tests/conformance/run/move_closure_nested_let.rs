//! A closure takes what a `let` in one of its branches or loops moves.

use suspend_runtime::{suspend, yield_now};

use crate::{Noisy, pause};

#[suspend(blocking)]
fn main() {
    let pair = (Noisy("first"), Noisy("second"));
    let option = Some(Noisy("optional"));
    pause("before").suspend;
    let in_branch = |is_wanted| {
        if is_wanted {
            let (_first, _second) = pair;
        }
    };
    in_branch(false);
    let in_loop = move || loop {
        let Some(_inner) = option else { return };
        break;
    };
    in_loop();
    pause("after").suspend;
}
