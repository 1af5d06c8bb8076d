//! A function with a result may end in a statement that suspends and never finishes.

use suspend_runtime::{suspend, yield_now};

use crate::echo;

#[suspend]
fn by_loop() -> u8 {
    loop {
        if echo(true).suspend {
            return 1;
        }
    };
}

#[suspend]
fn by_match(key: u8) -> u8 {
    match key {
        0 => return echo(2).suspend,
        _ => return 3,
    };
}

#[suspend(blocking)]
fn main() {
    println!("{} {}", by_loop().suspend, by_match(0).suspend);
}
