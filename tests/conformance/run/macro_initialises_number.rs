//! A macro gives a number its first value.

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
