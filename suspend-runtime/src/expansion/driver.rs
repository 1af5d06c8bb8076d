//! Runs the arms of a switch: first as a call, then from the resume loop.
//!
//! Nothing here depends on a function's types, so a debug build shares it among all. An optimised
//! build inlines it into each function, where the shape and the switch are constants.

use std::mem;
use std::ptr::{self, NonNull};

use super::exit::Step;
use crate::frame::pool::Block;
use crate::frame::{FrameVTable, Header, Stack};

/// Runs one arm of a frame's switch. The last argument is the place for the function's result.
pub type Switch = unsafe fn(Step, *mut Header, NonNull<Stack>, *mut u8) -> Step;

/// What the driver knows of one function's frames.
pub struct Shape {
    pub vtable: FrameVTable,
    pub block: Block,
    pub size: usize,
    /// Nothing points into the frame when it suspends, so it starts on the native stack.
    pub movable: bool,
    /// Drops the live slots, if any has a destructor. Doing so again, after a destructor panicked,
    /// drops the rest.
    pub clean_up: Option<unsafe fn(*mut Header, NonNull<Stack>)>,
    /// The offset and the number of the flags.
    pub flags: (usize, usize),
}

/// Checks, if a frame unwinds, that it leaves no suspended callee behind.
struct Watch(NonNull<Stack>);

impl Drop for Watch {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the stack is running.
        unsafe { self.0.as_ref().check_nothing_is_abandoned() };
    }
}

/// Drops the slots of a frame that unwinds, and releases it. It is `LINKED` if it is on the stack.
struct Unwind<const LINKED: bool>(&'static Shape, *mut Header, NonNull<Stack>);

impl<const LINKED: bool> Drop for Unwind<LINKED> {
    /// It passes its fields by value, so that the guard needs no place in memory.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn drop(&mut self) {
        // SAFETY: the stack is running this frame, which is never entered again.
        unsafe { unwind::<LINKED>(self.0, self.1, self.2) }
    }
}

#[cold]
#[inline(never)]
unsafe fn unwind<const LINKED: bool>(shape: &Shape, frame: *mut Header, stack: NonNull<Stack>) {
    // SAFETY: the caller's contract is that of `dispose`.
    unsafe { (stack.as_ref()).without_suspending(|| dispose::<LINKED>(shape, frame, stack)) }
}

/// Drops the live slots of a frame that is never entered again, and releases it.
#[inline]
unsafe fn dispose<const LINKED: bool>(shape: &Shape, frame: *mut Header, stack: NonNull<Stack>) {
    // SAFETY: the frame has this shape, and is running or is the top one.
    unsafe {
        if let Some(clean_up) = shape.clean_up {
            clean_up(frame, stack);
        }
        release::<LINKED>(shape, frame, stack);
    }
}

/// Takes a frame whose slots are gone off the stack, and frees it.
#[cfg_attr(not(debug_assertions), inline(always))]
unsafe fn release<const LINKED: bool>(shape: &Shape, frame: *mut Header, stack: NonNull<Stack>) {
    // SAFETY: a linked frame is the top one. It is from the pool, as is any that cannot move.
    unsafe {
        if LINKED {
            stack.as_ref().set_top((*frame).parent);
        }
        if LINKED || !shape.movable {
            shape.block.free(frame.cast());
        }
    }
}

/// Runs arms until the function suspends, or has finished and left its result in `value`. `guard`
/// is dropped only if an arm unwinds.
#[cfg_attr(not(debug_assertions), inline(always))]
unsafe fn run<const LABELS: u32, Guard>(
    guard: Guard,
    switch: Switch,
    frame: *mut Header,
    stack: NonNull<Stack>,
    mut step: Step,
    value: *mut u8,
) -> Step {
    // SAFETY: each label is one that the switch gave, and only this call runs the frame.
    unsafe {
        // With each label a constant, the optimiser turns a `goto` into a plain jump.
        macro_rules! unrolled {
            ($($label:literal)*) => {
                if const { !cfg!(debug_assertions) && LABELS as usize <= [$($label),*].len() } {
                    while step.0 < LABELS {
                        $(if const { $label < LABELS } && step.0 == $label {
                            step = switch(Step($label), frame, stack, value);
                        })*
                    }
                } else {
                    while step.0 < LABELS {
                        step = switch(step, frame, stack, value);
                    }
                }
            };
        }
        unrolled!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23);
        if step == Step::CLEAN_UP {
            step = switch(Step::CLEAN_UP, frame, stack, value);
        }
    }
    mem::forget(guard);
    step
}

