//! A local is not moved in order to be given to a macro.

use suspend_runtime::{suspend, yield_now};

macro_rules! address { ($it:ident) => { (&raw mut $it).addr() }; }

#[suspend(blocking)]
fn main() {
    let mut block = [0_u64; 4];
    let first = std::ptr::from_mut(&mut block).addr();
    yield_now().suspend;
    let second = address!(block);
    yield_now().suspend;
    let third = address!(block);
    println!("{} {}", first == second, first == third);
}
