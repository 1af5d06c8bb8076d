//! The list of a coroutine's suspended frames, and the resume loop.

#![allow(unsafe_code)]

use core::cell::Cell;
use core::panic::Location;
use core::ptr::{self, NonNull};

use crate::Failure;
use crate::report::abort;
use crate::trace::{StackFrame, TraceEntry};

/// The start of every frame. A root has only the first two fields.
#[repr(C)]
pub(crate) struct Header {
    pub vtable: &'static FrameVTable,
    /// The distance in bytes from the header to the place for the callee's result.
    pub result: u32,
    /// The state in which the frame continues.
    pub label: u16,
    /// One more than the position whose tag is raised for a result that has yet to come, or zero.
    /// Its highest bit is `KNOWN_SEND`.
    pub awaited: u16,
    /// The call at which the frame is suspended.
    pub site: &'static Location<'static>,
    /// The caller's frame.
    pub parent: *mut Header,
}

/// This frame and its callers hold only what is `Send`. The frame's next suspension clears it.
const KNOWN_SEND: u16 = 1 << 15;

impl Header {
    /// The header of a frame that the runtime makes by hand, with its callee's result at `result`.
    #[inline(always)]
    pub fn new(
        vtable: &'static FrameVTable,
        result: usize,
        site: &'static Location<'static>,
    ) -> Self {
        Self {
            vtable,
            result: result as u32,
            label: 0,
            awaited: 0,
            site,
            parent: ptr::null_mut(),
        }
    }

    /// The position whose tag is raised for a result that has yet to come.
    #[inline(always)]
    pub fn awaited_position(&self) -> Option<usize> {
        usize::from(self.awaited & !KNOWN_SEND).checked_sub(1)
    }

    fn describe(&self) -> Option<StackFrame> {
        let (type_name, location) = (self.vtable.name?, self.site);
        Some(StackFrame {
            type_name,
            location,
        })
    }

    /// Where `frame` keeps the result of the call at which it is suspended.
    ///
    /// # Safety
    ///
    /// `frame` is suspended on a stack.
    #[inline(always)]
    pub unsafe fn result_place(frame: *mut Self) -> *mut u8 {
        // SAFETY: `result` is an offset within the frame.
        unsafe { frame.byte_add((*frame).result as usize).cast() }
    }
}

/// The operations of one kind of frame. Each is called only on the stack's top frame.
///
/// `resume` and `catch` return true if the frame finished and left its result with its caller, now
/// the top. They return false to stop the loop: the frame suspended again, or it is the root. A
/// frame that finishes takes itself off the stack. One that unwinds is discarded by the loop.
pub(crate) struct FrameVTable {
    /// Continues the frame, whose callee's result is in place.
    pub resume: unsafe fn(*mut Header, NonNull<Stack>) -> bool,
    /// Continues the frame with its callee's failure. A root frame always has a `catch`.
    pub catch: Option<Catch>,
    /// Drops the frame's locals, frees it and takes it off the stack, even if a destructor panics.
    pub discard: unsafe fn(*mut Header, NonNull<Stack>),
    /// Whether all that the suspended frame holds is `Send`. It may be called on any frame, and on
    /// any thread.
    pub is_send: unsafe fn(*const Header) -> bool,
    /// The type name of the frame's code, which holds the path of its function. A frame that stands
    /// for no function has none, and is left out of traces.
    pub name: Option<fn() -> &'static str>,
    /// Data for functions that several vtables share. For the frame of a switch, it points to the `Shape`.
    pub data: *const (),
}

type Catch = unsafe fn(*mut Header, NonNull<Stack>, Failure) -> bool;

/// The frames of one coroutine. It does not move while it runs.
///
/// Say the resumed frame `a` calls `b`, which calls `c`, which suspends in a primitive:
///
/// | Event | Writes | `hole` then points to |
/// |---|---|---|
/// | The primitive calls `begin_suspension` | | `top` |
/// | `link(c)` | `top = c` | `c.parent` |
/// | `link(b)` | `c.parent = b` | `b.parent` |
/// | `relink_top(a)` | `b.parent = a` | Nothing |
pub(crate) struct Stack {
    top: Cell<*mut Header>,
    /// While a suspension travels outwards, the link that the next frame fills. Null while the
    /// coroutine runs.
    hole: Cell<*mut *mut Header>,
}

impl Stack {
    pub const fn new() -> Self {
        Self {
            top: Cell::new(ptr::null_mut()),
            hole: Cell::new(ptr::null_mut()),
        }
    }

    /// The innermost suspended frame.
    #[inline(always)]
    pub fn top(&self) -> *mut Header {
        self.top.get()
    }

    #[inline(always)]
    pub fn set_top(&self, frame: *mut Header) {
        self.top.set(frame);
    }

