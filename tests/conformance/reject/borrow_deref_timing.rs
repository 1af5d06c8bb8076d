//! A user Deref on a receiver or argument cannot be put off until a later argument has suspended.
//! error: cannot keep the order of `Traced::deref`

use std::ops::{Deref, DerefMut};
use suspend_runtime::{suspend, yield_now};

#[suspend]
fn step<T>(label: &str, value: T) -> T {
    println!("step {label}");
    yield_now().suspend;
    value
}

struct Traced(Vec<u8>);

impl Deref for Traced {
    type Target = Vec<u8>;
    fn deref(&self) -> &Vec<u8> {
        println!("deref");
        &self.0
    }
}

impl DerefMut for Traced {
    fn deref_mut(&mut self) -> &mut Vec<u8> {
        println!("deref_mut");
        &mut self.0
    }
}

fn nth(items: &[u8], index: usize) -> u8 {
    items[index]
}

#[suspend(blocking)]
fn main() {
    let mut traced = Traced(vec![1]);
    traced.push(step("pushed", 2).suspend);
    let n = nth(&traced, step("index", 1).suspend);
    println!("{n} {:?}", traced.0);
}
