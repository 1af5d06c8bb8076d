//! The temporaries of `place += value` are made, and so dropped, in an order that the types decide.

use suspend_runtime::{suspend, yield_now};

use crate::{Noisy, echo};

fn holder<T>(name: &'static str, value: T) -> (Noisy, T) {
    (Noisy(name), value)
}

#[suspend(blocking)]
fn main() {
    let (mut number, mut text) = (1, String::from("a"));
    *holder("number", &mut number).1 += echo(holder("addend", 2)).suspend.1;
    *holder("text", &mut text).1 += echo(holder("suffix", "b")).suspend.1;
    *echo(holder("number", &mut number)).suspend.1 += holder("addend", 2).1;
    *echo(holder("text", &mut text)).suspend.1 += holder("suffix", "b").1;
    println!("{number} {text}");
}
