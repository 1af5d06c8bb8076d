//! Looking at coroutines: logical stacks, dumps of the job tree, and probes.
//!
//! A logical stack comes from the static data of suspended frames, so it costs nothing until it is
//! asked for. A function that has suspended in a tail call has no frame, and does not appear.

#[cfg(feature = "jobs")]
mod dump;

#[cfg(feature = "jobs")]
pub use dump::{Dump, Held, JobReport, dump, dump_all, track_coroutines};
#[doc(no_inline)]
pub use suspend_core::debug::logical_stack;
pub use suspend_core::debug::{Probe, Probed, StackFrame, install_probe};
