//! Counted references to a coroutine, and the wakers that they are.

use std::ops::Deref;
use std::ptr::NonNull;

use super::{Coroutine, CoroutineId, Resumption};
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

    pub fn id(&self) -> CoroutineId {
        CoroutineId(self.0.addr().get())
    }

    #[cfg(feature = "jobs")]
    pub fn count(&self) -> u32 {
        self.references.load(Ordering::Acquire)
    }

    /// The context as user code sees it.
    #[inline]
    pub fn full_context(&self) -> CoroutineContext {
        // SAFETY: the kind was made for this coroutine's role.
        unsafe { (self.kind().context)(self) }
    }

    /// The logical stack, innermost first, if the coroutine is parked.
    #[cfg(feature = "jobs")]
    pub fn frames_if_parked(&self) -> Option<Vec<crate::trace::StackFrame>> {
        // SAFETY: nobody runs it meanwhile, and parking published the headers.
        self.state
            .inspect(|| unsafe { self.stack.frames(self.root.get()) }.collect())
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
    #[cfg(feature = "jobs")]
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
        let free = self.kind().free;
        if self.references.load(Ordering::Relaxed) == 1
            || self.references.fetch_sub(1, Ordering::Release) == 1
        {
            atomic::fence(Ordering::Acquire);
            // SAFETY: this was the last reference, so the coroutine has ended.
            unsafe { free(self.0) };
        }
    }
}

#[cfg(feature = "jobs")]
mod waker {
    use std::mem::ManuallyDrop;
    use std::task::{RawWaker, RawWakerVTable, Waker};

    use super::*;
    use crate::coroutine::Current;

    /// # Safety
    ///
    /// `data` is that of a waker with this module's table.
    unsafe fn reference(data: *const ()) -> ManuallyDrop<CoroutineRef> {
        // SAFETY: such a waker is a reference.
        ManuallyDrop::new(CoroutineRef(unsafe {
            NonNull::new_unchecked(data.cast_mut().cast())
        }))
    }

    static VTABLE: RawWakerVTable = RawWakerVTable::new(
        |data| {
            // SAFETY: `Waker` passes its own data, here and below.
            std::mem::forget(CoroutineRef::clone(&*unsafe { reference(data) }));
            RawWaker::new(data, &VTABLE)
        },
        // SAFETY: as above.
        |data| ManuallyDrop::into_inner(unsafe { reference(data) }).wake(),
        // SAFETY: as above.
        |data| unsafe { reference(data) }.wake(),
        // SAFETY: as above.
        |data| drop(ManuallyDrop::into_inner(unsafe { reference(data) })),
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
