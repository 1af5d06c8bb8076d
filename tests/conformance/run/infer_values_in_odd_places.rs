//! A block whose value is discarded, and a `&mut` field that is coerced on its way out of a local.

use suspend_runtime::{suspend, yield_now};

use crate::{Noisy, pause};

fn name(noisy: &Noisy) -> &'static str {
    noisy.0
}

#[suspend(blocking)]
fn main() {
    let mut first = Noisy("first");
    let pair = (&mut first, Noisy("second"));
    {
        println!("block");
        Some(Noisy("discarded"))
    };
    pause("before").suspend;
    println!("{}", name(pair.0));
    pause("after").suspend;
}
