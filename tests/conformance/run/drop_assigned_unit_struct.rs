//! Unlike a constant, an assigned unit struct or variant is made before its place is known.

use suspend_runtime::{suspend, yield_now};

use crate::echo;

struct Unit;

impl Drop for Unit {
    fn drop(&mut self) {
        println!("drop unit");
    }
}

enum Choice {
    Only,
}

impl Drop for Choice {
    fn drop(&mut self) {
        println!("drop choice");
    }
}

#[suspend]
fn assign(form: u8, index: Option<usize>) -> Option<()> {
    let (mut units, mut choices, mut options) = ([Unit], [Choice::Only], [Some(1)]);
    match form {
        0 => units[echo(index?).suspend] = Unit,
        1 => units[echo(index?).suspend] = const { Unit },
        2 => choices[echo(index?).suspend] = Choice::Only,
        _ => options[echo(index?).suspend] = None,
    }
    println!("{} {} {options:?}", units.len(), choices.len());
    Some(())
}

#[suspend(blocking)]
fn main() {
    yield_now().suspend;
    for form in 0..4 {
        for index in [None, Some(0)] {
            println!("{form}: {:?}", assign(form, index).suspend);
        }
    }
}
