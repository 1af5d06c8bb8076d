//! An `assert_eq!` of one's own is not replaced by the standard one when its message suspends.
//! error: E0659

use suspend_runtime::{suspend, yield_now};

macro_rules! assert_eq { ($($it:tt)*) => { println!("not compared") }; }

#[suspend(blocking)]
fn main() {
    assert_eq!(1, 2, "{:?}", yield_now().suspend);
}
