//! Runs the arms of a switch: first as a call, then from the resume loop.
//!
//! Nothing here depends on a function's types, so in a debug build all functions share this code. An
//! optimised build inlines it into each function, where the shape and the switch are constants.

#![allow(unsafe_code)]

use core::cell::Cell;
use core::mem::{self, MaybeUninit};
use core::panic::Location;
use core::ptr::{self, NonNull};

use super::exit::Next;
use super::layout::{Layout, Tags};
use crate::frame::pool::BlockLayout;
use crate::frame::{FrameVTable, Header, Stack};

/// Runs one arm of a frame's switch.
pub type Switch = unsafe fn(Next, &Running) -> Next;

/// The [`Shape::switch`] of an optimised switch that leaves all its slots to the driver.
pub fn no_last_arm(_: Next, _: &Running) -> Next {
    Next::FINISHED
}

/// What the driver knows of one function's frames.
pub struct Shape {
    pub block_layout: BlockLayout,
    pub size: usize,
    /// Nothing points into the frame when it suspends, so it starts on the native stack.
    pub movable: bool,
    /// Nothing points into the frame when a slot ends, and it is small enough for registers. So
    /// values are moved before they are dropped.
    pub moves_to_drop: bool,
    /// The switch has a `_` arm, which ends the slots that the driver cannot drop by their tags alone.
    pub has_last_arm: bool,
    /// Runs an arm. In an optimised build it runs only the `_` arm: the others are inlined where they run.
    pub switch: Switch,
    pub params: Row,
    pub locals: Row,
    /// The offset of each position.
    pub offsets: &'static [u32],
    /// The offset of the first tag.
    pub tags: usize,
    pub are_zero: unsafe fn(*const u8) -> bool,
    /// Whether the switch closure is `Send`. It holds the variables that macros name.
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
    /// A second way for an arm to return its `Next`, where the switch's result type has no room for one, or
    /// would hide it from the optimiser.
    pub aside: Cell<Next>,
}

impl Running {
    #[inline(always)]
    fn new(
        shape: &'static Shape,
        header: *mut Header,
        stack: NonNull<Stack>,
        value: *mut u8,
    ) -> Self {
        let aside = const { Cell::new(Next::NONE) };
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
        // SAFETY: the caller passes this frame's own switch, and the frame has tags if it needs dropping.
        unsafe {
            // The optimiser knows the tags at each exit, but a debug build would test them one by one.
            if !shape.needs_drop() || cfg!(debug_assertions) && (shape.are_zero)(self.tag(0)) {
                return;
            }
            if shape.has_last_arm {
                switch(Next::CLEAN_UP, self);
            }
        }
        self.end_from(0);
    }

    /// Records that the frame continues at `label`, with its callee's result at `position`. A `tag` other
    /// than zero is raised now, so that a resume has nothing to do. [`discard`] lowers the tag if the result
    /// never comes.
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
        // SAFETY: the frame is running, so nothing else uses its tags or its header.
        unsafe {
            if tag != 0 {
                *self.tag(position) = tag;
            }
            (self.stack.as_ref()).mark(self.header, label, result, awaited, site);
        }
    }
}

