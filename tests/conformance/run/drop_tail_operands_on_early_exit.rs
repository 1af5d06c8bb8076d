//! A tail that is left early drops its waiting operands in turn with its temporaries. An arm does not.

use suspend_runtime::{suspend, yield_now};

use crate::Noisy;

fn nothing(_: &Noisy) -> Option<u8> {
    None
}

#[suspend]
fn tail() -> Option<(Noisy, u8)> {
    let operand = Noisy("operand");
    yield_now().suspend;
    Option::zip(Some(operand), Some(nothing(&Noisy("temporary"))?))
}

#[suspend]
fn arm(suspends: bool) -> Option<u8> {
    let pair = match suspends {
        true => tail().suspend?,
        false => (Noisy("operand of an arm"), nothing(&Noisy("temporary of an arm"))?),
    };
    yield_now().suspend;
    Some(pair.1)
}

#[suspend]
fn last_arm(suspends: bool) -> Option<(Noisy, u8)> {
    let operand = Noisy("revived operand");
    match suspends {
        true => tail().suspend,
        false => Option::zip(Some(operand), Some(nothing(&Noisy("last temporary"))?)),
    }
}

#[suspend]
fn returned() -> Option<(Noisy, u8)> {
    let operand = Noisy("returned operand");
    yield_now().suspend;
    return Option::zip(Some(operand), Some(nothing(&Noisy("returned temporary"))?));
}

#[suspend(blocking)]
fn main() {
    println!("{:?} {:?}", arm(true).suspend, arm(false).suspend);
    println!("{} {}", returned().suspend.is_some(), last_arm(false).suspend.is_some());
}
