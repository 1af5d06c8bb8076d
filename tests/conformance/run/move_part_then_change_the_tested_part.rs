//! A pattern moves one part of a struct and copies from another, which then stops matching.

use crate::Noisy;
use suspend_runtime::{suspend, yield_now};

struct Entry(Option<u8>, Noisy, Result<u8, u8>, Noisy);
struct Outer(Entry, Noisy);

fn entry() -> Entry {
    Entry(Some(1), Noisy("moved"), Ok(2), Noisy("left"))
}

#[suspend(blocking)]
fn main() {
    for changes in 0..4 {
        let mut it = entry();
        yield_now().suspend;
        if let Entry(Some(a), moved, Ok(b), _) = it {
            println!("{a} {} {b}", moved.0);
            if changes & 1 == 1 {
                it.0 = None;
            }
            if changes & 2 == 2 {
                it.2 = Err(3);
            }
        }
        yield_now().suspend;
    }
    let mut outer = Outer(entry(), Noisy("outer"));
    yield_now().suspend;
    if let Outer(Entry(Some(a), moved, ..), other) = outer {
        outer.0.0.take();
        println!("{a} {} {}", moved.0, other.0);
    }
    yield_now().suspend;
}
