//! A local that is lent to a callee pins the frame.

use suspend_runtime::prelude::*;

use super::items::*;

#[suspend]
fn greet(name: &str) -> usize {
    let line = format!("hello, {name}");
    send(&line).suspend;
    line.len()
}
