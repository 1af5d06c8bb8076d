//! The shadow cannot name the local, to prove that the macro finds a value there.
//! error: cannot follow `text` into this macro

use suspend_runtime::{suspend, yield_now};

#[suspend(blocking)]
fn main() {
    let mut text = String::from("old");
    macro_rules! replace { () => { text = String::from("new") }; }
    yield_now().suspend;
    let text = 0;
    replace!();
    yield_now().suspend;
}
