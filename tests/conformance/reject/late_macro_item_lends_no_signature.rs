//! An item that a macro declares after a suspension cannot vouch for an earlier call of its namesake.
//! error: E0505

use suspend_runtime::{suspend, yield_now};

fn view(text: &String) -> &str {
    text
}

macro_rules! declare {
    () => {
        fn view(_: &String) -> &'static str { "" }
    };
}

#[suspend(blocking)]
fn main() {
    let text = String::from("text");
    let seen = view(&text);
    drop(text);
    yield_now().suspend;
    println!("{seen}");
    yield_now().suspend;
    declare!();
}
