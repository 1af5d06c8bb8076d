//! A `dbg!` of one's own runs in place of the standard one.

use suspend_runtime::{suspend, yield_now};

macro_rules! dbg { ($it:expr) => { println!("own dbg {}", $it) }; }

#[suspend(blocking)]
fn main() {
    let word = "word";
    yield_now().suspend;
    dbg!(word);
}
