//! An `Outcome` comes only from the call that took the hidden parameter.

use suspend_runtime::{Cont, Outcome, suspend};

#[suspend]
fn pause() {}

fn stale<'c, 'd>(stale: Outcome<'d, String>, hidden: Cont<'c>) -> Outcome<'c, String> {
    let _ = pause(hidden);
    stale
}

fn twice<'c>(hidden: Cont<'c>) -> Outcome<'c, ()> {
    let _ = pause(hidden);
    pause(hidden)
}

fn constructed<'c>(_: Cont<'c>) -> Outcome<'c, u8> {
    Outcome(None, std::marker::PhantomData)
}

fn main() {}
