//! A tail call with nothing left to drop needs no frame.

use suspend_runtime::prelude::*;

use super::items::*;

#[suspend]
fn fetch_next(id: u32) -> String {
    fetch(id + 1).suspend
}
