//! A field is moved out, and the rest is dropped later.

use suspend_runtime::prelude::*;

use super::items::*;

#[suspend]
fn first(pair: (String, String)) -> String {
    let first = pair.0;
    pause().suspend;
    first
}
