//! A `move` closure leaves a value with a destructor behind if it only copies fields of it.

use suspend_runtime::{suspend, yield_now};

use crate::{Noisy, pause};

struct Guard {
    count: u8,
    name: String,
}

impl Drop for Guard {
    fn drop(&mut self) {
        println!("drop {}", self.name);
    }
}

#[suspend(blocking)]
fn main() {
    let copied = Guard { count: 1, name: "copied".into() };
    let pair = (Noisy("copied part"), Noisy("taken part"));
    pause("before").suspend;
    drop(move || copied.count);
    drop(move || (pair.0.0.len(), pair.1));
    pause("after").suspend;
}
