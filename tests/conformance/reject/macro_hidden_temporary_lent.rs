//! Temporaries inside a macro cannot be lent to a callee that suspends.
//! error: cannot keep the temporaries of `format_args!`

use std::fmt::Arguments;
use suspend_runtime::{suspend, yield_now};

#[suspend]
fn log(line: Arguments<'_>) {
    yield_now().suspend;
    println!("{line}");
}

#[suspend(blocking)]
fn main() {
    for n in 1..3 {
        log(format_args!("{} {n}", "x".repeat(n * 20))).suspend;
    }
}
