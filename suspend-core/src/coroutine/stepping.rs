//! Coroutines without a scheduler, which their owner runs one step at a time.
//!
//! Such a coroutine is `RESTRICTED`, so nothing can wake it or start work from it. It runs only inside
//! its owner's calls, and so may borrow, even though it can be leaked.
//!
//! | Between steps | Its `Stop` | Its wait |
//! |---|---|---|
//! | New | `Parked` | The start |
//! | At a yield | `Stepping`, or `Parked` if it has spans to enter | None |
//! | Ended | `Returned` or `Failed` | None |
//!
//! A yield leaves the `Stop` as it is, and all else that stops the stack changes it. So a step that
//! finds `Stepping` before and after has nothing else to look at.

#![allow(unsafe_code)]

use core::cell::Cell;
use core::marker::PhantomData;
use core::mem::{self, ManuallyDrop, MaybeUninit};
use core::panic::Location;
use core::ptr::{self, NonNull};
use core::sync::atomic::{AtomicUsize, Ordering};

use super::allocation::role_offset;
use super::resumption::this_thread;
use super::wait::{WaitStatus, Word};
use super::yield_rule::{Rule, dropped, refuse_yield};
use super::{
    Body, CoroutineRef, Current, Ended, Resumption, Role, Scheduler, Stop, allocate, state,
};
use crate::control::{Input, Status, Step, Yielder};
use crate::frame::Stack;
use crate::report::abort;
use crate::unwind::{contain, panicking};
use crate::{Cont, CoroutineContext, Failure, Outcome, Suspending};

/// The scheduler of a coroutine for which no resumption exists.
struct ByHand;

// SAFETY: it never enters a coroutine.
unsafe impl Scheduler for ByHand {
    const FLAGS: u32 = state::RESTRICTED;

    fn new(_: &CoroutineContext) -> Self {
        Self
    }

    unsafe fn pin(_: &mut Resumption) {}

    unsafe fn run(_: Resumption) {
        abort("a stepped coroutine was woken")
    }

    unsafe fn dispatch(_: Resumption) {
        abort("a stepped coroutine was woken")
    }
}

/// Where the owner and the coroutine leave values for each other. It is inside the coroutine's role.
pub(crate) struct Transfer<V, Y> {
    /// The input of the first step. Later inputs go straight to the frame that has yielded.
    first: Cell<Option<V>>,
    /// Full from a yield until the end of that step.
    yielded: Cell<MaybeUninit<Y>>,
}

// SAFETY: only the thread that runs the coroutine reaches the cells.
unsafe impl<V, Y> Sync for Transfer<V, Y> {}

impl<I: Input + ?Sized, Y> Yielder<I, Y> {
    /// Ends the step with `value`.
    #[inline(always)]
    #[track_caller]
    pub(crate) fn end_step<'c, X>(&self, value: Y, cont: Cont<'c, X>) -> Outcome<'c, I::Value> {
        let this = Current::of(&cont);
        let callers_role = this.0.addr().get() + role_offset::<ByHand, Self>();
        // Both faults share one cold call, so a frame that only yields needs no native stack.
        if (ptr::from_ref(self).addr() != callers_role) | this.stack.has_abandoned_call() {
            refuse_yield(this);
        }
        // SAFETY: every yielder is the role of a coroutine, and this yielder's address shows that its
        // coroutine is the caller. That coroutine's next step delivers an `I::Value` or a failure.
        unsafe {
            let caller = this.reference();
            let Transfer { yielded, .. } = &caller.role::<ByHand, Self>().transfer;
            yielded.set(MaybeUninit::new(value));
            cont.suspend()
        }
    }
}

impl<I: Input + ?Sized, Y, R> Role<ByHand, R> for Yielder<I, Y> {
    /// Leaves the value in the allocation, or the failure in `Coroutine::word`, for `Stepper::step`.
    #[inline(always)]
    unsafe fn end(coroutine: CoroutineRef, result: Result<*mut R, Failure>) -> Option<Resumption> {
        if let Err(failure) = result {
            coroutine.word.set(Word::new(failure));
            coroutine.stop.set(Stop::Failed);
        }
        // Only the `Stepper`'s reference is counted, so this one must not be dropped.
        mem::forget(coroutine);
        None
    }
}

