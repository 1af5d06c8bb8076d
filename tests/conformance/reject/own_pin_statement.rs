//! A `pin!` statement of one's own is not replaced by tokio's.
//! error: E0308

use suspend_runtime::{suspend, yield_now};

macro_rules! pin { ($it:ident) => { println!("{:?}", $it) }; }

#[suspend(blocking)]
fn main() {
    let note = "note";
    yield_now().suspend;
    pin!(note);
    yield_now().suspend;
}
