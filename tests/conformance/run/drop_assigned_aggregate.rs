//! While the place of an assignment is evaluated, a struct is already one value, but a tuple is not.

use suspend_runtime::{suspend, yield_now};

use crate::{Noisy, echo};

struct Two(Noisy, Noisy);

#[suspend]
fn assign(index: Option<usize>, form: u8) -> Option<()> {
    let mut tuples = [(Noisy("old first"), Noisy("old second"))];
    let mut structs = [Two(Noisy("old left"), Noisy("old right"))];
    match form {
        0 => tuples[echo(index?).suspend] = (Noisy("first"), Noisy("second")),
        1 => structs[echo(index?).suspend] = Two(Noisy("left"), Noisy("right")),
        _ => {
            structs[echo(index?).suspend] = Two {
                1: Noisy("one"),
                0: Noisy("zero"),
            }
        }
    }
    Some(())
}

#[suspend(blocking)]
fn main() {
    for form in 0..3 {
        assign(Some(0), form).suspend;
        assign(None, form).suspend;
    }
}
