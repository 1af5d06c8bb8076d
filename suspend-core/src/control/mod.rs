//! What Kotlin has in `kotlin.coroutines`: continuations, and the control flow built on them.

mod catching;
pub(crate) mod continuation;
mod deep_recursive;
mod sequence;
pub mod start;

pub use catching::{catching, or_fail};
pub use continuation::{Continuation, SharedContinuation, suspend_coroutine};
pub use deep_recursive::{DeepRecursiveScope, deep_recursive};
pub use sequence::{Sequence, SequenceScope, sequence};
pub use start::{create_coroutine, create_local_coroutine, start_coroutine, start_local_coroutine};

/// The primitives under the usual functions. They are safe, but bypass interceptors or
/// cancellation, and so belong in the building blocks of libraries.
pub mod intrinsics {
    pub use super::catching::catching_any;
    pub use super::continuation::{Return, suspend_coroutine_unintercepted_or_return};
    pub use super::start::{
        create_coroutine_unintercepted, start_coroutine_unintercepted_or_return,
    };
}
