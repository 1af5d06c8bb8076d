//! A differential fuzzer for `#[suspend]`.
//!
//! It writes random functions over values that log what happens to them, builds each with the
//! attribute and as plain Rust, and compares the logs. See `docs/fuzzing.md`.

mod batch;
mod campaign;
mod execute;
mod generate;
pub mod guest;
mod judge;
mod miri;
mod plain;
mod report;
mod runtime;
mod rustc;
mod shrink;
mod standalone;
mod toolchain;
mod tree;
mod ty;
mod verdict;

pub use campaign::Campaign;
pub use generate::{Edition, Grammar};
pub use judge::{Judge, judge, judge_mutants};
pub use plain::{IMPORT, plain};
pub use report::{Finding, Report};
pub use runtime::build_runtime;
pub use rustc::{CompileError, compile};
pub use toolchain::{Build, Subject, Toolchain};
pub use verdict::{Fault, Verdict};
