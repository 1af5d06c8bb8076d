//! An expression that is left early drops its operands and temporaries as rustc orders them.

use suspend_runtime::{suspend, yield_now};

use crate::{Noisy, echo};

fn gather(_: Noisy, _: &Noisy, _: Noisy, _: ()) -> bool {
    true
}

#[suspend]
fn condition() -> Option<()> {
    if gather(Noisy("first"), &Noisy("lent"), Noisy("third"), echo(None).suspend?) {}
    None
}

#[suspend]
fn operand() -> Option<()> {
    let _ = !gather(Noisy("first"), &Noisy("lent"), Noisy("third"), echo(None).suspend?);
    None
}

#[suspend(blocking)]
fn main() {
    condition().suspend;
    operand().suspend;
}
