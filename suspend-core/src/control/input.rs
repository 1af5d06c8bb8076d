//! What a step of a coroutine is given: a value, or a reference that lasts for that step.

use core::fmt;
use core::marker::PhantomData;

use crate::coroutine::{InThisCrate, Loan};

/// The input of a [`Stepped`](crate::Stepped) coroutine. It cannot be implemented.
///
/// | Input | `resume` takes | The coroutine gets it from |
/// |---|---|---|
/// | Any sized `T` | `T` | Its closure's second parameter, and then each yield |
/// | [`BorrowedMut<T>`] | `&mut T` | `with` |
/// | [`Borrowed<T>`] | `&T` | `with` |
///
/// ```
/// # use suspend_runtime::{Input, prelude::*};
/// #[suspend]
/// fn skip<I: Input + ?Sized>(co: &Yielder<I>, steps: u32) {
///     for _ in 0..steps {
///         co.yield_value(()).suspend;
///     }
/// }
/// let mut waiting = Stepped::new(suspending!(|co, steps: u32| skip(co, steps).suspend));
/// assert_eq!([waiting.resume(1), waiting.resume(0)], [Step::Yielded(()), Step::Returned(())]);
/// ```
pub trait Input: sealed::Sealed {
    /// What `resume` takes.
    type Argument<'step>
    where
        Self: 'step;

    /// What a yield returns.
    type Value;

    /// Where the coroutine finds a reference.
    #[doc(hidden)]
    type Loan;

    #[doc(hidden)]
    fn loan(_: InThisCrate) -> Self::Loan;

    /// Runs `step` with the part of `argument` that it may keep, and lends it the rest.
    #[doc(hidden)]
    fn lend<R>(
        loan: &Self::Loan,
        argument: Self::Argument<'_>,
        step: impl FnOnce(Self::Value) -> R,
    ) -> R;
}

mod sealed {
    pub trait Sealed {}
    impl<T> Sealed for T {}
    impl<T: ?Sized> Sealed for super::Borrowed<T> {}
    impl<T: ?Sized> Sealed for super::BorrowedMut<T> {}
}

impl<T> Input for T {
    type Argument<'step>
        = T
    where
        T: 'step;
    type Value = T;
    type Loan = ();

    #[inline(always)]
    fn loan(_: InThisCrate) {}

    #[inline(always)]
    fn lend<R>(_: &(), argument: T, step: impl FnOnce(T) -> R) -> R {
        step(argument)
    }
}

/// The [`Input`] of a coroutine that is lent a `&T` for each step. It has no values.
///
/// ```
/// # use suspend_runtime::prelude::*;
/// let mut lengths = Stepped::borrowing(suspending!(|co: &Yielder<Borrowed<str>, usize>| loop {
///     co.yield_value(co.with(|text| text.len())).suspend;
/// }));
/// assert_eq!(lengths.resume(&String::from("gone")), Step::<_, ()>::Yielded(4));
/// ```
// The type is unsized so that its `Input` impl does not overlap the impl for every sized `T`.
pub struct Borrowed<T: ?Sized> {
    _target: PhantomData<T>,
    _unsized: [()],
}

/// The [`Input`] of a coroutine that is lent a `&mut T` for each step. It has no values.
///
/// ```
/// # use suspend_runtime::prelude::*;
/// let mut writer = Stepped::borrowing(suspending!(|co: &Yielder<BorrowedMut<String>>| {
///     co.with(|page| page.push_str("written"));
/// }));
/// let mut page = String::new();
/// writer.resume(&mut page);
/// assert_eq!(page, "written");
/// ```
pub struct BorrowedMut<T: ?Sized> {
    _target: PhantomData<T>,
    _unsized: [()],
}

macro_rules! borrowed_inputs {
    ($($name:ident, $is_unique:literal $(, $mut:tt)?;)*) => {$(
        impl<T: ?Sized> Input for $name<T> {
            type Argument<'step> = &'step $($mut)? T where T: 'step;
            type Value = ();
            type Loan = Loan<T, $is_unique>;

            #[inline(always)]
            fn loan(_: InThisCrate) -> Self::Loan {
                Loan::new()
            }

            #[inline(always)]
            fn lend<R>(loan: &Self::Loan, argument: &$($mut)? T, step: impl FnOnce(()) -> R) -> R {
                loan.lend(argument, || step(()))
            }
        }

        impl<T: ?Sized> fmt::Debug for $name<T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(stringify!($name))
            }
        }
    )*};
}

borrowed_inputs! {
    Borrowed, false;
    BorrowedMut, true, mut;
}