    #[inline(always)]
    pub(super) fn begin_suspension(&self) {
        self.check_nothing_is_abandoned();
        self.hole.set(self.top.as_ptr());
    }

    /// Runs destructors for a frame that unwinds. A destructor may hold the hidden parameter of the call that
    /// panicked. If it suspends with that parameter, the program aborts.
    pub fn without_suspending(&self, clean_up: impl FnOnce()) {
        self.check_nothing_is_abandoned();
        self.hole.set(ptr::dangling_mut());
        clean_up();
        self.hole.set(ptr::null_mut());
    }

    /// Makes a frame that has not been on the stack the caller of those linked so far.
    ///
    /// # Safety
    ///
    /// A callee has just returned the sentinel, and `frame` is valid until it is taken off.
    #[inline(always)]
    pub unsafe fn link(&self, frame: *mut Header) {
        // SAFETY: the sentinel means that `hole` points into this stack or a live frame.
        unsafe {
            self.hole.get().write(frame);
            self.hole.set(&raw mut (*frame).parent);
        }
    }

    /// Ends a suspension at a frame whose own callers are linked already.
    ///
    /// # Safety
    ///
    /// As for [`link`](Self::link).
    #[inline(always)]
    pub unsafe fn relink(&self, frame: *mut Header) {
        // SAFETY: as in `link`.
        unsafe { self.hole.replace(ptr::null_mut()).write(frame) };
    }

    /// As [`relink`](Self::relink), for the frame that was the top when the suspension began.
    ///
    /// # Safety
    ///
    /// As for [`link`](Self::link).
    #[inline(always)]
    pub unsafe fn relink_top(&self, frame: *mut Header) {
        let hole = self.hole.replace(ptr::null_mut());
        // Storing the same top again would make the next resume wait for that store.
        if hole != self.top.as_ptr() {
            // SAFETY: as in `link`.
            unsafe { hole.write(frame) };
        }
    }

    /// Records in a frame where it is suspended.
    ///
    /// # Safety
    ///
    /// `frame` is running on this stack.
    #[inline(always)]
    pub unsafe fn mark(
        &self,
        frame: *mut Header,
        label: u16,
        result: u32,
        awaited: u16,
        site: &'static Location<'static>,
    ) {
        // Putting the hole back tells the optimiser that these stores have not changed it.
        let hole = self.hole.get();
        // SAFETY: only the running frame's own code touches its header.
        unsafe {
            (*frame).label = label;
            (*frame).awaited = awaited;
            (*frame).result = result;
            (&raw mut (*frame).site).write(site);
        }
        self.hole.set(hole);
    }

    /// The suspended frames above `bottom`, innermost first.
    ///
    /// # Safety
    ///
    /// `bottom` is on the stack, which is suspended and does not change while the result is in use.
    pub unsafe fn frames(&self, bottom: *mut Header) -> impl Iterator<Item = StackFrame> + use<> {
        let mut cursor = self.top();
        core::iter::from_fn(move || {
            // SAFETY: the links lead to `bottom`.
            let header = (cursor != bottom).then(|| unsafe { &*cursor })?;
            cursor = header.parent;
            Some(header.describe())
        })
        .flatten()
    }

    /// Finds the innermost frame above `bottom` that holds something which is not `Send`, and gives its
    /// function or else that of a caller. The search skips the frames that have not run since a search last
    /// succeeded, so asking at each suspension takes constant time on average.
    ///
    /// # Safety
    ///
    /// As for [`frames`](Self::frames), and nobody else uses the stack meanwhile.
    #[inline]
    pub unsafe fn check_send(&self, bottom: *mut Header) -> Result<(), Option<StackFrame>> {
        // SAFETY: the links lead to `bottom`, and each table is that of its frame.
        unsafe {
            let mut unknown_end = self.top();
            while unknown_end != bottom && (*unknown_end).awaited & KNOWN_SEND == 0 {
                if !((*unknown_end).vtable.is_send)(unknown_end) {
                    let mut frame = unknown_end;
                    while frame != bottom && (*frame).vtable.name.is_none() {
                        frame = (*frame).parent;
                    }
                    return Err((frame != bottom).then(|| (*frame).describe()).flatten());
                }
                unknown_end = (*unknown_end).parent;
            }
            let mut frame = self.top();
            while frame != unknown_end {
                (*frame).awaited |= KNOWN_SEND;
                frame = (*frame).parent;
            }
        }
        Ok(())
    }

    /// Whether, while a frame runs, a callee has suspended but its sentinel was thrown away.
    #[inline(always)]
    pub fn has_abandoned_call(&self) -> bool {
        !self.hole.get().is_null()
    }

