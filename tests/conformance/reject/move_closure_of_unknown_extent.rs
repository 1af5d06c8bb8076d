//! Whether the closure takes a field or the whole value depends on a type that the macro cannot see.
//! error: cannot tell how much of a `Guard`

use suspend_runtime::{suspend, yield_now};

struct Guard(u8);

impl Drop for Guard {
    fn drop(&mut self) {}
}

fn acquire() -> Guard { Guard(1) }

#[suspend(blocking)]
fn main() {
    let guard = acquire();
    yield_now().suspend;
    drop(move || guard.0);
    yield_now().suspend;
}
