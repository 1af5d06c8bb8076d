//! The memory of a coroutine, and the table that erases its types.

#![allow(unsafe_code)]

use core::cell::Cell;
use core::marker::PhantomData;
use core::mem::{ManuallyDrop, MaybeUninit, offset_of};
use core::ops::Deref;
use core::panic::Location;
use core::ptr::{self, NonNull};

use super::probe::{self, Event};
use super::state::{BORROWS_CONTEXT, OBSERVED, State};
use super::wait::{self, WaitStatus, WaitVTable, Word};
use super::{Coroutine, CoroutineRef, Current, Progress, Resumption, Scheduler, Stop};
use crate::frame::{FrameVTable, Header, Stack, pool};
use crate::sync::Exclusive;
use crate::sync::atomic::{AtomicU32, Ordering};
use crate::type_probe::is_send;
use crate::unwind::contain;
use crate::{Block, Cont, CoroutineContext, Failure, Outcome, Suspending, Takes};

/// The code that a coroutine runs, with its captures. It is dropped as soon as it has finished.
pub trait Body: Sized {
    type Output;

    /// # Safety
    ///
    /// This method is called once, and `this` stays valid until the call has finished.
    unsafe fn call<'c>(this: *mut Self, cont: Cont<'c>) -> Outcome<'c, Self::Output>;
}

/// A suspending closure as a body. `prepare` gives its arguments, or the reason not to call it.
pub struct ClosureBody<S, P> {
    pub prepare: P,
    pub closure: Suspending<S>,
}

impl<S: Takes<A>, A, P: FnMut(Current<'_>) -> Result<A, Failure>> Body for ClosureBody<S, P> {
    type Output = S::Output;

    #[inline(always)]
    unsafe fn call<'c>(this: *mut Self, cont: Cont<'c>) -> Outcome<'c, S::Output> {
        // SAFETY: by the contract of this method, the closure is called once and stays put.
        unsafe {
            match ((*this).prepare)(Current::of(&cont)) {
                Ok(arguments) => (*this).closure.__call.call(arguments, cont),
                Err(failure) => wait::fail(cont, failure),
            }
        }
    }
}

/// One suspending call as a body. Its arguments outlive `'a`.
pub struct FunctionBody<'a, F>(Option<F>, PhantomData<fn(&'a ()) -> &'a ()>);

impl<'a, T, F: FnOnce(Cont<'a>) -> Outcome<'a, T>> FunctionBody<'a, F> {
    #[inline(always)]
    pub fn new(call: F) -> Self {
        Self(Some(call), PhantomData)
    }
}

impl<'a, T, F: FnOnce(Cont<'a>) -> Outcome<'a, T>> Body for FunctionBody<'a, F> {
    type Output = T;

    #[inline(always)]
    unsafe fn call<'c>(this: *mut Self, cont: Cont<'c>) -> Outcome<'c, T> {
        // SAFETY: this is the only call. The body's type names `'a`, so `'a` lasts while the body can run.
        unsafe {
            let call = (*this).0.take().unwrap_unchecked();
            Outcome::from_option(call(Cont::new(cont.stack())).into_value())
        }
    }
}

/// The part of a coroutine that receives its result. It lives as long as any reference to the coroutine.
pub trait Role<S, T>: Sized {
    /// Receives the coroutine's reference to itself, and its value in place. It may return another
    /// coroutine that the thread should continue with.
    ///
    /// # Safety
    ///
    /// The scheduler of `coroutine` is an `S`, and its role a `Self`. The callee owns the value.
    unsafe fn end(coroutine: CoroutineRef, result: Result<*mut T, Failure>) -> Option<Resumption>;

    /// The context as user code sees it.
    ///
    /// # Safety
    ///
    /// The scheduler of `coroutine` is an `S`, and its role a `Self`.
    unsafe fn context(coroutine: &CoroutineRef) -> CoroutineContext {
        coroutine.context.clone()
    }
}

#[repr(C)]
struct Head<S, R> {
    coroutine: Coroutine,
    scheduler: S,
    role: R,
}

/// The distance in bytes from a coroutine to its role.
pub(super) const fn role_offset<S, R>() -> usize {
    offset_of!(Head<S, R>, role)
}

#[repr(C)]
struct Allocation<S, R, B: Body> {
    head: Head<S, R>,
    value: MaybeUninit<B::Output>,
    body: MaybeUninit<B>,
}

