//! A `match` that moves out of a local, with a guard that suspends.

use suspend_runtime::prelude::*;

use super::items::*;

#[suspend]
fn deliver(letter: Option<(u32, String)>) {
    pause().suspend;
    match letter {
        Some((id, text)) if exists(id).suspend => send(&text).suspend,
        _ => {}
    }
}
