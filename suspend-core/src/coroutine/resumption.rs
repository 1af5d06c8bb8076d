//! The right to run a coroutine, and the schedulers that use it.

#![allow(unsafe_code)]
#![allow(clippy::missing_safety_doc)]

use alloc::boxed::Box;
use core::cell::Cell;
use core::fmt;
use core::mem::ManuallyDrop;
use core::ptr::NonNull;

use super::probe::Event;
use super::{Coroutine, CoroutineId, CoroutineRef, Current, Stop, state};
use crate::CoroutineContext;
use crate::unwind::contain;

/// A coroutine that is ready to start or to continue, as its
/// [`ContinuationInterceptor`](crate::ContinuationInterceptor) receives it.
///
/// Dropping it fails the coroutine, which then drops its locals on its own thread. Without the feature
/// `std` it is not `Send`, since nothing tells threads apart.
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
}

/// What a dispatcher wants dropped when a run has stopped.
pub type Permit = Box<dyn Send>;

// SAFETY: only its scheduler enters the coroutine, and the scheduler checks the thread.
#[cfg(feature = "std")]
unsafe impl Send for Resumption {}
// SAFETY: a shared resumption gives only what a `CoroutineRef` does.
#[cfg(feature = "std")]
unsafe impl Sync for Resumption {}

impl Resumption {
    /// The context of the coroutine.
    ///
    /// ```
    /// # use suspend_runtime::prelude::*;
    /// fn is_urgent(resumption: &Resumption) -> bool {
    ///     resumption.context().get() == Some(&CoroutineName::new("urgent"))
    /// }
    /// # #[derive(Debug)]
    /// # struct Queue(std::sync::mpsc::Sender<Resumption>);
    /// # impl ContinuationInterceptor for Queue {
    /// #     fn intercept(&self, resumption: Resumption) { self.0.send(resumption).unwrap() }
    /// # }
    /// # let (sender, queue) = std::sync::mpsc::channel();
    /// # start_coroutine(CoroutineName::new("urgent") + Queue(sender), || (), drop);
    /// # let next = queue.recv().unwrap();
    /// # assert!(is_urgent(&next));
    /// # next.run();
    /// ```
    pub fn context(&self) -> CoroutineContext {
        self.reference().full_context()
    }

    /// Which coroutine this is.
    ///
    /// ```
    /// # use suspend_runtime::prelude::*;
    /// fn in_a_fixed_order(queue: &mut [Resumption]) {
    ///     queue.sort_by_key(Resumption::coroutine);
    /// }
    /// # #[derive(Debug)]
    /// # struct Queue(std::sync::mpsc::Sender<Resumption>);
    /// # impl ContinuationInterceptor for Queue {
    /// #     fn intercept(&self, resumption: Resumption) { self.0.send(resumption).unwrap() }
    /// # }
    /// # let (sender, queue) = std::sync::mpsc::channel();
    /// # (0..2).for_each(|_| start_coroutine(Queue(sender.clone()), || (), drop));
    /// # let mut both = Vec::from_iter(queue.try_iter());
    /// # in_a_fixed_order(&mut both);
    /// # assert!(both[0].coroutine() < both[1].coroutine());
    /// # both.into_iter().for_each(Resumption::run);
    /// ```
    pub fn coroutine(&self) -> CoroutineId {
        self.reference().id()
    }

    /// Runs the coroutine until it suspends or ends.
    ///
    /// A coroutine that has started stays on its thread. On any other thread, this posts the coroutine to its
    /// own thread's event loop. If there is no loop, it runs here, provided that all it holds is `Send`.
    /// Inside a `Waker`, whose caller may hold a lock, it never runs here and now.
    ///
    /// # Panics
    ///
    /// If the coroutine can run only on a thread that is running no event loop. A panic of the
    /// coroutine does not come out here, but one of a completion that was given to
    /// [`start_coroutine`](crate::start_coroutine) does.
    ///
    /// ```
    /// # use suspend_runtime::prelude::*;
    /// fn drain(queue: &std::sync::mpsc::Receiver<Resumption>) {
    ///     queue.try_iter().for_each(Resumption::run);
    /// }
    /// # #[derive(Debug)]
    /// # struct Queue(std::sync::mpsc::Sender<Resumption>);
    /// # impl ContinuationInterceptor for Queue {
    /// #     fn intercept(&self, resumption: Resumption) { self.0.send(resumption).unwrap() }
    /// # }
    /// # let (sender, queue) = std::sync::mpsc::channel();
    /// # let (done, result) = std::sync::mpsc::channel();
    /// # start_coroutine(Queue(sender), || 7, move |value| done.send(value.unwrap()).unwrap());
    /// # drain(&queue);
    /// # assert_eq!(result.try_recv(), Ok(7));
    /// ```
    #[inline]
    pub fn run(self) {
        let run = self.reference().vtable.run;
        // SAFETY: the vtable was made for this coroutine's scheduler.
        unsafe { run(self) }
    }
}

