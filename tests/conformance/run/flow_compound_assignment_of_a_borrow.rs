//! A borrow is no primitive, so the place of its compound assignment is evaluated first.

use std::cell::RefCell;
use suspend_runtime::{suspend, yield_now};

use crate::{Noisy, note, step};

#[suspend(blocking)]
fn main() {
    let (mut texts, mut numbers) = ([String::new(), String::new()], vec![1_u8, 2]);
    texts[note("place", 1)] += &step("value", String::from("a")).suspend;
    texts[step("place", 0).suspend] += &step("value", String::from("b")).suspend;
    numbers[step("place", 0).suspend] += &note("value", 5);
    let cell = RefCell::new(String::new());
    *(Noisy("left"), &cell).1.borrow_mut() += &(Noisy("right"), step("value", "c").suspend).1;
    println!("{texts:?} {numbers:?} {cell:?}");
}
