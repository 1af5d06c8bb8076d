//! Turns the deadlock of a value whose `clone` or `eq` uses its own flow into a panic.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// The thread that is running a value's code under the flow's lock, or zero. A thread only ever
/// looks for its own number here, so nothing has to be ordered.
#[derive(Default)]
pub(super) struct Reentry(AtomicUsize);

fn this_thread() -> usize {
    thread_local!(static MARKER: u8 = const { 0 });
    MARKER.with(|marker| std::ptr::from_ref(marker).addr())
}

impl Reentry {
    /// Runs a value's code. The caller holds the flow's lock.
    #[inline]
    pub fn run_marked<R>(&self, code: impl FnOnce() -> R) -> R {
        struct Reset<'a>(&'a AtomicUsize);
        impl Drop for Reset<'_> {
            fn drop(&mut self) {
                self.0.store(0, Relaxed);
            }
        }
        self.0.store(this_thread(), Relaxed);
        let _reset = Reset(&self.0);
        code()
    }

    /// Panics if this thread is inside `run_marked`.
    #[inline]
    pub fn assert_not_reentered(&self) {
        assert!(
            self.0.load(Relaxed) != this_thread(),
            "the `clone` or the `eq` of a value has used the flow that holds it: put the value in an `Arc`, \
             and compare it without the flow"
        );
    }
}
