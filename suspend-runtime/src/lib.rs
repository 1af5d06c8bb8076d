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
//! | none | All of [`suspend_core`], without `std`: closures, continuations, contexts and generators |
//! | `std` | There, panics as [`Failure`]s, and continuations that are `Send` |
//! | `jobs` (default) | `run_blocking`, scopes, dispatchers, cancellation, `delay` and `.await` |
//! | `tokio` | tokio's sockets, files and timers under `.await` |
//! | `stream` | Streams, to consume and to produce |
//! | `tracing` | A span as an element of the context |
//! | `serde` | `Serialize` for a dump of the job tree |

#![cfg_attr(not(feature = "jobs"), no_std)]
#![deny(unsafe_code)]
#![warn(missing_docs)]

#[cfg(feature = "jobs")]
mod branches;
#[cfg(feature = "jobs")]
mod dispatch;
#[cfg(feature = "jobs")]
mod event_loop;
#[cfg(feature = "jobs")]
mod flag;
#[cfg(feature = "jobs")]
mod future;
#[cfg(feature = "jobs")]
mod job;
#[cfg(feature = "jobs")]
mod lent;
#[cfg(feature = "jobs")]
mod scope;
#[cfg(feature = "jobs")]
mod start;
#[cfg(feature = "jobs")]
mod task;
#[cfg(feature = "jobs")]
mod time;
#[cfg(feature = "jobs")]
#[cfg_attr(not(feature = "tokio"), path = "tokio_runtime/absent.rs")]
mod tokio_runtime;

pub mod debug;
#[doc(hidden)]
pub mod expansion;
mod macros;

#[cfg(feature = "stream")]
pub use future::{CoroutineStream, Emitter, next_item, to_stream};
pub use suspend_core::{
    AnyElement, Block, Borrowed, BorrowedMut, Cont, Continuation, ContinuationInterceptor,
    CoroutineContext, CoroutineId, Element, Failure, Input, NeedsDotSuspend, Outcome, Resumption,
    SendSequence, SendStepped, Sequence, SharedContinuation, Status, Step, Stepped, Takes,
    context_element, deep_recursive, generator, send_generator, send_sequence, sequence,
    set_report_hook, suspend, suspending_dyn,
};
// Only the crate that defines a suspending function can show its signature as it is written.
#[doc(no_inline)]
pub use suspend_core::{
    DeepRecursiveScope, SequenceScope, Suspending, Yielder, catching, coroutine_context,
    coroutine_element, or_fail, suspend_coroutine,
};
#[cfg(not(feature = "jobs"))]
pub use suspend_core::{
    create_coroutine, create_local_coroutine, deep_call, intrinsics, start_coroutine,
    start_local_coroutine, try_finally, try_finally_fallible, with_resource,
    with_resource_fallible,
};
#[cfg(feature = "tokio")]
pub use tokio_runtime::set_tokio_runtime;
#[cfg(feature = "jobs")]
pub use {
    branches::{join_all, select_all, try_join_all},
    dispatch::{Dispatcher, Dispatchers, TickLoop, next_tick},
    future::awaiting::poll_until_ready,
    future::{
        CoroutineFuture, JoinFuture, LocalCoroutineFuture, WaitFuture, run_async, run_local_async,
        to_future, to_local_future,
    },
    job::{
        CancellableContinuation, CancellationHooks, CompletableDeferred, CompletableJob,
        CoroutineExceptionHandler, CoroutineName, Deferred, DisposableHandle, Interval, Job,
        await_cancellation, consume_budget, delay, delay_until, ensure_active, interval, is_active,
        suspend_cancellable_coroutine, yield_now,
    },
    lent::LentClosure,
    scope::{
        CoroutineScope, CoroutineStart, GlobalScope, Launcher, LocalLauncher, LocalTryScope, Scope,
        Timeout, TryScope, coroutine_scope, deep_call, non_cancellable, race, run_blocking,
        run_test, supervisor_scope, try_finally, try_finally_fallible, try_scope, wait_all,
        with_context, with_deadline, with_local_context, with_resource, with_resource_fallible,
        with_timeout,
    },
    start::{create_coroutine, create_local_coroutine, start_coroutine, start_local_coroutine},
    time::{now, virtual_time},
};

/// The primitives under the usual functions. They are safe, but bypass interceptors or
/// cancellation, and so belong in the building blocks of libraries.
#[cfg(feature = "jobs")]
pub mod intrinsics {
    #[doc(no_inline)]
    pub use suspend_core::intrinsics::{
        Return, catching_any, coroutine_id, suspend_coroutine_unintercepted_or_return,
    };

    pub use crate::start::{
        create_coroutine_unintercepted, start_coroutine_unintercepted_or_return,
    };
}

/// The names that most programs use.
pub mod prelude {
    pub use crate::{
        Borrowed, BorrowedMut, Continuation, ContinuationInterceptor, CoroutineContext, Failure,
        Resumption, SequenceScope, Step, Stepped, Suspending, Yielder, catching, context_element,
        coroutine_context, coroutine_element, create_coroutine, create_local_coroutine, deep_call,
        deep_recursive, generator, or_fail, sequence, start_coroutine, start_local_coroutine,
        suspend, suspend_coroutine, suspending, suspending_dyn, try_finally, with_resource,
    };
    #[cfg(feature = "jobs")]
    pub use crate::{
        CancellableContinuation, CompletableDeferred, CompletableJob, CoroutineExceptionHandler,
        CoroutineName, CoroutineScope, CoroutineStart, Deferred, Dispatcher, Dispatchers,
        GlobalScope, Job, Launcher, Scope, Timeout, TryScope, await_cancellation, coroutine_scope,
        delay, delay_until, ensure_active, is_active, non_cancellable, race, run_blocking,
        run_test, supervisor_scope, suspend_cancellable_coroutine, to_future, to_local_future,
        try_scope, wait_all, with_context, with_local_context, with_timeout, yield_now,
    };
}
