//! Plain code that is handed the hidden parameter cannot lend its own stack to a suspending callee.

use std::fmt::Display;
use std::str::Chars;

use suspend_runtime::{Cont, Outcome, suspend};

#[suspend]
fn by_reference(_: &str) {}

fn reference<'c>(hidden: Cont<'c, (&'c str,)>) -> Outcome<'c, ()> {
    let gone = String::new();
    by_reference(&gone, hidden)
}

#[suspend]
fn by_impl_trait(_: impl Display) {}

fn impl_trait<'c>(hidden: Cont<'c>) -> Outcome<'c, ()> {
    let gone = String::new();
    by_impl_trait(&gone, hidden)
}

#[suspend]
fn by_path(_: Chars<'_>) {}

fn path<'c>(hidden: Cont<'c, (Chars<'c>,)>) -> Outcome<'c, ()> {
    let gone = String::new();
    by_path(gone.chars(), hidden)
}

trait Task {
    #[suspend]
    fn run(self: Box<Self>) {}
}

impl Task for &str {}

fn owned_self<'c>(hidden: Cont<'c>) -> Outcome<'c, ()> {
    let gone = String::new();
    Box::new(gone.as_str()).run(hidden)
}

fn main() {}
