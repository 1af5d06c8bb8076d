//! A `const` block may have a destructor. An assigned constant is made only once its place is known.

use suspend_runtime::{suspend, yield_now};

use crate::{Noisy, echo};

const NAMED: Noisy = Noisy("named");

#[suspend]
fn leave_early(index: Option<usize>, assigns: bool) -> Option<()> {
    let mut items = [Noisy("old")];
    if assigns {
        items[echo(index?).suspend] = NAMED;
    }
    let _pair = (const { Noisy("block") }, echo(index?).suspend);
    Some(())
}

#[suspend(blocking)]
fn main() {
    for (index, assigns) in [(None, true), (None, false), (Some(0), true)] {
        leave_early(index, assigns).suspend;
        println!("left");
    }
    println!("{}", echo(const { (Noisy("rest"), 1) }.1).suspend);
    yield_now().suspend;
}
