//! What a macro in a pattern binds would end at the suspension, and uncover the outer variable.
//! error: macro in this pattern

use suspend_runtime::{suspend, yield_now};

macro_rules! both { ($a:ident, $b:ident) => { ($a, $b) }; }

#[suspend(blocking)]
fn main() {
    let first = String::from("outer");
    let both!(first, second) = (String::from("inner"), String::new());
    yield_now().suspend;
    println!("{first}");
}
