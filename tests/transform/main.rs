//! The transform, as its users meet it. `tests/conformance` compares whole programs with plain Rust.

mod attributes;
mod awaiting;
mod bare_closures;
mod closures;
mod compiler;
mod destructors;
mod forbidden_lints;
mod hidden_parameter;
mod instrument;
mod lints;
mod macro_arguments;
mod macros;
mod memory;
mod methods;
mod names;
mod pairs;
mod registers;
mod results;
mod select;
mod slots;
#[allow(dead_code)]
#[path = "../runtime/support.rs"]
mod support;

use suspend_runtime::{suspend, yield_now};

/// Returns its argument after a real suspension.
#[suspend]
fn echo<T>(value: T) -> T {
    yield_now().suspend;
    value
}
