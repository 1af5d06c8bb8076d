//! Slots as a switch sees them.
//!
//! These methods are not marked `unsafe`, so that user code never lands in an `unsafe` block, but they check
//! nothing. A [`Place`] can be had only through an `unsafe` entry point, whose caller vouches that the shadow
//! proves each access valid: the slot is initialised, and not borrowed in a way that conflicts.

#![allow(unsafe_code)]

use core::marker::{PhantomData, PhantomPinned};
use core::mem::{ManuallyDrop, needs_drop};
use core::pin::Pin;

/// A slot, by its address. Its value has yet to be dropped if `live` points to its `tag`.
///
/// The tag is kept only for types that need dropping.
pub struct Place<T, A = Writable> {
    pub(super) value: *mut T,
    live: *mut u8,
    tag: u8,
    _invariant: PhantomData<fn(T, A) -> (T, A)>,
}

impl<T, A> Clone for Place<T, A> {
    #[inline]
    fn clone(&self) -> Self {
        *self
    }
}

impl<T, A> Copy for Place<T, A> {}

/// A value in a slot. Since it is not `Unpin`, a `&mut` to it claims nothing about other pointers,
/// so `.0.field` borrows that field and leaves its siblings alone.
#[repr(transparent)]
pub struct Aliased<T>(pub T, PhantomPinned);

/// Which kind of reference a [`Place`] gives.
pub trait Access {
    type Ref<'a, T: 'a>;
    fn borrow<'a, T>(value: *mut T) -> Self::Ref<'a, T>;
}

pub struct Writable;
/// A `Copy` variable that a closure has captured by shared reference.
pub struct ReadOnly;

impl Access for Writable {
    type Ref<'a, T: 'a> = &'a mut Aliased<T>;

    #[inline]
    fn borrow<'a, T>(value: *mut T) -> &'a mut Aliased<T> {
        // SAFETY: the slot is alive, and the shadow makes whatever borrow is made through this.
        unsafe { &mut *value.cast() }
    }
}

impl Access for ReadOnly {
    type Ref<'a, T: 'a> = &'a Aliased<T>;

    #[inline]
    fn borrow<'a, T>(value: *mut T) -> &'a Aliased<T> {
        // SAFETY: the closure holds a shared borrow of the whole variable.
        unsafe { &*value.cast() }
    }
}

pub trait Reference {}
impl<T: ?Sized> Reference for &T {}
impl<T: ?Sized> Reference for &mut T {}

impl<T, A: Access> Place<T, A> {
    /// A slot that shares its flag with no other.
    #[inline]
    pub(super) fn new(value: *mut T, live: *mut bool) -> Self {
        Self::tagged(value, live as *mut u8, 1)
    }

    #[inline]
    pub(super) fn tagged(value: *mut T, live: *mut u8, tag: u8) -> Self {
        Self {
            value,
            live,
            tag,
            _invariant: PhantomData,
        }
    }

    #[inline]
    pub(super) fn set_live(self, live: bool) {
        if const { needs_drop::<T>() } {
            // SAFETY: a slot that can need dropping has a tag, beside it.
            unsafe { *self.live = if live { self.tag } else { 0 } };
        }
    }

    /// Whether there is a value to drop, which the caller then owns. The tag is lowered.
    #[inline]
    pub(super) fn release(self) -> bool {
        // SAFETY: as in `set_live`.
        let is_full = (const { needs_drop::<T>() }) && unsafe { *self.live == self.tag };
        if is_full {
            self.set_live(false);
        }
        is_full
    }

    /// Moves or copies the value out.
    #[inline]
    pub fn take(self) -> T {
        if const { needs_drop::<T>() } {
            self.set_live(false);
        }
        // SAFETY: the shadow proves that the slot is initialised and may be moved or copied.
        unsafe { self.value.read() }
    }

    /// `slot.get().0` is the slot as a place. A frame in which this can run before a suspension
    /// does not move.
    #[inline]
    pub fn get<'a>(self) -> A::Ref<'a, T> {
        A::borrow(self.value)
    }

