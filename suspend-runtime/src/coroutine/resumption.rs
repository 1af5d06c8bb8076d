//! The right to run a coroutine, and the runner that uses it.

use std::fmt;
use std::mem::ManuallyDrop;
use std::ptr::NonNull;

use super::gate::Passage;
use super::home::{Here, Home};
use super::probe::Event;
use super::{Coroutine, CoroutineId, CoroutineRef, Current, Stop, state};
use crate::failure::contain;
use crate::frame::Stack;
use crate::{CoroutineContext, Failure};

/// A coroutine that is ready to start or to continue, as its
/// [`ContinuationInterceptor`](crate::ContinuationInterceptor) receives it.
///
/// Dropping it fails the coroutine, which then drops its locals on its own thread.
///
/// ```
/// # use suspend_runtime::prelude::*;
/// #[derive(Debug)]
/// struct Closed;
///
/// impl ContinuationInterceptor for Closed {
///     fn intercept(&self, resumption: Resumption) {
///         drop(resumption);
///     }
/// }
///
/// start_coroutine(Closed, || (), |result| assert!(result.is_err()));
/// ```
#[must_use = "dropping a resumption fails its coroutine"]
pub struct Resumption {
    coroutine: NonNull<Coroutine>,
    /// Dropped when the coroutine has stopped running.
    permit: Option<Permit>,
}

/// Boxed twice to keep a resumption at two words.
type Permit = Box<Box<dyn Send>>;

// SAFETY: a coroutine without a home is `Send`, and one with a home is entered only there.
unsafe impl Send for Resumption {}
// SAFETY: a shared resumption gives only the context and the identifier.
unsafe impl Sync for Resumption {}

impl Resumption {
    /// # Safety
    ///
    /// The caller holds the right to run the coroutine, and gives it up.
    #[inline(always)]
    pub(crate) unsafe fn new(coroutine: NonNull<Coroutine>) -> Self {
        let permit = None;
        Self { coroutine, permit }
    }

    #[inline(always)]
    fn current(&self) -> Current<'_> {
        // SAFETY: this is the right to run it. `Sync` methods use only what a reference offers.
        unsafe { Current::new(self.coroutine) }
    }

    /// The context of the coroutine.
    ///
    /// ```
    /// # use suspend_runtime::prelude::*;
    /// fn is_urgent(resumption: &Resumption) -> bool {
    ///     resumption.context().get() == Some(&CoroutineName::new("urgent"))
    /// }
    /// ```
    pub fn context(&self) -> CoroutineContext {
        self.current().reference().full_context()
    }

    /// Which coroutine this is.
    ///
    /// ```
    /// # use suspend_runtime::prelude::*;
    /// fn in_a_fixed_order(queue: &mut [Resumption]) {
    ///     queue.sort_by_key(Resumption::coroutine);
    /// }
    /// ```
    pub fn coroutine(&self) -> CoroutineId {
        self.current().reference().id()
    }

    /// Keeps the coroutine on this thread from now on.
    #[inline]
    pub(crate) fn pin(&mut self) {
        self.current().settle();
    }

    /// Whether the coroutine is bound to a thread.
    #[cfg(feature = "jobs")]
    #[inline]
    pub(crate) fn has_home(&self) -> bool {
        !self.current().home.get().is_null()
    }

    /// Drops `permit` when the coroutine next stops.
    #[cfg(feature = "jobs")]
    pub(crate) fn holding(mut self, permit: impl Send + 'static) -> Self {
        self.permit = Some(Box::new(Box::new((permit, self.permit.take()))));
        self
    }

    /// Runs the coroutine until it suspends or ends.
    ///
    /// A coroutine that has started stays on its thread. On any other, this posts it to that
    /// thread's event loop.
    ///
    /// # Panics
    ///
    /// If that thread is running no event loop. A panic of the coroutine does not come out here,
    /// but one of a completion that was given to [`start_coroutine`](crate::start_coroutine) does.
    ///
    /// ```
    /// # use suspend_runtime::prelude::*;
    /// fn drain(queue: &std::sync::mpsc::Receiver<Resumption>) {
    ///     queue.try_iter().for_each(Resumption::run);
    /// }
    /// ```
    #[inline]
    pub fn run(self) {
        let home = self.current().home.get();
        if home.is_null() || Home::is_here(home) {
            // SAFETY: just checked.
            unsafe { self.run_here() }
        } else {
            // SAFETY: it is this coroutine's home.
            unsafe { Home::post(home, self) }
        }
    }

    /// # Safety
    ///
    /// The coroutine has no home, or this thread is its home.
    #[inline]
    unsafe fn run_here(self) {
        let mut this = ManuallyDrop::new(self);
        let _permit = this.permit.take();
        // SAFETY: the right to run it passes to this function.
        let mut this = unsafe { Current::new(this.coroutine) };
        loop {
            this.state.absorb_wakes();
            this.reference().announce(Event::Resumed);
            // SAFETY: this thread may enter it, and gives up that right in each arm.
            let next = unsafe {
                match this.advance() {
                    Stop::Returned | Stop::Failed => {
                        this.reference().announce(Event::Ended);
                        this.end()
                    }
                    stop => {
                        this.settle();
                        this.reference().announce(Event::Suspended);
                        if stop == Stop::Parked && this.state.park() {
                            return;
                        }
                        Self::new(this.0).requeue()
                    }
                }
            };
            let Some(next) = next else { return };
            if !Home::is_here(next.current().home.get()) {
                return next.run_elsewhere();
            }
            // SAFETY: the right to run it passes to this function. It has no permit.
            this = unsafe { Current::new(ManuallyDrop::new(next).coroutine) };
        }
    }

    #[cold]
    fn run_elsewhere(self) {
        self.run();
    }

    /// Dispatches a coroutine that is on its own thread and can go on. Gives it back if there is no
    /// queue to wait in.
    #[inline(always)]
    fn requeue(self) -> Option<Self> {
        let this = self.current();
        if this.state.has(state::QUEUES_AT_HOME) {
            Here::get().push(self);
        } else if this.context.has_interceptor() {
            // The runner may be inside a scope's first run, which must not unwind.
            contain(|| self.intercept());
        } else if Here::get().loops() > 0 {
            Here::get().push(self);
        } else {
            return Some(self);
        }
        None
    }

    /// Hands the coroutine to its interceptor, or runs it if it has none.
    #[inline]
    pub(crate) fn dispatch(self) {
        let this = self.current();
        if this.state.has(state::QUEUES_AT_HOME) && !this.home.get().is_null() {
            self.queue_at_home();
        } else {
            self.intercept();
        }
    }

    /// Queues the coroutine on its own thread, or on this one if it has none.
    #[inline]
    pub(crate) fn queue_at_home(self) {
        let home = self.current().home.get();
        if home.is_null() || Home::is_here(home) {
            Here::get().push(self);
        } else {
            // SAFETY: it is this coroutine's home.
            unsafe { Home::post(home, self) };
        }
    }

    /// Queues the coroutine if this is its thread and no waker has to be told. Else gives it back.
    #[cfg(feature = "jobs")]
    #[inline]
    pub(crate) fn queue_quietly(self) -> Result<(), Self> {
        if self.current().home.is_here() && !Here::get().may_be_asleep() {
            Here::get().push(self);
            return Ok(());
        }
        Err(self)
    }

    #[inline(never)]
    fn intercept(self) {
        // The coroutine may end, and take its context with it, before the interceptor returns.
        let coroutine = self.current().reference().clone();
        match coroutine.context.interceptor() {
            Some(interceptor) => {
                if !coroutine
                    .state
                    .has(state::INTERCEPTED | state::QUEUES_AT_HOME)
                {
                    coroutine.state.set(state::INTERCEPTED);
                }
                interceptor.intercept(self);
            }
            None => self.run(),
        }
    }
}

