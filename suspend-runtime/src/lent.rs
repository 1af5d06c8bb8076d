//! A borrowed suspending closure without its type, which is `Send` whenever it can be.

#![allow(unsafe_code)]

use std::fmt;
use std::ptr::from_mut;
use std::thread::{self, ThreadId};

use suspend_core::raw::is_send;

use crate::task::with_running;
use crate::{Cont, Outcome, Suspending};

/// A borrowed suspending closure, whose type says only what it takes and returns.
///
/// A `&mut Suspending<dyn FnMut(A) -> R>` is never `Send`, and so keeps a coroutine from moving, and
/// with `+ Send` it refuses some closures. This takes any closure and is `Send` if `A` and `R` are. If the
/// closure is not, the coroutine that lends it stays on its thread, and a call from another thread panics.
///
/// ```
/// # use suspend_runtime::{LentClosure, prelude::*};
/// #[suspend]
/// fn count_to_three(mut each: LentClosure<'_, u8, ()>) {
///     for n in 1..=3 {
///         each.call(n).suspend;
///     }
/// }
/// # #[suspend(blocking)] fn main() {
/// let sum = std::cell::Cell::new(0);
/// let mut add = suspending!(|n: u8| sum.set(sum.get() + n));
/// count_to_three(LentClosure::new(&mut add)).suspend;
/// assert_eq!(sum.get(), 6);
/// # }
/// ```
pub struct LentClosure<'a, A, R>(Loan<'a, A, R>);

enum Loan<'a, A, R> {
    AnyThread(&'a mut Suspending<dyn FnMut(A) -> R + Send + 'a>),
    OneThread(&'a mut Suspending<dyn FnMut(A) -> R + 'a>, ThreadId),
}

// SAFETY: a closure that is not `Send` is reached only by `call`, on the thread that lent it. While
// that call is suspended, `call_unique` keeps its coroutine from moving. An argument or a result that is not
// `Send` would let the closure and its caller go on sharing a value after the call.
unsafe impl<A: Send, R: Send> Send for Loan<'_, A, R> {}

fn this_thread() -> ThreadId {
    thread_local!(static ID: ThreadId = thread::current().id());
    ID.with(|id| *id)
}

impl<'a, A, R> LentClosure<'a, A, R> {
    /// Borrows `closure`.
    ///
    /// ```
    /// # use suspend_runtime::{LentClosure, prelude::*};
    /// let mut double = suspending!(|n: u8| n * 2);
    /// let _: &dyn Send = &LentClosure::new(&mut double);
    /// ```
    #[inline]
    pub fn new<S: FnMut(A) -> R + 'a>(closure: &'a mut Suspending<S>) -> Self {
        let closure = from_mut(closure);
        // SAFETY: every `Suspending` has one layout, and an `S` does what either `dyn` type says. The
        // reference is only called, so no other closure is written through it.
        Self(unsafe {
            if is_send::<S>() {
                Loan::AnyThread(&mut *closure.cast())
            } else {
                // The blocks that the lender starts from now on stay with it too.
                with_running(|lender| lender.pin_where_it_starts());
                Loan::OneThread(&mut *closure.cast(), this_thread())
            }
        })
    }

    /// Calls the closure.
    ///
    /// # Panics
    ///
    /// If the closure is not `Send`, and was lent on another thread.
    ///
    /// ```
    /// # use suspend_runtime::{LentClosure, prelude::*};
    /// # #[suspend(blocking)] fn main() {
    /// let mut double = suspending!(|n: u8| n * 2);
    /// assert_eq!(LentClosure::new(&mut double).call(21).suspend, 42);
    /// # }
    /// ```
    #[suspend_macro::suspends_by_hand]
    #[inline(always)]
    #[track_caller]
    pub fn call<'c, 's>(&'s mut self, argument: A, cont: Cont<'c, (&'s (), A)>) -> Outcome<'c, R> {
        match &mut self.0 {
            Loan::AnyThread(closure) => closure.call_unique(argument, cont),
            Loan::OneThread(closure, thread) => {
                check_thread(*thread);
                closure.call_unique(argument, cont)
            }
        }
    }
}

#[inline(never)]
fn check_thread(lender: ThreadId) {
    assert!(
        lender == this_thread(),
        "a closure that is not `Send` was called on another thread than the one that lent it. If it \
         collects a flow, use `flow_on` or `channel_flow` to produce the values elsewhere"
    );
}

impl<A, R> fmt::Debug for LentClosure<'_, A, R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LentClosure").finish_non_exhaustive()
    }
}
