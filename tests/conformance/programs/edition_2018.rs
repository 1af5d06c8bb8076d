//! Code that means something else from edition 2021 on.

use suspend_runtime::{suspend, suspending, yield_now};

struct Generation {
    gen: u8,
}

#[suspend]
fn generation(gen: u8) -> Generation {
    yield_now().suspend;
    Generation { gen }
}

#[suspend(blocking)]
fn main() {
    // An array's `into_iter` yields references.
    let mut gen = generation(0).suspend.gen;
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
