//! A static is lent as it is, and a constant afresh, whatever the case of its name.

use suspend_runtime::{suspend, yield_now};

use crate::Noisy;

struct Counter(std::sync::atomic::AtomicU8, Noisy);

impl Counter {
    const fn new(name: &'static str) -> Self { Self(std::sync::atomic::AtomicU8::new(0), Noisy(name)) }
}

static UPPER: Counter = Counter::new("upper");
static lower: Counter = Counter::new("lower");

#[suspend]
fn count(counter: &Counter) {
    yield_now().suspend;
    println!("{}", counter.0.fetch_add(1, std::sync::atomic::Ordering::Relaxed));
}

#[suspend(blocking)]
fn main() {
    for _ in 0..2 {
        count(&UPPER).suspend;
        count(&lower).suspend;
    }
}
