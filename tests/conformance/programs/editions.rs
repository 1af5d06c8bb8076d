//! The two drops that edition 2024 moved.

use suspend_runtime::{suspend, yield_now};

struct Noisy(&'static str);

impl Noisy {
    #[suspend]
    fn nothing(&self) -> Option<u8> {
        yield_now().suspend;
        None
    }
}

impl Drop for Noisy {
    fn drop(&mut self) {
        print!("{} ", self.0);
    }
}

#[suspend]
fn tail() -> Option<u8> {
    let _local = Noisy("local");
    Noisy("tail").nothing().suspend
}

#[suspend(blocking)]
fn main() {
    if let Some(_) = Noisy("scrutinee").nothing().suspend {
        unreachable!();
    } else {
        print!("else ");
    }
    tail().suspend;
}
