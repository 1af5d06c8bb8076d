//! A closure takes the parts of a local that it would take in plain Rust, and leaves the rest.

use suspend_runtime::{suspend, yield_now};

use crate::{Noisy, pause};

struct Pair { left: Noisy, right: Noisy }

fn pair(left: &'static str, right: &'static str) -> Pair { Pair { left: Noisy(left), right: Noisy(right) } }

#[suspend]
fn many_fields() {
    let all = (pair("a", "b"), pair("c", "d"), pair("e", "f"));
    yield_now().suspend;
    drop((move || all.2.left, move || all.0.right, move || all.1.left));
    drop((move || all.0.left, move || all.1.right));
    pause("many").suspend;
}

#[suspend]
fn one_field() {
    let pair = Pair { left: Noisy("a"), right: Noisy("b") };
    yield_now().suspend;
    drop(move || pair.right);
    pause("one").suspend;
}

#[suspend]
fn out_of_a_box() {
    let boxed = Box::new(pair("a", "b"));
    yield_now().suspend;
    drop(Some(1).map(|_| (boxed.right, boxed.left)));
    pause("box").suspend;
}

#[suspend]
fn nested() {
    let boxed = Box::new(pair("a", "b"));
    yield_now().suspend;
    drop(Some(1).map(|_| move || boxed.left.0.len()));
    pause("nested").suspend;
}

#[suspend(blocking)]
fn main() {
    one_field().suspend;
    out_of_a_box().suspend;
    nested().suspend;
    many_fields().suspend;
}
