//! Tokens that span lines.

use suspend_runtime::{suspend, yield_now};

/// A doc comment.
#[suspend(blocking)]
fn main() {
    let count = echo(2).suspend;
    let text = format!("one
two \
        {count}");
    yield_now().suspend;
    println!("{text:?} at line {}", line!());
    let payload = std::panic::catch_unwind(|| check(count)).unwrap_err();
    println!("{}", suspend_runtime::Failure::from_panic(payload).message());
}

#[suspend(blocking)]
fn check(count: u8) {
    assert!(
        echo(count).suspend
            > 2
    );
}

#[suspend]
fn echo(value: u8) -> u8 {
    yield_now().suspend;
    value
}
