//! The variables that a closure uses by value, and so may own.
//!
//! What a closure only borrows is not here: its own code names that, and rustc captures it.

use core::marker::PhantomData;
use core::mem::{ManuallyDrop, MaybeUninit, needs_drop, transmute_copy};
use core::ptr;

use super::layout::for_tuples;
use super::place::{Access, Place, ReadOnly, Writable};
use super::probe::{IsCopy, IsMoved, IsUnique};

/// A value that has left its slot for a closure without `move`, which takes it from `.0`.
pub struct Taken<T>(pub T);

/// How a closure without `move` gets a slot that it uses by value. As for a native local, that
/// moves it unless it can be copied or reborrowed.
pub trait FromSlot<T, A> {
    type Captured<'a>
    where
        T: 'a;
    fn from_slot<'a>(slot: Place<T, A>) -> Self::Captured<'a>
    where
        T: 'a;
}

#[inline]
pub fn captured<'a, T: 'a, A, K: FromSlot<T, A>>(_kind: K, slot: Place<T, A>) -> K::Captured<'a> {
    K::from_slot(slot)
}

macro_rules! left_in_place {
    ($($kind:ident)*) => {$(
        impl<T, A: Access> FromSlot<T, A> for $kind<T> {
            type Captured<'a> = A::Ref<'a, T> where T: 'a;

            #[inline]
            fn from_slot<'a>(slot: Place<T, A>) -> A::Ref<'a, T> where T: 'a {
                slot.get()
            }
        }
    )*};
}
left_in_place!(IsCopy IsUnique);

impl<T, A: Access> FromSlot<T, A> for IsMoved<T> {
    type Captured<'a>
        = Taken<T>
    where
        T: 'a;

    #[inline]
    fn from_slot<'a>(slot: Place<T, A>) -> Taken<T>
    where
        T: 'a,
    {
        Taken(slot.take())
    }
}

/// A capture of a suspending closure, or a tuple of them.
pub trait Captures {
    type Places: Copy;
    const NEEDS_DROP: bool;
    fn places(this: *mut Self) -> Self::Places;
    /// Drops what no call has consumed.
    fn end(this: *mut Self);
}

/// A variable captured by value. It is a slot that outlives each call.
pub struct Owned<T>(MaybeUninit<T>, bool);

/// A variable that needs no dropping, captured by reference.
pub struct Borrowed<T, A>(*mut T, PhantomData<A>);

impl<T> Owned<T> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn new(value: T) -> Self {
        Self(MaybeUninit::new(value), true)
    }
}

/// What `closure` has captured.
///
/// # Safety
///
/// It has exactly one capture, which is a `C`.
#[cfg_attr(not(debug_assertions), inline(always))]
unsafe fn sole_capture<F, C>(closure: F) -> C {
    const {
        assert!(
            size_of::<F>() == size_of::<C>(),
            "closures no longer have the layout of their capture"
        );
    }
    // SAFETY: a value that is no larger than its only field is that field.
    unsafe { transmute_copy(&ManuallyDrop::new(closure)) }
}

/// Each `capture` takes a closure that uses one whole variable by value, and nothing else. rustc
/// has made the borrow or the move, so a pointer has the permissions that it should.
macro_rules! by_reference {
    ($($kind:ident $method:ident $access:ident;)*) => {$(
        impl<T> $kind<T> {
            #[cfg_attr(not(debug_assertions), inline(always))]
            pub fn $method(self, closure: impl FnMut()) -> Borrowed<T, $access> {
                // SAFETY: the closure borrows the variable, since it can be copied or reborrowed.
                Borrowed(unsafe { sole_capture(closure) }, PhantomData)
            }
        }
    )*};
}

by_reference! {
    IsCopy capture ReadOnly;
    IsCopy capture_mut Writable;
    IsUnique capture Writable;
    IsUnique capture_mut Writable;
}

impl<T> IsMoved<T> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn capture(self, closure: impl FnOnce()) -> Owned<T> {
        // SAFETY: the closure has moved the variable, which can be neither copied nor reborrowed.
        Owned::new(unsafe { sole_capture(closure) })
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn capture_mut(self, closure: impl FnOnce()) -> Owned<T> {
        self.capture(closure)
    }
}

impl<T> Captures for Owned<T> {
    type Places = Place<T>;
    const NEEDS_DROP: bool = needs_drop::<T>();

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn places(this: *mut Self) -> Place<T> {
        // SAFETY: `this` is part of a live closure; only addresses are computed.
        unsafe { Place::new((&raw mut (*this).0).cast(), &raw mut (*this).1) }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn end(this: *mut Self) {
        Self::places(this).end();
    }
}

impl<T, A: Access> Captures for Borrowed<T, A> {
    type Places = Place<T, A>;
    const NEEDS_DROP: bool = false;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn places(this: *mut Self) -> Place<T, A> {
        // SAFETY: `this` is part of a live closure. A `T` needs no dropping, and so no flag.
        Place::new(unsafe { (*this).0 }, ptr::null_mut())
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn end(_: *mut Self) {}
}

/// Ends a capture when dropped, so that a destructor that panics does not leak the others.
pub(super) struct Ending<C: Captures>(pub *mut C);

impl<C: Captures> Drop for Ending<C> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn drop(&mut self) {
        C::end(self.0);
    }
}

macro_rules! tuple {
    ($($name:ident $index:tt $count:tt)*) => {
        #[allow(unused, clippy::unused_unit)]
        impl<$($name: Captures),*> Captures for ($($name,)*) {
            type Places = ($($name::Places,)*);
            const NEEDS_DROP: bool = false $(|| $name::NEEDS_DROP)*;

            #[cfg_attr(not(debug_assertions), inline(always))]
            fn places(this: *mut Self) -> Self::Places {
                // SAFETY: `this` is part of a live closure; only addresses are computed.
                unsafe { ($($name::places(&raw mut (*this).$index),)*) }
            }

            #[cfg_attr(not(debug_assertions), inline(always))]
            fn end(this: *mut Self) {
                // SAFETY: as above.
                let _in_order = unsafe { ($(Ending(&raw mut (*this).$index),)*) };
            }
        }
    };
}
for_tuples!(tuple);
