//! What generated code calls. Nothing here is public API.

pub use crate::blocking::{await_future, block_on};