#[repr(C)]
pub(super) struct CoroutineVTable {
    /// Always `ROOT`. It is first, so that a pointer to this table is also the root frame's vtable.
    root: FrameVTable,
    /// Calls the body, as the first wait does.
    pub start: unsafe fn(Current<'_>) -> WaitStatus,
    /// Drops the body and passes the result to the role.
    pub end: unsafe fn(CoroutineRef, Option<Failure>) -> Option<Resumption>,
    pub context: unsafe fn(&CoroutineRef) -> CoroutineContext,
    pub free: unsafe fn(NonNull<Coroutine>),
    pub run: unsafe fn(Resumption),
    pub dispatch: unsafe fn(Resumption),
    pub is_body_send: fn() -> bool,
}

const _: () = assert!(
    offset_of!(Header, vtable) == 0
        && offset_of!(Header, result)
            == offset_of!(Coroutine, result) - offset_of!(Coroutine, vtable)
);

const ROOT: FrameVTable = FrameVTable {
    resume: |_, stack| {
        // SAFETY: only the runner enters frames, and a stack is the first field of its coroutine.
        unsafe { Current::new(stack.cast()) }
            .stop
            .set(Stop::Returned);
        false
    },
    catch: Some(|_, stack, failure| {
        // SAFETY: as in `resume` above.
        let this = unsafe { Current::new(stack.cast()) };
        this.word.set(Word::new(failure));
        this.stop.set(Stop::Failed);
        false
    }),
    discard: |_, _| unreachable!("the root catches every failure"),
    is_send: |_| true,
    name: None,
    data: ptr::null(),
};

impl<S: Scheduler, R: Role<S, B::Output>, B: Body> Allocation<S, R, B> {
    const VTABLE: CoroutineVTable = CoroutineVTable {
        root: ROOT,
        start: Self::start,
        end: Self::end,
        context: R::context,
        free: Self::free,
        run: S::run,
        dispatch: S::dispatch,
        is_body_send: is_send::<B>,
    };

    /// The first wait of every coroutine, which calls the body when it is polled.
    unsafe fn start(this: Current<'_>) -> WaitStatus {
        if let Some(failure) = this.rejection() {
            return WaitStatus::Failed(failure);
        }
        // SAFETY: this wait is polled once, `end` drops the body, and the root waits for the body's output.
        unsafe {
            let body = (&raw mut (*this.0.cast::<Self>().as_ptr()).body).cast::<B>();
            this.call_above_top(|cont| B::call(body, cont))
        }
    }

    unsafe fn end(coroutine: CoroutineRef, failure: Option<Failure>) -> Option<Resumption> {
        // SAFETY: the body has finished or will never start, and it left a value unless it failed.
        unsafe {
            let this = coroutine.as_ptr().cast::<Self>().as_ptr();
            let value = (&raw mut (*this).value).cast::<B::Output>();
            let dropped = Failure::catch(|| (*this).body.assume_init_drop());
            let result = match (failure, dropped) {
                (None, Ok(())) => Ok(value),
                (None, Err(panic)) => {
                    contain(|| value.drop_in_place());
                    Err(panic)
                }
                (Some(failure), Err(panic)) if failure.is_cancellation() => Err(panic),
                (Some(failure), _) => Err(failure),
            };
            R::end(coroutine, result)
        }
    }

    #[inline]
    unsafe fn free(coroutine: NonNull<Coroutine>) {
        let this = coroutine.cast::<Self>().as_ptr();
        // SAFETY: the last reference is gone. The body and the value were dropped or moved earlier.
        unsafe {
            if (*this).head.coroutine.state.has(BORROWS_CONTEXT) {
                (&raw mut (*this).head.coroutine.context).write(CoroutineContext::EMPTY);
            }
            contain(|| (&raw mut (*this).head).drop_in_place());
            pool::free(this);
        }
    }
}

/// Where a new coroutine gets its context.
pub enum Inherited<'a> {
    Own(CoroutineContext),
    /// The context of a lender that waits for the new coroutine, so no reference to it is counted.
    Lent(&'a CoroutineContext),
}

impl From<CoroutineContext> for Inherited<'_> {
    #[inline(always)]
    fn from(context: CoroutineContext) -> Self {
        Self::Own(context)
    }
}

impl Deref for Inherited<'_> {
    type Target = CoroutineContext;

    #[inline(always)]
    fn deref(&self) -> &CoroutineContext {
        match self {
            Self::Own(context) => context,
            Self::Lent(context) => context,
        }
    }
}

impl<'a> Inherited<'a> {
    /// What a block gets from its caller: the context, with the span that the caller is in.
    #[inline(always)]
    pub fn from_caller(caller: Current<'a>) -> Self {
        match caller.state.has(OBSERVED) {
            true => Self::Own(caller.with_span(caller.context.clone())),
            // SAFETY: a coroutine that can run is alive, and its context never changes.
            false => Self::Lent(unsafe { &(*caller.as_ptr().as_ptr()).context }),
        }
    }
}

