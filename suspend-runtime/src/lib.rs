//! Kotlin's coroutine machinery for stable Rust.

mod closure;
mod failure;
mod frame;

#[doc(hidden)]
pub mod expansion;

pub use closure::{Suspending, Takes};
pub use failure::Failure;
pub use frame::{Cont, NeedsDotSuspend, Outcome};
