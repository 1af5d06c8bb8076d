//! The state word of a coroutine.
//!
//! | `PARKED` | `WOKEN` | Who holds the right to run it |
//! |---|---|---|
//! | no | no | A `Resumption`, or the thread that is running it. |
//! | no | yes | The same. It was woken meanwhile, so it will not park before it has looked again. |
//! | yes | no | Nobody. The next waker takes it, by clearing `PARKED` or by setting `WOKEN`. |
//! | yes | yes | Whoever set the second of the two flags. |
//!
//! A coroutine that has ended stays in the first two rows, so waking it does nothing.
//!
//! The word has two halves. Any thread may change the lower half, with an atomic operation. The upper half
//! has one writer at a time, for whom a plain store is enough.

use crate::sync::atomic::{AtomicU16, Ordering};
use crate::sync::yield_thread;

const PARKED: u32 = 1 << 0;
const WOKEN: u32 = 1 << 1;
/// The interceptor dropped a resumption, so the wait that the resumption was to end must fail.
pub(super) const REJECTED: u32 = 1 << 2;
/// The interceptor has seen the coroutine, and is to be told when the coroutine ends.
pub(super) const INTERCEPTED: u32 = 1 << 3;
/// The coroutine is stepped by hand, as a sequence and a deep recursion are. This flag never changes.
pub const RESTRICTED: u32 = 1 << 4;
/// Probes, context elements or spans want to know when the coroutine runs. This flag is never cleared.
pub const OBSERVED: u32 = 1 << 5;
/// Another thread is reading the frames. Set only under `PARKED`; the next runner waits until it is cleared.
const INSPECTED: u32 = 1 << 6;
/// The thread or future that runs the coroutine is ending. The coroutine does not start, and each wait fails:
/// at once, or when it is over if it has `Wait::LENDS`.
pub const ORPHANED: u32 = 1 << 7;
/// The context is an uncounted copy of the context of a lender, which waits for this coroutine.
pub(super) const BORROWS_CONTEXT: u32 = 1 << 8;
/// The rest of the lower half belongs to the coroutine's scheduler and role.
pub const FIRST_SHARED_FLAG: u32 = 1 << 9;
/// The upper half belongs to the scheduler and the role too. The role's lock guards writes to it.
pub const FIRST_GUARDED_FLAG: u32 = 1 << u16::BITS;

pub struct State {
    shared: AtomicU16,
    guarded: AtomicU16,
}

#[inline(always)]
const fn lower(flags: u32) -> u16 {
    flags as u16
}

#[inline(always)]
const fn upper(flags: u32) -> u16 {
    (flags / FIRST_GUARDED_FLAG) as u16
}

impl State {
    #[inline]
    pub(super) fn new(flags: u32) -> Self {
        Self {
            shared: AtomicU16::new(lower(flags)),
            guarded: AtomicU16::new(upper(flags)),
        }
    }

    /// Those of `flags` that are set.
    #[inline(always)]
    pub fn among(&self, flags: u32) -> u32 {
        self.load(flags, Ordering::Acquire)
    }

    /// As [`has`](Self::has), but with a relaxed load, so the optimiser need not read other memory again.
    #[inline(always)]
    pub fn peek(&self, flags: u32) -> bool {
        self.load(flags, Ordering::Relaxed) != 0
    }

    #[inline(always)]
    fn load(&self, flags: u32, ordering: Ordering) -> u32 {
        let read = |half: &AtomicU16, mask| match mask {
            0 => 0,
            _ => u32::from(half.load(ordering) & mask),
        };
        read(&self.shared, lower(flags)) | (read(&self.guarded, upper(flags)) * FIRST_GUARDED_FLAG)
    }

    /// Whether any of `flags` is set.
    #[inline(always)]
    pub fn has(&self, flags: u32) -> bool {
        self.among(flags) != 0
    }

    /// Sets flags of the lower half, and returns the previous value of that half.
    #[inline(always)]
    pub fn set(&self, flags: u32) -> u32 {
        debug_assert_eq!(upper(flags), 0);
        self.shared.fetch_or(lower(flags), Ordering::AcqRel).into()
    }

    #[inline(always)]
    fn unset(&self, flags: u32) -> u32 {
        debug_assert_eq!(upper(flags), 0);
        self.shared
            .fetch_and(!lower(flags), Ordering::AcqRel)
            .into()
    }

    /// Clears flags of the lower half, and returns whether any was set. If none was, it writes nothing.
    #[inline(always)]
    pub fn clear(&self, flags: u32) -> bool {
        self.has(flags) && self.unset(flags) & flags != 0
    }

    /// Changes flags of the upper half. The caller holds the lock of the role.
    #[inline(always)]
    pub fn change_guarded(&self, set: u32, clear: u32) {
        debug_assert_eq!(lower(set | clear), 0);
        let flags = (self.guarded.load(Ordering::Relaxed) | upper(set)) & !upper(clear);
        self.guarded.store(flags, Ordering::Release);
    }

    /// Changes the lower half unless `change` refuses. Either way, returns the previous value.
    #[inline(always)]
    fn update(&self, change: impl Fn(u32) -> Option<u32>) -> u32 {
        let change = |state: u16| change(state.into()).map(lower);
        let (Ok(before) | Err(before)) =
            (self.shared).fetch_update(Ordering::AcqRel, Ordering::Acquire, change);
        before.into()
    }

    /// Whether a wake has set `WOKEN` since the last `absorb_wakes`.
    pub fn is_woken(&self) -> bool {
        self.has(WOKEN)
    }

    /// Forgets the wakes so far. The runner calls this before it polls the wait.
    #[inline(always)]
    pub fn absorb_wakes(&self) {
        if self.has(PARKED | WOKEN | INSPECTED) && self.unset(PARKED | WOKEN) & INSPECTED != 0 {
            self.wait_for_inspector();
        }
    }

    /// Clears `PARKED` of a claimed coroutine, so that no dump starts, and waits for a dump that is in
    /// progress. `WOKEN` stays as it is.
    #[inline(always)]
    pub(super) fn leave_parking(&self) {
        if self.has(PARKED | INSPECTED) && self.unset(PARKED) & INSPECTED != 0 {
            self.wait_for_inspector();
        }
    }

    #[cold]
    fn wait_for_inspector(&self) {
        while self.has(INSPECTED) {
            yield_thread();
        }
    }

    /// Runs `read`, which must not unwind, if the coroutine is parked. The coroutine cannot run meanwhile.
    pub(super) fn inspect<R>(&self, read: impl FnOnce() -> R) -> Option<R> {
        let lock = |state| (state & (PARKED | INSPECTED) == PARKED).then_some(state | INSPECTED);
        while let state = self.update(lock)
            && lock(state).is_none()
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

    /// Gives up the right to run. Returns false, and keeps the right, if a wake has come.
    #[inline(always)]
    pub(super) fn park(&self) -> bool {
        self.set(PARKED) & WOKEN == 0
    }

    /// Returns whether the caller now holds the right to run.
    #[inline(always)]
    pub(super) fn wake(&self) -> bool {
        self.set(WOKEN) & (PARKED | WOKEN) == PARKED
    }

    /// As `wake`, but does not set `WOKEN` on a parked coroutine, so its runner need not clear the flag.
    #[inline(always)]
    pub(super) fn unpark(&self) -> bool {
        let is_free = |state| state & (PARKED | WOKEN) == PARKED;
        is_free(self.update(|state| match is_free(state) {
            true => Some(state & !PARKED),
            false => Some(state | WOKEN),
        }))
    }
}
