//! Cancels frames that hold destructors, in a program that cannot unwind.

use std::time::Duration;

use suspend_runtime::prelude::*;

const _: () = assert!(cfg!(panic = "abort"));

struct Noisy(&'static str);

impl Drop for Noisy {
    fn drop(&mut self) {
        print!("{} ", self.0);
    }
}

#[suspend]
fn inner(_lent: &Noisy) {
    let _local = Noisy("inner");
    await_cancellation().suspend;
}

#[suspend]
fn outer() {
    let local = Noisy("outer");
    inner(&local).suspend;
    print!("not cancelled ");
}

#[suspend(blocking)]
fn main() {
    coroutine_scope(suspending!(|scope| {
        let job = scope.launch(suspending!(outer()));
        yield_now().suspend;
        job.cancel();
    }))
    .suspend;
    print!("cancelled ");
    if with_timeout(Duration::from_millis(1), suspending!(outer())).suspend.is_err() {
        print!("timed out ");
    }
}