/// A closure as the body of a coroutine whose role is a `Yielder<I, Y>`.
struct Start<S, I: ?Sized, Y, const TAKES_INPUT: bool>(Suspending<S>, PhantomData<fn(&I, Y)>);

impl<S: FnOnce(&Yielder<I, Y>, I) -> R, I, Y, R> Body for Start<S, I, Y, true> {
    type Output = R;

    #[inline(always)]
    unsafe fn call<'c>(this: *mut Self, cont: Cont<'c>) -> Outcome<'c, R> {
        let coroutine = Current::of(&cont).reference();
        // SAFETY: the role outlives the body, which is called once, by a step that has left its input.
        unsafe {
            let yielder = coroutine.role::<ByHand, Yielder<I, Y>>();
            let first = yielder.transfer.first.take().unwrap_unchecked();
            (*this).0.__call.call((yielder, first), cont)
        }
    }
}

impl<S: FnOnce(&Yielder<I, Y>) -> R, I: Input + ?Sized, Y, R> Body for Start<S, I, Y, false> {
    type Output = R;

    #[inline(always)]
    unsafe fn call<'c>(this: *mut Self, cont: Cont<'c>) -> Outcome<'c, R> {
        let coroutine = Current::of(&cont).reference();
        // SAFETY: the role outlives the body, which is called once.
        unsafe {
            let yielder = coroutine.role::<ByHand, Yielder<I, Y>>();
            (*this).0.__call.call((yielder,), cont)
        }
    }
}

/// Owns a coroutine that takes `I`, yields `Y`, returns `R` and borrows no more than a `B` does. If
/// it is `SEND`, a yield fails unless all that the coroutine holds is `Send`.
pub(crate) struct Stepper<I: Input + ?Sized, Y, R, B, const SEND: bool> {
    coroutine: CoroutineRef,
    _borrows: PhantomData<B>,
    _invariant: PhantomData<(*mut I, *mut (Y, R))>,
}

// SAFETY: `start` checks the closure, and each step checks the frames. Between steps the coroutine
// holds nothing else: no input, no loan, no yielded value and no result. Those that it has had were `Send`.
unsafe impl<I: Input + ?Sized, Y, R, B> Send for Stepper<I, Y, R, B, true> {}
// SAFETY: a shared stepper gives only its status, which nothing changes meanwhile.
unsafe impl<I: Input + ?Sized, Y, R, B> Sync for Stepper<I, Y, R, B, true> {}

/// Whether a coroutine with the closure `S` may be `SEND`.
pub(crate) trait Allows<const SEND: bool> {}
impl<S> Allows<false> for S {}
impl<S: Send> Allows<true> for S {}

impl<I, Y, R, S: FnOnce(&Yielder<I, Y>, I) -> R + Allows<SEND>, const SEND: bool>
    Stepper<I, Y, R, S, SEND>
{
    /// The closure gets the input of the first step.
    #[inline(always)]
    #[track_caller]
    pub fn with_input(closure: Suspending<S>) -> Self {
        Self::start(Start::<S, I, Y, true>(closure, PhantomData))
    }
}

impl<I, Y, R, S: FnOnce(&Yielder<I, Y>) -> R + Allows<SEND>, const SEND: bool>
    Stepper<I, Y, R, S, SEND>
where
    I: Input<Value = ()> + ?Sized,
{
    #[inline(always)]
    #[track_caller]
    pub fn without_input(closure: Suspending<S>) -> Self {
        Self::start(Start::<S, I, Y, false>(closure, PhantomData))
    }
}

