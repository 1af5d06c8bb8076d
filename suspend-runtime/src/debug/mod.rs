//! Looking at coroutines: logical stacks, dumps of the job tree, and probes.
//!
//! A logical stack comes from the static data of suspended frames, so it costs nothing until it is
//! asked for. A function that has suspended in a tail call has no frame, and does not appear.

#[cfg(feature = "jobs")]
mod dump;

#[cfg(feature = "jobs")]
pub use dump::{Dump, JobReport, dump, dump_all, track_coroutines};

pub use crate::coroutine::logical_stack;
pub use crate::coroutine::probe::{Probe, Probed, install_probe};
pub use crate::trace::StackFrame;

/// With the feature `tracing`, a span is a context element. It is entered whenever a coroutine with
/// that context runs, and children inherit it.
///
/// ```
/// # use suspend_runtime::prelude::*;
/// # #[suspend(blocking)] fn main() {
/// with_context(tracing::info_span!("request"), || {
///     yield_now().suspend;
///     tracing::info!("inside the span");
/// })
/// .suspend;
/// # }
/// ```
#[cfg(feature = "tracing")]
impl crate::Element for tracing::Span {
    type Key = Self;

    const FOLLOWS_THREAD: bool = true;

    fn as_key(&self) -> &Self {
        self
    }

    fn same_as(&self, other: &Self) -> bool {
        self == other
    }

    fn on_resume(&self) {
        self.with_subscriber(|(id, subscriber)| subscriber.enter(id));
    }

    fn on_suspend(&self) {
        self.with_subscriber(|(id, subscriber)| subscriber.exit(id));
    }
}
