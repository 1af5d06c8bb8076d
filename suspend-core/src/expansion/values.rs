//! Values and functions that generated code needs and cannot spell.

use core::fmt;
use core::marker::PhantomData;

use super::parts::read;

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
    read(core::ptr::dangling::<T>())
}

/// As [`unit`], for a slot. If only branches that diverge give the slot a type, rustc picks `!`, where the
/// source has `()`.
#[inline]
pub fn inferred_unit<T>() -> T {
    const {
        assert!(
            size_of::<Option<T>>() != 0,
            "#[suspend] cannot tell the type of a block that ends in a suspension: end it with `()`"
        )
    };
    unit()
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

/// As `core::mem::drop`, without the lints on calls of that function.
#[inline]
pub fn drop<T>(_: T) {}

/// As `core::mem::forget`, without the lints on calls of that function.
#[inline]
pub fn forget<T>(value: T) {
    core::mem::forget(value);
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

/// A value of the type of a variable, for code that never runs.
pub fn like<T>(_: &T) -> T {
    unreachable!()
}

#[inline]
pub fn type_of<T: ?Sized>(_: *const T) -> PhantomData<T> {
    PhantomData
}

/// Evaluates `value` where a `T` is expected, so that a `&mut` is reborrowed.
#[inline]
pub fn typed<T>(_: PhantomData<T>, value: T) -> T {
    value
}

/// `value` as an argument, where it extends no temporary and is not a name.
#[inline]
pub fn value<T>(value: T) -> T {
    value
}

/// `value`, after some checks.
#[inline]
pub fn checked<T>((): (), value: T) -> T {
    value
}

/// `value`, after which one more expression is evaluated.
#[inline]
pub fn first<T>(value: T, (): ()) -> T {
    value
}

/// Steps through the ways in which an or-pattern matches, for a guard that suspends and so has to
/// run outside the `match`.
pub struct Attempts {
    failed: u32,
    seen: u32,
}

#[inline]
pub fn start_attempts() -> Attempts {
    Attempts { failed: 0, seen: 0 }
}

/// The guard of the pattern: false for each way of matching for which the user's guard has failed, and true
/// for the next. `(x, _) | (_, x)` first stops at `(x, _)`. After a `fail_attempt`, the `match` runs again,
/// skips `(x, _)` and stops at `(_, x)`.
#[inline]
pub fn is_next_attempt(it: &mut Attempts) -> bool {
    let is_next = it.seen == it.failed;
    it.seen = if is_next { 0 } else { it.seen + 1 };
    is_next
}

#[inline]
pub fn fail_attempt(it: &mut Attempts) {
    it.failed += 1;
}

/// `&CONSTANT`, which rustc may or may not promote. The borrow is of a static copy, so it can last as
/// long as it has to, and the temporary runs any destructor on time.
#[inline]
pub fn promoted<'a, T: ?Sized>(_temporary: &T, static_copy: &'a T) -> &'a T {
    static_copy
}

#[inline]
pub fn cloned<T: Clone>(value: &T) -> T {
    value.clone()
}

#[inline]
pub fn call_once<R>(closure: impl FnOnce() -> R) -> R {
    closure()
}

/// The borrow checker does not look at what follows a call of this, and no lint reports that code as
/// unreachable.
pub fn impossible() -> core::convert::Infallible {
    unreachable!()
}
