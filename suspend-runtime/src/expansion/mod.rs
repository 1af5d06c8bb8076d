//! What generated code calls. Nothing here is public API.

#[cfg(feature = "jobs")]
pub use crate::{job::cancellation::await_future, scope::block_on};