    #[inline]
    pub fn ty(self) -> PhantomData<T> {
        PhantomData
    }

    /// A reference as a receiver. If the method borrows the reference itself, it borrows this copy,
    /// which cannot outlast the arm.
    #[inline]
    pub fn copied(self) -> T
    where
        T: Reference,
    {
        self.take()
    }

    /// Drops the value, if there is one.
    #[inline]
    pub fn end(self) {
        if const { needs_drop::<T>() } && self.release() {
            // SAFETY: the flag said that the slot is initialised.
            unsafe { self.value.drop_in_place() };
        }
    }
}

/// As `Place::get`, in a frame that may move. The borrow ends with the arm.
#[inline]
#[allow(clippy::mut_from_ref)]
pub fn peek<T>(slot: &Place<T>) -> &mut Aliased<T> {
    slot.get()
}

impl<T> Place<T> {
    /// States the type of the slot.
    #[inline]
    pub fn declare(self, _: PhantomData<T>) {}

    /// Initialises the slot.
    #[inline]
    pub fn set(self, value: T) {
        // SAFETY: the slot is in the running frame.
        unsafe { self.value.write(value) };
        if const { needs_drop::<T>() } {
            self.set_live(true);
        }
    }

    /// `x = value`, whether or not `x` holds a value.
    #[inline]
    pub fn assign(self, value: T) {
        if const { needs_drop::<T>() } {
            self.assign_after(value, || self.end());
        } else {
            self.set(value);
        }
    }

    /// `x = value`, where `end` drops what is left of the old value. The assignment completes even
    /// if that panics.
    #[inline]
    pub fn assign_after(self, value: T, end: impl FnOnce()) {
        let _then = defer(move || self.set(value));
        end();
    }

    /// The slot of an awaited future or of a `pin!`, which has no name by which it could be moved.
    #[inline]
    pub fn pinned<'a>(self) -> Pin<&'a mut T> {
        // SAFETY: the frame of such a slot does not move, and drops the value where it is.
        unsafe { Pin::new_unchecked(&mut self.get().0) }
    }

    /// Returns a guard that ends the slot, so that the slot drops in order with the native locals. The result
    /// names none of the lifetimes in `T`, so the slot may borrow those locals if the shadow allows it.
    #[inline]
    pub fn end_later(self) -> EndLater {
        unsafe fn end<T>(value: *mut u8, live: *mut u8, tag: u8) {
            Place::<T>::tagged(value.cast(), live, tag).end();
        }
        EndLater(end::<T>, self.value.cast(), self.live, self.tag)
    }
}

pub struct EndLater(unsafe fn(*mut u8, *mut u8, u8), *mut u8, *mut u8, u8);

impl Drop for EndLater {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the function and the pointers are those of one slot of the running frame.
        unsafe { (self.0)(self.1, self.2, self.3) }
    }
}

/// A place for a value that is pinned with it, beside a `label` that can still be read.
pub struct PinnedWith<T, L> {
    value: T,
    label: L,
}

impl<T, L: Copy> PinnedWith<T, L> {
    #[inline]
    pub(super) fn new(value: T, label: L) -> Self {
        Self { value, label }
    }

    /// The label and the pinned value. Reading the label through a `&Self` instead would invalidate the
    /// borrows that the value has of itself.
    #[inline]
    pub(super) fn parts(self: Pin<&mut Self>) -> (L, Pin<&mut T>) {
        // SAFETY: nothing moves `value`, and this type has no `Drop` or `Unpin` of its own.
        unsafe {
            let Self { value, label } = self.get_unchecked_mut();
            (*label, Pin::new_unchecked(value))
        }
    }
}

pub struct RunOnDrop<F: FnOnce()>(ManuallyDrop<F>);

/// Runs `code` when the result is dropped.
#[inline]
pub fn defer<F: FnOnce()>(code: F) -> RunOnDrop<F> {
    RunOnDrop(ManuallyDrop::new(code))
}

impl<F: FnOnce()> Drop for RunOnDrop<F> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the closure is taken once.
        unsafe { ManuallyDrop::take(&mut self.0)() }
    }
}