/// Makes a coroutine that has not started, and returns a reference and the right to run it.
///
/// # Safety
///
/// - Thread: unless the body is `Send`, and so is whatever the role does at the end, the resumption
///   is first run or [pinned](Scheduler::pin) on this thread.
/// - Lifetime: what the body and its output borrow stays valid for as long as it may run.
/// - The role is made in place, by a closure that does not panic. After its end, the role may be dropped at
///   any time and on any thread.
/// - If the context is lent, [`CoroutineRef::end_loan_of_context`] is called before the lender ends.
#[cfg_attr(not(debug_assertions), inline(always))]
pub unsafe fn allocate<'a, S: Scheduler, R: Role<S, B::Output>, B: Body>(
    context: impl Into<Inherited<'a>>,
    flags: u32,
    site: &'static Location<'static>,
    (scheduler, make_role): (S, impl FnOnce() -> R),
    body: B,
) -> (CoroutineRef, Resumption) {
    let result = const {
        let distance = offset_of!(Allocation<S, R, B>, value) - offset_of!(Coroutine, vtable);
        assert!(distance <= u32::MAX as usize);
        distance as u32
    };
    let context = context.into();
    let flags = flags | S::FLAGS | probe::flag_for(&context);
    let (flags, context) = match context {
        Inherited::Own(context) => (flags, context),
        // SAFETY: the flag keeps the copy from being dropped, and the original outlives the flag.
        Inherited::Lent(context) => (flags | BORROWS_CONTEXT, unsafe { ptr::read(context) }),
    };
    let this = pool::allocate::<Allocation<S, R, B>>();
    let coroutine = Coroutine {
        stack: Stack::new(),
        vtable: &const { Allocation::<S, R, B>::VTABLE },
        result,
        stop: Cell::new(Stop::Parked),
        site,
        state: State::new(flags),
        context,
        // One for the caller, and one that the coroutine holds until it ends.
        references: AtomicU32::new(2),
        wait: Cell::new(Some(
            &const { WaitVTable::plain(Allocation::<S, R, B>::start) },
        )),
        word: Cell::new(Word::new(())),
        attachments: Cell::new(None),
        cells: Exclusive::default(),
    };
    // SAFETY: the block has room for all that is written, and nobody else has it yet.
    unsafe {
        (&raw mut (*this).head.coroutine).write(coroutine);
        (&raw mut (*this).head.scheduler).write(scheduler);
        (&raw mut (*this).head.role).write(make_role());
        (&raw mut (*this).body).cast::<B>().write(body);
        let this = NonNull::new_unchecked(this.cast::<Coroutine>());
        this.as_ref().stack.set_top(Coroutine::root(this));
        (CoroutineRef::from_raw(this), Resumption::new(this))
    }
}

/// A new coroutine whose maker runs it at once, and knows its types, so the body is called directly. If the
/// body returns and nobody else has learnt of the coroutine, it is freed without a call of `Role::end`.
pub struct InPlace<S, R, B: Body> {
    allocation: NonNull<Allocation<S, R, B>>,
    /// The state word with which the coroutine was made.
    state: u32,
}

/// How the first run of an [`InPlace`] coroutine has stopped.
pub enum FirstRun<S, R, B: Body> {
    Returned(Returned<S, R, B>),
    /// The coroutine goes on as any other does. The `CoroutineRef` is the maker's.
    Shared(CoroutineRef, Progress),
}

/// The value of a coroutine that only its maker knows of.
#[must_use]
pub struct Returned<S, R, B: Body>(NonNull<Allocation<S, R, B>>, B::Output);

impl<S: Scheduler, R: Role<S, B::Output>, B: Body> InPlace<S, R, B> {
    /// # Safety
    ///
    /// As for [`allocate`], and the result is run on this thread.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub unsafe fn new(
        context: Inherited<'_>,
        flags: u32,
        site: &'static Location<'static>,
        parts: (S, impl FnOnce() -> R),
        body: B,
    ) -> Self {
        // SAFETY: the caller's contract.
        let made = ManuallyDrop::new(unsafe { allocate(context, flags, site, parts, body) });
        Self {
            allocation: made.0.as_ptr().cast(),
            state: made.0.state.among(!OBSERVED),
        }
    }

    #[inline(always)]
    pub fn as_ptr(&self) -> NonNull<Coroutine> {
        self.allocation.cast()
    }

    /// Runs the coroutine until it suspends or its body ends. It never unwinds.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn run(self) -> FirstRun<S, R, B> {
        // SAFETY: `self` holds the right to run the coroutine, and the maker's reference. The first wait is
        // taken away, so the body is called once, and the root waits for its output.
        unsafe {
            let (this, allocation) = (Current::new(self.as_ptr()), self.allocation.as_ptr());
            this.wait.set(None);
            this.announce(Event::Resumed);
            let body = (&raw mut (*allocation).body).cast::<B>();
            match Failure::catch(|| B::call(body, Cont::new(this.stack())).into_value()) {
                Ok(Some(value))
                    if this.references.load(Ordering::Acquire) == 2
                        && this.state.among(u32::MAX) == self.state =>
                {
                    return FirstRun::Returned(Returned(self.allocation, value));
                }
                Ok(Some(value)) => {
                    this.stack.deliver(value);
                    this.stop.set(Stop::Continuing);
                }
                Ok(None) => this.stack.relink_top(Coroutine::root(this.0)),
                Err(panic) => {
                    this.stack.check_nothing_is_abandoned();
                    this.fail_next(panic);
                }
            }
            FirstRun::Shared(CoroutineRef::from_raw(this.0), this.end_first_run())
        }
    }
}

