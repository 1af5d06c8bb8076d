//! After the last suspension too, an item that a macro declares cannot stand in for a kept local.
//! error: LocalThatNoImportOrItemMayHide

use suspend_runtime::{suspend, yield_now};

macro_rules! declare {
    () => {
        static seen: &str = "";
    };
}

#[suspend(blocking)]
fn main() {
    let text = String::from("text");
    let seen = text.as_str();
    drop(text);
    {
        yield_now().suspend;
        declare!();
        println!("{seen}");
    }
}
