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
pub(crate) type BriefLock<T> = spin::mutex::SpinMutex<T, Patience>;
#[cfg(all(not(suspend_loom), feature = "jobs"))]
pub(crate) type BriefGuard<'a, T> = spin::mutex::SpinMutexGuard<'a, T, Patience>;
#[cfg(suspend_loom)]
pub(crate) use self::{Mutex as BriefLock, MutexGuard as BriefGuard};

/// Mostly spins, since the holder is about to finish, and sometimes yields, in case it is not running.
#[cfg(not(suspend_loom))]
pub(crate) struct Patience;

#[cfg(not(suspend_loom))]
impl spin::RelaxStrategy for Patience {
    fn relax() {
        thread_local! {
            static SPINS: std::cell::Cell<u8> = const { std::cell::Cell::new(0) };
        }
        match SPINS.replace((SPINS.get() + 1) % 64) {
            0 => std::thread::yield_now(),
            _ => std::hint::spin_loop(),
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
