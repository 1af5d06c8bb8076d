//! The record of what one run did.

use std::cell::RefCell;
use std::fmt::{Arguments, Write};

/// No function that ends writes this many bytes.
const RUNAWAY: usize = if cfg!(miri) { 1 << 18 } else { 1 << 24 };

thread_local! {
    static TRACE: RefCell<String> = const { RefCell::new(String::new()) };
}

/// Adds a line to the trace.
pub fn log(line: Arguments<'_>) {
    TRACE.with_borrow_mut(|trace| {
        writeln!(trace, "{line}").expect("a string takes any text");
        if trace.len() > RUNAWAY {
            super::driver::report_hang();
        }
    });
}

/// Returns the trace and starts a new one.
pub fn take() -> String {
    TRACE.take()
}