#[doc(hidden)]
impl Resumption {
    /// # Safety
    ///
    /// The caller holds the right to run the coroutine, and gives it up.
    #[inline(always)]
    pub unsafe fn new(coroutine: NonNull<Coroutine>) -> Self {
        Self { coroutine }
    }

    #[inline(always)]
    pub fn reference(&self) -> impl core::ops::Deref<Target = CoroutineRef> + '_ {
        // SAFETY: a coroutine that can run is alive, and the result is never dropped.
        ManuallyDrop::new(unsafe { CoroutineRef::from_raw(self.coroutine) })
    }

    /// The coroutine, once no dump is reading it.
    #[inline(always)]
    pub fn current(&mut self) -> Current<'_> {
        self.reference().state.leave_parking();
        self.reference().cells.access();
        // SAFETY: a resumption is the right to run the coroutine.
        unsafe { Current::new(self.coroutine) }
    }

    /// Drops `permit` when the coroutine next stops.
    pub fn holding(mut self, permit: impl Send + 'static) -> Self {
        let permits = Box::new((permit, self.take_permit()));
        self.current()
            .with_attachments(|it| it.permit = Some(permits));
        self
    }

    #[inline(always)]
    pub fn take_permit(&mut self) -> Option<Permit> {
        let this = self.current();
        // SAFETY: only the holder of the right to run uses the cell, and nothing changes it meanwhile.
        let has_attachments = unsafe { (*this.attachments.as_ptr()).is_some() };
        has_attachments.then(|| this.with_attachments(|it| it.permit.take()))?
    }

    /// Has the scheduler send the coroutine to where it is to run.
    #[inline]
    pub fn dispatch(self) {
        let dispatch = self.reference().vtable.dispatch;
        // SAFETY: as in `run`.
        unsafe { dispatch(self) }
    }

    /// Hands the coroutine to its interceptor, or runs it if it has none.
    #[inline(never)]
    pub fn intercept(self) {
        // The coroutine may end, and take its context with it, before the interceptor returns.
        let coroutine = self.reference().clone();
        let Some(interceptor) = coroutine.context.interceptor() else {
            return self.run();
        };
        if !coroutine.state.has(state::INTERCEPTED) {
            coroutine.state.set(state::INTERCEPTED);
        }
        interceptor.intercept(self);
    }

    /// Runs the coroutine until it suspends or its body ends. It never unwinds.
    ///
    /// # Safety
    ///
    /// The coroutine may be entered on this thread, as [`Scheduler`] defines that, and the permit
    /// has been taken.
    #[inline(always)]
    pub unsafe fn advance(self) -> Progress {
        let this = ManuallyDrop::new(self);
        this.reference().state.absorb_wakes();
        // SAFETY: a resumption is the right to run the coroutine, and no dump is reading the frames any more.
        let current = unsafe { Current::new(this.coroutine) };
        current.cells.access();
        current.announce(Event::Resumed);
        // SAFETY: by the caller's contract this thread may enter the coroutine. The right to run it passes
        // from `this`, which is not dropped, to `progress`.
        unsafe { current.progress(current.advance()) }
    }

    /// Parks the coroutine until the next wake. Returns the resumption if a wake has come already.
    #[inline(always)]
    pub fn park(self) -> Option<Self> {
        let this = ManuallyDrop::new(self);
        // SAFETY: the coroutine is alive until it has parked, and only its state word is borrowed for longer.
        let has_parked = unsafe { &(*this.coroutine.as_ptr()).state }.park();
        (!has_parked).then(|| ManuallyDrop::into_inner(this))
    }
}

impl Current<'_> {
    /// # Safety
    ///
    /// The stack has just stopped, and the caller gives up the right to run it.
    #[inline(always)]
    unsafe fn progress(self, stop: Stop) -> Progress {
        if let Stop::Returned | Stop::Failed = stop {
            self.announce(Event::Ended);
            return Progress::Ended(Ended(self.0));
        }
        self.announce(Event::Suspended);
        // SAFETY: the caller's contract.
        let resumption = unsafe { Resumption::new(self.0) };
        match stop {
            Stop::Parked => Progress::Waiting(resumption),
            _ => Progress::Yielded(resumption),
        }
    }

    /// Does what is left of a run after the first call of the body.
    ///
    /// # Safety
    ///
    /// As for `progress`.
    #[inline]
    pub(super) unsafe fn end_first_run(self) -> Progress {
        #[inline(never)]
        unsafe fn go_on(this: Current<'_>) -> Stop {
            this.stop.set(Stop::Parked);
            // SAFETY: the coroutine is suspended, and has just run on this thread.
            unsafe { this.advance() }
        }
        // SAFETY: the caller's contract.
        unsafe {
            self.progress(match self.stop.get() {
                Stop::Continuing => go_on(self),
                stop => stop,
            })
        }
    }
}

impl Drop for Resumption {
    #[cold]
    fn drop(&mut self) {
        self.reference().state.set(state::REJECTED);
        let coroutine = self.coroutine;
        contain(|| Self { coroutine }.run());
    }
}

