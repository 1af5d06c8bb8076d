//! A resume cannot lend the coroutine something that dies before it continues.

use suspend_runtime::prelude::*;

fn shortened(continuation: Continuation<&'static str>) {
    let text = String::from("gone");
    continuation.resume(&text);
}

fn yielded() -> Vec<&'static str> {
    sequence(suspending!(|out| {
        let text = String::from("gone");
        out.yield_value(text.as_str()).suspend;
    }))
    .collect()
}

fn main() {}
