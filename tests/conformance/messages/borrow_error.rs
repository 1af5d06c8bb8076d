use suspend_runtime::prelude::*;

#[suspend(blocking)]
fn main() {
    let mut numbers = vec![1];
    let first = &numbers[0];
    yield_now().suspend;
    numbers.push(2);
    yield_now().suspend;
    println!("{first}");
}
