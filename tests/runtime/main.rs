//! The runtime, through its public API.

mod kotlin;
mod support;
