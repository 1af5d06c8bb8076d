//! What an arm of a switch does with the slots of its frame.
//!
//! As those of a [`Place`], these methods are safe to write but check nothing: the shadow proves
//! each access valid. The common ones are written out, so that a debug build makes one call for each.

use core::marker::PhantomData;
use core::mem::needs_drop;
use core::ptr;

use super::frame::Frame;
use super::layout::{Flagged, Index, Slot};
use super::parts::Flag;
use super::place::{Aliased, Place, Reference};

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
        if const { needs_drop::<T>() } {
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
            self.place(slot).end();
        }
    }

    /// Drops the values at position `floor` and above.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn end_from(&self, floor: usize) {
        self.0.end_from(floor);
    }
}
