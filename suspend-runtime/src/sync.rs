//! The synchronisation primitives of the runtime: those of `std`, or loom's models of them.

#[cfg(suspend_loom)]
use loom as platform;
#[cfg(not(suspend_loom))]
use std as platform;

pub(crate) use platform::sync::MutexGuard;
pub(crate) use platform::sync::atomic::{
    self, AtomicBool, AtomicU16, AtomicU32, AtomicUsize, Ordering,
};
#[cfg(feature = "jobs")]
pub(crate) use platform::thread;

/// A mutex without poisoning. The runtime calls no user code while it holds one.
#[derive(Debug, Default)]
pub(crate) struct Mutex<T>(platform::sync::Mutex<T>);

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

/// A lock for a few instructions at a time. It takes one byte, and one atomic operation where a
/// mutex takes two.
#[cfg(not(suspend_loom))]
pub(crate) struct BriefLock<T>(spin::mutex::SpinMutex<T>);
#[cfg(not(suspend_loom))]
pub(crate) type BriefGuard<'a, T> = spin::mutex::SpinMutexGuard<'a, T>;
#[cfg(suspend_loom)]
pub(crate) use self::{Mutex as BriefLock, MutexGuard as BriefGuard};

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

    /// Spins for ever longer, which leaves the holder its cache line. It yields only when the holder
    /// seems not to be running, since on a busy machine a yield gives away milliseconds.
    #[cold]
    fn lock_contended(&self) -> BriefGuard<'_, T> {
        const MOST_SPINS: u32 = 512;
        let mut spins = 4;
        loop {
            if spins <= MOST_SPINS {
                (0..spins).for_each(|_| std::hint::spin_loop());
                spins *= 2;
            } else {
                std::thread::yield_now();
            }
            if !self.0.is_locked()
                && let Some(guard) = self.0.try_lock()
            {
                return guard;
            }
        }
    }
}

/// `thread_local!` for constant initialisers, with a value for each of loom's threads too.
macro_rules! per_thread {
    ($($(#[$attribute:meta])* static $name:ident: $type:ty = $value:expr;)*) => {
        #[cfg(not(suspend_loom))]
        std::thread_local!($($(#[$attribute])* static $name: $type = const { $value };)*);
        #[cfg(suspend_loom)]
        loom::thread_local!($($(#[$attribute])* static $name: $type = $value;)*);
    };
}
pub(crate) use per_thread;
