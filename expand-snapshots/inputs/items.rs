//! What the inputs call.

use suspend_runtime::suspend;

pub fn get_id() -> u32 {
    1
}

#[suspend]
pub fn pause() {}

#[suspend]
pub fn get_name(_id: u32) {}

#[suspend]
pub fn get_age(_id: u32) {}

#[suspend]
pub fn exists(id: u32) -> bool {
    id < 10
}

#[suspend]
pub fn fetch(id: u32) -> String {
    id.to_string()
}

#[suspend]
pub fn send(_text: &str) {}
