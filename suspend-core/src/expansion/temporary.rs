//! A temporary that is borrowed across a suspension.
//!
//! Each function here is generic over the storage, so that the type which is expected of the borrow reaches
//! the value and nothing else, as it does in `&value`.

use core::pin::Pin;

use super::place::Place;

/// A temporary that lives across a suspension. It is declared where its scope begins, and filled in
/// the middle of an expression.
pub struct Temporary<T>(Option<T>);

impl<T> Temporary<T> {
    pub const EMPTY: Self = Self(None);
}

/// Where the shadow or the switch keeps a `T`.
pub trait Storage<'a, T> {
    fn hold(self, value: T) -> &'a mut T;
    fn pin(self, value: T) -> Pin<&'a mut T>;
}

impl<'a, T> Storage<'a, T> for &'a mut Temporary<T> {
    fn hold(self, value: T) -> &'a mut T {
        self.0.insert(value)
    }

    fn pin(self, _: T) -> Pin<&'a mut T> {
        unreachable!("a shadow never runs")
    }
}

impl<'a, T> Storage<'a, T> for Place<T> {
    #[inline]
    fn hold(self, value: T) -> &'a mut T {
        self.set(value);
        &mut self.get().0
    }

    #[inline]
    fn pin(self, value: T) -> Pin<&'a mut T> {
        self.set(value);
        self.pinned()
    }
}

#[inline]
pub fn lend<'a, T>(storage: impl Storage<'a, T>, value: T) -> &'a T {
    storage.hold(value)
}

#[inline]
pub fn lend_mut<'a, T>(storage: impl Storage<'a, T>, value: T) -> &'a mut T {
    storage.hold(value)
}

#[inline]
pub fn lend_pinned<'a, T>(storage: impl Storage<'a, T>, value: T) -> Pin<&'a mut T> {
    storage.pin(value)
}
