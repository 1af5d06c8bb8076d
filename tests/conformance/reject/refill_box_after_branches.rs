//! The method would take the `Box` that the assignment needs, though both branches seem to diverge.
//! error: E0382

use suspend_runtime::{suspend, yield_now};

#[suspend(blocking)]
fn main() {
    let mut boxed = Box::new(String::from("a"));
    if boxed.into_bytes().is_empty() {
        String::new()
    } else {
        String::new()
    };
    *boxed = String::from("b");
    yield_now().suspend;
}
