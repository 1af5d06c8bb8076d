//! Blanket methods in scope do not take over the calls that generated code makes.

use suspend_runtime::{suspend, yield_now};

use crate::Noisy;

trait Everywhere: Sized {
    fn get(self) -> Box<(Self,)> { println!("get"); Box::new((self,)) }
    fn set<T>(self, _: T) { println!("set"); }
    fn end(self) { println!("end"); }
    fn assign<T>(self, _: T) { println!("assign"); }
}

impl<T: Copy> Everywhere for T {}

#[suspend(blocking)]
fn main() {
    let mut stack = vec![Noisy("first")];
    yield_now().suspend;
    println!("{} {}", stack.pop().is_some(), stack.pop().is_some());
    stack = vec![Noisy("second")];
    yield_now().suspend;
    println!("{}", stack.len());
}
