//! Whole programs, built by calling rustc: those that must behave as plain Rust does, and those that
//! must not compile.

mod cases;
mod compiler;
#[cfg(target_os = "linux")]
mod editor;
mod gdb;
mod messages;
mod refusals;
mod rustdoc;
mod sources;
