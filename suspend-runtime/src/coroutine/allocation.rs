//! The memory of a coroutine, and the table that erases its types.

use std::cell::{Cell, UnsafeCell};
use std::mem::{MaybeUninit, offset_of};
use std::panic::Location;
use std::ptr::{self, NonNull};

use super::gate::{self, Passage, Word};
use super::state::State;
use super::{Coroutine, CoroutineRef, Current, Resumption, Stop, probe};
use crate::failure::contain;
use crate::frame::{FrameVTable, Header, Stack, pool};
use crate::sync::AtomicU32;
use crate::{Cont, CoroutineContext, Failure, Outcome, Suspending, Takes};

/// The code that a coroutine runs, with its captures. It is dropped as soon as it has finished.
pub(crate) trait Body {
    type Output;

    /// # Safety
    ///
    /// It is called once, and `this` stays valid until the call has finished.
    unsafe fn call<'c>(this: *mut Self, cont: Cont<'c>) -> Outcome<'c, Self::Output>;
}

/// A suspending closure as a body. `prepare` gives its arguments, or the reason not to call it.
pub(crate) struct Call<S, P> {
    pub closure: Suspending<S>,
    pub prepare: P,
}

impl<S: Takes<A>, A, P: FnMut(Current<'_>) -> Result<A, Failure>> Body for Call<S, P> {
    type Output = S::Output;

    #[inline(always)]
    unsafe fn call<'c>(this: *mut Self, cont: Cont<'c>) -> Outcome<'c, S::Output> {
        // SAFETY: by the contract of this method, the closure is called once and stays put.
        unsafe {
            match ((*this).prepare)(Current::of(&cont)) {
                Ok(arguments) => (*this).closure.__call.call(arguments, cont),
                Err(failure) => gate::fail(cont, failure),
            }
        }
    }
}

/// What a coroutine is for. It lasts as long as any reference does, and decides what its end means.
pub(crate) trait Role<T>: Sized {
    /// Receives the coroutine's reference to itself, and its value in place. It may return another
    /// coroutine that the thread should continue with.
    ///
    /// # Safety
    ///
    /// The role of `coroutine` is a `Self`. The callee owns the value.
    unsafe fn end(coroutine: CoroutineRef, result: Result<*mut T, Failure>) -> Option<Resumption>;

    /// The context as user code sees it.
    ///
    /// # Safety
    ///
    /// The role of `coroutine` is a `Self`.
    unsafe fn context(coroutine: &CoroutineRef) -> CoroutineContext {
        coroutine.context.clone()
    }
}

#[repr(C)]
struct Head<R> {
    coroutine: Coroutine,
    role: R,
}

#[repr(C)]
struct Allocation<R, B: Body> {
    head: Head<R>,
    body: MaybeUninit<B>,
    value: MaybeUninit<B::Output>,
}

pub(super) struct Kind {
    /// Drops the body and passes the result to the role.
    pub end: unsafe fn(CoroutineRef, Option<Failure>) -> Option<Resumption>,
    pub context: unsafe fn(&CoroutineRef) -> CoroutineContext,
    pub free: unsafe fn(NonNull<Coroutine>),
}

static ROOT: FrameVTable = FrameVTable {
    resume: |_, stack| {
        // SAFETY: frames are entered only by the runner.
        unsafe { Current::new(stack.cast()) }.set_stop(Stop::Returned);
        false
    },
    catch: Some(|_, stack, failure| {
        // SAFETY: as above.
        let this = unsafe { Current::new(stack.cast()) };
        this.word.set(Word::new(failure));
        this.set_stop(Stop::Failed);
        false
    }),
    discard: |_, _| unreachable!("the root catches every failure"),
    name: || "root",
};

impl<R: Role<B::Output>, B: Body> Allocation<R, B> {
    const KIND: Kind = Kind {
        end: Self::end,
        context: R::context,
        free: Self::free,
    };

