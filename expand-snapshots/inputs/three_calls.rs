//! One local and three suspending calls in a row.

use suspend_runtime::prelude::*;

use super::items::*;

#[suspend]
fn profile() {
    let id = get_id();
    pause().suspend;
    get_name(id).suspend;
    get_age(id).suspend;
    println!("done");
}
