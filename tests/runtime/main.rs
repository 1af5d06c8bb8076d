//! The runtime, through its public API.

mod async_fn;
mod auto_traits;
mod blocking_calls;
mod blocks;
mod branches;
mod cancellation;
#[expect(dead_code, reason = "the conformance tests use the rest")]
#[path = "../conformance/compiler.rs"]
mod compiler;
mod context;
mod continuations;
mod debugging;
mod dispatchers;
#[cfg(feature = "ecosystem")]
mod ecosystem;
mod endings;
mod examples;
mod exit;
mod futures;
mod generators;
mod kotlin;
mod layouts;
mod leaks;
mod memory;
mod migration;
mod optimisations;
mod panics;
mod reentry;
mod rejected;
mod scopes;
mod stepped;
mod storm;
mod support;
mod ticks;
mod time;
#[cfg(feature = "ecosystem")]
mod tokio_runtime;
