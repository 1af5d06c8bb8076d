//! A function that looks like a tuple constructor must not extend a borrowed temporary.
//! error: E0574

use suspend_runtime::{suspend, yield_now};

struct Noisy(&'static str);

impl Drop for Noisy {
    fn drop(&mut self) {
        println!("drop {}", self.0);
    }
}

#[suspend]
fn pause(label: &str) {
    println!("before {label}");
    yield_now().suspend;
    println!("after {label}");
}

struct Wrap<'a>(&'a Noisy);

#[allow(non_snake_case)]
fn Measure(of: &Noisy) -> usize {
    of.0.len()
}

#[suspend(blocking)]
fn main() {
    let some = Some(&Noisy("in Some"));
    let wrap = Wrap(&Noisy("in Wrap"));
    let size = Measure(&Noisy("in function"));
    pause("held").suspend;
    println!("{:?} {} {size}", some.map(|n| n.0), wrap.0.0);
}
