//! Fields leave a `Box` through methods and closures, and are put back.

use suspend_runtime::{suspend, yield_now};

use crate::{Noisy, pause};

trait Finish: Sized {
    fn finish(self) {}
}

impl Finish for Noisy {}

#[suspend(blocking)]
fn main() {
    let mut boxed = Box::new((Noisy("consumed"), Noisy("kept")));
    pause("method").suspend;
    boxed.0.finish();
    pause("refill").suspend;
    boxed.0 = Noisy("refilled");

    let other = Box::new((Noisy("captured"), Noisy("beside it")));
    pause("closure").suspend;
    let take = || drop(other.0);
    pause("held").suspend;
    take();
    pause("end").suspend;
}