/// A guard that is dropped if a frame unwinds before its first suspension. The optimiser can keep a frame in
/// registers only if the guard does not pass on the frame's address.
pub trait UnwindGuard {
    /// # Safety
    ///
    /// The guard is dropped only while this frame, which `stack` was running, unwinds.
    unsafe fn new(shape: &'static Shape, frame: *mut Header, stack: NonNull<Stack>) -> Self;
}

/// For a movable frame with nothing to drop. Checks that it leaves no suspended callee behind.
pub struct CheckOnUnwind(NonNull<Stack>);

impl UnwindGuard for CheckOnUnwind {
    #[inline(always)]
    unsafe fn new(_: &'static Shape, _: *mut Header, stack: NonNull<Stack>) -> Self {
        Self(stack)
    }
}

impl Drop for CheckOnUnwind {
    #[inline]
    fn drop(&mut self) {
        // `extern "C"` cannot unwind, so the guard adds only one plain call, and its function can be inlined.
        #[cold]
        #[inline(never)]
        extern "C" fn check(stack: NonNull<Stack>) {
            // SAFETY: the stack is running.
            unsafe { stack.as_ref().check_nothing_is_abandoned() };
        }
        check(self.0);
    }
}

/// Drops the slots of a frame that unwinds, and releases it. With `LINKED`, the frame is on the stack.
pub struct DisposeOnUnwind<const LINKED: bool>(&'static Shape, *mut Header, NonNull<Stack>);

impl UnwindGuard for DisposeOnUnwind<false> {
    #[inline(always)]
    unsafe fn new(shape: &'static Shape, frame: *mut Header, stack: NonNull<Stack>) -> Self {
        Self(shape, frame, stack)
    }
}

impl<const LINKED: bool> Drop for DisposeOnUnwind<LINKED> {
    /// Passes the fields by value, so that the guard needs no place in memory.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn drop(&mut self) {
        // SAFETY: the stack is running this frame, which is never entered again.
        unsafe { unwind::<LINKED>(self.0, self.1, self.2) }
    }
}

/// As [`DisposeOnUnwind`], but first moves the frame, an `M` into which nothing points once an arm has ended.
#[cfg_attr(
    debug_assertions,
    expect(dead_code, reason = "it only serves the optimiser")
)]
pub struct MoveOnUnwind<M>(&'static Shape, *mut MaybeUninit<M>, NonNull<Stack>);

impl<M> UnwindGuard for MoveOnUnwind<M> {
    #[inline(always)]
    unsafe fn new(shape: &'static Shape, frame: *mut Header, stack: NonNull<Stack>) -> Self {
        Self(shape, frame.cast(), stack)
    }
}

impl<M> Drop for MoveOnUnwind<M> {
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
    // SAFETY: the caller passes a running frame of this shape, which is never entered again.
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
    // SAFETY: a linked frame is the top one. Linked frames and pinned frames are from the pool.
    unsafe {
        if LINKED {
            stack.as_ref().set_top((*frame).parent);
        }
        if LINKED || !shape.movable {
            shape.block_layout.free(frame.cast());
        }
    }
}

/// A switch with more arms is run by a plain loop. Up to this many, `JOINS` says which arms are joins.
const MAX_UNROLLED_ARMS: u32 = 32;

/// Runs arms until the function suspends, or has finished and left its result in its place. `guard`
/// is dropped only if an arm unwinds.
#[cfg_attr(not(debug_assertions), inline(always))]
unsafe fn run<const ARMS: u32, const JOINS: u32, G>(
    guard: G,
    switch: Switch,
    running: &Running,
    mut next: Next,
) -> Next {
    // SAFETY: each label is one that the switch gave, and only this call runs the frame.
    unsafe {
        #[cfg(not(debug_assertions))]
        if const { ARMS <= MAX_UNROLLED_ARMS } {
            next = super::jumps::run_arms::<ARMS, JOINS>(
                #[inline(always)]
                |label| switch(label, running),
                next,
            );
        }
        if const { cfg!(debug_assertions) || ARMS > MAX_UNROLLED_ARMS } {
            while next.0 < Next::NONE.0 {
                next = switch(next, running);
            }
        }
        if next.0 == Next::CLEAN_UP.0 {
            running.clean_up(switch);
            next = Next::FINISHED;
        }
    }
    mem::forget(guard);
    next
}

/// Whether a suspended frame has nothing left to do or to drop, and can leave its callee in its
/// place.
#[cfg_attr(not(debug_assertions), inline(always))]
unsafe fn is_spent(running: &Running, next: Next) -> bool {
    let shape = running.shape;
    // SAFETY: the tags of a frame that has anything to drop are initialised.
    let is_live = |position| unsafe { *running.tag(position) != 0 };
    shape.movable
        && next == Next::SUSPENDED_IN_TAIL
        && (!shape.needs_drop() || !(0..shape.offsets.len()).any(is_live))
}

/// Starts a frame. `None` is the sentinel.
///
/// # Safety
///
/// `stack` is running. `frame` is an initialised frame of this table, shape and switch, which finishes with
/// an `R`. It is on the native stack if it is movable, and else from the pool. The guard `G` suits such a
/// frame.
#[cfg_attr(not(debug_assertions), inline(always))]
pub unsafe fn call<const ARMS: u32, const JOINS: u32, G: UnwindGuard, R>(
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
        let next = run::<ARMS, JOINS, _>(guard, switch, running, Next(0));
        if next.0 == Next::FINISHED.0 {
            if !shape.movable {
                release::<false>(shape, frame, stack);
            }
            return Some(value.assume_init());
        }
        core::hint::cold_path();
        link_suspended(vtable, running, next);
    }
    None
}

/// Puts a frame that has suspended for the first time on its coroutine's stack, unless it is spent.
#[cfg_attr(not(debug_assertions), inline(always))]
unsafe fn link_suspended(vtable: &'static FrameVTable, running: &Running, next: Next) {
    let (shape, mut kept) = (running.shape, running.header);
    // SAFETY: a callee has just returned the sentinel, and nothing points into a movable frame.
    unsafe {
        if is_spent(running, next) {
            return;
        }
        if shape.movable {
            kept = shape.block_layout.allocate().cast();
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
    // SAFETY: this is the top frame, with its callee's result in place. The caller's frame keeps a place for
    // this frame's result, which nothing else uses until this frame has finished.
    unsafe {
        let value = Header::result_place((*frame).parent);
        let running = &Running::new(shape, frame, stack, value);
        let label = (*frame).label as u32;
        // The first arm is never returned to.
        core::hint::assert_unchecked(0 < label && label < const { ARMS - JOINS.count_ones() });
        let next = run::<ARMS, JOINS, _>((), switch, running, Next(label as i32));
        if next == Next::FINISHED {
            release::<true>(shape, frame, stack);
            return true;
        }
        let stack = stack.as_ref();
        if is_spent(running, next) {
            stack.relink((*frame).parent);
            shape.block_layout.free(frame.cast());
        } else {
            stack.relink_top(frame);
        }
    }
    false
}

/// Implements [`FrameVTable::is_send`].
pub unsafe fn is_send(frame: *const Header) -> bool {
    // SAFETY: the table that holds this function is that of a switch. The frame's tags are initialised if the
    // frame has anything to drop.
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
    let guard = DisposeOnUnwind::<true>(shape, frame, stack);
    // SAFETY: this is the top frame, and it is not entered again.
    unsafe {
        // The callee's result has not come, so the tag that was raised for it is lowered.
        if let Some(position) = (*frame).awaited_position() {
            *frame.cast::<u8>().add(shape.tags + position) = 0;
        }
        dispose::<true>(shape, frame, stack);
    }
    mem::forget(guard);
}
