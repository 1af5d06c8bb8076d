//! The base is read after an index that suspends, so the index may not change it.
//! error: E0506

use suspend_runtime::{suspend, yield_now};

#[suspend]
fn echo<T>(value: T) -> T {
    yield_now().suspend;
    value
}

#[suspend(blocking)]
fn main() {
    let (old, new) = (vec!["old"], vec!["new"]);
    let mut words = &old;
    let word = words[{ words = &new; echo(0).suspend }];
    println!("{word} {words:?}");
}
