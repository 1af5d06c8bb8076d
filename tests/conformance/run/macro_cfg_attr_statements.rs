//! A `cfg` inside a `cfg_attr` decides whether a statement moves a local.

use suspend_runtime::{suspend, yield_now};

use crate::Noisy;

#[suspend(blocking)]
fn main() {
    let (kept, moved) = (Noisy("kept"), Noisy("moved"));
    yield_now().suspend;
    #[cfg_attr(true, cfg(false))]
    drop(kept);
    #[cfg_attr(false, cfg(false))]
    drop(moved);
    yield_now().suspend;
    println!("{}", kept.0);
}
