//! What an arm of a switch does with its frame: it uses slots, and ends in a jump, a call or a result.
//!
//! Like the methods of [`Place`], the methods on slots need no `unsafe` but check nothing: the shadow proves
//! each access valid. The common ones do not go through `Place`, so that a debug build makes one call for
//! each.

#![allow(unsafe_code)]

use core::marker::PhantomData;
use core::mem::{MaybeUninit, needs_drop, offset_of};
use core::panic::Location;
use core::ptr::{self, NonNull};

use super::driver::Running;
use super::exit::{Exit, Next};
use super::layout::{Flagged, Index, Slot, drop_slot};
use super::parts::Flag;
use super::place::{Aliased, Place, Reference};
use crate::closure::{Callable, Takes};
use crate::frame::{Cont, FrameVTable, Header, Outcome, Pooled, Stack};

/// What the arms of a switch know of their frame.
///
/// `'k` and the lifetimes in the slots' types outlast the switch, so neither a callee nor a slot can
/// be given a borrow that ends with the arm. That is how rustc checks that a frame may move.
#[repr(transparent)]
pub struct Frame<'k, R, W>(
    pub(super) Running,
    PhantomData<fn(&'k (), R, W) -> (&'k (), R, W)>,
);

impl<'k, R, W: Exit<R>> Frame<'k, R, W> {
    /// The hidden argument for a callee.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn cont<'c: 'k, Args>(&self) -> Cont<'c, Args> {
        // SAFETY: the frame is running, and the callee's outcome goes to `call`. The shadow proves
        // that what the callee borrows from the frame stays valid until it finishes.
        unsafe { Cont::new(self.0.stack) }
    }

    /// This frame with a lifetime that is local to the switch, so only the shadow checks what a callee
    /// borrows.
    #[inline(always)]
    pub fn unbound<'free>(&self) -> &Frame<'free, R, W> {
        // SAFETY: the types differ only in a lifetime that no field has.
        unsafe { core::mem::transmute(self) }
    }

    /// Calls a suspending closure where it is.
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[track_caller]
    pub fn call_closure<S: Takes<A> + ?Sized, A: 'k>(
        &self,
        closure: &'k Callable<S>,
        args: A,
    ) -> Outcome<'k, S::Output> {
        // SAFETY: the shadow makes the same call on an `S`, and borrows it for as long.
        unsafe { closure.call_borrowed(args, self.cont::<()>()) }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn goto(&self, label: i32) -> W {
        W::wrap(Next(label), &self.0.aside)
    }

    /// Continues at `label` with the callee's value in `result`, now or when it is resumed.
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[track_caller]
    pub fn call<T, I: Index, const TAG: u8>(
        &self,
        label: u16,
        result: Slot<T, I, TAG>,
        outcome: Outcome<'_, T>,
    ) -> W {
        let next = match outcome.into_value() {
            Some(value) => {
                self.set(result, value);
                Next(label as i32)
            }
            None => {
                core::hint::cold_path();
                let tag = const { if needs_drop::<T>() { TAG } else { 0 } };
                (self.0).suspend_into(label, I::INDEX, tag, Location::caller());
                Next::SUSPENDED
            }
        };
        W::wrap(next, &self.0.aside)
    }

    /// As `call`, where the arm at `label` does nothing but take the result and return it.
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[track_caller]
    pub fn tail_call<T, I: Index, const TAG: u8>(
        &self,
        label: u16,
        result: Slot<T, I, TAG>,
        outcome: Outcome<'_, T>,
    ) -> W {
        let is_suspended = outcome.is_suspended();
        // Nothing has to end the result, so its tag stays down.
        let exit = self.call(label, result.untagged(), outcome);
        match is_suspended {
            true => W::wrap(Self::suspended_in_tail::<T>(), &self.0.aside),
            false => exit,
        }
    }

    /// As `call`, and drops the callee's value.
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[track_caller]
    pub fn perform<T>(&self, label: u16, outcome: Outcome<'_, T>) -> W {
        let next = self.next_after(label, outcome);
        W::wrap(next, &self.0.aside)
    }

    /// As `perform`, where the arm at `label` does nothing but return `()`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[track_caller]
    pub fn tail_perform<T>(&self, label: u16, outcome: Outcome<'_, T>) -> W {
        let next = match self.next_after(label, outcome) {
            Next::SUSPENDED => Self::suspended_in_tail::<()>(),
            next => next,
        };
        W::wrap(next, &self.0.aside)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    #[track_caller]
    fn next_after<T>(&self, label: u16, outcome: Outcome<'_, T>) -> Next {
        if !outcome.is_suspended() {
            return Next(label as i32);
        }
        core::hint::cold_path();
        let (Running { header, stack, .. }, site) = (&self.0, Location::caller());
        // SAFETY: the frame is running, and its callee has just returned the sentinel. The result that this
        // frame gets in the end has no size and no destructor, so any offset is a valid place for it.
        unsafe {
            if const { size_of::<T>() > 0 || align_of::<T>() > 1 || needs_drop::<T>() } {
                link_unused::<T>(*stack, site);
            }
            stack.as_ref().mark(*header, label, 0, 0, site);
        }
        Next::SUSPENDED
    }

    /// A tail call can replace this frame only if `T` is the function's own result type. Any other `T` has
    /// yet to be coerced, and the frame has to stay for that.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn suspended_in_tail<T>() -> Next {
        match typeid::of::<T>() == typeid::of::<R>() {
            true => Next::SUSPENDED_IN_TAIL,
            false => Next::SUSPENDED,
        }
    }

    /// Returns `value`, after the live slots are dropped.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn ready(&self, value: R) -> W {
        // SAFETY: the driver provides the place, and it is read once.
        unsafe { ptr::write(self.0.value as *mut R, value) };
        W::wrap(Next::CLEAN_UP, &self.0.aside)
    }

    /// As `ready`, for the early result that an arm has returned in place of a `Next`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn leave_with(&self, value: R) -> Next {
        // SAFETY: the driver provides the place, and reads it once.
        unsafe { ptr::write(self.0.value as *mut R, value) };
        Next::CLEAN_UP
    }

    /// Ends the last arm, after which the driver drops the slots that are still full.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn finished(&self) -> W {
        W::wrap(Next::FINISHED, &self.0.aside)
    }
}

