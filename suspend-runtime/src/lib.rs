//! Kotlin's coroutine machinery for stable Rust.

mod blocking;
mod closure;
mod failure;
mod frame;

#[doc(hidden)]
pub mod expansion;

pub use blocking::{delay, run_blocking, yield_now};
pub use closure::{Suspending, Takes};
pub use failure::Failure;
pub use frame::{Cont, NeedsDotSuspend, Outcome};

/// The names that most programs use.
pub mod prelude {
    pub use crate::{Suspending, delay, run_blocking, yield_now};
}
