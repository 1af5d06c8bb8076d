//! The `#[suspend]` attribute and the `suspending!` macro.