/// Through this projection, the type that is expected of a value does not reach its slot, and so the
/// value can be coerced.
pub trait Takeable: Copy {
    type Value;
    const INDEX: usize;
}

impl<T, I: Index, const TAG: u8> Takeable for Slot<T, I, TAG> {
    type Value = T;
    const INDEX: usize = I::INDEX;
}

impl<R, W> Frame<'_, R, W> {
    /// The slot, for the operations that are not here.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn place<T, I: Index, const TAG: u8>(&self, _: Slot<T, I, TAG>) -> Place<T> {
        Place::tagged(self.0.slot(I::INDEX) as *mut T, self.0.tag(I::INDEX), TAG)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn flag<I: Index>(&self, _: Flagged<I>) -> Flag {
        Flag(self.0.tag(I::INDEX) as *mut bool)
    }

    /// States the type of the slot.
    #[inline(always)]
    pub fn declare<T, I, const TAG: u8>(&self, _: Slot<T, I, TAG>, _: PhantomData<T>) {}

    /// Initialises the slot.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn set<T, I: Index, const TAG: u8>(&self, _: Slot<T, I, TAG>, value: T) {
        // SAFETY: the slot and its tag are in the running frame.
        unsafe {
            ptr::write(self.0.slot(I::INDEX) as *mut T, value);
            if const { needs_drop::<T>() } {
                *self.0.tag(I::INDEX) = TAG;
            }
        }
    }

    /// As `set`, for a slot that is never ended, because by its syntax it has no destructor.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn put<T, I: Index, const TAG: u8>(&self, _: Slot<T, I, TAG>, value: T) {
        // SAFETY: the slot is in the running frame.
        unsafe { ptr::write(self.0.slot(I::INDEX) as *mut T, value) }
    }

    /// `x = value`, whether or not `x` holds a value.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn assign<T, I: Index, const TAG: u8>(&self, slot: Slot<T, I, TAG>, value: T) {
        if const { needs_drop::<T>() && !cfg!(debug_assertions) } && self.0.shape.moves_to_drop {
            self.place(slot).assign_after(value, || self.end(slot));
        } else if const { needs_drop::<T>() } {
            self.place(slot).assign(value);
        } else {
            self.put(slot, value);
        }
    }

    /// Moves or copies the value out.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn take<S: Takeable>(&self, _: S) -> S::Value {
        // SAFETY: the shadow proves that the slot is initialised and may be moved or copied.
        unsafe {
            if const { needs_drop::<S::Value>() } {
                *self.0.tag(S::INDEX) = 0;
            }
            ptr::read(self.0.slot(S::INDEX) as *const S::Value)
        }
    }

    /// As [`Place::copied`].
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn copied<T: Reference, I: Index, const TAG: u8>(&self, _: Slot<T, I, TAG>) -> T {
        // SAFETY: the shadow proves that the slot is initialised. It uses the reference in place.
        unsafe { ptr::read(self.0.slot(I::INDEX) as *const T) }
    }

    /// `this.get(x).0` is the slot as a place. A frame in which this can run before a suspension
    /// does not move.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn get<'a, T, I: Index, const TAG: u8>(&self, _: Slot<T, I, TAG>) -> &'a mut Aliased<T> {
        // SAFETY: the slot is alive, and the shadow makes whatever borrow is made through this.
        unsafe { &mut *(self.0.slot(I::INDEX) as *mut Aliased<T>) }
    }

    /// As `get`, in a frame that may move. The borrow ends with the arm.
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[allow(clippy::mut_from_ref)]
    pub fn peek<T, I: Index, const TAG: u8>(&self, slot: Slot<T, I, TAG>) -> &mut Aliased<T> {
        self.get(slot)
    }

    /// Drops the value, if there is one.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn end<T, I: Index, const TAG: u8>(&self, slot: Slot<T, I, TAG>) {
        if const { needs_drop::<T>() } {
            let place = self.place(slot);
            if place.release() {
                // SAFETY: the tag said that the slot is full, and the shape knows whether the value may move.
                unsafe { drop_slot(place.value, self.0.shape.moves_to_drop) };
            }
        }
    }

    /// Drops the values at position `floor` and above.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn end_from(&self, floor: usize) {
        self.0.end_from(floor);
    }
}

