//! Slots as generated code sees them.
//!
//! These methods are safe to write, so that user code never lands in an `unsafe` block, but they
//! check nothing. A [`Place`] can be had only through an `unsafe` entry point, whose caller vouches
//! that the shadow proves each access valid: the slot is initialised, and not borrowed in a way
//! that conflicts.

use std::marker::PhantomData;
use std::mem::{self, needs_drop};
use std::ptr;

/// A slot of a frame: where its value is, and whether that value has yet to be dropped.
///
/// The flag is kept only for types that need dropping.
#[repr(C)]
pub struct Place<T> {
    pub(super) value: *mut T,
    live: *mut bool,
    _invariant: PhantomData<fn(T) -> T>,
}

impl<T> Clone for Place<T> {
    #[inline]
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Place<T> {}

impl<T> Place<T> {
    #[inline]
    pub(super) fn new(value: *mut T, live: *mut bool) -> Self {
        Self {
            value,
            live,
            _invariant: PhantomData,
        }
    }

    /// A place that belongs to someone else. Generated code only ever calls `get` on it.
    #[inline]
    pub(super) fn borrowed(value: *const T) -> Self {
        Self::new(value.cast_mut(), ptr::null_mut())
    }

    #[inline]
    pub(super) fn set_live(self, live: bool) {
        if const { needs_drop::<T>() } {
            // SAFETY: the flag is in the running frame.
            unsafe { self.live.write(live) };
        }
    }

    /// Whether there is a value to drop, which the caller then owns.
    #[inline]
    fn release(self) -> bool {
        // SAFETY: the flag is in the running frame.
        (const { needs_drop::<T>() }) && unsafe { self.live.replace(false) }
    }

    /// States the type of the slot.
    #[inline]
    pub fn typed(self, _: PhantomData<T>) {}

    /// Initialises the slot.
    #[inline]
    pub fn set(self, value: T) {
        // SAFETY: the slot is in the running frame, and empty.
        unsafe { self.value.write(value) };
        if const { needs_drop::<T>() } {
            self.set_live(true);
        }
    }

    /// Puts back a value that was read out, whose flag was left as it is.
    #[inline]
    pub fn restore(self, value: T) {
        // SAFETY: the slot is in the running frame, and its bits are stale.
        unsafe { self.value.write(value) };
    }

    /// Initialises the slot of a temporary that is used at once.
    #[inline]
    pub fn with(self, value: T) -> Self {
        self.set(value);
        self
    }

    /// Takes charge of the result that a callee left in the slot.
    #[inline]
    pub fn resumed(self) {
        self.set_live(true);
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

    /// Moves a binding out of a pattern that leaves nothing else to drop.
    #[inline]
    pub fn take_part<U>(self, part: *const U) -> U {
        if const { needs_drop::<U>() } {
            self.set_live(false);
        }
        read(part)
    }

    /// `**slot.get()` is the slot as a place expression. The two levels let rustc borrow exactly
    /// the part that the expression names, shared or unique as it needs.
    #[inline]
    pub fn get<'a>(&mut self) -> &'a mut &'a mut T {
        // SAFETY: `value` is a valid pointer, and the outer reference is used up by the
        // dereference that follows, while `self` is still there.
        unsafe { &mut *(&raw mut self.value).cast() }
    }

    /// `x = value`, whether or not `x` holds a value. In a tuple, a mismatch is reported as in the
    /// shadow.
    #[inline]
    pub fn assign(self, value: (T,)) {
        if const { needs_drop::<T>() } {
            self.assign_after(value, || self.end());
        } else {
            self.set(value.0);
        }
    }

    /// `x = value`, where `end` drops what is left of the old value.
    #[inline]
    pub fn assign_after(self, (value,): (T,), end: impl FnOnce()) {
        let _then = Fill(self.value, self.live, mem::ManuallyDrop::new(value));
        end();
    }

    /// Drops the value, if there is one.
    #[inline]
    pub fn end(self) {
        if const { needs_drop::<T>() } && self.release() {
            // SAFETY: the flag said that the slot is initialised.
            unsafe { self.value.drop_in_place() };
        }
    }

    /// Drops a value from which parts have been moved: `replay` moves them again and forgets them,
    /// and rustc drops the rest. It also lowers the flags of those parts.
    #[inline]
    pub fn end_rest(self, replay: impl FnOnce(T)) {
        if self.release() {
            replay(read(self.value));
        }
    }
}

/// Stores a value when dropped, so that an assignment completes even if the old value's destructor
/// panics.
struct Fill<T>(*mut T, *mut bool, mem::ManuallyDrop<T>);

impl<T> Drop for Fill<T> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the target has just been emptied, and the value is taken once.
        unsafe { self.0.write_unaligned(mem::ManuallyDrop::take(&mut self.2)) };
        if !self.1.is_null() {
            Place::new(self.0, self.1).set_live(true);
        }
    }
}

/// Records that one part of a slot has been moved out.
#[derive(Clone, Copy)]
pub struct Flag(pub(super) *mut bool);

impl Flag {
    #[inline]
    pub fn is_set(self) -> bool {
        // SAFETY: the flag is in the running frame.
        unsafe { self.0.read() }
    }

    #[inline]
    pub fn set(self, moved: bool) {
        // SAFETY: the flag is in the running frame.
        unsafe { self.0.write(moved) }
    }

    /// Moves or copies the part out.
    #[inline]
    pub fn take_part<U>(self, part: *const U) -> U {
        if const { needs_drop::<U>() } {
            self.set(true);
        }
        read(part)
    }

    /// As `take_part`, where the value may be coerced. Through the projection, the type that is
    /// expected of the value does not reach the pointer.
    #[inline]
    pub fn take<P: Pointer>(self, part: P) -> P::Target {
        self.take_part(part.get())
    }
}

pub trait Pointer {
    type Target;
    fn get(self) -> *const Self::Target;
}

impl<T> Pointer for *const T {
    type Target = T;

    #[inline]
    fn get(self) -> Self {
        self
    }
}

/// Copies the bits of a value that the shadow moves or copies here.
#[inline]
pub fn read<T>(value: *const T) -> T {
    // SAFETY: the shadow proves that the value is initialised. It may be a packed field.
    unsafe { value.read_unaligned() }
}

/// `*part = value`, where `replay` drops what is left of the old value if some of it was `moved`.
#[inline]
pub fn assign_part<T>(part: *mut T, value: T, moved: bool, replay: impl FnOnce(T)) {
    let _then = Fill(part, ptr::null_mut(), mem::ManuallyDrop::new(value));
    if moved {
        replay(read(part));
    } else if part.is_aligned() {
        // SAFETY: the part is whole, and `Fill` replaces it.
        unsafe { part.drop_in_place() };
    } else {
        drop(read(part));
    }
}

/// A local of the native stack as a `Place`.
#[inline]
pub fn view<T>(local: *const T) -> Place<T> {
    Place::borrowed(local)
}

#[inline]
pub fn type_of<T>(_: *const T) -> PhantomData<T> {
    PhantomData
}

/// Evaluates `value` where a `T` is expected, so that it is coerced or reborrowed.
#[inline]
pub fn typed<T>(_: PhantomData<T>, value: T) -> T {
    value
}

/// Copies a `ref` binding out of a guard. It borrows a slot, so its lifetime is the shadow's to check.
#[inline]
pub fn detach<R: Detach<D>, D>(binding: &R) -> D {
    read((binding as *const R).cast())
}

pub trait Detach<D> {}
impl<T: ?Sized> Detach<&T> for &T {}
impl<T: ?Sized> Detach<&mut T> for &mut T {}
