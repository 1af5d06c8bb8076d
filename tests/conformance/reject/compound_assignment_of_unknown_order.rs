//! For a type that is not primitive, the place would have to be evaluated before the value.
//! error: cannot tell which side of this assignment

use suspend_runtime::{suspend, yield_now};

fn index() -> usize { 0 }

#[suspend(blocking)]
fn main() {
    let mut texts = [String::new()];
    texts[index()] += { yield_now().suspend; "a" };
}
