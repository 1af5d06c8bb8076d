//! How a primitive suspends, and how its wait ends. A wait is kept in the coroutine, and links no frame.

#![allow(unsafe_code)]

use alloc::vec::Vec;
use core::cell::Cell;
use core::mem::MaybeUninit;
use core::task::Poll;

use super::{CoroutineRef, Current, Stop, state};
use crate::frame::{Pooled, Stack};
use crate::trace::StackFrame;
use crate::type_probe::is_send;
use crate::{Cont, Failure, Outcome};

/// The operations of the wait at which a coroutine is suspended. The wait's state is in `Coroutine::word`.
pub(super) struct WaitVTable {
    /// The runner takes this vtable out of the coroutine and calls `poll`, before it enters a frame. `poll`
    /// installs the vtable again if the wait goes on.
    poll: unsafe fn(Current<'_>) -> WaitStatus,
    is_send: unsafe fn(Current<'_>) -> bool,
    awaited: unsafe fn(Current<'_>) -> Awaited,
}

impl WaitVTable {
    /// For a wait whose state is `Send`, or that ends before the runner returns.
    pub const fn plain(poll: unsafe fn(Current<'_>) -> WaitStatus) -> Self {
        Self {
            poll,
            is_send: |_| true,
            awaited: |_| Awaited::Runtime,
        }
    }
}

pub(super) enum WaitStatus {
    /// The top frame has the result of its call.
    Returned,
    Failed(Failure),
    /// The coroutine is still suspended, for the reason in its `Stop`.
    Pending,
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
            // SAFETY: `fits` has checked the size and the alignment of a `T`.
            unsafe { word.as_mut_ptr().cast::<T>().write(value) };
        } else {
            word.write(Pooled::into_raw(Pooled::new(value)).cast());
        }
        Self(word)
    }

    /// # Safety
    ///
    /// `this` was made from a `T`, which has not been taken.
    #[inline(always)]
    unsafe fn value<T>(this: &Cell<Self>) -> *mut T {
        match Self::fits::<T>() {
            true => this.as_ptr().cast(),
            // SAFETY: for a `T` that does not fit, `new` stored a pointer to a pooled block.
            false => unsafe { this.get().0.assume_init().cast() },
        }
    }

    /// # Safety
    ///
    /// The word was made from a `T`, and no copy of it is used again.
    #[inline(always)]
    pub unsafe fn take<T>(self) -> T {
        // SAFETY: `new` stored a `T` in the same way, and the caller takes it only once.
        unsafe {
            if Self::fits::<T>() {
                self.0.as_ptr().cast::<T>().read()
            } else {
                Pooled::<MaybeUninit<T>>::from_raw(self.0.assume_init().cast()).assume_init_read()
            }
        }
    }
}

/// What a suspended call waits for. It is dropped before the caller continues.
///
/// # Safety
///
/// `is_send` is true only if the wait may be polled and dropped on another thread.
pub unsafe trait Wait {
    type Output;

    /// Others borrow from the frames until `poll` is ready, so nothing else ends the wait.
    const LENDS: bool = false;
    /// Whether the wait is over, and its result. The runner calls this after each wake.
    fn poll(&mut self, this: Current<'_>) -> Poll<Result<Self::Output, Failure>>;

    fn is_send(&self) -> bool;

    /// Whether, after a `poll` that was not ready, the wait has work left. It is then polled again without a
    /// wake.
    #[inline(always)]
    fn has_work(&self) -> bool {
        false
    }

    fn awaited(&self) -> Awaited {
        Awaited::Runtime
    }
}

/// What ends a wait.
pub enum Awaited {
    /// A job or an alarm.
    Runtime,
    /// A future's waker, or a continuation.
    Outside,
    /// The end of a block that the coroutine has called.
    Block {
        block: CoroutineRef,
        /// It runs on another dispatcher.
        moves: bool,
    },
}

struct Polling<P, const IS_OUTSIDE: bool>(P);

// SAFETY: the closure is all that it holds.
unsafe impl<T, P, const IS_OUTSIDE: bool> Wait for Polling<P, IS_OUTSIDE>
where
    P: FnMut(Current<'_>) -> Poll<Result<T, Failure>>,
{
    type Output = T;

    fn awaited(&self) -> Awaited {
        match IS_OUTSIDE {
            true => Awaited::Outside,
            false => Awaited::Runtime,
        }
    }

    #[inline(always)]
    fn poll(&mut self, this: Current<'_>) -> Poll<Result<T, Failure>> {
        self.0(this)
    }

    fn is_send(&self) -> bool {
        is_send::<P>()
    }
}

/// When a wait is first polled.
#[derive(Clone, Copy)]
pub enum FirstPoll {
    /// Before the call suspends, so a wait that is ready at once does not suspend.
    Now,
    WhenWoken,
    /// After the coroutines that are queued on the dispatcher.
    AfterOthers,
}

#[inline(always)]
const fn vtable_of<W: Wait>() -> &'static WaitVTable {
    &const {
        WaitVTable {
            poll: poll_wait::<W>,
            // SAFETY: the word is the `W` that is stored beside this table.
            is_send: |this| unsafe { (*Word::value::<W>(&this.word)).is_send() },
            // SAFETY: as for `is_send` above.
            awaited: |this| unsafe { (*Word::value::<W>(&this.word)).awaited() },
        }
    }
}

#[inline(always)]
fn stop_for(wait: &impl Wait) -> Stop {
    match wait.has_work() {
        true => Stop::Yielded,
        false => Stop::Parked,
    }
}

/// # Safety
///
/// The word is a `W`, and the top frame is suspended at a call that returns its output.
unsafe fn poll_wait<W: Wait>(this: Current<'_>) -> WaitStatus {
    struct DropWait<'a, W>(Current<'a>, core::marker::PhantomData<W>);
    impl<W> Drop for DropWait<'_, W> {
        #[inline(always)]
        fn drop(&mut self) {
            // SAFETY: the wait is over or has panicked, and it is not installed again.
            drop(unsafe { self.0.word.get().take::<W>() });
        }
    }

    let owner = DropWait::<W>(this, core::marker::PhantomData);
    if !W::LENDS
        && this.state.has(state::ORPHANED)
        && let Some(failure) = this.rejection()
    {
        return WaitStatus::Failed(failure);
    }
    // SAFETY: the caller's contract. Nothing else reaches the word while the coroutine runs.
    let wait = unsafe { &mut *Word::value::<W>(&this.word) };
    let Poll::Ready(result) = wait.poll(this) else {
        core::mem::forget(owner);
        this.wait.set(Some(vtable_of::<W>()));
        this.stop.set(stop_for(wait));
        return WaitStatus::Pending;
    };
    drop(owner);
    // A rejection counts only now: a scope has to wait for its children whatever happens.
    match (result, this.rejection()) {
        (Ok(value), None) => {
            // SAFETY: the caller's contract.
            unsafe { this.stack.deliver(value) };
            WaitStatus::Returned
        }
        (Err(failure), None) | (Ok(_), Some(failure)) => WaitStatus::Failed(failure),
        (Err(failure), Some(_)) if failure.is_panic() => WaitStatus::Failed(failure),
        (Err(_), Some(rejection)) => WaitStatus::Failed(rejection),
    }
}

/// Suspends until `wait` is ready.
#[inline(always)]
pub fn suspend_on<'c, X, W: Wait + 'c>(
    cont: Cont<'c, X>,
    first_poll: FirstPoll,
    mut wait: W,
) -> Outcome<'c, W::Output> {
    let this = Current::of(&cont);
    if let FirstPoll::Now = first_poll
        && let Poll::Ready(result) = wait.poll(this)
    {
        drop(wait);
        return match result {
            Ok(value) => cont.ready(value),
            Err(failure) => fail(cont, failure),
        };
    }
    let stop = match first_poll {
        FirstPoll::AfterOthers => Stop::Yielded,
        _ => stop_for(&wait),
    };
    this.set_wait(stop, vtable_of::<W>(), wait);
    // SAFETY: the wait ends once, with the output or a failure.
    unsafe { cont.suspend() }
}

