//! A macro works on the local itself, so no write is lost and none comes too early.

use suspend_runtime::{suspend, yield_now};

use crate::echo;

macro_rules! double { ($it:ident) => { $it *= 2 }; }

macro_rules! debug { ($($it:tt)*) => { println!($($it)*) }; }

macro_rules! stream { ($it:ident) => { $it += 100 }; }

#[suspend(blocking)]
fn main() {
    let mut sum = 1;
    let mut add = |n| sum += n;
    add(echo(2).suspend);
    {
        add(3);
        debug!("{sum}");
    }
    yield_now().suspend;
    double!(sum);
    stream!(sum);
    println!("{}", echo(sum).suspend);
}
