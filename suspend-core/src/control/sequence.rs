//! Generators: stepped coroutines without an input, as iterators.

use core::fmt;
use core::iter::FusedIterator;

use super::{Step, Yielder};
use crate::Suspending;
use crate::coroutine::Stepper;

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
pub type SequenceScope<T> = Yielder<(), T>;

/// The iterator that [`sequence`] returns. It stays on the thread that made it:
///
/// ```compile_fail,E0277
/// # use suspend_runtime::prelude::*;
/// let ones = sequence(suspending!(|out| out.yield_value(1).suspend));
/// std::thread::spawn(move || ones.count());
/// ```
#[must_use = "a sequence does nothing until it is iterated"]
pub struct Sequence<'a, T, const SEND: bool = false>(Values<T, &'a (), SEND>);

/// The iterator that [`send_sequence`] returns.
///
/// ```
/// # use suspend_runtime::{SendSequence, prelude::*, send_sequence};
/// fn letters(text: &str) -> SendSequence<'_, char> {
///     send_sequence(suspending!(move |out| out.yield_all(text.chars()).suspend))
/// }
/// assert!(letters("ab").eq(['a', 'b']));
/// ```
pub type SendSequence<'a, T> = Sequence<'a, T, true>;

/// An iterator over the values that a coroutine yields. The coroutine borrows no more than a `B` does.
struct Values<T, B, const SEND: bool>(Stepper<(), T, (), B, SEND>);

/// A lazy iterator over what `block` yields.
///
/// The block may borrow, and may yield from nested suspending calls at the same cost at any depth.
/// It runs inside `next`, where its panic comes out. Any other suspension in it panics. Dropping
/// the iterator early drops the block's locals. To return `impl Iterator`, use [`generator`].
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
#[inline]
#[track_caller]
pub fn sequence<'a, T: 'a>(
    block: Suspending<impl FnOnce(&SequenceScope<T>) + 'a>,
) -> Sequence<'a, T> {
    Sequence(Values(Stepper::without_input(block).erase()))
}

/// As [`sequence`], but the iterator is `Send`. A yield across which the block holds something that is
/// not `Send` panics, and names the function that holds it.
///
/// ```
/// # use suspend_runtime::{prelude::*, send_sequence};
/// let mut numbers = send_sequence(suspending!(|out| out.yield_all(1..4).suspend));
/// assert_eq!(numbers.next(), Some(1));
/// assert_eq!(std::thread::spawn(move || numbers.sum::<u8>()).join().unwrap(), 5);
/// ```
#[inline]
#[track_caller]
pub fn send_sequence<'a, T: Send + 'a>(
    block: Suspending<impl FnOnce(&SequenceScope<T>) + Send + 'a>,
) -> SendSequence<'a, T> {
    Sequence(Values(Stepper::without_input(block).erase()))
}

/// As [`sequence`], but the iterator's type has no name and needs no lifetime. So any function can
/// return it as `impl Iterator`, even a generic one, or one with several borrowed arguments.
///
/// ```
/// # use suspend_runtime::prelude::*;
/// fn interleave<T: Copy>(left: &[T], right: &[T]) -> impl Iterator<Item = T> {
///     generator(suspending!(move |out| {
///         for (left, right) in left.iter().zip(right) {
///             out.yield_all([*left, *right]).suspend;
///         }
///     }))
/// }
/// assert!(interleave(&[1, 3], &[2, 4]).eq(1..=4));
/// ```
#[inline]
#[track_caller]
pub fn generator<T>(
    block: Suspending<impl FnOnce(&SequenceScope<T>)>,
) -> impl FusedIterator<Item = T> {
    Values::<_, _, false>(Stepper::without_input(block))
}

/// As [`generator`], but `Send` in the way that [`send_sequence`] is.
///
/// ```
/// # use suspend_runtime::{prelude::*, send_generator};
/// fn once<T: Send>(value: T) -> impl Iterator<Item = T> + Send {
///     send_generator(suspending!(move |out| out.yield_value(value).suspend))
/// }
/// assert!(once(1).eq([1]));
/// ```
#[inline]
#[track_caller]
pub fn send_generator<T: Send>(
    block: Suspending<impl FnOnce(&SequenceScope<T>) + Send>,
) -> impl FusedIterator<Item = T> + Send + Sync {
    Values::<_, _, true>(Stepper::without_input(block))
}

impl<T, B, const SEND: bool> Iterator for Values<T, B, SEND> {
    type Item = T;

    #[inline(always)]
    fn next(&mut self) -> Option<T> {
        match self.0.step(())? {
            Step::Yielded(value) => Some(value),
            Step::Returned(()) => None,
        }
    }
}

impl<T, B, const SEND: bool> FusedIterator for Values<T, B, SEND> {}

impl<T, const SEND: bool> Iterator for Sequence<'_, T, SEND> {
    type Item = T;

    #[inline(always)]
    fn next(&mut self) -> Option<T> {
        self.0.next()
    }
}

impl<T, const SEND: bool> FusedIterator for Sequence<'_, T, SEND> {}

impl<T, const SEND: bool> fmt::Debug for Sequence<'_, T, SEND> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sequence").finish_non_exhaustive()
    }
}
