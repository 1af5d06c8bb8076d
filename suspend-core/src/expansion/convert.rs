//! The conversions that `for` and `.await` begin with.
//!
//! For a value without the conversion, the switch falls back on methods that never run, so that only the
//! shadow reports the error.

use core::future::Pending;
use core::iter::Empty;
use core::ops::Deref;

pub struct Convert<T>(T);
pub struct Inconvertible;

#[inline]
pub fn convert<T>(value: T) -> Convert<T> {
    Convert(value)
}

impl<T: IntoIterator> Convert<T> {
    #[inline]
    pub fn iterator(self) -> T::IntoIter {
        self.0.into_iter()
    }
}

impl<T: IntoFuture> Convert<T> {
    #[inline]
    pub fn future(self) -> T::IntoFuture {
        self.0.into_future()
    }
}

impl<T> Deref for Convert<T> {
    type Target = Inconvertible;

    fn deref(&self) -> &Inconvertible {
        &Inconvertible
    }
}

impl Inconvertible {
    pub fn iterator<T>(&self) -> Empty<T> {
        unreachable!()
    }

    pub fn future<T>(&self) -> Pending<T> {
        unreachable!()
    }
}
