//! A plain closure cannot suspend, even inside a suspending function.
//! error: a plain closure cannot suspend

use suspend_runtime::{suspend, yield_now};

#[suspend]
fn echo<T>(value: T) -> T {
    yield_now().suspend;
    value
}

#[suspend(blocking)]
fn main() {
    let doubled: Vec<u32> = (1..3).map(|n| echo(n).suspend * 2).collect();
    println!("{doubled:?}");
}
