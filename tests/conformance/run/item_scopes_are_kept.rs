//! A trait in an inner block, and a macro that is defined later, do not reach other statements.

use suspend_runtime::{suspend, yield_now};

macro_rules! origin { () => { "module" }; }

#[suspend(blocking)]
fn main() {
    let (word, first) = ("abc", origin!());
    yield_now().suspend;
    {
        trait Count { fn len(self) -> usize; }
        impl Count for [u8; 2] { fn len(self) -> usize { 0 } }
        println!("{}", [1_u8, 2].len());
    }
    macro_rules! origin { () => { "body" }; }
    println!("{word} {} {first} {}", [1_u8, 2].len(), origin!());
}
