//! A macro that is all of the code after the last suspension cannot hide a kept local either.
//! error: LocalThatNoImportOrItemMayHide

use suspend_runtime::{suspend, yield_now};

macro_rules! call_own {
    ($name:ident) => {
        fn $name() {}
        $name()
    };
}

#[suspend(blocking)]
fn main() {
    let text = String::from("text");
    let seen = text.as_str();
    let show = move || println!("{seen}");
    drop(text);
    {
        yield_now().suspend;
        call_own! { show }
    }
}
