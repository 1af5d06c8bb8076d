//! Coroutines that are resumed by hand, as Lua's are.

use core::fmt;

use super::{Input, Yielder};
use crate::Suspending;
use crate::coroutine::Stepper;

/// A coroutine that runs only inside [`resume`](Self::resume). It takes the [`Input`] `I`, yields `Y`,
/// returns `R`, and may borrow for `'a`.
///
/// It needs no event loop, and a call that waits for anything but its next step panics. Dropping it fails
/// the yield at which it is suspended, so its destructors and [`try_finally`](crate::try_finally)
/// cleanups run.
///
/// ```
/// # use suspend_runtime::prelude::*;
/// struct Account {
///     balance: Stepped<'static, i64, i64, &'static str>,
/// }
///
/// let balance = Stepped::new(suspending!(|co, mut total: i64| {
///     while total >= 0 {
///         total += co.yield_value(total).suspend;
///     }
///     "overdrawn"
/// }));
/// let mut account = Account { balance };
/// assert_eq!(account.balance.resume(10), Step::Yielded(10));
/// assert_eq!(account.balance.resume(-4), Step::Yielded(6));
/// assert_eq!(account.balance.resume(-7), Step::Returned("overdrawn"));
/// ```
#[must_use = "a stepped coroutine does nothing until it is resumed"]
pub struct Stepped<'a, I: Input + ?Sized = (), Y = (), R = (), const SEND: bool = false>(
    Stepper<I, Y, R, &'a (), SEND>,
);

/// A [`Stepped`] coroutine that is `Send` and `Sync`. A yield across which it holds something that is not
/// `Send` panics, and names the function that holds it.
///
/// ```
/// # use suspend_runtime::{SendStepped, prelude::*};
/// let mut echo: SendStepped<u8, u8, u8> = Stepped::new_send(suspending!(|co, n| co.yield_value(n).suspend));
/// assert_eq!(echo.resume(1), Step::Yielded(1));
/// assert_eq!(std::thread::spawn(move || echo.resume(2)).join().unwrap(), Step::Returned(2));
/// ```
pub type SendStepped<'a, I = (), Y = (), R = ()> = Stepped<'a, I, Y, R, true>;

/// How a step has ended.
///
/// ```
/// # use suspend_runtime::prelude::*;
/// let mut once = Stepped::new(suspending!(|co, ()| co.yield_value("halfway").suspend));
/// while let Step::Yielded(progress) = once.resume(()) {
///     assert_eq!(progress, "halfway");
/// }
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Step<Y, R> {
    /// The coroutine can be resumed again.
    Yielded(Y),
    /// The coroutine has ended.
    Returned(R),
}

/// Where a [`Stepped`] coroutine is between its steps.
///
/// ```
/// # use suspend_runtime::{Status, prelude::*};
/// let nothing: Stepped = Stepped::new(suspending!(|_, ()| ()));
/// assert_eq!(nothing.status(), Status::New);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Status {
    /// It has not been resumed.
    New,
    /// It is at a yield.
    Suspended,
    /// It has ended with a value.
    Returned,
    /// It has ended with a panic.
    Failed,
}

impl<'a, I, Y, R> Stepped<'a, I, Y, R> {
    /// A coroutine whose input is a value. The first input goes to `block`, and each later input is the
    /// result of a yield.
    ///
    /// ```
    /// # use suspend_runtime::prelude::*;
    /// let mut sum = Stepped::new(suspending!(|co, first: u8| first + co.yield_value(()).suspend));
    /// assert_eq!([sum.resume(1), sum.resume(2)], [Step::Yielded(()), Step::Returned(3)]);
    /// ```
    #[inline]
    #[track_caller]
    pub fn new(block: Suspending<impl FnOnce(&Yielder<I, Y>, I) -> R + 'a>) -> Self {
        Self(Stepper::with_input(block).erase())
    }
}

impl<'a, I: Send, Y: Send, R> Stepped<'a, I, Y, R, true> {
    /// As [`new`](Stepped::new), for a [`SendStepped`].
    ///
    /// ```should_panic
    /// # use suspend_runtime::prelude::*;
    /// let mut holder = Stepped::new_send(suspending!(|co, ()| {
    ///     let _shared = std::rc::Rc::new(1);
    ///     co.yield_value(()).suspend;
    /// }));
    /// holder.resume(());
    /// ```
    #[inline]
    #[track_caller]
    pub fn new_send(block: Suspending<impl FnOnce(&Yielder<I, Y>, I) -> R + Send + 'a>) -> Self {
        Self(Stepper::with_input(block).erase())
    }
}

