//! A `let` extends a borrowed value of any form, whether that suspends or moves a local.

use suspend_runtime::{suspend, yield_now};

use crate::{Noisy, echo};

#[suspend]
fn choose(first: bool) {
    let (element, _earlier) = (Noisy("element"), Noisy("earlier"));
    let list = if first {
        &vec![echo(element).suspend]
    } else {
        &vec![Noisy("other"), element]
    };
    yield_now().suspend;
    println!("{}", list.len());
}

#[suspend]
#[allow(unused_parens)]
fn never_used() {
    let _parenthesised = &(echo(Noisy("parenthesised")).suspend);
    let _block = &{
        yield_now().suspend;
        Noisy("block")
    };
    let _choice = &match echo(1).suspend {
        0 => Noisy("zero"),
        _ => Noisy("choice"),
    };
    yield_now().suspend;
    println!("end");
}

#[suspend(blocking)]
fn main() {
    never_used().suspend;
    choose(false).suspend;
    choose(true).suspend;
}
