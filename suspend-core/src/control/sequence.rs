//! Generators.

use core::cell::Cell;
use core::fmt;
use core::iter::FusedIterator;
use core::task::Poll;

use crate::coroutine::{Current, FirstPoll, Generator, Yields, park, wait};
use crate::unwind::panicking;
use crate::{Cont, Failure, Outcome, Suspending};

/// What the block of [`sequence`] yields through. It can be passed to other suspending functions.
///
/// ```
/// # use suspend_runtime::prelude::*;
/// #[suspend]
/// fn count_down(out: &SequenceScope<u32>, from: u32) {
///     if from > 0 {
///         out.yield_value(from).suspend;
///         count_down(out, from - 1).suspend;
///     }
/// }
///
/// assert!(sequence(suspending!(|out| count_down(out, 3).suspend)).eq([3, 2, 1]));
/// ```
pub struct SequenceScope<T> {
    yields: Yields<T>,
    /// The iterator is being dropped.
    closed: Cell<bool>,
}

impl<T> SequenceScope<T> {
    fn check_open(&self) -> Result<(), Failure> {
        match self.closed.get() {
            true => Err(Failure::cancellation("the sequence was dropped")),
            false => Ok(()),
        }
    }

    /// Hands `value` to the iterator's caller, and suspends until the next is asked for.
    ///
    /// ```
    /// # use suspend_runtime::prelude::*;
    /// assert!(sequence(suspending!(|out| out.yield_value('x').suspend)).eq(['x']));
    /// ```
    #[suspend_macro::suspends_by_hand]
    #[inline]
    #[track_caller]
    pub fn yield_value<'c, 's>(&'s self, value: T, cont: Cont<'c, (&'s (), T)>) -> Outcome<'c, ()> {
        self.yields.check_caller(Current::of(&cont));
        self.yields.set(value);
        park(cont)
    }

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
    #[suspend_macro::suspends_by_hand]
    #[inline]
    #[track_caller]
    pub fn yield_all<'c, 's>(
        &'s self,
        values: impl IntoIterator<Item = T> + 'c,
        cont: Cont<'c, (&'s (),)>,
    ) -> Outcome<'c, ()>
    where
        T: 'c,
    {
        self.yields.check_caller(Current::of(&cont));
        let mut values = values.into_iter();
        wait(cont, FirstPoll::Now, move |_| {
            self.check_open()?;
            let Some(value) = values.next() else {
                return Poll::Ready(Ok(()));
            };
            self.yields.set(value);
            Poll::Pending
        })
    }
}

impl<T> fmt::Debug for SequenceScope<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SequenceScope").finish_non_exhaustive()
    }
}

/// The iterator that [`sequence`] returns. It stays on the thread that made it:
///
/// ```compile_fail,E0277
/// # use suspend_runtime::prelude::*;
/// let ones = sequence(suspending!(|out| out.yield_value(1).suspend));
/// std::thread::spawn(move || ones.count());
/// ```
#[must_use = "a sequence does nothing until it is iterated"]
pub struct Sequence<'a, T>(Generator<'a, SequenceScope<T>>);

/// A lazy iterator over what `block` yields.
///
/// The block may borrow, and may yield from nested suspending calls at the same cost at any depth.
/// It runs inside `next`, where its panic comes out. Any other suspension in it panics. Dropping
/// the iterator early drops the block's locals.
///
/// ```
/// # use suspend_runtime::prelude::*;
/// let fibonacci = sequence(suspending!(|out| {
///     let (mut a, mut b) = (0, 1);
///     loop {
///         out.yield_value(a).suspend;
///         (a, b) = (b, a + b);
///     }
/// }));
/// assert!(fibonacci.take(7).eq([0, 1, 1, 2, 3, 5, 8]));
/// ```
#[track_caller]
pub fn sequence<'a, T: 'a>(
    block: Suspending<impl FnOnce(&SequenceScope<T>) + 'a>,
) -> Sequence<'a, T> {
    let (yields, closed) = (Yields::new(), Cell::new(false));
    Sequence(Generator::new(
        SequenceScope { yields, closed },
        block,
        |scope| scope.check_open().map(|()| &scope.yields),
    ))
}

impl<T> Iterator for Sequence<'_, T> {
    type Item = T;

    #[inline(always)]
    fn next(&mut self) -> Option<T> {
        match self.0.next(|scope| &scope.yields) {
            Ok(item) => Some(item),
            Err(Some(Err(failure))) => failure.resume_unwind(),
            Err(_) => None,
        }
    }
}

impl<T> FusedIterator for Sequence<'_, T> {}

impl<T> Drop for Sequence<'_, T> {
    fn drop(&mut self) {
        self.0.scope.closed.set(true);
        if let Some(Err(failure)) = self.0.coroutine.finish()
            && failure.is_panic()
            && !panicking()
        {
            failure.resume_unwind();
        }
    }
}

impl<T> fmt::Debug for Sequence<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sequence").finish_non_exhaustive()
    }
}
