//! The state word of a coroutine.
//!
//! | `PARKED` | `WOKEN` | Who holds the right to run it |
//! |---|---|---|
//! | no | no | A `Resumption`, or the thread that is running it. |
//! | no | yes | The same. It was woken meanwhile, so it will not park before it has looked again. |
//! | yes | no | Nobody. The next waker takes it. |
//! | yes | yes | Whoever set the second of the two flags. |
//!
//! A coroutine that has ended stays in the first two rows, so waking it does nothing.

use crate::sync::{AtomicU32, Ordering};

const PARKED: u32 = 1 << 0;
const WOKEN: u32 = 1 << 1;
/// Its interceptor dropped a resumption, so the wait that this was to end must fail.
pub(super) const REJECTED: u32 = 1 << 2;
/// Its interceptor has seen it, and is to be told when it ends.
pub(super) const INTERCEPTED: u32 = 1 << 3;
/// Constant. Once it has a home, its interceptor would only queue it there, and is skipped.
pub(crate) const QUEUES_AT_HOME: u32 = 1 << 4;
/// Constant. It is a sequence or a deep recursion.
pub(super) const RESTRICTED: u32 = 1 << 5;
/// Constant. Probes or elements of its context want to know when it runs.
pub(super) const OBSERVED: u32 = 1 << 6;
/// Another thread is reading its frames. Set only under `PARKED`; the next runner waits for it.
const INSPECTED: u32 = 1 << 7;
/// The flags from here on belong to the coroutine's role.
#[cfg(feature = "jobs")]
pub(crate) const FIRST_ROLE_FLAG: u32 = 1 << 8;

pub(crate) struct State(AtomicU32);

impl State {
    #[inline]
    pub(super) fn new(flags: u32) -> Self {
        Self(AtomicU32::new(flags))
    }

    #[inline(always)]
    pub fn get(&self) -> u32 {
        self.0.load(Ordering::Acquire)
    }

    /// Whether any of `flags` is set.
    #[inline(always)]
    pub fn has(&self, flags: u32) -> bool {
        self.get() & flags != 0
    }

    /// Returns the flags from before.
    #[inline(always)]
    pub fn set(&self, flags: u32) -> u32 {
        self.0.fetch_or(flags, Ordering::AcqRel)
    }

    /// Returns whether any of `flags` was set. It writes nothing if none was.
    #[inline(always)]
    pub fn clear(&self, flags: u32) -> bool {
        self.has(flags) && self.0.fetch_and(!flags, Ordering::AcqRel) & flags != 0
    }

    /// Whether a wake has come since the coroutine last looked.
    #[cfg(feature = "jobs")]
    pub fn is_woken(&self) -> bool {
        self.has(WOKEN)
    }

    /// Forgets the wakes so far. The runner calls this before it asks the gate.
    #[inline(always)]
    pub fn absorb_wakes(&self) {
        if self.has(PARKED | WOKEN)
            && self.0.fetch_and(!(PARKED | WOKEN), Ordering::AcqRel) & INSPECTED != 0
        {
            self.wait_for_inspector();
        }
    }

    #[cold]
    fn wait_for_inspector(&self) {
        while self.has(INSPECTED) {
            std::thread::yield_now();
        }
    }

    /// Runs `read`, which must not unwind, if the coroutine is parked, and keeps it from running.
    #[cfg(feature = "jobs")]
    pub(super) fn inspect<R>(&self, read: impl FnOnce() -> R) -> Option<R> {
        let lock = |state| (state & (PARKED | INSPECTED) == PARKED).then_some(state | INSPECTED);
        while let Err(state) = self
            .0
            .fetch_update(Ordering::AcqRel, Ordering::Acquire, lock)
        {
            if state & PARKED == 0 {
                return None;
            }
            self.wait_for_inspector();
        }
        let result = read();
        self.clear(INSPECTED);
        Some(result)
    }

    /// Gives up the right to run. Returns false, and keeps it, if a wake has come.
    #[inline(always)]
    pub(super) fn park(&self) -> bool {
        self.set(PARKED) & WOKEN == 0
    }

    /// Returns whether the caller now holds the right to run.
    #[inline(always)]
    pub(super) fn wake(&self) -> bool {
        self.set(WOKEN) & (PARKED | WOKEN) == PARKED
    }
}
