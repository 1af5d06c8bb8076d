//! A closure without `move` that takes its parameter types from the call consumes or borrows its
//! captures, as the types decide.

use suspend_runtime::{suspend, yield_now};

use crate::{Noisy, echo, pause};

struct Parcel(Noisy, u8);

impl Parcel {
    fn open(self, extra: u8) -> u8 {
        println!("open {}", self.0.0);
        self.1 + extra
    }

    fn weigh(&self, extra: u8) -> u8 {
        self.1 + extra
    }

    fn fill(&mut self, extra: u8) -> u8 {
        self.1 += extra;
        self.1
    }
}

#[suspend]
fn later(input: Option<u8>, op: impl FnOnce(u8) -> u8) -> Option<u8> {
    pause("pause").suspend;
    input.map(op)
}

#[suspend]
fn by_method(input: Option<u8>) {
    let opened = Parcel(Noisy("opened"), 1);
    let weighed = Parcel(Noisy("weighed"), 2);
    let mut filled = Parcel(Noisy("filled"), 3);
    let (lent, boxed) = (Parcel(Noisy("lent"), 4), Parcel(Noisy("boxed"), 5));
    pause("pause").suspend;
    println!("{:?}", input.map(|n| opened.open(n.pow(2))));
    let weights = input.iter().map(|n| weighed.weigh(n.pow(2)));
    println!("{:?}", input.map(|n| filled.fill(n.pow(2))));
    let dynamic: Box<dyn FnOnce(&u8) -> u8> = Box::new(|n| boxed.open(n.pow(2)));
    let result = later(input, |n| lent.open(n.pow(2))).suspend;
    println!("{result:?} {:?} {}", weights.max(), dynamic(&1));
}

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
        by_method(input).suspend;
        by_pattern(input).suspend;
    }
}
