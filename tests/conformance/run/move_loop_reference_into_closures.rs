//! Each `suspending!` that is made in a loop sees the element of its own turn.

use suspend_runtime::{suspend, yield_now};
use suspend_runtime::{Suspending, suspending};

use crate::echo;

#[suspend(blocking)]
fn main() {
    let words = [String::from("x"), String::from("yy")];
    let mut ops = Vec::new();
    for word in &words {
        ops.push(suspending!(|| echo(word.len()).suspend));
        yield_now().suspend;
    }
    for op in &ops {
        println!("{}", op().suspend);
    }
}
