//! Whether a type implements a trait, asked in generic code.
//!
//! `Fuse` is documented to do nothing around a `FusedIterator`, so it shows whether that impl applies.
//! The answer is a constant in optimised code. A change to the standard library could only turn a yes
//! into a no. Lifetimes are ignored: a type that is `Send` only when `'static` counts as `Send`.

use core::iter::FusedIterator;
use core::marker::PhantomData;

/// A statement about types, as a type. The type implements this trait if the statement is true.
pub(crate) trait IsTrue {}

/// Gives `None` and then `Some`, which only a `Fuse` that does nothing lets through.
struct NoneThenSome<Statement>(bool, PhantomData<Statement>);

impl<Statement> Iterator for NoneThenSome<Statement> {
    type Item = ();

    #[inline(always)]
    fn next(&mut self) -> Option<()> {
        core::mem::replace(&mut self.0, true).then_some(())
    }
}

impl<Statement: IsTrue> FusedIterator for NoneThenSome<Statement> {}

#[inline(always)]
pub(crate) fn is_true<Statement>() -> bool {
    let mut fused = NoneThenSome::<Statement>(false, PhantomData).fuse();
    fused.next();
    fused.next().is_some()
}

struct IsSend<T: ?Sized>(PhantomData<T>);

impl<T: Send + ?Sized> IsTrue for IsSend<T> {}

/// Whether `T` is `Send`.
#[inline]
pub fn is_send<T: ?Sized>() -> bool {
    is_true::<IsSend<T>>()
}
