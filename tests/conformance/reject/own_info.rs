//! Another `info!` may evaluate its arguments twice, or print their text.
//! error: is ambiguous

use suspend_runtime::{suspend, yield_now};

macro_rules! info {
    ($($all:tt)*) => {
        println!("{}", stringify!($($all)*))
    };
}

#[suspend(blocking)]
fn main() {
    info!("{:?}", yield_now().suspend);
}
