//! The ways in which a primitive suspends. None of them links a frame.

use std::mem::MaybeUninit;
use std::task::Poll;

use super::{Current, Stop, state};
use crate::frame::Pooled;
use crate::{Cont, Failure, Outcome};

/// Asked by the runner before it enters a frame. It is called once, and installs itself again if
/// the wait goes on.
pub(super) type Gate = unsafe fn(Current<'_>) -> Passage;

pub(super) enum Passage {
    /// The top frame has the result of its call.
    Open,
    Failed(Failure),
    /// The coroutine is still suspended, for the reason in its `Stop`.
    Shut,
}

/// A value of any type: in place if it fits, and otherwise in a pooled block.
#[derive(Clone, Copy)]
pub(super) struct Word(MaybeUninit<*mut ()>);

impl Word {
    const fn fits<T>() -> bool {
        size_of::<T>() <= size_of::<Self>() && align_of::<T>() <= align_of::<Self>()
    }

    #[inline(always)]
    pub fn new<T>(value: T) -> Self {
        let mut word = MaybeUninit::<*mut ()>::uninit();
        if Self::fits::<T>() {
            // SAFETY: it fits.
            unsafe { word.as_mut_ptr().cast::<T>().write(value) };
        } else {
            word.write(Pooled::into_raw(Pooled::new(value)).cast());
        }
        Self(word)
    }

    /// # Safety
    ///
    /// The word was made from a `T`, and no copy of it is used again.
    #[inline(always)]
    pub unsafe fn take<T>(self) -> T {
        // SAFETY: this undoes `new`.
        unsafe {
            if Self::fits::<T>() {
                self.0.as_ptr().cast::<T>().read()
            } else {
                Pooled::<MaybeUninit<T>>::from_raw(self.0.assume_init().cast()).assume_init_read()
            }
        }
    }
}

impl Current<'_> {
    #[inline(always)]
    fn shut<T>(self, stop: Stop, gate: Gate, state: T) {
        self.word.set(Word::new(state));
        self.gate.set(Some(gate));
        self.stop.set(stop);
    }

    /// The failure that is due because a resumption was dropped, or because the thread is ending.
    #[inline(always)]
    pub(super) fn rejection(self) -> Option<Failure> {
        #[cold]
        fn failure(this: Current<'_>) -> Failure {
            match this.state.clear(state::REJECTED) {
                true => Failure::new("the coroutine's dispatcher dropped it without running it"),
                false => Failure::cancellation("the coroutine's thread has ended"),
            }
        }
        (self.state.has(state::REJECTED | state::ORPHANED)).then(|| failure(self))
    }

    /// Makes the call at which the top frame is suspended.
    ///
    /// # Safety
    ///
    /// The stack is suspended at a call that returns a `T`, and what `call` lends stays valid.
    #[inline(always)]
    pub(super) unsafe fn call_above_top<T>(
        self,
        call: impl for<'c> FnOnce(Cont<'c>) -> Outcome<'c, T>,
    ) -> Passage {
        let caller = self.stack.top();
        // SAFETY: `caller` receives the result, now or when the frames above it have finished.
        unsafe {
            match call(Cont::new(self.stack())).into_value() {
                Some(value) => {
                    self.stack.deliver(value);
                    Passage::Open
                }
                None => {
                    self.stack.relink_top(caller);
                    Passage::Shut
                }
            }
        }
    }
}

