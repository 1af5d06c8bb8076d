//! Values that generated code needs and cannot spell.

use std::fmt;
use std::pin::Pin;

use super::place::{Place, read};

/// The type `!`, which stable Rust allows only as a result.
pub type Never = <fn() -> ! as Diverges>::Output;

pub trait Diverges {
    type Output;
}

impl<T> Diverges for fn() -> T {
    type Output = T;
}

/// The value of a block without a tail: `()`, unless the block diverges and may have any type.
#[inline]
pub fn unit<T>() -> T {
    assert!(
        typeid::of::<T>() == typeid::of::<()>(),
        "a block that diverges has ended"
    );
    read(std::ptr::dangling())
}

impl<T> Place<T> {
    /// The slot of an awaited future or of `pin!`, which has no name by which it could be moved.
    #[inline]
    pub fn pin<'a>(self) -> Pin<&'a mut T> {
        // SAFETY: the frame of such a slot does not move, and drops the value where it is.
        unsafe { Pin::new_unchecked(&mut *self.value) }
    }

    /// `&mut [..]` or `&mut |..| ..`, whose type may depend on the one that is expected.
    #[inline]
    pub fn lend_mut<'a>(self, value: T) -> &'a mut T {
        self.set(value);
        // SAFETY: the slot is initialised, and the shadow borrows the same temporary.
        unsafe { &mut *self.value }
    }

    #[inline]
    pub fn lend<'a>(self, value: T) -> &'a T {
        self.lend_mut(value)
    }

    /// `&CONSTANT`, which rustc may or may not promote. The borrow is of a static twin, so it can
    /// last as long as the shadow allows, and the slot runs any destructor on time.
    #[inline]
    pub fn twin(self, constant: &T) -> &T {
        self.set(read(constant));
        constant
    }
}

/// Makes `assert_eq!` or `assert_ne!` fail on values that have been compared already.
pub struct Compared<'a, T: ?Sized>(pub &'a T, pub bool);

impl<T: ?Sized, U: ?Sized> PartialEq<Compared<'_, U>> for Compared<'_, T> {
    fn eq(&self, _: &Compared<'_, U>) -> bool {
        self.1
    }
}

impl<T: fmt::Debug + ?Sized> fmt::Debug for Compared<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A value for an expression that is never evaluated.
pub fn any<T>() -> T {
    unreachable!()
}

/// Follows code that the shadow proves to diverge.
#[cold]
pub fn unreachable() -> ! {
    unreachable!("control passed a point that the shadow proves unreachable")
}

/// Compiles only for a static, or for a constant that has no destructor.
pub fn lasting<T: ?Sized>(_: &'static T) {}

/// Copies a number back from the local in which a macro may have changed it.
pub struct WriteBack<T: Copy>(*mut T, *const T);

#[inline]
pub fn write_back<T: Copy>(slot: *mut T, local: *const T) -> WriteBack<T> {
    WriteBack(slot, local)
}

impl<T: Copy> Drop for WriteBack<T> {
    #[inline]
    fn drop(&mut self) {
        let bytes =
            |value: *const T| std::ptr::slice_from_raw_parts(value.cast::<u8>(), size_of::<T>());
        // SAFETY: both are live primitives, which have no padding. The slot is written only if the
        // macro changed the variable, so the shadow proves that nothing else borrows it.
        unsafe {
            if *bytes(self.0) != *bytes(self.1) {
                self.0.write(*self.1);
            }
        }
    }
}
