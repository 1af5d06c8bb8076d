//! `if` and a short-circuit operator.

use suspend_runtime::prelude::*;

use super::items::*;

#[suspend]
fn name_of(id: u32) -> String {
    if id > 0 && exists(id).suspend {
        fetch(id).suspend + "!"
    } else {
        String::new()
    }
}
