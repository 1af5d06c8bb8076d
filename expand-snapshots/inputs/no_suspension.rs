//! A body that never suspends needs no frame.

use suspend_runtime::prelude::*;

#[suspend]
fn double(n: u32) -> u32 {
    n * 2
}