/// Suspends until `poll` is ready.
#[inline(always)]
pub fn wait<'c, X, T>(
    cont: Cont<'c, X>,
    first_poll: FirstPoll,
    poll: impl FnMut(Current<'_>) -> Poll<Result<T, Failure>> + 'c,
) -> Outcome<'c, T> {
    suspend_on(cont, first_poll, Polling::<_, false>(poll))
}

/// As [`wait`], for a future or a continuation.
#[inline(always)]
pub fn wait_outside<'c, X, T>(
    cont: Cont<'c, X>,
    first_poll: FirstPoll,
    poll: impl FnMut(Current<'_>) -> Poll<Result<T, Failure>> + 'c,
) -> Outcome<'c, T> {
    suspend_on(cont, first_poll, Polling::<_, true>(poll))
}

/// Ends the call with `failure`, without unwinding and without a dispatch.
#[inline]
pub fn fail<'c, X, T>(cont: Cont<'c, X>, failure: Failure) -> Outcome<'c, T> {
    Current::of(&cont).fail_next(failure);
    // SAFETY: the wait resumes with a failure.
    unsafe { cont.suspend() }
}

/// Empties the native stack, and only then makes `call`.
#[inline(always)]
pub(crate) fn call_from_runner<'c, X, T, F>(cont: Cont<'c, X>, call: F) -> Outcome<'c, T>
where
    F: FnOnce(Cont<'c>) -> Outcome<'c, T> + 'c,
{
    let vtable = &const {
        // SAFETY: the word is the `F` that is stored beside this table, and the caller waits for a `T`.
        WaitVTable::plain(|this| unsafe { this.call_above_top(this.word.get().take::<F>()) })
    };
    Current::of(&cont).set_wait(Stop::Continuing, vtable, call);
    // SAFETY: the wait resumes with the result of `call`.
    unsafe { cont.suspend() }
}

/// The caller's logical stack. Only a suspension links the frames.
pub(super) fn with_frames<'c>(cont: Cont<'c>) -> Outcome<'c, Vec<StackFrame>> {
    call_from_runner(cont, |cont| {
        let frames = Current::of(&cont).frames();
        cont.ready(frames)
    })
}

