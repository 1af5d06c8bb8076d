//! Runs the arms of a switch: first as a call, then from the resume loop.
//!
//! Nothing here depends on a function's types, so a debug build shares it among all. An optimised
//! build inlines it into each function, where the shape and the switch are constants.

#![allow(unsafe_code)]

use core::cell::Cell;
use core::mem::{self, MaybeUninit};
use core::panic::Location;
use core::ptr::{self, NonNull};

use super::exit::Step;
use super::layout::{Layout, Tags};
use crate::frame::pool::Block;
use crate::frame::{FrameVTable, Header, Stack};

/// Runs one arm of a frame's switch.
pub type Switch = unsafe fn(Step, &Running) -> Step;

/// The [`Shape::switch`] of an optimised switch that leaves all its slots to the driver.
pub fn no_last_arm(_: Step, _: &Running) -> Step {
    Step::FINISHED
}

/// What the driver knows of one function's frames.
pub struct Shape {
    pub block: Block,
    pub size: usize,
    /// Nothing points into the frame when it suspends, so it starts on the native stack.
    pub movable: bool,
    /// Nothing points into the frame when a slot ends, and it is small enough for registers. So
    /// values are moved before they are dropped.
    pub moves_to_drop: bool,
    /// The switch has a `_` arm, which ends the slots that their positions alone cannot.
    pub has_last_arm: bool,
    /// In an optimised build, which inlines the other arms where they run, this has only the last.
    pub switch: Switch,
    pub params: Row,
    pub locals: Row,
    /// The offset of each position.
    pub offsets: &'static [u32],
    /// The offset of the first tag.
    pub tags: usize,
    pub are_zero: unsafe fn(*const u8) -> bool,
    /// Whether the switch itself is `Send`, which holds the variables that macros name.
    pub is_switch_send: fn() -> bool,
}

/// Some positions of a frame that lie side by side.
pub struct Row {
    offset: usize,
    /// [`Layout::end`], if any of them may need dropping.
    end: Option<unsafe fn(*mut u8, *mut u8, usize, bool)>,
    is_send: fn(Tags<'_>) -> bool,
}

impl Row {
    pub const fn of<Base, L: Layout<Base>>(offset: usize) -> Self {
        let end = if L::NEEDS_DROP {
            Some(L::end as _)
        } else {
            None
        };
        Self {
            offset,
            end,
            is_send: L::is_send,
        }
    }
}

impl Shape {
    #[inline(always)]
    pub const fn needs_drop(&self) -> bool {
        !matches!((self.params.end, self.locals.end), (None, None))
    }
}

/// A frame whose switch is being run.
pub struct Running {
    pub shape: &'static Shape,
    pub header: *mut Header,
    pub stack: NonNull<Stack>,
    /// The place for the function's result.
    pub value: *mut u8,
    /// The next step, from a switch whose result has no room for it, or hides it from the optimiser.
    pub aside: Cell<Step>,
}

impl Running {
    #[inline(always)]
    fn new(
        shape: &'static Shape,
        header: *mut Header,
        stack: NonNull<Stack>,
        value: *mut u8,
    ) -> Self {
        let aside = const { Cell::new(Step::NONE) };
        Self {
            shape,
            header,
            stack,
            value,
            aside,
        }
    }

    #[inline(always)]
    pub fn slot(&self, position: usize) -> *mut u8 {
        (self.header as *mut u8).wrapping_add(self.shape.offsets[position] as usize)
    }

    #[inline(always)]
    pub fn tag(&self, position: usize) -> *mut u8 {
        (self.header as *mut u8).wrapping_add(self.shape.tags.wrapping_add(position))
    }

    /// Drops the values at position `floor` and above, last first.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn end_from(&self, floor: usize) {
        let (Shape { params, locals, .. }, frame) = (self.shape, self.header as *mut u8);
        let moves = self.shape.moves_to_drop;
        // SAFETY: the frame has this shape, and its tags say which slots are full.
        unsafe {
            if let Some(end) = locals.end {
                end(frame.wrapping_add(locals.offset), self.tag(0), floor, moves);
            }
            if let Some(end) = params.end {
                end(frame.wrapping_add(params.offset), self.tag(0), floor, moves);
            }
        }
    }

