//! `for` and `while`, with jumps.

use suspend_runtime::prelude::*;

use super::items::*;

#[suspend]
fn first_gap(limit: u32) -> u32 {
    let mut gap = 0;
    for id in 0..limit {
        if exists(id).suspend {
            continue;
        }
        gap = id;
        break;
    }
    while exists(gap).suspend {
        gap += 1;
    }
    gap
}
