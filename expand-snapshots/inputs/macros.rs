//! A standard macro is parsed; any other finds its locals under their own names.

use suspend_runtime::prelude::*;

use super::items::*;

#[suspend]
fn report(id: u32, name: String) {
    println!("{id}: {}", fetch(id).suspend);
    log::info!("fetched {name}");
    pause().suspend;
}
