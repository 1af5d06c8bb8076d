//! The memory of a coroutine, and the table that erases its types.

use std::alloc::Layout;
use std::cell::Cell;
use std::mem::{ManuallyDrop, MaybeUninit, offset_of};
use std::panic::Location;
use std::ptr::{self, NonNull};

use super::gate::{self, Passage, Word};
use super::home::Address;
use super::state::State;
use super::{Coroutine, CoroutineRef, Current, Resumption, Stop, heirloom, probe};
use crate::failure::contain;
use crate::frame::pool::Block;
use crate::frame::{FrameVTable, Header, Stack};
use crate::sync::{AtomicU32, BriefLock};
use crate::{Cont, CoroutineContext, Failure, Outcome, Suspending, Takes};

/// The code that a coroutine runs, with its captures. It is dropped as soon as it has finished.
pub(crate) trait Body: Sized {
    type Output;

    /// # Safety
    ///
    /// It is called once, and `this` stays valid until the call has finished.
    unsafe fn call<'c>(this: *mut Self, cont: Cont<'c>) -> Outcome<'c, Self::Output>;

    /// How many words at its end `call` and `drop` never touch. The coroutine leaves them out.
    #[inline(always)]
    fn unused_words(&self) -> u8 {
        0
    }

    /// # Safety
    ///
    /// As for `drop_in_place`.
    #[inline(always)]
    unsafe fn drop(this: *mut Self) {
        // SAFETY: the caller's contract.
        unsafe { this.drop_in_place() }
    }
}

/// A suspending closure as a body. `prepare` gives its arguments, or the reason not to call it.
#[repr(C)]
pub(crate) struct Call<S, P> {
    pub prepare: P,
    pub closure: Suspending<S>,
}

impl<S: Takes<A>, A, P: FnMut(Current<'_>) -> Result<A, Failure>> Body for Call<S, P> {
    type Output = S::Output;

    #[inline(always)]
    unsafe fn call<'c>(this: *mut Self, cont: Cont<'c>) -> Outcome<'c, S::Output> {
        // SAFETY: by the contract of this method, the closure is called once and stays put.
        unsafe {
            match ((*this).prepare)(Current::of(&cont)) {
                Ok(arguments) => Suspending::call_at(&raw mut (*this).closure, arguments, cont),
                Err(failure) => gate::fail(cont, failure),
            }
        }
    }

    #[inline(always)]
    fn unused_words(&self) -> u8 {
        self.closure.unused_words()
    }

    #[inline(always)]
    unsafe fn drop(this: *mut Self) {
        // SAFETY: each field is dropped once.
        unsafe {
            let _prepare = (&raw const (*this).prepare).read();
            Suspending::drop_at(&raw mut (*this).closure);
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
    value: MaybeUninit<B::Output>,
    /// Without its unused words.
    body: MaybeUninit<B>,
}

#[repr(C)]
pub(super) struct Kind {
    /// The same for all. It is first, which makes a pointer to the kind the table of a frame.
    root: FrameVTable,
    /// Drops the body and passes the result to the role.
    pub end: unsafe fn(CoroutineRef, Option<Failure>) -> Option<Resumption>,
    pub context: unsafe fn(&CoroutineRef) -> CoroutineContext,
    pub free: unsafe fn(NonNull<Coroutine>),
}

const _: () = assert!(
    offset_of!(Header, vtable) == 0
        && offset_of!(Header, result)
            == offset_of!(Coroutine, result) - offset_of!(Coroutine, kind)
);

const ROOT: FrameVTable = FrameVTable {
    resume: |_, stack| {
        // SAFETY: frames are entered only by the runner.
        unsafe { Current::new(stack.cast()) }
            .stop
            .set(Stop::Returned);
        false
    },
    catch: Some(|_, stack, failure| {
        // SAFETY: as above.
        let this = unsafe { Current::new(stack.cast()) };
        this.word.set(Word::new(failure));
        this.stop.set(Stop::Failed);
        false
    }),
    discard: |_, _| unreachable!("the root catches every failure"),
    name: None,
    data: std::ptr::null(),
};

impl<R: Role<B::Output>, B: Body> Allocation<R, B> {
    const KIND: Kind = Kind {
        root: ROOT,
        end: Self::end,
        context: R::context,
        free: Self::free,
    };

    #[inline(always)]
    fn block(unused_words: u8) -> Block {
        let size = size_of::<Self>() - usize::from(unused_words) * size_of::<usize>();
        // SAFETY: it is the layout of a type, made shorter.
        Block::with_layout(unsafe { Layout::from_size_align_unchecked(size, align_of::<Self>()) })
    }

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
            let dropped = Failure::catch(|| B::drop((&raw mut (*this).body).cast()));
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
            let block = Self::block(coroutine.as_ref().unused_words);
            contain(|| {
                let Head {
                    coroutine,
                    role: _role,
                } = (&raw const (*this).head).read();
                heirloom::hand_back(coroutine.context);
            });
            block.free(this.cast());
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
#[cfg_attr(not(debug_assertions), inline(always))]
pub(crate) unsafe fn allocate<R: Role<B::Output>, B: Body>(
    context: CoroutineContext,
    flags: u32,
    site: &'static Location<'static>,
    role: R,
    body: B,
) -> (CoroutineRef, Resumption) {
    let result = const {
        let distance = offset_of!(Allocation<R, B>, value) - offset_of!(Coroutine, kind);
        assert!(distance <= u32::MAX as usize);
        distance as u32
    };
    let flags = flags | probe::flag_for(&context);
    let unused_words = body.unused_words();
    let coroutine = Coroutine {
        stack: Stack::new(),
        kind: &const { Allocation::<R, B>::KIND },
        result,
        stop: Cell::new(Stop::Parked),
        unused_words,
        has_spare_count: Cell::new(false),
        lock: BriefLock::new(()),
        site,
        context,
        state: State::new(flags),
        // One for the caller, and one that the coroutine holds until it ends.
        references: AtomicU32::new(2),
        home: Address::default(),
        gate: Cell::new(Some(Allocation::<R, B>::start)),
        word: Cell::new(Word::new(())),
    };
    let this = Allocation::<R, B>::block(unused_words)
        .allocate()
        .cast::<Allocation<R, B>>();
    let body = ManuallyDrop::new(body);
    // SAFETY: the block has room for all that is written, and nobody else has it yet.
    unsafe {
        (&raw mut (*this).head).write(Head { coroutine, role });
        let used = size_of::<B>() - usize::from(unused_words) * size_of::<usize>();
        ptr::copy_nonoverlapping(
            (&raw const body).cast::<u8>(),
            (&raw mut (*this).body).cast(),
            used,
        );
        let this = NonNull::new_unchecked(this.cast::<Coroutine>());
        this.as_ref().stack.set_top(Coroutine::root(this));
        (CoroutineRef::from_raw(this), Resumption::new(this))
    }
}

impl CoroutineRef {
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
        Coroutine::root(self.as_ptr())
            .wrapping_byte_add(self.result as usize)
            .cast()
    }
}