    /// The first gate of every coroutine.
    unsafe fn start(this: Current<'_>) -> Passage {
        if let Some(failure) = this.rejection() {
            return Passage::Failed(failure);
        }
        // SAFETY: the gate runs once, `end` drops the body, and the root waits for its output.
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
            let dropped = Failure::catch(|| (&raw mut (*this).body).cast::<B>().drop_in_place());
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

    unsafe fn free(coroutine: NonNull<Coroutine>) {
        let this = coroutine.cast::<Self>().as_ptr();
        // SAFETY: the last reference is gone. The body and the value went before it.
        unsafe {
            contain(|| (&raw mut (*this).head).drop_in_place());
            pool::free(this);
        }
    }
}

/// Makes a coroutine that has not started, and returns a reference and the right to run it.
///
/// # Safety
///
/// - Thread: unless the body is `Send`, and so is whatever the role does at the end, the resumption
///   is run or [pinned](Resumption::pin) on this thread.
/// - Lifetime: what the body and its output borrow stays valid for as long as it may run.
/// - After its end, the role may be dropped at any time and on any thread.
#[inline]
pub(crate) unsafe fn allocate<R: Role<B::Output>, B: Body>(
    context: CoroutineContext,
    flags: u32,
    site: &'static Location<'static>,
    role: R,
    body: B,
) -> (CoroutineRef, Resumption) {
    let result = const {
        let distance = offset_of!(Allocation<R, B>, value) - offset_of!(Coroutine, root);
        assert!(distance <= u32::MAX as usize);
        distance as u32
    };
    let flags = flags | probe::flag_for(&context);
    let kind: &'static Kind = &const { Allocation::<R, B>::KIND };
    let coroutine = Coroutine {
        stack: Stack::new(),
        root: UnsafeCell::new(Header {
            vtable: &ROOT,
            parent: ptr::from_ref(kind).cast_mut().cast(),
            site,
            label: Stop::Parked as u32,
            result,
        }),
        context,
        state: State::new(flags),
        // One for the caller, and one that the coroutine holds until it ends.
        references: AtomicU32::new(2),
        home: Cell::new(ptr::null()),
        gate: Cell::new(Some(Allocation::<R, B>::start)),
        word: Cell::new(Word::new(())),
    };
    let this = pool::allocate::<Allocation<R, B>>();
    // SAFETY: the block has room for the allocation, and nobody else has it yet.
    unsafe {
        (&raw mut (*this).head).write(Head { coroutine, role });
        (&raw mut (*this).body).cast::<B>().write(body);
        let this = NonNull::new_unchecked(this.cast::<Coroutine>());
        this.as_ref().stack.set_top(this.as_ref().root.get());
        (CoroutineRef::from_raw(this), Resumption::new(this))
    }
}

impl CoroutineRef {
    #[inline(always)]
    pub(super) fn kind(&self) -> &'static Kind {
        // SAFETY: `allocate` put it there, and nothing writes the root's link.
        unsafe { &*(*self.root.get()).parent.cast() }
    }

    /// The call that made the coroutine.
    pub fn site(&self) -> &'static Location<'static> {
        // SAFETY: nothing writes the root's `site`.
        unsafe { (*self.root.get()).site }
    }

    /// # Safety
    ///
    /// The role is an `R`.
    #[inline(always)]
    pub unsafe fn role<R>(&self) -> &R {
        // SAFETY: an allocation starts with its head.
        unsafe { &(*self.as_ptr().cast::<Head<R>>().as_ptr()).role }
    }

    /// Where the body leaves its output.
    #[cfg(feature = "jobs")]
    #[inline(always)]
    pub fn value<T>(&self) -> *mut T {
        // SAFETY: nothing writes the root's `result`.
        let distance = offset_of!(Coroutine, root) + unsafe { (*self.root.get()).result } as usize;
        self.as_ptr().as_ptr().wrapping_byte_add(distance).cast()
    }
}