impl<I: Input + ?Sized, Y, R, B, const SEND: bool> Stepper<I, Y, R, B, SEND> {
    #[inline(always)]
    #[track_caller]
    fn start<const TAKES_INPUT: bool>(body: Start<B, I, Y, TAKES_INPUT>) -> Self
    where
        B: Allows<SEND>,
        Start<B, I, Y, TAKES_INPUT>: Body<Output = R>,
    {
        let transfer = Transfer {
            first: Cell::new(None),
            yielded: Cell::new(MaybeUninit::uninit()),
        };
        let loan = I::loan(InThisCrate(()));
        let role = (ByHand, Yielder::<I, Y> { transfer, loan });
        // SAFETY: only the stepper runs the body, and has its lifetimes. The role is empty between steps.
        let (coroutine, resumption) = unsafe {
            allocate(
                CoroutineContext::EMPTY,
                0,
                Location::caller(),
                (role.0, || role.1),
                body,
            )
        };
        mem::forget(resumption);
        coroutine.references.store(1, Ordering::Relaxed);
        Self::owning(coroutine)
    }

    #[inline(always)]
    fn owning(coroutine: CoroutineRef) -> Self {
        Self {
            coroutine,
            _borrows: PhantomData,
            _invariant: PhantomData,
        }
    }

    /// Replaces the closure's type `B` by a lifetime that `B` outlives.
    #[inline(always)]
    pub fn erase<'a>(self) -> Stepper<I, Y, R, &'a (), SEND>
    where
        B: 'a,
    {
        let this = ManuallyDrop::new(self);
        // SAFETY: the count passes to the new owner.
        Stepper::owning(unsafe { CoroutineRef::from_raw(this.coroutine.as_ptr()) })
    }

    #[inline]
    pub fn status(&self) -> Status {
        match self.coroutine.stop.get() {
            Stop::Returned => Status::Returned,
            Stop::Failed => Status::Failed,
            _ if self.coroutine.wait.get().is_some() => Status::New,
            _ => Status::Suspended,
        }
    }

    #[inline(always)]
    fn parts(&mut self) -> (Current<'_>, &Yielder<I, Y>) {
        // SAFETY: the stepper holds the right to run the coroutine, and `start` gave the coroutine this role.
        unsafe {
            let this = Current::new(self.coroutine.as_ptr());
            (this, self.coroutine.role::<ByHand, _>())
        }
    }

    /// Runs the coroutine until it yields or ends, and raises its failure. `None` if it had ended.
    #[inline(always)]
    #[track_caller]
    pub fn step(&mut self, input: I::Argument<'_>) -> Option<Step<Y, R>> {
        let (this, yielder) = self.parts();
        let (transfer, rule) = (&yielder.transfer, if SEND { Rule::Send } else { Rule::Any });
        // SAFETY: by the table at the top, the top frame is suspended at a yield when it is given an
        // input. Each way of stopping has left the value that is read for it.
        unsafe {
            let stop = I::lend(
                &yielder.loan,
                input,
                #[inline(always)]
                |input| {
                    if this.stop.get() != Stop::Stepping {
                        core::hint::cold_path();
                        return begin_step(this, transfer, input, rule);
                    }
                    this.stack.deliver(input);
                    Stack::resume(this.stack(), None);
                    if this.stop.get() == Stop::Stepping && (!SEND || this.check_send().is_ok()) {
                        return Some(Stop::Stepping);
                    }
                    core::hint::cold_path();
                    Some(finish_step(this, transfer, rule))
                },
            );
            Some(match stop? {
                Stop::Returned => Step::Returned(this.reference().value::<R>().read()),
                Stop::Failed => this.word.get().take::<Failure>().resume_unwind(),
                _ => Step::Yielded(transfer.yielded.as_ptr().read().assume_init()),
            })
        }
    }

    /// Fails each yield until the coroutine has ended, and raises a panic of its cleanup.
    #[cold]
    fn close(&mut self) {
        let (this, yielder) = self.parts();
        if this.state.has(state::OBSERVED) {
            this.enter_elements();
        }
        this.fail_next(dropped());
        // SAFETY: the spans are entered and a wait is set. `Closing` fails each yield, so a result is left.
        unsafe {
            if conclude(this, &yielder.transfer, Rule::Closing) == Stop::Returned {
                return this.reference().value::<R>().drop_in_place();
            }
            let failure = this.word.get().take::<Failure>();
            if failure.is_panic() && !panicking() {
                failure.resume_unwind();
            }
        }
    }
}

