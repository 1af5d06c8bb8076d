//! A stepped coroutine, as its own code sees it.

use core::fmt;

use super::{Borrowed, BorrowedMut, Input};
use crate::coroutine::Transfer;
use crate::{Cont, Outcome, suspend};

/// What a [`Stepped`](crate::Stepped) coroutine yields a `Y` through, and reaches its input `I` with.
/// It can be passed to other functions, and a yield costs the same at any depth.
///
/// ```
/// # use suspend_runtime::prelude::*;
/// #[suspend]
/// fn ask(co: &Yielder<u32, &'static str>, question: &'static str) -> u32 {
///     co.yield_value(question).suspend
/// }
///
/// let mut area = Stepped::new(suspending!(|co, width| width * ask(co, "height?").suspend));
/// assert_eq!(area.resume(6_u32), Step::Yielded("height?"));
/// assert_eq!(area.resume(7), Step::Returned(42));
/// ```
pub struct Yielder<I: Input + ?Sized = (), Y = ()> {
    pub(crate) transfer: Transfer<I::Value, Y>,
    pub(crate) loan: I::Loan,
}

impl<I: Input + ?Sized, Y> Yielder<I, Y> {
    /// Ends the step with `value`, and returns the input of the next step. A borrowed input gives `()`.
    ///
    /// If the coroutine is dropped instead, this fails with a cancellation.
    ///
    /// # Panics
    ///
    /// If the caller is another coroutine than this yielder's.
    ///
    /// ```
    /// # use suspend_runtime::prelude::*;
    /// assert!(sequence(suspending!(|out| out.yield_value('x').suspend)).eq(['x']));
    /// ```
    #[suspend_macro::suspends_by_hand]
    #[inline]
    #[track_caller]
    pub fn yield_value<'c, 's>(
        &'s self,
        value: Y,
        cont: Cont<'c, (&'s (), Y)>,
    ) -> Outcome<'c, I::Value> {
        self.end_step(value, cont)
    }
}

impl<I: Input<Value = ()> + ?Sized, Y> Yielder<I, Y> {
    /// Yields each of `values`, taking them only as they are asked for.
    ///
    /// ```
    /// # use suspend_runtime::prelude::*;
    /// let framed = sequence(suspending!(|out| {
    ///     out.yield_value('[').suspend;
    ///     out.yield_all("ab".chars()).suspend;
    ///     out.yield_value(']').suspend;
    /// }));
    /// assert_eq!(framed.collect::<String>(), "[ab]");
    /// ```
    #[suspend(crate = crate)]
    pub fn yield_all(&self, values: impl IntoIterator<Item = Y>) {
        for value in values {
            self.yield_value(value).suspend;
        }
    }
}

const NO_INPUT: &str = "the input of a step is not available inside another `with`, on another \
                        thread, or while its coroutine is being dropped: use `try_with` there";

impl<T: ?Sized, Y> Yielder<BorrowedMut<T>, Y> {
    /// Runs `code` with the reference that this step was given. `code` is a plain closure, so it cannot
    /// yield.
    ///
    /// # Panics
    ///
    /// Inside another `with` of this yielder, while the coroutine is being dropped, and, with the feature
    /// `std`, on another thread than the step's.
    ///
    /// ```
    /// # use suspend_runtime::prelude::*;
    /// let mut doubler = Stepped::borrowing(suspending!(|co: &Yielder<BorrowedMut<u8>>| {
    ///     co.with(|number| *number *= 2);
    /// }));
    /// let mut number = 21;
    /// doubler.resume(&mut number);
    /// assert_eq!(number, 42);
    /// ```
    ///
    /// The reference cannot be kept:
    ///
    /// ```compile_fail,E0521
    /// # use suspend_runtime::prelude::*;
    /// fn keep(co: &Yielder<BorrowedMut<u8>>) {
    ///     let mut kept = None;
    ///     co.with(|number| kept = Some(number));
    /// }
    /// ```
    #[inline]
    #[track_caller]
    pub fn with<R>(&self, code: impl FnOnce(&mut T) -> R) -> R {
        self.try_with(code).expect(NO_INPUT)
    }

    /// As `with`, but returns `None` where that panics. It suits destructors and cleanups.
    ///
    /// ```
    /// # use suspend_runtime::prelude::*;
    /// let mut nested = Stepped::borrowing(suspending!(|co: &Yielder<BorrowedMut<u8>>| {
    ///     co.with(|_| co.try_with(|number| *number))
    /// }));
    /// assert_eq!(nested.resume(&mut 1), Step::Returned(None));
    /// ```
    #[inline]
    pub fn try_with<R>(&self, code: impl FnOnce(&mut T) -> R) -> Option<R> {
        self.loan.with(code)
    }
}

impl<T: ?Sized, Y> Yielder<Borrowed<T>, Y> {
    /// Runs `code` with the reference that this step was given. It may narrow the reference, and later
    /// calls in this step then see what is left.
    ///
    /// # Panics
    ///
    /// Inside another `with` of this yielder, while the coroutine is being dropped, and, with the feature
    /// `std`, on another thread than the step's.
    ///
    /// ```
    /// # use suspend_runtime::prelude::*;
    /// #[suspend]
    /// fn byte(co: &Yielder<Borrowed<[u8]>>) -> u8 {
    ///     loop {
    ///         match co.with(|chunk| chunk.split_off_first().copied()) {
    ///             Some(byte) => return byte,
    ///             None => co.yield_value(()).suspend,
    ///         }
    ///     }
    /// }
    ///
    /// let mut three = Stepped::borrowing(suspending!(|co| {
    ///     [byte(co).suspend, byte(co).suspend, byte(co).suspend]
    /// }));
    /// assert_eq!(three.resume(&[1, 2]), Step::Yielded(()));
    /// assert_eq!(three.resume(&[3]), Step::Returned([1, 2, 3]));
    /// ```
    #[inline]
    #[track_caller]
    pub fn with<R>(&self, code: impl FnOnce(&mut &T) -> R) -> R {
        self.try_with(code).expect(NO_INPUT)
    }

    /// As `with`, but returns `None` where that panics. It suits destructors and cleanups.
    ///
    /// ```
    /// # use suspend_runtime::prelude::*;
    /// let mut length = Stepped::borrowing(suspending!(|co: &Yielder<Borrowed<str>>| {
    ///     co.try_with(|text| text.len())
    /// }));
    /// assert_eq!(length.resume("four"), Step::Returned(Some(4)));
    /// ```
    #[inline]
    pub fn try_with<R>(&self, code: impl FnOnce(&mut &T) -> R) -> Option<R> {
        self.loan.with(code)
    }
}

impl<I: Input + ?Sized, Y> fmt::Debug for Yielder<I, Y> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Yielder").finish_non_exhaustive()
    }
}
