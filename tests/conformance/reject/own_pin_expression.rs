//! A `pin!` of one's own is not replaced by the standard one.
//! error: E0659

use suspend_runtime::{suspend, yield_now};

macro_rules! pin { ($it:expr) => { Box::pin($it) }; }

#[suspend(blocking)]
fn main() {
    let boxed = pin!(String::new());
    yield_now().suspend;
    drop(boxed);
}
