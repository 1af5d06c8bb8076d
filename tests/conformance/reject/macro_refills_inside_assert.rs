//! A macro cannot assign a moved local, even from inside a standard macro.
//! error: E0382

use suspend_runtime::{suspend, yield_now};

#[suspend(blocking)]
fn main() {
    let mut name = String::from("old");
    macro_rules! renew { () => {{ name = String::from("new"); 1 }}; }
    drop(name);
    yield_now().suspend;
    assert_eq!(renew!(), 1);
    yield_now().suspend;
}
