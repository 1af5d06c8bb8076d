//! A borrow of a block that ends in a constant is promoted, although the block suspends.

use suspend_runtime::{suspend, yield_now};

use crate::pause;

#[suspend]
fn limit() -> &'static u32 {
    let limit = &{ pause("block").suspend; 40 + 2 };
    yield_now().suspend;
    limit
}

#[suspend(blocking)]
fn main() {
    let limit = limit().suspend;
    pause("another frame").suspend;
    println!("{limit}");
}
