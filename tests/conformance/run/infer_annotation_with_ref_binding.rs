//! The annotation of a `let` types all its bindings, also if one of them is `ref`.

use suspend_runtime::{suspend, yield_now};

use crate::Noisy;

#[suspend(blocking)]
fn main() {
    let (ref label, small, wide): (Noisy, u8, u64) = (Noisy("label"), 1, 1);
    yield_now().suspend;
    println!("{} {} {}", label.0, !small, !wide);
}
