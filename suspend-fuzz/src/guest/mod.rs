//! The code that runs inside the generated programs.
//!
//! The fuzzer compiles this folder once per run, as a library that uses only `std`. `prelude/`
//! is not a module of it, because it is built twice, like the generated functions.

pub mod driver;
pub mod script;
pub mod trace;
