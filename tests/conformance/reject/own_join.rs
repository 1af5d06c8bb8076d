//! A `join!` of one's own is not awaited as if it were tokio's.
//! error: E0308

use suspend_runtime::{suspend, yield_now};

macro_rules! join { ($first:expr, $second:expr) => { ($second, $first) }; }

#[suspend(blocking)]
fn main() {
    let swapped = join!(1, 2);
    yield_now().suspend;
}
