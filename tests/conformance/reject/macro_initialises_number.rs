//! The macro's alias would be a copy of a slot that holds nothing yet.
//! error: E0381

use suspend_runtime::{suspend, yield_now};

macro_rules! set {
    ($it:ident) => {
        $it = 1
    };
}

#[suspend(blocking)]
fn main() {
    let number: u32;
    set!(number);
    yield_now().suspend;
    println!("{number}");
}