impl<I: Input + ?Sized, Y, R, B, const SEND: bool> Drop for Stepper<I, Y, R, B, SEND> {
    #[inline]
    fn drop(&mut self) {
        if !matches!(self.coroutine.stop.get(), Stop::Returned | Stop::Failed) {
            self.close();
        }
    }
}

/// Runs a step of a coroutine that is new or has spans. `None` if it had ended.
///
/// # Safety
///
/// The coroutine is between steps and not `Stepping`, and `transfer` is its own.
#[inline(never)]
unsafe fn begin_step<V, Y>(
    this: Current<'_>,
    transfer: &Transfer<V, Y>,
    input: V,
    rule: Rule,
) -> Option<Stop> {
    match (this.stop.get(), this.wait.get()) {
        (Stop::Returned | Stop::Failed, _) => return None,
        (_, Some(_)) => transfer.first.set(Some(input)),
        // SAFETY: without a wait the coroutine is at a yield, which returns a `V`.
        (_, None) => unsafe { this.stack.deliver(input) },
    }
    if this.state.has(state::OBSERVED) {
        this.enter_elements();
        this.stop.set(Stop::Continuing);
    } else {
        this.wait.set(None);
        this.stop.set(Stop::Stepping);
        // SAFETY: without spans only a new coroutine gets here, and this call replaces its first wait.
        match Failure::catch(|| unsafe { (this.vtable.start)(this) }) {
            Ok(WaitStatus::Pending) => {}
            Ok(WaitStatus::Returned) => this.stop.set(Stop::Returned),
            Ok(WaitStatus::Failed(failure)) | Err(failure) => {
                core::hint::cold_path();
                this.stack.check_nothing_is_abandoned();
                this.fail_next(failure);
            }
        }
        if let (Stop::Stepping, Rule::Any) = (this.stop.get(), rule) {
            return Some(Stop::Stepping);
        }
    }
    // SAFETY: the step has begun.
    Some(unsafe { finish_step(this, transfer, rule) })
}

/// As [`conclude`], with a fast path for a coroutine that has just returned.
#[inline(never)]
unsafe fn finish_step<V, Y>(this: Current<'_>, transfer: &Transfer<V, Y>, rule: Rule) -> Stop {
    // SAFETY: the caller's contract. The role forgets the reference that it is given.
    unsafe {
        if this.stop.get() != Stop::Returned || this.state.has(state::OBSERVED) {
            return conclude(this, transfer, rule);
        }
        mem::forget((this.vtable.end)(CoroutineRef::from_raw(this.0), None));
    }
    this.stop.get()
}

/// Runs the coroutine until it has ended, or is at a yield that `rule` allows. It never unwinds.
///
/// # Safety
///
/// A step is in progress, inside the coroutine's spans, and `transfer` is the coroutine's own.
#[inline(never)]
unsafe fn conclude<V, Y>(this: Current<'_>, transfer: &Transfer<V, Y>, rule: Rule) -> Stop {
    let has_ended = loop {
        match this.stop.get() {
            Stop::Returned | Stop::Failed => break true,
            Stop::Continuing => {
                this.stop.set(Stop::Parked);
                // SAFETY: the coroutine has a wait to poll, or has been given its input.
                unsafe { this.advance() };
            }
            _ if this.wait.get().is_some() => abort("a stepped coroutine began to wait"),
            _ => {
                let Some(failure) = rule.refusal(this) else {
                    break false;
                };
                // SAFETY: the coroutine has just yielded a value, which no step will return.
                contain(|| unsafe { (*transfer.yielded.as_ptr()).assume_init_drop() });
                this.fail_next(failure);
            }
        }
    };
    if this.state.has(state::OBSERVED) {
        this.exit_elements();
    } else if !has_ended {
        this.stop.set(Stop::Stepping);
    }
    if has_ended {
        mem::forget(Ended(this.0).finish());
    }
    this.stop.get()
}

/// Keeps other crates from making a [`Loan`], which they could lend twice at once.
pub struct InThisCrate(());