/// A coroutine that `LENDS` has to wait to the end, whatever happens.
unsafe fn polling_gate<const LENDS: bool, T, P>(this: Current<'_>) -> Passage
where
    P: FnMut(Current<'_>) -> Poll<Result<T, Failure>>,
{
    // SAFETY: `suspend_until` or the last call stored a `P` beside this gate.
    let mut poll = unsafe { this.word.get().take::<P>() };
    if !LENDS
        && this.state.has(state::ORPHANED)
        && let Some(failure) = this.rejection()
    {
        return Passage::Failed(failure);
    }
    let Poll::Ready(result) = poll(this) else {
        this.shut(Stop::Parked, polling_gate::<LENDS, T, P>, poll);
        return Passage::Shut;
    };
    drop(poll);
    // A rejection counts only now: a scope has to wait for its children whatever happens.
    match (result, this.rejection()) {
        (Ok(value), None) => {
            // SAFETY: the top frame is suspended at the call that installed this gate.
            unsafe { this.stack.deliver(value) };
            Passage::Open
        }
        (Err(failure), None) | (Ok(_), Some(failure)) => Passage::Failed(failure),
        (Err(failure), Some(_)) if failure.is_panic() => Passage::Failed(failure),
        (Err(_), Some(rejection)) => Passage::Failed(rejection),
    }
}

#[inline(always)]
fn suspend_until<'c, const LENDS: bool, X, T, P>(
    cont: Cont<'c, X>,
    stop: Stop,
    poll: P,
) -> Outcome<'c, T>
where
    P: FnMut(Current<'_>) -> Poll<Result<T, Failure>> + 'c,
{
    Current::of(&cont).shut(stop, polling_gate::<LENDS, T, P>, poll);
    // SAFETY: the gate lets the runner in once, with a `T` or a failure.
    unsafe { cont.suspend() }
}

/// Suspends until `poll` is ready. It is asked now and after each wake, and dropped before the
/// caller continues.
#[inline(always)]
pub(crate) fn wait<'c, X, T>(
    cont: Cont<'c, X>,
    poll: impl FnMut(Current<'_>) -> Poll<Result<T, Failure>> + 'c,
) -> Outcome<'c, T> {
    wait_as::<false, X, T>(cont, poll)
}

/// As [`wait`], for code that borrows from the frames. Nothing but `poll` ends it.
#[cfg(feature = "jobs")]
#[inline(always)]
pub(crate) fn wait_for_borrowers<'c, X, T>(
    cont: Cont<'c, X>,
    poll: impl FnMut(Current<'_>) -> Poll<Result<T, Failure>> + 'c,
) -> Outcome<'c, T> {
    wait_as::<true, X, T>(cont, poll)
}

#[inline(always)]
fn wait_as<'c, const LENDS: bool, X, T>(
    cont: Cont<'c, X>,
    mut poll: impl FnMut(Current<'_>) -> Poll<Result<T, Failure>> + 'c,
) -> Outcome<'c, T> {
    match poll(Current::of(&cont)) {
        Poll::Pending => suspend_until::<LENDS, X, T, _>(cont, Stop::Parked, poll),
        Poll::Ready(result) => {
            drop(poll);
            match result {
                Ok(value) => cont.ready(value),
                Err(failure) => fail(cont, failure),
            }
        }
    }
}

/// When a [`pause`] first polls.
#[cfg(feature = "jobs")]
pub(crate) enum Pause {
    UntilWoken,
    /// After the coroutines that are queued on the dispatcher.
    ForOthers,
}

/// Like [`wait`], but suspends before it first polls.
#[cfg(feature = "jobs")]
#[inline(always)]
pub(crate) fn pause<'c, X, T>(
    cont: Cont<'c, X>,
    pause: Pause,
    poll: impl FnMut(Current<'_>) -> Poll<Result<T, Failure>> + 'c,
) -> Outcome<'c, T> {
    let stop = match pause {
        Pause::UntilWoken => Stop::Parked,
        Pause::ForOthers => Stop::Yielded,
    };
    suspend_until::<false, X, T, _>(cont, stop, poll)
}

/// Suspends a restricted coroutine until its next step. While one runs, its `Stop` is `Parked`.
#[inline(always)]
pub(crate) fn park<'c, X>(cont: Cont<'c, X>) -> Outcome<'c, ()> {
    debug_assert!(Current::of(&cont).stop.get() == Stop::Parked);
    // SAFETY: without a gate the runner enters the top frame, and a `()` needs no delivery.
    unsafe { cont.suspend() }
}

/// Ends the call with `failure`, without unwinding and without a dispatch.
#[inline]
pub(crate) fn fail<'c, X, T>(cont: Cont<'c, X>, failure: Failure) -> Outcome<'c, T> {
    Current::of(&cont).fail_next(failure);
    // SAFETY: the gate resumes with a failure.
    unsafe { cont.suspend() }
}

impl Current<'_> {
    /// Has the runner pass `failure` to the top frame as soon as the stack has stopped.
    #[cold]
    pub fn fail_next(self, failure: Failure) {
        // SAFETY: the word is the failure that is stored beside this gate.
        let gate: Gate = |this| Passage::Failed(unsafe { this.word.get().take() });
        self.shut(Stop::Bounced, gate, failure);
    }
}

/// Empties the native stack, and only then makes `call`.
#[inline(always)]
pub(crate) fn call_from_runner<'c, X, T, F>(cont: Cont<'c, X>, call: F) -> Outcome<'c, T>
where
    F: for<'d> FnOnce(Cont<'d>) -> Outcome<'d, T> + 'c,
{
    // SAFETY: the word is the `F` that is stored beside this gate, and the caller waits for a `T`.
    let gate: Gate = |this| unsafe { this.call_above_top(this.word.get().take::<F>()) };
    Current::of(&cont).shut(Stop::Bounced, gate, call);
    // SAFETY: the gate resumes with the result of `call`.
    unsafe { cont.suspend() }
}
