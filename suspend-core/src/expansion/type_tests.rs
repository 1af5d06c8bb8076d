//! Whether a type is `Copy`, which method resolution tells the macro.
//!
//! Each `If..` type dereferences to its fallback, so rustc picks the first method whose bounds hold.

use core::marker::PhantomData;
use core::mem::ManuallyDrop;

macro_rules! fallback {
    ($($probe:ident => $fallback:ident;)*) => {$(
        pub struct $probe<T: ?Sized>(pub(super) $fallback<T>);

        impl<T: ?Sized> core::ops::Deref for $probe<T> {
            type Target = $fallback<T>;

            #[inline]
            fn deref(&self) -> &$fallback<T> {
                &self.0
            }
        }
    )*};
}

pub(super) use fallback;

fallback! {
    IfCopy => IfUnique;
    IfUnique => Otherwise;
}

pub struct Otherwise<T: ?Sized>(PhantomData<fn(&T) -> &T>);

/// A `Copy` type, which a use by value copies.
pub struct IsCopy<T>(PhantomData<fn(T) -> T>);
/// A `&mut`, which is reborrowed.
pub struct IsUnique<T>(PhantomData<fn(T) -> T>);
/// Any other type, which a use by value moves.
pub struct IsMoved<T: ?Sized>(PhantomData<fn(&T) -> &T>);

#[inline]
pub fn if_copy<T: ?Sized>(_: PhantomData<T>) -> IfCopy<T> {
    IfCopy(IfUnique(Otherwise(PhantomData)))
}

impl<T: Copy> IfCopy<T> {
    #[inline]
    pub fn kind_(&self) -> IsCopy<T> {
        IsCopy(PhantomData)
    }
}

impl<'a, T: ?Sized> IfUnique<&'a mut T> {
    #[inline]
    pub fn kind_(&self) -> IsUnique<&'a mut T> {
        IsUnique(PhantomData)
    }
}

impl<T: ?Sized> Otherwise<T> {
    #[inline]
    pub fn kind_(&self) -> IsMoved<T> {
        IsMoved(PhantomData)
    }
}

impl<T: Copy> IsCopy<T> {
    /// Keeps a place readable as `*result`: by a copy if it can be copied, and else by a borrow.
    #[inline]
    pub fn hold(self, place: &T) -> ManuallyDrop<T> {
        ManuallyDrop::new(*place)
    }
}

impl<T> IsUnique<T> {
    #[inline]
    pub fn hold(self, place: &T) -> &T {
        place
    }
}

impl<T: ?Sized> IsMoved<T> {
    #[inline]
    pub fn hold(self, place: &T) -> &T {
        place
    }
}