/// A reference that the owner of a coroutine lends for one step. With `MUT` it is a `&mut T`.
pub struct Loan<T: ?Sized, const MUT: bool> {
    pointer: Cell<Option<NonNull<T>>>,
    /// The thread of the step in progress. It is zero between steps, and while the pointer is in use.
    free_for: AtomicUsize,
}

// SAFETY: `free_for` gives one thread at a time a `&mut T`.
unsafe impl<T: Send + ?Sized> Sync for Loan<T, true> {}
// SAFETY: `free_for` gives one thread at a time a `&T`.
unsafe impl<T: Sync + ?Sized> Sync for Loan<T, false> {}

impl<T: ?Sized, const MUT: bool> Loan<T, MUT> {
    #[inline(always)]
    pub(crate) fn new() -> Self {
        let (pointer, free_for) = (Cell::new(None), AtomicUsize::new(0));
        Self { pointer, free_for }
    }

    /// Lends `pointer` while `step` runs. Only [`Stepper::step`] gets here, so loans do not overlap.
    #[inline(always)]
    fn lend_pointer<R>(&self, pointer: NonNull<T>, step: impl FnOnce() -> R) -> R {
        struct EndLoanOnDrop<'l>(&'l AtomicUsize);
        impl Drop for EndLoanOnDrop<'_> {
            #[inline(always)]
            fn drop(&mut self) {
                // Only code that switches native stacks can end a step inside `with_pointer`.
                if self.0.load(Ordering::Acquire) == 0 {
                    abort("a step ended while its input was in use");
                }
                self.0.store(0, Ordering::Relaxed);
            }
        }
        self.pointer.set(Some(pointer));
        self.free_for.store(this_thread(), Ordering::Release);
        let _end_loan = EndLoanOnDrop(&self.free_for);
        step()
    }

    /// Runs `code` with the pointer. `None` between steps, on another thread, and inside another such call.
    #[inline(always)]
    fn with_pointer<R>(&self, code: impl FnOnce(NonNull<T>) -> R) -> Option<R> {
        struct UnlockOnDrop<'l>(&'l AtomicUsize, usize);
        impl Drop for UnlockOnDrop<'_> {
            #[inline(always)]
            fn drop(&mut self) {
                self.0.store(self.1, Ordering::Release);
            }
        }
        // Without `std` all threads have one number, so only a swap can choose among them.
        let (here, free_for) = match cfg!(feature = "std") {
            true => (this_thread(), self.free_for.load(Ordering::Relaxed)),
            false => (this_thread(), self.free_for.swap(0, Ordering::Acquire)),
        };
        let _unlock = (free_for == here).then(|| UnlockOnDrop(&self.free_for, here))?;
        if cfg!(feature = "std") {
            self.free_for.store(0, Ordering::Relaxed);
        }
        self.pointer.get().map(code)
    }
}

impl<T: ?Sized> Loan<T, true> {
    #[inline(always)]
    pub(crate) fn lend<R>(&self, value: &mut T, step: impl FnOnce() -> R) -> R {
        self.lend_pointer(value.into(), step)
    }

    #[inline(always)]
    pub(crate) fn with<R>(&self, code: impl FnOnce(&mut T) -> R) -> Option<R> {
        // SAFETY: the step's unique borrow lasts beyond `code`, which cannot keep the reference.
        self.with_pointer(|mut pointer| code(unsafe { pointer.as_mut() }))
    }
}

impl<T: ?Sized> Loan<T, false> {
    #[inline(always)]
    pub(crate) fn lend<R>(&self, value: &T, step: impl FnOnce() -> R) -> R {
        self.lend_pointer(value.into(), step)
    }

    #[inline(always)]
    pub(crate) fn with<R>(&self, code: impl FnOnce(&mut &T) -> R) -> Option<R> {
        self.with_pointer(|pointer| {
            // SAFETY: the step's borrow lasts beyond `code`. `code` works for any lifetime, so it cannot keep
            // the reference, and can replace it only by a reference that lasts as long.
            let mut reference = unsafe { pointer.as_ref() };
            let result = code(&mut reference);
            self.pointer.set(Some(reference.into()));
            result
        })
    }
}