impl Current<'_> {
    #[inline(always)]
    fn set_wait<T>(self, stop: Stop, vtable: &'static WaitVTable, state: T) {
        self.word.set(Word::new(state));
        self.wait.set(Some(vtable));
        self.stop.set(stop);
    }

    #[inline]
    pub(super) fn is_wait_send(self) -> bool {
        // SAFETY: the word is the state of this wait.
        (self.wait.get()).is_none_or(|vtable| unsafe { (vtable.is_send)(self) })
    }

    /// Whether the coroutine's run has stopped at a wait that needs a wake, and no wake has come.
    #[inline]
    pub fn has_stopped_to_wait(self) -> bool {
        self.wait.get().is_some() && self.stop.get() == Stop::Parked && !self.state.is_woken()
    }

    /// What the coroutine is suspended for.
    pub fn awaited(self) -> Awaited {
        // SAFETY: the word is the state of this wait.
        (self.wait.get()).map_or(Awaited::Runtime, |vtable| unsafe { (vtable.awaited)(self) })
    }

    /// Has the runner pass `failure` to the top frame as soon as the stack has stopped.
    #[cold]
    pub(crate) fn fail_next(self, failure: Failure) {
        // SAFETY: the word is the failure that is stored beside this table.
        const VTABLE: WaitVTable =
            WaitVTable::plain(|this| WaitStatus::Failed(unsafe { this.word.get().take() }));
        self.set_wait(Stop::Continuing, &VTABLE, failure);
    }

    /// The failure that is due because a resumption was dropped, or because the coroutine is orphaned.
    #[inline(always)]
    pub(super) fn rejection(self) -> Option<Failure> {
        #[cold]
        fn failure(this: Current<'_>) -> Failure {
            match this.state.clear(state::REJECTED) {
                true => {
                    Failure::abandoned("the coroutine's dispatcher dropped it without running it")
                }
                false => Failure::cancellation("the coroutine's thread or future has ended"),
            }
        }
        (self.state.has(state::REJECTED | state::ORPHANED)).then(|| failure(self))
    }

    /// Runs the stack until it has to wait or has ended. It never unwinds.
    ///
    /// # Safety
    ///
    /// The coroutine is suspended or new, and this thread may enter it.
    #[inline(always)]
    pub(super) unsafe fn advance(self) -> Stop {
        loop {
            let status = self.wait.take().map_or(WaitStatus::Returned, |vtable| {
                // SAFETY: the word is the state of this wait, and the top frame is suspended at its call.
                Failure::catch(|| unsafe { (vtable.poll)(self) }).unwrap_or_else(|panic| {
                    self.stack.check_nothing_is_abandoned();
                    WaitStatus::Failed(panic)
                })
            });
            let entry = match status {
                WaitStatus::Returned => Some(None),
                WaitStatus::Failed(failure) => Some(Some(failure)),
                WaitStatus::Pending => None,
            };
            if let Some(failure) = entry {
                // SAFETY: a wait that has returned has delivered the result, and the root does not unwind.
                unsafe { Stack::resume(self.stack(), failure) };
            }
            if self.stop.get() != Stop::Continuing {
                return self.stop.get();
            }
            self.stop.set(Stop::Parked);
        }
    }

    /// Makes the call at which the top frame is suspended.
    ///
    /// # Safety
    ///
    /// The stack is suspended at a call that returns a `T`, and what `call` lends stays valid.
    #[inline(always)]
    pub(super) unsafe fn call_above_top<'c, T>(
        self,
        call: impl FnOnce(Cont<'c>) -> Outcome<'c, T>,
    ) -> WaitStatus {
        let caller = self.stack.top();
        // SAFETY: `caller` receives the result, now or when the frames above it have finished.
        unsafe {
            match call(Cont::new(self.stack())).into_value() {
                Some(value) => {
                    self.stack.deliver(value);
                    WaitStatus::Returned
                }
                None => {
                    self.stack.relink_top(caller);
                    WaitStatus::Pending
                }
            }
        }
    }
}
