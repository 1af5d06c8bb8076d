//! Catching panics, which only `std` can.

use alloc::boxed::Box;
use core::any::Any;

pub(crate) type Payload = Box<dyn Any + Send>;

#[cfg(feature = "std")]
pub(crate) use std::{panic::resume_unwind, thread::panicking};

/// Runs `code`, and returns the payload of its panic.
#[cfg(feature = "std")]
#[inline]
pub(crate) fn catch<T>(code: impl FnOnce() -> T) -> Result<T, Payload> {
    std::panic::catch_unwind(core::panic::AssertUnwindSafe(code))
}

/// Runs `code`, and aborts if that unwinds.
#[cfg(not(feature = "std"))]
#[inline]
pub(crate) fn catch<T>(code: impl FnOnce() -> T) -> Result<T, Payload> {
    struct Abort;
    impl Drop for Abort {
        fn drop(&mut self) {
            panic!("a coroutine's panic can be caught only with the feature `std`");
        }
    }
    let guard = Abort;
    let value = code();
    core::mem::forget(guard);
    Ok(value)
}

#[cfg(not(feature = "std"))]
pub(crate) fn panicking() -> bool {
    false
}

/// Runs user code from a place that must not unwind. A panic is discarded: the panic hook has printed it.
#[inline]
pub fn contain(code: impl FnOnce()) {
    if let Err(payload) = catch(code) {
        discard_payload(payload);
    }
}

/// Drops a payload whose destructor may panic in turn.
#[cold]
pub(crate) fn discard_payload(payload: Payload) {
    if let Err(another) = catch(|| drop(payload)) {
        core::mem::forget(another);
    }
}
