//! How a plain closure gets a slot that it uses by value.

use super::place::{Access, Place};
use super::type_tests::{IsCopy, IsMoved, IsUnique};

/// A value that has left its slot for a closure without `move`, which takes it from `.0`.
pub struct Taken<T>(pub T);

/// How a closure without `move` gets a slot that it uses by value. As with a native local, the value is moved
/// unless it can be copied or reborrowed.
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
