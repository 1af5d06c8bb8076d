//! An operand waits in a slot while a later one suspends.

use suspend_runtime::prelude::*;

use super::items::*;

#[suspend]
fn both() -> (u32, String) {
    (get_id(), fetch(1).suspend)
}