impl Drop for Resumption {
    #[cold]
    fn drop(&mut self) {
        self.current().state.set(state::REJECTED);
        let (coroutine, permit) = (self.coroutine, self.permit.take());
        contain(|| Self { coroutine, permit }.run());
    }
}

impl fmt::Debug for Resumption {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Resumption")
            .field(&self.coroutine())
            .finish()
    }
}

impl Current<'_> {
    #[inline(always)]
    fn settle(self) {
        if self.home.get().is_null() {
            let here = Here::get();
            here.admit(self);
            self.home.set(here.0);
        }
    }

    /// Runs the stack until it has to wait or has ended. It never unwinds.
    ///
    /// # Safety
    ///
    /// The coroutine is suspended or new, and this thread may enter it.
    #[inline(always)]
    pub(super) unsafe fn advance(self) -> Stop {
        loop {
            let passage = self.gate.get().map_or(Passage::Open, |gate| {
                self.gate.set(None);
                // SAFETY: the gate was installed for this moment.
                Failure::catch(|| unsafe { gate(self) }).unwrap_or_else(|panic| {
                    self.stack.check_nothing_is_abandoned();
                    Passage::Failed(panic)
                })
            });
            let entry = match passage {
                Passage::Open => Some(None),
                Passage::Failed(failure) => Some(Some(failure)),
                Passage::Shut => None,
            };
            if let Some(failure) = entry {
                // SAFETY: an open gate has delivered the result, and the root does not unwind.
                unsafe { Stack::resume(self.stack(), failure) };
            }
            if self.stop.get() != Stop::Bounced {
                return self.stop.get();
            }
            self.stop.set(Stop::Parked);
        }
    }

    /// # Safety
    ///
    /// The stack has just reached its root. The coroutine may be gone afterwards.
    #[inline(never)]
    pub(super) unsafe fn end(self) -> Option<Resumption> {
        // SAFETY: the root stored the failure, and the coroutine's own count passes to `this`.
        let (this, failure) = unsafe {
            let failure = (self.stop.get() == Stop::Failed).then(|| self.word.get().take());
            (CoroutineRef::from_raw(self.0), failure)
        };
        if !self.home.get().is_null() {
            Here::get().dismiss(self);
            this.leave_home();
        }
        if this.state.has(state::INTERCEPTED) {
            // Finding the interceptor calls its `as_key`, which may panic too.
            contain(|| _ = this.context.interceptor().map(|it| it.release(this.id())));
        }
        // SAFETY: the kind is this coroutine's.
        unsafe { (this.kind.end)(this, failure) }
    }
}
