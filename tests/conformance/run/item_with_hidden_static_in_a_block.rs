//! An item of an inner block exists once, also if only a macro or a constant's body shows its static.

use std::sync::atomic::{AtomicU32, Ordering};
use suspend_runtime::{suspend, yield_now};

macro_rules! counter {
    () => {{
        static COUNT: AtomicU32 = AtomicU32::new(0);
        &COUNT
    }};
}

#[suspend(blocking)]
fn main() {
    {
        fn next() -> u32 {
            counter!().fetch_add(1, Ordering::Relaxed)
        }
        let first = next();
        yield_now().suspend;
        println!("{first} {}", next());
    }
    {
        const TOTAL: &AtomicU32 = {
            static COUNT: AtomicU32 = AtomicU32::new(0);
            &COUNT
        };
        TOTAL.store(7, Ordering::Relaxed);
        yield_now().suspend;
        println!("{TOTAL:?}");
    }
}
