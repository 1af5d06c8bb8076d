//! Synchronisation primitives: those of the platform, or loom's models of them.

#[cfg(not(suspend_loom))]
pub use core::sync::atomic;
#[cfg(suspend_loom)]
pub use loom::sync::atomic;

#[cfg(suspend_loom)]
use loom as platform;
#[cfg(all(feature = "std", not(suspend_loom)))]
use std as platform;

#[cfg(feature = "std")]
pub use platform::{sync::MutexGuard, thread};
#[cfg(not(feature = "std"))]
pub use {BriefGuard as MutexGuard, BriefLock as Mutex};
#[cfg(suspend_loom)]
pub use {Mutex as BriefLock, MutexGuard as BriefGuard};

/// A mutex without poisoning. No user code runs while one is held.
#[cfg(feature = "std")]
#[derive(Debug, Default)]
pub struct Mutex<T>(platform::sync::Mutex<T>);

#[cfg(feature = "std")]
impl<T> Mutex<T> {
    #[inline]
    pub fn new(value: T) -> Self {
        Self(platform::sync::Mutex::new(value))
    }

    #[inline]
    pub fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap_or_else(|poison| poison.into_inner())
    }
}

/// A lock for a bounded number of instructions. It takes one byte, and one atomic operation where a
/// mutex takes two.
#[cfg(not(suspend_loom))]
#[derive(Default)]
pub struct BriefLock<T>(spin::mutex::SpinMutex<T>);
#[cfg(not(suspend_loom))]
pub type BriefGuard<'a, T> = spin::mutex::SpinMutexGuard<'a, T>;

#[cfg(not(suspend_loom))]
impl<T> BriefLock<T> {
    #[inline]
    pub fn new(value: T) -> Self {
        Self(spin::mutex::SpinMutex::new(value))
    }

    #[inline]
    pub fn lock(&self) -> BriefGuard<'_, T> {
        self.0.try_lock().unwrap_or_else(|| self.lock_contended())
    }

    /// Spins with exponential backoff, so that the holder keeps the cache line. It yields the thread only
    /// when the holder seems not to be running, since on a busy machine a yield gives away milliseconds.
    #[cold]
    fn lock_contended(&self) -> BriefGuard<'_, T> {
        const MOST_SPINS: u32 = 512;
        let mut spins = 4;
        loop {
            if spins <= MOST_SPINS {
                (0..spins).for_each(|_| core::hint::spin_loop());
                spins *= 2;
            } else {
                yield_thread();
            }
            if !self.0.is_locked()
                && let Some(guard) = self.0.try_lock()
            {
                return guard;
            }
        }
    }
}

pub(crate) fn yield_thread() {
    #[cfg(feature = "std")]
    thread::yield_now();
    core::hint::spin_loop();
}

/// Stands for cells that one thread at a time may use. Under loom it checks that each use happens
/// after the last, and otherwise it is nothing.
#[derive(Default)]
pub struct Exclusive(#[cfg(suspend_loom)] loom::cell::UnsafeCell<()>);

impl Exclusive {
    #[inline(always)]
    pub fn access(&self) {
        #[cfg(suspend_loom)]
        self.0.with_mut(|_| ());
    }
}
