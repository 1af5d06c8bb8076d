//! The runtime, through its public API.

mod cancellation;
mod context;
mod continuations;
mod debugging;
mod dispatchers;
#[cfg(feature = "ecosystem")]
mod ecosystem;
mod examples;
mod futures;
mod generators;
mod kotlin;
mod memory;
mod scopes;
mod storm;
mod support;
