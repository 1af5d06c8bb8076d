//! A standard macro is parsed; any other reads its locals through a guard.

use suspend_runtime::prelude::*;

use super::items::*;

#[suspend]
fn report(id: u32, name: String) {
    println!("{id}: {}", fetch(id).suspend);
    log::info!("fetched {name}");
}