    /// Drops the live slots. Doing so again, after a destructor panicked, drops the rest.
    #[cfg_attr(not(debug_assertions), inline(always))]
    unsafe fn clean_up(&self, switch: Switch) {
        let shape = self.shape;
        // SAFETY: `switch` is that of the frame.
        unsafe {
            // The optimiser knows the tags at each exit, but a debug build would test them one by one.
            if !shape.needs_drop() || cfg!(debug_assertions) && (shape.are_zero)(self.tag(0)) {
                return;
            }
            if shape.has_last_arm {
                switch(Step::CLEAN_UP, self);
            }
        }
        self.end_from(0);
    }

    /// Records that the frame continues at `label`, with its callee's result at `position`. A `tag`
    /// other than zero is raised now, so that a resume has nothing to do. [`discard`] lowers it.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn suspend_into(
        &self,
        label: u16,
        position: usize,
        tag: u8,
        site: &'static Location<'static>,
    ) {
        let result = self.shape.offsets[position];
        let awaited = if tag == 0 { 0 } else { position as u16 + 1 };
        // SAFETY: the frame is running.
        unsafe {
            if tag != 0 {
                *self.tag(position) = tag;
            }
            (self.stack.as_ref()).mark(self.header, label, result, awaited, site);
        }
    }
}

/// What is dropped if a frame unwinds before its first suspension. The optimiser can keep a frame in
/// registers only if its guard does not pass on its address.
pub trait Guard {
    /// # Safety
    ///
    /// The guard is dropped only while this frame, which `stack` was running, unwinds.
    unsafe fn new(shape: &'static Shape, frame: *mut Header, stack: NonNull<Stack>) -> Self;
}

/// For a movable frame with nothing to drop. Checks that it leaves no suspended callee behind.
pub struct Watch(NonNull<Stack>);

impl Guard for Watch {
    #[inline(always)]
    unsafe fn new(_: &'static Shape, _: *mut Header, stack: NonNull<Stack>) -> Self {
        Self(stack)
    }
}

impl Drop for Watch {
    #[inline]
    fn drop(&mut self) {
        // A call that cannot unwind is all that this adds to a function, which then can be inlined.
        #[cold]
        #[inline(never)]
        extern "C" fn check(stack: NonNull<Stack>) {
            // SAFETY: the stack is running.
            unsafe { stack.as_ref().check_nothing_is_abandoned() };
        }
        check(self.0);
    }
}

/// Drops the slots of a frame that unwinds, and releases it. It is `LINKED` if it is on the stack.
pub struct Unwind<const LINKED: bool>(&'static Shape, *mut Header, NonNull<Stack>);

impl Guard for Unwind<false> {
    #[inline(always)]
    unsafe fn new(shape: &'static Shape, frame: *mut Header, stack: NonNull<Stack>) -> Self {
        Self(shape, frame, stack)
    }
}

impl<const LINKED: bool> Drop for Unwind<LINKED> {
    /// It passes its fields by value, so that the guard needs no place in memory.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn drop(&mut self) {
        // SAFETY: the stack is running this frame, which is never entered again.
        unsafe { unwind::<LINKED>(self.0, self.1, self.2) }
    }
}

/// As [`Unwind`], but first moves the frame, an `M` into which nothing points once an arm has ended.
#[cfg_attr(
    debug_assertions,
    expect(dead_code, reason = "it only serves the optimiser")
)]
pub struct UnwindMoved<M>(&'static Shape, *mut MaybeUninit<M>, NonNull<Stack>);

impl<M> Guard for UnwindMoved<M> {
    #[inline(always)]
    unsafe fn new(shape: &'static Shape, frame: *mut Header, stack: NonNull<Stack>) -> Self {
        Self(shape, frame.cast(), stack)
    }
}

impl<M> Drop for UnwindMoved<M> {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: the arm has ended, so the frame can move as it does at a suspension. It is never
        // entered again, and a movable frame that is not linked is not freed.
        unsafe {
            let mut moved = self.1.read();
            unwind::<false>(self.0, (&raw mut moved).cast(), self.2);
        }
    }
}

