//! The base of a struct literal and a part of a constant are temporaries of a tail, which before
//! edition 2024 outlive the block's variables.

use suspend_runtime::{suspend, yield_now};

use crate::Noisy;

struct Two {
    left: Noisy,
    right: Noisy,
}

const FIXED: (Noisy, u8) = (Noisy("constant"), 1);

#[suspend]
fn make(name: &'static str) -> Noisy {
    yield_now().suspend;
    Noisy(name)
}

#[suspend]
fn update() -> Two {
    let _local = Noisy("local");
    Two {
        right: Noisy("new right"),
        ..(Two { left: Noisy("left"), right: make("old right").suspend })
    }
}

#[suspend]
fn field() -> u8 {
    let _local = Noisy("local");
    yield_now().suspend;
    FIXED.1
}

#[suspend]
fn matched() -> Option<u8> {
    let _local = Noisy("local");
    yield_now().suspend;
    Some(match FIXED {
        (ref _noisy, ref number) => *number,
    })
}

#[suspend(blocking)]
fn main() {
    let two = update().suspend;
    println!("{} {}", two.left.0, two.right.0);
    println!("{} {:?}", field().suspend, matched().suspend);
}
