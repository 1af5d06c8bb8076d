//! An operand is read before a macro in a later operand changes it.

use suspend_runtime::{suspend, yield_now};

use crate::echo;

macro_rules! double { ($it:ident) => { $it *= 2 }; }

#[suspend(blocking)]
fn main() {
    let mut n = 3;
    let is_less = n < { double!(n); echo(5).suspend };
    let sum = n + { double!(n); echo(1).suspend };
    println!("{is_less} {sum} {n}");
}