/// The frame that receives a result which its caller does not use, as in `send(message).suspend;`.
#[repr(C)]
struct Unused<T> {
    header: Header,
    value: MaybeUninit<T>,
}

impl<T> Unused<T> {
    const VTABLE: FrameVTable = FrameVTable {
        resume: Self::resume,
        catch: None,
        discard: Self::discard,
        is_send: |_| true,
        name: None,
        data: ptr::null(),
    };

    unsafe fn resume(frame: *mut Header, stack: NonNull<Stack>) -> bool {
        // SAFETY: this is the top frame, and the callee has left its result. If the result's destructor
        // panics, the resume loop discards the frame.
        unsafe {
            (*frame.cast::<Self>()).value.assume_init_drop();
            Self::discard(frame, stack);
        }
        true
    }

    unsafe fn discard(frame: *mut Header, stack: NonNull<Stack>) {
        // SAFETY: this is the top frame, which `link_unused` made.
        unsafe {
            stack.as_ref().set_top((*frame).parent);
            drop(Pooled::from_raw(frame.cast::<Self>()));
        }
    }
}

/// Links a frame that drops the callee's `T`, and finishes with `()`.
///
/// # Safety
///
/// As for [`Stack::link`].
unsafe fn link_unused<T>(stack: NonNull<Stack>, site: &'static Location<'static>) {
    let header = Header::new(
        &const { Unused::<T>::VTABLE },
        offset_of!(Unused<T>, value),
        site,
    );
    let value = MaybeUninit::<T>::uninit();
    let frame = Pooled::into_raw(Pooled::new(Unused { header, value }));
    // SAFETY: the caller's contract.
    unsafe { stack.as_ref().link(frame.cast()) }
}
