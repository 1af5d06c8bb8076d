//! Plain closures that capture locals of the frame.

use suspend_runtime::prelude::*;

use super::items::*;

#[suspend]
fn spread(step: u32, name: String) -> std::thread::JoinHandle<String> {
    pause().suspend;
    let steps = [1, 2].map(|n| n * step);
    let thread = std::thread::spawn(move || format!("{name}{steps:?}"));
    pause().suspend;
    thread
}
