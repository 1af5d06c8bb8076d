//! A library with its own panic handler, which would clash with that of `std` if anything linked it.

#![no_std]

extern crate alloc;

use alloc::string::String;
use alloc::{format, vec};
use core::fmt::Write;

use suspend_runtime::prelude::*;

#[global_allocator]
static ALLOCATOR: dlmalloc::GlobalDlmalloc = dlmalloc::GlobalDlmalloc;

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    core::arch::wasm32::unreachable()
}

type Co = Yielder<u32, u32>;

#[suspend]
fn ask(co: &Co) -> u32 {
    co.yield_value(0).suspend
}

/// Each macro that `#[suspend]` knows, with a suspension in its arguments.
#[suspend]
fn macros(co: &Co) -> String {
    assert!(ask(co).suspend == 1);
    assert!(ask(co).suspend == 1, "{}", ask(co).suspend);
    assert_eq!(ask(co).suspend, 1, "{}", ask(co).suspend);
    debug_assert_ne!(ask(co).suspend, 0);
    let mut text = format!("{:?}", vec![ask(co).suspend; 2]);
    write!(text, "{}", matches!(ask(co).suspend, 1)).unwrap();
    match text.len() {
        0 => panic!("{}", ask(co).suspend),
        1 => unreachable!("{}", ask(co).suspend),
        _ => text,
    }
}

#[unsafe(no_mangle)]
extern "C" fn run_macros() -> u32 {
    let mut script = Stepped::new(suspending!(|co, _| macros(co).suspend));
    loop {
        if let Step::Returned(text) = script.resume(1) {
            return (text == "[1, 1]true").into();
        }
    }
}

#[unsafe(no_mangle)]
extern "C" fn count_cleanups() -> u32 {
    let mut cleanups = 0;
    let mut script = Stepped::new(suspending!(|co: &Co, _| {
        let failing = suspending!(|| or_fail::<()>(Err(Failure::new("caught"))).suspend);
        let caught = catching(|| try_finally(failing, |_| cleanups += 1).suspend).suspend;
        assert_eq!(caught.unwrap_err().message(), "caught");
        try_finally(|| ask(co).suspend, |_| cleanups += 1).suspend
    }));
    script.resume(0);
    drop(script);
    cleanups
}

#[unsafe(no_mangle)]
extern "C" fn sum_up_to(last: u32) -> u32 {
    let last = deep_recursive(
        last,
        suspending!(|this, n: u32| match n {
            0 => 0_u32,
            _ => this.call(n - 1).suspend + 1,
        }),
    );
    sequence(suspending!(|out| out.yield_all(1..=last).suspend)).sum()
}
