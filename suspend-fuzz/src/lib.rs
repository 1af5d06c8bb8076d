//! A differential fuzzer for `#[suspend]`.
//!
//! It writes random functions over values that log what happens to them, builds each with the
//! attribute and as plain Rust, and compares the logs. See `docs/fuzzing.md`.

mod batch;
mod campaign;
mod generate;
pub mod guest;
mod rustc;
mod shrink;
mod standalone;
mod toolchain;
mod tree;
mod ty;

pub use batch::{Fault, Verdict, judge};
pub use campaign::{Campaign, Finding, Report};
pub use generate::{Edition, Grammar};
pub use rustc::{CompileError, compile};
pub use toolchain::{IMPORT, Subject, Toolchain, build_runtime, plain};
