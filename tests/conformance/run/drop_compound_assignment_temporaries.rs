//! The temporaries of `place += value` are made, and so dropped, value first for primitives.

use suspend_runtime::{suspend, yield_now};

use crate::{Noisy, echo};

fn holder<T>(name: &'static str, value: T) -> (Noisy, T) {
    (Noisy(name), value)
}

#[suspend(blocking)]
fn main() {
    let mut number = 1;
    *holder("number", &mut number).1 += echo(holder("addend", 2)).suspend.1;
    *echo(holder("number", &mut number)).suspend.1 += holder("addend", 2).1;
    println!("{number}");
}
