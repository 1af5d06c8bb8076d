//! One local and three suspending calls in a row: the program that is usually decompiled to show
//! Kotlin's label switch. Read ours with `cargo expand --example state_machine`.

use std::time::Duration;

use suspend_runtime::prelude::*;

fn get_id() -> u32 {
    println!("getId");
    1
}

#[suspend]
fn get_name(id: u32) {
    with_context(Dispatchers::Default, move || println!("getName by id {id}")).suspend
}

#[suspend]
fn get_age(id: u32) {
    with_context(Dispatchers::Default, move || println!("getAge by id {id}")).suspend
}

#[suspend(blocking)]
fn main() {
    let id = get_id();
    delay(Duration::from_millis(300)).suspend;
    get_name(id).suspend;
    get_age(id).suspend;
    println!("already stop");
}