impl<S: Scheduler, R: Role<S, B::Output>, B: Body> Returned<S, R, B> {
    /// Drops the body, which may panic, and frees the coroutine.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn into_result(self) -> Result<B::Output, Failure> {
        let Self(allocation, value) = self;
        // SAFETY: the body has finished, and both references to the coroutine were the maker's.
        let dropped = unsafe {
            let dropped = Failure::catch(|| (*allocation.as_ptr()).body.assume_init_drop());
            Allocation::<S, R, B>::free(allocation.cast());
            dropped
        };
        match dropped {
            Ok(()) => Ok(value),
            Err(panic) => {
                contain(|| drop(value));
                Err(panic)
            }
        }
    }
}

/// The role of a coroutine whose result goes to a closure.
struct Completion<F>(Cell<Option<F>>);

impl<S, T, F: FnOnce(Result<T, Failure>)> Role<S, T> for Completion<F> {
    unsafe fn end(coroutine: CoroutineRef, result: Result<*mut T, Failure>) -> Option<Resumption> {
        // SAFETY: by the contract of `Role::end`, the role is a `Self` and this call owns the value.
        let (completion, result) = unsafe {
            let completion = coroutine.role::<S, Self>().0.take();
            (completion, result.map(|value| value.read()))
        };
        completion?(result);
        None
    }
}

/// Makes a coroutine that borrows nothing. It is pinned to this thread if it is `local`, or if its
/// body or its completion is not `Send`.
#[track_caller]
pub(crate) fn allocate_owned<S: Scheduler, T, B, P, F>(
    context: CoroutineContext,
    local: bool,
    (prepare, block): (P, B),
    completion: F,
) -> (CoroutineRef, Resumption)
where
    B: Block<T> + 'static,
    P: FnMut(Current<'_>) -> Result<(), Failure> + 'static,
    F: FnOnce(Result<T, Failure>) + 'static,
{
    let closure = block.into_suspending();
    let (body, parts) = (
        ClosureBody { prepare, closure },
        (S::new(&context), || Completion(Cell::new(Some(completion)))),
    );
    // SAFETY: the coroutine borrows nothing, and is pinned unless it is `Send`. `end` empties the role.
    unsafe {
        let (coroutine, mut resumption) = allocate(context, 0, Location::caller(), parts, body);
        if local || !is_send::<(P, B, F)>() {
            S::pin(&mut resumption);
        }
        (coroutine, resumption)
    }
}

impl CoroutineRef {
    /// # Safety
    ///
    /// The scheduler is an `S`, and the role an `R`.
    #[inline(always)]
    pub unsafe fn role<S, R>(&self) -> &R {
        // SAFETY: an allocation starts with its head.
        unsafe { &(*self.as_ptr().cast::<Head<S, R>>().as_ptr()).role }
    }

    /// Turns a lent context into a counted one, unless `self` is the last reference to the coroutine.
    ///
    /// # Safety
    ///
    /// The lender is alive, nobody else calls this, and no further reference is made except from another
    /// that is counted. If `self` is the last, the context is not used after the lender has ended.
    #[inline(always)]
    pub unsafe fn end_loan_of_context(&self) {
        if self.state.has(BORROWS_CONTEXT) && self.count() > 1 {
            core::mem::forget(self.context.clone());
            self.state.clear(BORROWS_CONTEXT);
        }
    }

    /// Where the body leaves its output.
    #[inline(always)]
    pub fn value<T>(&self) -> *mut T {
        Coroutine::root(self.as_ptr())
            .wrapping_byte_add(self.result as usize)
            .cast()
    }
}

impl<'a> Current<'a> {
    /// # Safety
    ///
    /// The scheduler is an `S`.
    #[inline(always)]
    pub unsafe fn scheduler<S>(self) -> &'a S {
        // SAFETY: an allocation starts with its head, in which the role comes last.
        unsafe { &(*self.as_ptr().cast::<Head<S, ()>>().as_ptr()).scheduler }
    }
}
