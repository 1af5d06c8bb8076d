//! Two views of a coroutine: a counted reference that anyone may hold, and the view of its runner.

#![allow(unsafe_code)]

use alloc::vec::Vec;
use core::marker::PhantomData;
use core::mem::ManuallyDrop;
use core::ops::Deref;
use core::ptr::NonNull;

use super::{Coroutine, Resumption, state};
use crate::frame::Stack;
use crate::report::abort;
use crate::sync::atomic::{self, Ordering};
use crate::trace::StackFrame;
use crate::{Cont, CoroutineContext};

/// Keeps a coroutine's context, state and role alive. Its frames and body are dropped when it ends.
#[derive(PartialEq, Eq, Hash)]
pub struct CoroutineRef(NonNull<Coroutine>);

// SAFETY: what a reference reaches is constant or atomic, and a role may be dropped anywhere. A
// resumption that it claims is `Send` too.
#[cfg(feature = "std")]
unsafe impl Send for CoroutineRef {}
// SAFETY: a shared `CoroutineRef` reaches the same constant or atomic data as an owned one.
#[cfg(feature = "std")]
unsafe impl Sync for CoroutineRef {}

/// The function that keeps a coroutine on its thread. `None` stands for the coroutine's own closure.
#[derive(Clone, Copy, Debug)]
pub struct NotSendHolder(pub Option<StackFrame>);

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

    pub fn count(&self) -> u32 {
        self.references.load(Ordering::Acquire)
    }

    /// Drops this reference without an atomic operation.
    ///
    /// # Safety
    ///
    /// There is exactly one other reference, which no other thread is using.
    #[inline(always)]
    pub unsafe fn drop_one_of_two(self) {
        (ManuallyDrop::new(self).references).store(1, Ordering::Relaxed);
    }

    /// The context as user code sees it.
    #[inline]
    pub fn full_context(&self) -> CoroutineContext {
        // SAFETY: the vtable was made for this coroutine's role.
        unsafe { (self.vtable.context)(self) }
    }

    /// Runs `read`, which must not unwind, if the coroutine is parked. The coroutine cannot run meanwhile.
    pub fn inspect<R>(&self, read: impl FnOnce(Current<'_>) -> R) -> Option<R> {
        self.state.inspect(|| {
            self.cells.access();
            // SAFETY: nobody runs the coroutine meanwhile, and parking published its cells.
            read(unsafe { Current::new(self.0) })
        })
    }

    /// Marks the coroutine as woken, and takes the right to run it if it is parked.
    #[inline]
    pub fn claim(&self) -> Option<Resumption> {
        // SAFETY: `wake` returns true once for each time that the coroutine parked.
        (self.state.wake()).then(|| unsafe { Resumption::new(self.0) })
    }

    /// As `claim`, and cheaper, but a parked coroutine does not count as woken afterwards.
    #[inline]
    pub fn unpark(&self) -> Option<Resumption> {
        // SAFETY: as in `claim`.
        (self.state.unpark()).then(|| unsafe { Resumption::new(self.0) })
    }
}

impl Deref for CoroutineRef {
    type Target = Coroutine;

    #[inline(always)]
    fn deref(&self) -> &Coroutine {
        // SAFETY: this reference is counted, which keeps the coroutine alive.
        unsafe { self.0.as_ref() }
    }
}

impl Clone for CoroutineRef {
    #[inline]
    fn clone(&self) -> Self {
        // Leaked clones must not wrap the count around.
        if self.references.fetch_add(1, Ordering::Relaxed) > u32::MAX / 2 {
            abort("too many references to one coroutine");
        }
        Self(self.0)
    }
}

impl Drop for CoroutineRef {
    #[inline]
    fn drop(&mut self) {
        let free = self.vtable.free;
        // SAFETY: this reference keeps the coroutine alive. Only the counter stays borrowed after the
        // decrement, when another thread may free the coroutine.
        let references = unsafe { &(*self.0.as_ptr()).references };
        if references.load(Ordering::Relaxed) == 1
            || references.fetch_sub(1, Ordering::Release) == 1
        {
            atomic::fence(Ordering::Acquire);
            // SAFETY: this was the last reference, so the coroutine has ended.
            unsafe { free(self.0) };
        }
    }
}

/// A coroutine, as seen by the one thread that may use its stack and its cells.
#[derive(Clone, Copy)]
pub struct Current<'a>(pub(super) NonNull<Coroutine>, PhantomData<&'a Coroutine>);

impl<'a> Current<'a> {
    /// # Safety
    ///
    /// This thread holds the right to run the coroutine while the result is in use, and the pointer
    /// has the provenance of the whole allocation.
    #[inline(always)]
    pub unsafe fn new(coroutine: NonNull<Coroutine>) -> Self {
        Self(coroutine, PhantomData)
    }

    /// The coroutine that makes a call.
    #[inline(always)]
    pub fn of<X>(cont: &Cont<'a, X>) -> Self {
        // SAFETY: every stack is the first field of a coroutine, and `cont` proves that it runs on this
        // thread.
        unsafe { Self::new(cont.stack().cast()) }
    }

    #[inline(always)]
    pub(crate) fn stack(self) -> NonNull<Stack> {
        self.0.cast()
    }

    #[inline(always)]
    pub fn as_ptr(self) -> NonNull<Coroutine> {
        self.0
    }

    /// A counted reference that costs nothing until it is cloned.
    #[inline(always)]
    pub fn reference(self) -> impl Deref<Target = CoroutineRef> + 'a {
        ManuallyDrop::new(CoroutineRef(self.0))
    }

    /// The logical stack of a coroutine that is suspended, innermost first.
    pub fn frames(self) -> Vec<StackFrame> {
        // SAFETY: the frames on the stack are linked down to the root, and none runs meanwhile.
        unsafe { self.stack.frames(Coroutine::root(self.0)) }.collect()
    }

    /// Whether all that a suspended coroutine holds is `Send`: its wait, its frames and its closure.
    #[inline]
    pub fn check_send(self) -> Result<(), NotSendHolder> {
        if !self.is_wait_send() {
            return Err(NotSendHolder(self.frames().first().copied()));
        }
        // SAFETY: as in `frames`, and no other thread has a `Current`.
        unsafe { self.stack.check_send(Coroutine::root(self.0)) }.map_err(NotSendHolder)?;
        (self.vtable.is_body_send)()
            .then_some(())
            .ok_or(NotSendHolder(None))
    }

    /// Refuses, by a panic, to wait for anything inside a coroutine that is stepped by hand. Such a coroutine
    /// borrows and can be leaked, so nothing else may get a reference to it.
    #[inline(always)]
    #[track_caller]
    pub fn unrestricted(self) -> Self {
        #[cold]
        #[track_caller]
        fn refuse() -> ! {
            panic!(
                "this call could suspend, but the block of a sequence or of a stepped coroutine may \
                 suspend only in its own `yield_value` and `yield_all`, and that of `deep_recursive` \
                 only in `call` and `deep_call`"
            )
        }
        if self.state.has(state::RESTRICTED) {
            refuse();
        }
        self
    }
}

impl Deref for Current<'_> {
    type Target = Coroutine;

    #[inline(always)]
    fn deref(&self) -> &Coroutine {
        // SAFETY: a coroutine that can run is alive.
        unsafe { self.0.as_ref() }
    }
}