#[cold]
#[inline(never)]
unsafe fn unwind<const LINKED: bool>(
    shape: &'static Shape,
    frame: *mut Header,
    stack: NonNull<Stack>,
) {
    // SAFETY: the caller's contract is that of `dispose`.
    unsafe { (stack.as_ref()).without_suspending(|| dispose::<LINKED>(shape, frame, stack)) }
}

/// Drops the live slots of a frame that is never entered again, and releases it.
#[inline]
unsafe fn dispose<const LINKED: bool>(
    shape: &'static Shape,
    frame: *mut Header,
    stack: NonNull<Stack>,
) {
    // SAFETY: the frame has this shape, and is running or is the top one.
    unsafe {
        // The last arm gives no result, so it needs no place for one.
        Running::new(shape, frame, stack, ptr::null_mut()).clean_up(shape.switch);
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

/// A switch with more arms is run by a plain loop. Up to this many, the macro says which are joins.
const MAX_UNROLLED_ARMS: u32 = 32;

/// Runs arms until the function suspends, or has finished and left its result in its place. `guard`
/// is dropped only if an arm unwinds.
#[cfg_attr(not(debug_assertions), inline(always))]
unsafe fn run<const ARMS: u32, const JOINS: u32, G>(
    guard: G,
    switch: Switch,
    running: &Running,
    mut step: Step,
) -> Step {
    // SAFETY: each label is one that the switch gave, and only this call runs the frame.
    unsafe {
        #[cfg(not(debug_assertions))]
        if const { ARMS <= MAX_UNROLLED_ARMS } {
            step = super::jumps::run_arms::<ARMS, JOINS>(
                #[inline(always)]
                |label| switch(label, running),
                step,
            );
        }
        if const { cfg!(debug_assertions) || ARMS > MAX_UNROLLED_ARMS } {
            while step.0 < Step::NONE.0 {
                step = switch(step, running);
            }
        }
        if step.0 == Step::CLEAN_UP.0 {
            running.clean_up(switch);
            step = Step::FINISHED;
        }
    }
    mem::forget(guard);
    step
}

/// Whether a suspended frame has nothing left to do or to drop, and can leave its callee in its
/// place.
#[cfg_attr(not(debug_assertions), inline(always))]
unsafe fn is_spent(running: &Running, step: Step) -> bool {
    let shape = running.shape;
    // SAFETY: the tags of a frame that has anything to drop are initialised.
    let is_live = |position| unsafe { *running.tag(position) != 0 };
    shape.movable
        && step == Step::SUSPENDED_IN_TAIL
        && (!shape.needs_drop() || !(0..shape.offsets.len()).any(is_live))
}

/// Starts a frame. `None` is the sentinel.
///
/// # Safety
///
/// `stack` is running. `frame` is an initialised frame of this table, shape and switch, which finishes
/// with an `R`. It is on the native stack if it is movable, and else from the pool. `G` suits it.
#[cfg_attr(not(debug_assertions), inline(always))]
pub unsafe fn call<const ARMS: u32, const JOINS: u32, G: Guard, R>(
    (vtable, shape, switch): (&'static FrameVTable, &'static Shape, Switch),
    frame: *mut Header,
    stack: NonNull<Stack>,
) -> Option<R> {
    let mut value = const { MaybeUninit::<R>::uninit() };
    let running = &Running::new(shape, frame, stack, &raw mut value as *mut u8);
    // SAFETY: the caller's contract. A switch finishes only after it has written `value`, and
    // suspends only when a callee has returned the sentinel.
    unsafe {
        let guard = G::new(shape, frame, stack);
        let step = run::<ARMS, JOINS, _>(guard, switch, running, Step(0));
        if step.0 == Step::FINISHED.0 {
            if !shape.movable {
                release::<false>(shape, frame, stack);
            }
            return Some(value.assume_init());
        }
        core::hint::cold_path();
        keep(vtable, running, step);
    }
    None
}

/// Puts a frame that has suspended for the first time on its coroutine's stack, unless it is spent.
#[cfg_attr(not(debug_assertions), inline(always))]
unsafe fn keep(vtable: &'static FrameVTable, running: &Running, step: Step) {
    let (shape, mut kept) = (running.shape, running.header);
    // SAFETY: a callee has just returned the sentinel, and nothing points into a movable frame.
    unsafe {
        if is_spent(running, step) {
            return;
        }
        if shape.movable {
            kept = shape.block.allocate().cast();
            ptr::copy_nonoverlapping(running.header.cast::<u8>(), kept.cast(), shape.size);
        }
        (&raw mut (*kept).vtable).write(vtable);
        running.stack.as_ref().link(kept);
    }
}

/// # Safety
///
/// `frame` is that of a switch, and has been put on a stack.
#[inline(always)]
unsafe fn shape_of(frame: *mut Header) -> &'static Shape {
    // SAFETY: the table of such a frame points to its shape.
    unsafe { &*(*frame).vtable.data.cast() }
}

/// As [`resume`], for any switch of a debug build.
pub unsafe fn resume_any(frame: *mut Header, stack: NonNull<Stack>) -> bool {
    // SAFETY: the table that holds this function is that of a switch.
    unsafe {
        let shape = shape_of(frame);
        resume::<{ u32::MAX }, 0>(shape, shape.switch, frame, stack)
    }
}

/// Implements [`FrameVTable::resume`]. If an arm unwinds, the resume loop discards the frame.
#[cfg_attr(not(debug_assertions), inline(always))]
pub unsafe fn resume<const ARMS: u32, const JOINS: u32>(
    shape: &'static Shape,
    switch: Switch,
    frame: *mut Header,
    stack: NonNull<Stack>,
) -> bool {
    // SAFETY: this is the top frame, with its callee's result in place. Its caller's frame keeps a
    // place for its own, which nothing else uses until this one has finished.
    unsafe {
        let value = Header::result_place((*frame).parent);
        let running = &Running::new(shape, frame, stack, value);
        let label = (*frame).label as u32;
        // The first arm is never returned to.
        core::hint::assert_unchecked(0 < label && label < const { ARMS - JOINS.count_ones() });
        let step = run::<ARMS, JOINS, _>((), switch, running, Step(label as i32));
        if step == Step::FINISHED {
            release::<true>(shape, frame, stack);
            return true;
        }
        let stack = stack.as_ref();
        if is_spent(running, step) {
            stack.relink((*frame).parent);
            shape.block.free(frame.cast());
        } else {
            stack.relink_top(frame);
        }
    }
    false
}

/// Implements [`FrameVTable::is_send`].
pub unsafe fn is_send(frame: *const Header) -> bool {
    // SAFETY: the table that holds this function is that of a switch. Its tags are initialised if
    // it has anything to drop.
    let (shape, raised, awaited) = unsafe {
        let shape = shape_of(frame.cast_mut());
        let count = if shape.needs_drop() {
            shape.offsets.len()
        } else {
            0
        };
        let tags = core::slice::from_raw_parts(frame.cast::<u8>().add(shape.tags), count);
        (shape, tags, (*frame).awaited_position())
    };
    let tags = Tags { raised, awaited };
    (shape.is_switch_send)() && (shape.params.is_send)(tags) && (shape.locals.is_send)(tags)
}

/// Implements [`FrameVTable::discard`].
pub unsafe fn discard(frame: *mut Header, stack: NonNull<Stack>) {
    // SAFETY: the table that holds this function is that of a switch.
    let shape = unsafe { shape_of(frame) };
    let guard = Unwind::<true>(shape, frame, stack);
    // SAFETY: this is the top frame, and it is not entered again.
    unsafe {
        // The result that it was waiting for has not come.
        if let Some(position) = (*frame).awaited_position() {
            *frame.cast::<u8>().add(shape.tags + position) = 0;
        }
        dispose::<true>(shape, frame, stack);
    }
    mem::forget(guard);
}
