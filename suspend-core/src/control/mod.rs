//! What Kotlin has in `kotlin.coroutines`: continuations, and the control flow built on them.

mod catching;
mod cleanup;
pub(crate) mod continuation;
mod deep_recursive;
mod input;
mod sequence;
pub mod start;
mod stepped;
mod yielder;

pub use catching::{catching, or_fail};
pub use cleanup::{try_finally, try_finally_fallible, with_resource, with_resource_fallible};
pub use continuation::{Continuation, SharedContinuation, suspend_coroutine};
pub use deep_recursive::{DeepRecursiveScope, deep_call, deep_recursive};
pub use input::{Borrowed, BorrowedMut, Input};
pub use sequence::{
    SendSequence, Sequence, SequenceScope, generator, send_generator, send_sequence, sequence,
};
pub use start::{create_coroutine, create_local_coroutine, start_coroutine, start_local_coroutine};
pub use stepped::{SendStepped, Status, Step, Stepped};
pub use yielder::Yielder;

/// The primitives under the usual functions. They are safe, but bypass interceptors or
/// cancellation, and so belong in the building blocks of libraries.
pub mod intrinsics {
    pub use super::catching::catching_any;
    pub use super::continuation::{Return, suspend_coroutine_unintercepted_or_return};
    pub use super::start::{
        create_coroutine_unintercepted, start_coroutine_unintercepted_or_return,
    };
    pub use crate::coroutine::coroutine_id;
}
