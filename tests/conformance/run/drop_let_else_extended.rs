//! A `let else` that fails drops its extended temporaries before the `else` block.

use suspend_runtime::{suspend, yield_now};

use crate::{Noisy, echo, pause};

#[suspend]
fn first(present: bool) {
    let (Some(found), _) = (&present.then(|| Noisy("found")), &echo(Noisy("extended")).suspend) else {
        pause("else").suspend;
        return;
    };
    pause(found.0).suspend;
}

#[suspend(blocking)]
fn main() {
    first(true).suspend;
    first(false).suspend;
}