    /// Aborts if a callee has suspended but its sentinel was thrown away. Unwinding any further
    /// would free what that callee borrows.
    #[inline(always)]
    pub fn check_nothing_is_abandoned(&self) {
        if self.has_abandoned_call() {
            abort("a panic unwound past a call that had suspended");
        }
    }

    /// Leaves `value` with the top frame, as the result of the call at which it is suspended.
    ///
    /// # Safety
    ///
    /// That call returns a `T`, and the next operation on the stack is a resume without a failure.
    #[inline(always)]
    pub unsafe fn deliver<T>(&self, value: T) {
        // SAFETY: the place was made for this call's result.
        unsafe { Header::result_place(self.top()).cast::<T>().write(value) };
    }

    /// Enters the innermost frame, and passes each result or failure to the caller's frame until
    /// one suspends or the root is reached.
    ///
    /// # Safety
    ///
    /// The stack is suspended, belongs to this thread and ends in a root that does not unwind.
    /// Without a failure, the top frame's result has been delivered.
    #[inline(always)]
    pub unsafe fn resume(this: NonNull<Self>, failure: Option<Failure>) {
        // SAFETY: a frame that unwinds is taken off the stack, so it stays well-formed.
        unsafe {
            // `or_else` would stay a call in a build without LTO.
            let result = match failure {
                Some(failure) => Err(failure),
                None => Failure::catch(|| Self::resume_frames(this)),
            };
            if let Err(failure) = result {
                Self::resume_failing(this, failure);
            }
        }
    }

    /// Enters frames for as long as they finish.
    #[inline(always)]
    unsafe fn resume_frames(this: NonNull<Self>) {
        /// Discards the frame if it unwinds. With the guard here, a frame's own code needs none.
        struct Entered(*mut Header, NonNull<Stack>);
        impl Drop for Entered {
            #[inline(always)]
            fn drop(&mut self) {
                // SAFETY: the stack was running that frame.
                unsafe { Stack::discard_unwound(self.1, self.0) }
            }
        }

        // SAFETY: the top frame has its callee's result: at first by the contract of `resume`, and later from
        // the frame that has just finished.
        unsafe {
            loop {
                let entered = Entered(this.as_ref().top(), this);
                let finished = ((*entered.0).vtable.resume)(entered.0, this);
                core::mem::forget(entered);
                if !finished {
                    return;
                }
            }
        }
    }

    #[cold]
    #[inline(never)]
    unsafe fn discard_unwound(this: NonNull<Self>, frame: *mut Header) {
        // SAFETY: the stack is running, and a frame that is still its top is alive.
        unsafe {
            this.as_ref().without_suspending(|| {
                if this.as_ref().top() == frame {
                    // The frame was entered, so it has its callee's result, and `discard` must not lower that
                    // tag.
                    (*frame).awaited = 0;
                    ((*frame).vtable.discard)(frame, this);
                }
            });
        }
    }

    #[cold]
    #[inline(never)]
    unsafe fn resume_failing(this: NonNull<Self>, mut failure: Failure) {
        // SAFETY: as in `resume`.
        while let Err(panic) = Failure::catch(|| unsafe {
            if Self::fail(this, failure) {
                Self::resume_frames(this);
            }
        }) {
            failure = panic;
        }
    }

    /// Drops frames up to the first that catches, and hands `failure` to the catching frame.
    #[cold]
    unsafe fn fail(this: NonNull<Self>, failure: Failure) -> bool {
        struct DiscardOnDrop(NonNull<Stack>);
        impl Drop for DiscardOnDrop {
            fn drop(&mut self) {
                // SAFETY: the stack is suspended and has a root, as `resume` requires.
                unsafe {
                    while let top = self.0.as_ref().top()
                        && (*top).vtable.catch.is_none()
                    {
                        ((*top).vtable.discard)(top, self.0);
                    }
                }
            }
        }

        if failure.is_panic() {
            // SAFETY: the stack is suspended, and ends in a root that catches.
            unsafe {
                let mut catcher = this.as_ref().top();
                while (*catcher).vtable.catch.is_none() {
                    catcher = (*catcher).parent;
                }
                failure.extend_trace(this.as_ref().frames(catcher).map(TraceEntry::Frame));
            }
        }
        #[cfg(all(feature = "std", panic = "unwind"))]
        if failure.is_panic() {
            // These frames were not on the native stack that unwound. Their destructors have to
            // see `thread::panicking()` all the same, or mutexes would not be poisoned.
            let _ = crate::unwind::catch(move || {
                let _frames = DiscardOnDrop(this);
                crate::unwind::resume_unwind(alloc::boxed::Box::new(()))
            });
        }
        drop(DiscardOnDrop(this));
        // SAFETY: discarding stopped at a live frame that catches.
        unsafe {
            let top = this.as_ref().top();
            (*top).vtable.catch.unwrap_unchecked()(top, this, failure)
        }
    }
}