/// Whether a suspended frame has nothing left to do or to drop, and can leave its callee in its
/// place.
#[cfg_attr(not(debug_assertions), inline(always))]
unsafe fn is_spent(shape: &Shape, frame: *mut Header, step: Step) -> bool {
    let (offset, count) = shape.flags;
    // SAFETY: the flags are initialised `bool`s.
    let is_live = |index| unsafe { frame.cast::<bool>().add(offset + index).read() };
    shape.movable
        && step == Step::SUSPENDED_IN_TAIL
        && (shape.clean_up.is_none() || !(0..count).any(is_live))
}

/// Starts a frame, which is `PLAIN` if it is movable and has nothing to drop. Returns whether it
/// has finished, and left its result in `value`.
///
/// # Safety
///
/// `stack` is running, and `frame` is an initialised frame of this shape and switch, on the native
/// stack if it is movable and else from the pool.
#[cfg_attr(not(debug_assertions), inline(always))]
pub unsafe fn call<const LABELS: u32, const PLAIN: bool>(
    shape: &'static Shape,
    switch: Switch,
    frame: *mut Header,
    stack: NonNull<Stack>,
    value: *mut u8,
) -> bool {
    // SAFETY: the caller's contract. A suspension means that a callee has returned the sentinel.
    unsafe {
        // A frame that nothing takes the address of can stay in registers.
        let step = if const { PLAIN } {
            run::<LABELS, _>(Watch(stack), switch, frame, stack, Step(0), value)
        } else {
            run::<LABELS, _>(
                Unwind::<false>(shape, frame, stack),
                switch,
                frame,
                stack,
                Step(0),
                value,
            )
        };
        if step == Step::FINISHED {
            release::<false>(shape, frame, stack);
            return true;
        }
        std::hint::cold_path();
        if !is_spent(shape, frame, step) {
            let mut kept = frame;
            if shape.movable {
                kept = shape.block.allocate().cast();
                ptr::copy_nonoverlapping(frame.cast::<u8>(), kept.cast(), shape.size);
            }
            (&raw mut (*kept).vtable).write(&shape.vtable);
            stack.as_ref().link(kept);
        }
    }
    false
}

/// Implements [`FrameVTable::resume`]. If an arm unwinds, the resume loop discards the frame.
#[cfg_attr(not(debug_assertions), inline(always))]
pub unsafe fn resume<const LABELS: u32>(
    shape: &'static Shape,
    switch: Switch,
    frame: *mut Header,
    stack: NonNull<Stack>,
) -> bool {
    // SAFETY: this is the top frame, with its callee's result in place. Its caller's frame keeps a
    // place for its own, which nothing else uses until this one has finished.
    unsafe {
        let value = Header::result_place((*frame).parent);
        let label = (*frame).label;
        // The first arm is never returned to.
        std::hint::assert_unchecked(0 < label && label < LABELS);
        let step = run::<LABELS, _>((), switch, frame, stack, Step(label), value);
        if step == Step::FINISHED {
            release::<true>(shape, frame, stack);
            return true;
        }
        let stack = stack.as_ref();
        if is_spent(shape, frame, step) {
            stack.relink((*frame).parent);
            shape.block.free(frame.cast());
        } else {
            stack.relink_top(frame);
        }
    }
    false
}

/// Implements [`FrameVTable::discard`].
pub unsafe fn discard(shape: &'static Shape, frame: *mut Header, stack: NonNull<Stack>) {
    let guard = Unwind::<true>(shape, frame, stack);
    // SAFETY: this is the top frame, and it is not entered again.
    unsafe { dispose::<true>(shape, frame, stack) };
    mem::forget(guard);
}
