//! The statements between the last suspension and a macro in the tail see the items of that macro.

use suspend_runtime::{suspend, yield_now};

fn origin() -> &'static str {
    "module"
}

macro_rules! declare {
    () => {{ 0 }};
    ($value:expr) => {
        fn origin() -> &'static str { "macro" }
        $value
    };
}

#[suspend]
fn with_value() -> u8 {
    yield_now().suspend;
    println!("{}", origin());
    declare! { declare!() }
}

#[suspend]
fn without_value() {
    yield_now().suspend;
    println!("{}", origin());
    declare! { () }
}

#[suspend(blocking)]
fn main() {
    println!("{}", with_value().suspend);
    without_value().suspend;
}
