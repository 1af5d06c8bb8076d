//! Counted references to a coroutine, and the wakers that they are.

use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::ptr::{self, NonNull};

use super::{Coroutine, Resumption};
use crate::CoroutineContext;
use crate::sync::{Ordering, atomic};

/// Keeps a coroutine's context, state and role alive. Its frames and body go when it ends.
#[derive(PartialEq, Eq, Hash)]
pub(crate) struct CoroutineRef(NonNull<Coroutine>);

// SAFETY: what a reference reaches is constant or atomic, and a role may be dropped anywhere.
unsafe impl Send for CoroutineRef {}
// SAFETY: as above.
unsafe impl Sync for CoroutineRef {}

impl CoroutineRef {
    /// # Safety
    ///
    /// The caller owns a count and gives it up, or never drops the result.
    #[inline(always)]
    pub unsafe fn from_raw(coroutine: NonNull<Coroutine>) -> Self {
        Self(coroutine)
    }

    #[inline(always)]
    pub fn as_ptr(&self) -> NonNull<Coroutine> {
        self.0
    }

    #[cfg(feature = "jobs")]
    pub fn count(&self) -> u32 {
        self.references.load(Ordering::Acquire)
    }

    /// A clone for the length of a wait.
    #[inline(always)]
    pub fn lease(&self) -> Lease {
        match self.home.is_here() && self.has_spare_count.replace(false) {
            true => Self(self.0).into(),
            false => self.clone().into(),
        }
    }

    /// Called at home by a coroutine that ends. From then on no thread keeps a count back.
    #[inline(always)]
    pub(super) fn leave_home(&self) {
        self.home.set(ptr::null());
        if self.has_spare_count.get() {
            drop(Self(self.0));
        }
    }

    /// The context as user code sees it.
    #[inline]
    pub fn full_context(&self) -> CoroutineContext {
        // SAFETY: the kind was made for this coroutine's role.
        unsafe { (self.kind.context)(self) }
    }

    /// The logical stack, innermost first, if the coroutine is parked.
    #[cfg(feature = "jobs")]
    pub fn frames_if_parked(&self) -> Option<Vec<crate::trace::StackFrame>> {
        // SAFETY: nobody runs it meanwhile, and parking published the headers.
        self.state
            .inspect(|| unsafe { self.stack.frames(Coroutine::root(self.0)) }.collect())
    }

    /// Marks the coroutine as woken, and takes the right to run it if it is parked.
    #[inline]
    pub fn claim(&self) -> Option<Resumption> {
        // SAFETY: `wake` returns true once for each time that the coroutine parked.
        self.state
            .wake()
            .then(|| unsafe { Resumption::new(self.0) })
    }

    /// As `claim`, and cheaper, but a parked coroutine does not count as woken afterwards.
    #[inline]
    pub fn unpark(&self) -> Option<Resumption> {
        // SAFETY: as in `claim`.
        (self.state.unpark()).then(|| unsafe { Resumption::new(self.0) })
    }

    /// Has the coroutine look at its gate again. It never unwinds.
    #[inline]
    #[cfg(feature = "jobs")]
    pub fn wake(&self) {
        if let Some(resumption) = self.unpark() {
            crate::failure::contain(|| resumption.dispatch());
        }
    }
}

impl Deref for CoroutineRef {
    type Target = Coroutine;

    #[inline(always)]
    fn deref(&self) -> &Coroutine {
        // SAFETY: the count keeps it alive.
        unsafe { self.0.as_ref() }
    }
}

impl Clone for CoroutineRef {
    #[inline]
    fn clone(&self) -> Self {
        // Leaked clones must not wrap the count around.
        if self.references.fetch_add(1, Ordering::Relaxed) > u32::MAX / 2 {
            std::process::abort();
        }
        Self(self.0)
    }
}

impl Drop for CoroutineRef {
    #[inline]
    fn drop(&mut self) {
        let free = self.kind.free;
        if self.references.load(Ordering::Relaxed) == 1
            || self.references.fetch_sub(1, Ordering::Release) == 1
        {
            atomic::fence(Ordering::Acquire);
            // SAFETY: this was the last reference, so the coroutine has ended.
            unsafe { free(self.0) };
        }
    }
}

/// A reference that a coroutine gives out whenever it waits. If that is dropped on the coroutine's
/// own thread, the count is kept for the next one, and neither takes an atomic operation.
pub(crate) struct Lease(ManuallyDrop<CoroutineRef>);

impl From<CoroutineRef> for Lease {
    #[inline(always)]
    fn from(coroutine: CoroutineRef) -> Self {
        Self(ManuallyDrop::new(coroutine))
    }
}

impl Deref for Lease {
    type Target = CoroutineRef;

    #[inline(always)]
    fn deref(&self) -> &CoroutineRef {
        &self.0
    }
}

impl Drop for Lease {
    #[inline]
    fn drop(&mut self) {
        if !self.home.is_here() || self.has_spare_count.replace(true) {
            // SAFETY: the field is not used again.
            unsafe { ManuallyDrop::drop(&mut self.0) };
        }
    }
}

#[cfg(feature = "jobs")]
mod waker {
    use std::task::{RawWaker, RawWakerVTable, Waker};

    use super::*;
    use crate::coroutine::Current;

    /// # Safety
    ///
    /// `data` is that of a waker with this module's table.
    unsafe fn lease(data: *const ()) -> ManuallyDrop<Lease> {
        // SAFETY: such a waker is a reference.
        let coroutine = unsafe { NonNull::new_unchecked(data.cast_mut().cast()) };
        ManuallyDrop::new(CoroutineRef(coroutine).into())
    }

    static VTABLE: RawWakerVTable = RawWakerVTable::new(
        |data| {
            // SAFETY: `Waker` passes its own data, here and below.
            std::mem::forget(unsafe { lease(data) }.lease());
            RawWaker::new(data, &VTABLE)
        },
        // SAFETY: as above.
        |data| ManuallyDrop::into_inner(unsafe { lease(data) }).wake(),
        // SAFETY: as above.
        |data| unsafe { lease(data) }.wake(),
        // SAFETY: as above.
        |data| drop(ManuallyDrop::into_inner(unsafe { lease(data) })),
    );

    impl<'a> Current<'a> {
        /// A waker that costs nothing until it is cloned.
        #[inline(always)]
        pub fn waker(self) -> impl Deref<Target = Waker> + 'a {
            // SAFETY: the table is thread-safe, and this waker is never dropped.
            ManuallyDrop::new(unsafe { Waker::new(self.0.as_ptr().cast(), &VTABLE) })
        }
    }
}
