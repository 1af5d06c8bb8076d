//! Kotlin's coroutine machinery for stable Rust.
//!
//! [`#[suspend]`](macro@suspend) rewrites a function into a state machine, `.suspend` marks each call
//! of such a function. A closure in its body may suspend too, and [`suspending!`] makes one anywhere.
//!
//! ```
//! use std::time::Duration;
//! use suspend_runtime::prelude::*;
//!
//! #[suspend]
//! fn length(word: &str) -> usize {
//!     delay(Duration::from_millis(1)).suspend;
//!     word.len()
//! }
//!
//! #[suspend(blocking)]
//! fn main() {
//!     let word = String::from("borrowed");
//!     let total = coroutine_scope(|scope| {
//!         let child = scope.spawn(|| length(&word).suspend);
//!         length("too").suspend + child.wait().suspend
//!     })
//!     .suspend;
//!     assert_eq!(total, 11);
//! }
//! ```
//!
//! | Feature | Gives |
//! |---|---|
//! | none | Closures, continuations, contexts, [`catching`], [`sequence`] and [`deep_recursive`] |
//! | `jobs` (default) | `run_blocking`, scopes, dispatchers, cancellation, `delay` and `.await` |
//! | `tokio` | tokio's sockets, files and timers under `.await` |
//! | `stream` | Streams, to consume and to produce |
//! | `tracing` | A span as an element of the context |

#![warn(missing_docs)]
#![debugger_visualizer(gdb_script_file = "expansion/slots_gdb.py")]

// The small runtime. Each module uses only those above it.
mod sync;

mod trace;

mod failure;

mod frame;

mod block;
mod closure;

mod context;

mod coroutine;

mod control;

// Structured concurrency, in the same order.
#[cfg(feature = "jobs")]
mod event_loop;

#[cfg(feature = "jobs")]
mod dispatch;

#[cfg(feature = "jobs")]
mod job;

#[cfg(feature = "jobs")]
mod scope;

#[cfg(feature = "jobs")]
mod future;

pub mod debug;

#[doc(hidden)]
pub mod expansion;
mod macros;
#[cfg(feature = "jobs")]
mod quiet;

pub use block::Block;
pub use closure::{Suspending, Takes};
#[doc(hidden)]
pub use context::comparison as __element;
pub use context::{AnyElement, CoroutineContext, Element};
pub use control::{
    Continuation, DeepRecursiveScope, Sequence, SequenceScope, SharedContinuation, catching,
    create_coroutine, create_local_coroutine, deep_recursive, intrinsics, or_fail, sequence,
    start_coroutine, start_local_coroutine, suspend_coroutine,
};
pub use coroutine::{
    ContinuationInterceptor, CoroutineId, Resumption, coroutine_context, coroutine_element,
};
pub use failure::Failure;
pub use frame::{Cont, NeedsDotSuspend, Outcome};
#[cfg(feature = "stream")]
pub use future::{CoroutineStream, Emitter, next_item, to_stream};
pub use macros::suspend;
#[cfg(feature = "jobs")]
pub use {
    dispatch::{Dispatcher, Dispatchers},
    future::{
        CoroutineFuture, JoinFuture, LocalCoroutineFuture, WaitFuture, to_future, to_local_future,
    },
    job::{
        CancellableContinuation, CancellationHooks, CompletableDeferred, CompletableJob,
        CoroutineExceptionHandler, CoroutineName, Deferred, DisposableHandle, Job,
        await_cancellation, delay, ensure_active, is_active, suspend_cancellable_coroutine,
        yield_now,
    },
    scope::{
        CoroutineScope, CoroutineStart, GlobalScope, Launcher, LocalLauncher, Scope, Timeout,
        TryScope, coroutine_scope, non_cancellable, race, run_blocking, run_test, supervisor_scope,
        try_finally, try_scope, virtual_time, wait_all, with_context, with_local_context,
        with_resource, with_timeout,
    },
};

/// The names that most programs use.
pub mod prelude {
    #[cfg(feature = "jobs")]
    pub use crate::{
        CancellableContinuation, CompletableDeferred, CompletableJob, CoroutineExceptionHandler,
        CoroutineName, CoroutineScope, CoroutineStart, Deferred, Dispatcher, Dispatchers,
        GlobalScope, Job, Launcher, Scope, Timeout, TryScope, await_cancellation, coroutine_scope,
        delay, ensure_active, is_active, non_cancellable, race, run_blocking, run_test,
        supervisor_scope, suspend_cancellable_coroutine, to_future, to_local_future, try_finally,
        try_scope, wait_all, with_context, with_local_context, with_resource, with_timeout,
        yield_now,
    };
    pub use crate::{
        Continuation, ContinuationInterceptor, CoroutineContext, Failure, Resumption,
        SequenceScope, Suspending, catching, context_element, coroutine_context, coroutine_element,
        create_coroutine, create_local_coroutine, deep_recursive, or_fail, sequence,
        start_coroutine, start_local_coroutine, suspend, suspend_coroutine, suspending,
        suspending_dyn,
    };
}
