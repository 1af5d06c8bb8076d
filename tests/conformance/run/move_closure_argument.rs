//! A closure without `move` that takes its parameter types from the call consumes or borrows what
//! it matches, as the types decide.

use suspend_runtime::{suspend, yield_now};

use crate::{Noisy, echo, pause};

#[suspend]
fn by_pattern(input: Option<u8>) {
    let (taken, copied) = (Some(Noisy("taken")), Some(7));
    let mut target = Some(Noisy("target"));
    let reference = echo(&mut target).suspend;
    pause("pause").suspend;
    let result = input.map(|n| {
        if let Some(noisy) = taken {
            println!("has {}", noisy.0);
        }
        if let Some(noisy) = reference {
            noisy.0 = "changed";
        }
        match copied {
            Some(number) => number + n.pow(2),
            None => 0,
        }
    });
    println!("{result:?}");
    pause("pause").suspend;
}

#[suspend(blocking)]
fn main() {
    for input in [Some(3), None] {
        by_pattern(input).suspend;
    }
}
