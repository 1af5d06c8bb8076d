//! Code that means something else from edition 2021 on.

use suspend_runtime::{suspend, suspending, yield_now};

#[suspend(blocking)]
fn main() {
    // An array's `into_iter` yields references.
    let mut gen = 0;
    for number in [1, 2].into_iter() {
        yield_now().suspend;
        gen += *number;
    }
    let read = suspending!(|| {
        yield_now().suspend;
        gen
    });
    print!("{} ", read().suspend);

    // A lone literal is no format string.
    let payload = std::panic::catch_unwind(|| panic!("{gen}")).unwrap_err();
    yield_now().suspend;
    print!("{} ", payload.downcast_ref::<&str>().unwrap());
}
