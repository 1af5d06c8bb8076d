//! Asks several sources on a pool of threads, each under a timeout.

use std::time::Duration;

use suspend_runtime::prelude::*;

#[suspend]
fn ask(source: u64) -> Option<String> {
    let answer = || {
        delay(Duration::from_millis(source.pow(4))).suspend;
        format!("answer {source}")
    };
    with_timeout(Duration::from_millis(500), answer)
        .suspend
        .ok()
}

#[suspend(blocking)]
fn main() {
    coroutine_scope(|scope| {
        let pool = scope.with(Dispatchers::Default);
        let children =
            [1, 2, 10].map(|source| pool.spawn(suspending!(move || ask(source).suspend)));
        for child in children {
            println!("{:?}", child.wait().suspend);
        }
    })
    .suspend
}