impl fmt::Debug for Resumption {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Resumption")
            .field(&self.coroutine())
            .finish()
    }
}

/// How a run has stopped.
pub enum Progress {
    /// The coroutine is to be parked.
    Waiting(Resumption),
    /// The coroutine is to go to the back of a queue.
    Yielded(Resumption),
    Ended(Ended),
}

/// A coroutine whose stack has reached its root, on this thread.
#[must_use]
pub struct Ended(pub(super) NonNull<Coroutine>);

impl Ended {
    #[inline(always)]
    pub fn current(&self) -> Current<'_> {
        // SAFETY: an `Ended` holds the right to run the coroutine.
        unsafe { Current::new(self.0) }
    }

    /// Drops the body and gives the result to the role, which may return a coroutine to continue with.
    #[inline(never)]
    pub fn finish(self) -> Option<Resumption> {
        let current = self.current();
        // SAFETY: the root stored the failure, and the coroutine's own count passes to `this`.
        let (this, failure) = unsafe {
            let failure = (current.stop.get() == Stop::Failed).then(|| current.word.get().take());
            (CoroutineRef::from_raw(self.0), failure)
        };
        if this.state.has(state::INTERCEPTED) {
            // Finding the interceptor calls its `as_key`, which may panic too.
            contain(|| _ = this.context.interceptor().map(|it| it.release(this.id())));
        }
        // SAFETY: the vtable was made for this coroutine, whose body has ended.
        unsafe { (this.vtable.end)(this, failure) }
    }
}

/// Decides where and when coroutines run. Each coroutine holds a value of this type, which its runner uses.
///
/// # Safety
///
/// The scheduler enters a coroutine on another thread than the one that last ran or pinned it only if the
/// coroutine is not pinned, and [`Current::check_send`] succeeds. After the coroutine's end, the value may be
/// dropped on any thread.
pub unsafe trait Scheduler: Sized + 'static {
    /// The flags with which each of its coroutines starts.
    const FLAGS: u32;

    /// The value for a coroutine without a job.
    fn new(context: &CoroutineContext) -> Self;
    /// Keeps a coroutine that has not started on this thread.
    ///
    /// # Safety
    ///
    /// Here and below, the coroutine's scheduler is a `Self`.
    unsafe fn pin(resumption: &mut Resumption);
    /// Implements [`Resumption::run`].
    unsafe fn run(resumption: Resumption);
    /// Sends a coroutine that can continue to its interceptor, or straight to where the interceptor would
    /// send it.
    unsafe fn dispatch(resumption: Resumption);
}

/// The scheduler that has no queue: a coroutine runs inside whoever resumes it.
#[derive(Default)]
pub struct WithoutLoop {
    /// The thread on which the coroutine last ran, or zero.
    thread: Cell<usize>,
    is_pinned: Cell<bool>,
}

/// Tells this thread from all others. Without `std` a coroutine cannot reach another thread.
#[inline]
pub(super) fn this_thread() -> usize {
    #[cfg(feature = "std")]
    {
        use core::sync::atomic::{AtomicUsize, Ordering};
        static NEXT: AtomicUsize = AtomicUsize::new(1);
        std::thread_local!(static NUMBER: usize = NEXT.fetch_add(1, Ordering::Relaxed));
        NUMBER.with(|number| *number)
    }
    #[cfg(not(feature = "std"))]
    1
}

// SAFETY: `run` checks the thread before it enters the coroutine.
unsafe impl Scheduler for WithoutLoop {
    const FLAGS: u32 = 0;

    fn new(_: &CoroutineContext) -> Self {
        Self::default()
    }

    unsafe fn pin(resumption: &mut Resumption) {
        // SAFETY: the caller's contract.
        let this = unsafe { resumption.current().scheduler::<Self>() };
        this.thread.set(this_thread());
        this.is_pinned.set(true);
    }

    unsafe fn run(mut resumption: Resumption) {
        let (current, here) = (resumption.current(), this_thread());
        // SAFETY: the caller's contract.
        let this = unsafe { current.scheduler::<Self>() };
        if ![0, here].contains(&this.thread.get())
            && (this.is_pinned.get() || current.check_send().is_err())
        {
            core::mem::forget(resumption);
            panic!("a coroutine that is not `Send` was resumed on another thread than its own");
        }
        this.thread.set(here);
        let _permit = resumption.take_permit();
        // SAFETY: the thread has just been checked.
        while let Some(next) = match unsafe { resumption.advance() } {
            Progress::Waiting(waiting) => waiting.park(),
            Progress::Yielded(yielded) => Some(yielded),
            Progress::Ended(ended) => return drop(ended.finish()),
        } {
            if next.reference().context.has_interceptor() {
                return next.intercept();
            }
            resumption = next;
        }
    }

    unsafe fn dispatch(resumption: Resumption) {
        resumption.intercept();
    }
}
