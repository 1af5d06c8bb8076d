//! A `Copy` receiver is read before an argument that suspends changes it.

use suspend_runtime::{suspend, yield_now};

use crate::echo;

#[suspend(blocking)]
fn main() {
    let mut n = 2_u32;
    let square = n.pow({ std::mem::replace(&mut n, 3); echo(2).suspend });
    println!("{square} {}", echo(n).suspend);
}
