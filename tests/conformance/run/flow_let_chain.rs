//! A let chain stops at its first failing link and drops what it bound before the else block.
//! edition: 2024

use suspend_runtime::{suspend, yield_now};

use crate::{Noisy, step};

#[suspend]
fn probe(depth: u8) {
    if let Some(a) = step("a", (depth > 0).then(|| Noisy("a"))).suspend
        && step("test", depth > 1).suspend
        && let Some(b) = step("b", (depth > 2).then(|| Noisy("b"))).suspend
    {
        yield_now().suspend;
        println!("both {} {}", a.0, b.0);
    } else {
        step("else", ()).suspend;
    }
    println!("done {depth}");
}

#[suspend(blocking)]
fn main() {
    for depth in 0..4 {
        probe(depth).suspend;
    }
}
