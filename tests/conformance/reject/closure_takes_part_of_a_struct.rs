//! A closure without `move` takes only the field that its pattern binds, and the other has to stay.
//! error: cannot move out

use suspend_runtime::{suspend, yield_now};

struct Two {
    left: String,
    right: String,
}

#[suspend]
fn split(two: Two) {
    let take = || {
        let Two { left: _, right } = two;
        right
    };
    yield_now().suspend;
    take();
}

fn main() {}
