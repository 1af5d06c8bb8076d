//! A macro that is named like a known one cannot borrow an operand that the switch moves.
//! error: E0382

use suspend_runtime::{suspend, yield_now};

macro_rules! anyhow {
    ($text:expr) => {
        (&$text).len() + (&$text).len()
    };
}

#[suspend(blocking)]
fn main() {
    let text = String::from("text");
    yield_now().suspend;
    let length = anyhow!(text);
    yield_now().suspend;
    println!("{length}");
}
