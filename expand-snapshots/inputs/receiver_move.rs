//! A method at the last use of a local may consume it or borrow it.

use suspend_runtime::prelude::*;

use super::items::*;

#[suspend]
fn bytes(text: String) -> Vec<u8> {
    pause().suspend;
    let bytes = text.into_bytes();
    pause().suspend;
    bytes
}