impl<'a, I: Input<Value = ()> + ?Sized, Y, R> Stepped<'a, I, Y, R> {
    /// A coroutine that is lent a reference for each step, and reaches it through the `with` of its
    /// [`Yielder`]. Its input is [`Borrowed`](crate::Borrowed) or [`BorrowedMut`](crate::BorrowedMut).
    ///
    /// ```
    /// # use suspend_runtime::prelude::*;
    /// let mut counter = Stepped::<BorrowedMut<Vec<u8>>>::borrowing(suspending!(|co| {
    ///     for count in 1.. {
    ///         co.with(|list| list.push(count));
    ///         co.yield_value(()).suspend;
    ///     }
    /// }));
    /// let (mut left, mut right) = (vec![], vec![]);
    /// counter.resume(&mut left);
    /// counter.resume(&mut right);
    /// assert_eq!((left, right), (vec![1], vec![2]));
    /// ```
    #[inline]
    #[track_caller]
    pub fn borrowing(block: Suspending<impl FnOnce(&Yielder<I, Y>) -> R + 'a>) -> Self {
        Self(Stepper::without_input(block).erase())
    }
}

impl<'a, I: Input<Value = ()> + ?Sized, Y: Send, R> Stepped<'a, I, Y, R, true> {
    /// As [`borrowing`](Stepped::borrowing), for a [`SendStepped`]. The reference has to be `Send`.
    ///
    /// ```
    /// # use suspend_runtime::prelude::*;
    /// let mut length = Stepped::borrowing_send(suspending!(|co: &Yielder<Borrowed<str>>| {
    ///     co.with(|text| text.len())
    /// }));
    /// assert_eq!(std::thread::spawn(move || length.resume("four")).join().unwrap(), Step::Returned(4));
    /// ```
    #[inline]
    #[track_caller]
    pub fn borrowing_send(block: Suspending<impl FnOnce(&Yielder<I, Y>) -> R + Send + 'a>) -> Self
    where
        Yielder<I, Y>: Sync,
    {
        Self(Stepper::without_input(block).erase())
    }
}

impl<I: Input + ?Sized, Y, R, const SEND: bool> Stepped<'_, I, Y, R, SEND> {
    /// Runs the coroutine until it yields or returns.
    ///
    /// # Panics
    ///
    /// If the coroutine panics, which ends it, or if it has ended before.
    ///
    /// ```
    /// # use suspend_runtime::prelude::*;
    /// let mut double: Stepped<u8, (), u8> = Stepped::new(suspending!(|_, n| n * 2));
    /// assert_eq!(double.resume(21), Step::Returned(42));
    /// ```
    #[inline(always)]
    #[track_caller]
    pub fn resume(&mut self, input: I::Argument<'_>) -> Step<Y, R> {
        let step = self.0.step(input);
        step.expect("a coroutine was resumed after its end: ask `is_finished` first")
    }

    /// Whether it is new, suspended or has ended, and how.
    ///
    /// ```
    /// # use suspend_runtime::{Status, prelude::*};
    /// let mut once = Stepped::new(suspending!(|co, ()| co.yield_value(()).suspend));
    /// once.resume(());
    /// assert_eq!(once.status(), Status::Suspended);
    /// ```
    #[inline]
    pub fn status(&self) -> Status {
        self.0.status()
    }

    /// Whether it has returned or panicked.
    ///
    /// ```
    /// # use suspend_runtime::prelude::*;
    /// let mut nothing: Stepped = Stepped::new(suspending!(|_, ()| ()));
    /// nothing.resume(());
    /// assert!(nothing.is_finished());
    /// ```
    #[inline]
    pub fn is_finished(&self) -> bool {
        matches!(self.status(), Status::Returned | Status::Failed)
    }
}

impl<I: Input + ?Sized, Y, R, const SEND: bool> fmt::Debug for Stepped<'_, I, Y, R, SEND> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Stepped").field(&self.status()).finish()
    }
}
