//! The hidden parameter does not outlive its call.

use std::cell::Cell;

use suspend_runtime::{Cont, Outcome, suspend};

fn keep_forever(_: Cont<'static>) -> Outcome<'static, ()> {
    unimplemented!()
}

#[suspend]
fn forever() {
    keep_forever().suspend;
}

fn keep_in<'c>(place: &Cell<Option<Cont<'c>>>, hidden: Cont<'c>) -> Outcome<'c, ()> {
    place.set(Some(hidden));
    unimplemented!()
}

#[suspend]
fn for_the_caller<'a>(place: &Cell<Option<Cont<'a>>>) {
    keep_in(place).suspend;
}

fn main() {}
