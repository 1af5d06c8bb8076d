//! The core of suspend: what Kotlin has in `kotlin.coroutines`. It needs only `alloc`.
//!
//! It holds frames and their resume loop, suspending closures, continuations, contexts and
//! generators, and knows nothing of jobs or of threads' queues. `suspend-runtime` adds those and
//! re-exports all of this, so most programs depend on that crate alone, as the examples here do.
//! With only this one, write `#[suspend(crate = suspend_core)]`.
//!
//! | Feature | Gives |
//! |---|---|
//! | `std` (default) | Panics as [`Failure`]s, free lists for frames, and continuations that are `Send` |
//! | `tracing` | A span as an element of the context |
//!
//! Without `std`, a panic that unwinds out of a coroutine aborts the program.

#![no_std]
#![deny(unsafe_code)]
#![warn(missing_docs)]
#![debugger_visualizer(gdb_script_file = "expansion/slots_gdb.py")]

extern crate alloc;
#[cfg(feature = "std")]
extern crate std;

// The modules are in layers, lowest first. `coroutine::stepping` also uses the types of `control`.
#[allow(missing_docs, reason = "for the items of `raw`")]
mod sync;
mod type_probe;
mod unwind;

mod report;
#[allow(missing_docs, reason = "for the items of `raw`")]
mod trace;

mod failure;

#[allow(missing_docs, reason = "for the items of `raw`")]
mod frame;

mod block;
mod closure;

mod context;

#[allow(missing_docs, reason = "for the items of `raw`")]
mod coroutine;

mod control;

#[doc(hidden)]
pub mod expansion;
mod macros;

pub use block::Block;
pub use closure::{Suspending, Takes};
#[doc(hidden)]
pub use context::comparison as __element;
pub use context::{AnyElement, CoroutineContext, Element};
pub use control::{
    Borrowed, BorrowedMut, Continuation, DeepRecursiveScope, Input, SendSequence, SendStepped,
    Sequence, SequenceScope, SharedContinuation, Status, Step, Stepped, Yielder, catching,
    create_coroutine, create_local_coroutine, deep_call, deep_recursive, generator, intrinsics,
    or_fail, send_generator, send_sequence, sequence, start_coroutine, start_local_coroutine,
    suspend_coroutine, try_finally, try_finally_fallible, with_resource, with_resource_fallible,
};
pub use coroutine::{
    ContinuationInterceptor, CoroutineId, Resumption, coroutine_context, coroutine_element,
};
pub use failure::Failure;
pub use frame::{Cont, NeedsDotSuspend, Outcome};
pub use macros::suspend;
pub use report::set_report_hook;

/// Looking at coroutines: logical stacks and probes.
///
/// A logical stack comes from the static data of suspended frames, so it costs nothing until it is
/// asked for. A function that has suspended in a tail call has no frame, and does not appear.
pub mod debug {
    pub use crate::coroutine::logical_stack;
    pub use crate::coroutine::probe::{Probe, Probed, install_probe};
    pub use crate::trace::StackFrame;
}

/// What `suspend-runtime` builds its scheduler on. It may change in any release.
#[doc(hidden)]
#[allow(missing_docs)]
pub mod raw {
    pub use crate::control::continuation::ContinuationReceiver;
    pub use crate::control::start;
    pub use crate::coroutine::probe::Event;
    pub use crate::coroutine::{
        Awaited, Body, ClosureBody, Coroutine, CoroutineRef, Current, Ended, FirstPoll, FirstRun,
        FunctionBody, InPlace, Inherited, NotSendHolder, Progress, Role, Scheduler, Wait, allocate,
        fail, state, suspend_on, wait, wait_outside,
    };
    pub use crate::frame::{Pooled, Suspension};
    pub use crate::report::{abort, report};
    pub use crate::trace::TraceEntry;
    pub use crate::type_probe::is_send;
    pub use crate::unwind::contain;

    /// Locks and atomics that loom can model.
    pub mod sync {
        pub use crate::sync::*;
    }
}
