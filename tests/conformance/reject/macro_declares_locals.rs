//! Locals declared by a statement macro cannot live across a later suspension.
//! error: expected expression, found `let` statement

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

macro_rules! bind {
    ($name:ident = $value:expr) => {
        let $name = $value;
    };
}

macro_rules! trace_scope {
    ($label:expr) => {
        let _guard = Noisy($label);
    };
}

#[suspend(blocking)]
fn main() {
    let word = "outer";
    println!("{word}");
    trace_scope!("first scope");
    bind!(word = String::from("from macro"));
    trace_scope!("second scope");
    pause("held").suspend;
    println!("{word}");
}
