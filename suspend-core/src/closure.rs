//! The value of a suspending closure.

#![allow(unsafe_code)]

use core::cell::UnsafeCell;
use core::fmt;
use core::marker::PhantomData;
use core::mem::{self, MaybeUninit, needs_drop, offset_of};
use core::ops::{Deref, DerefMut};
use core::panic::Location;
use core::ptr::NonNull;

use crate::frame::{Cont, FrameVTable, Header, Outcome, Pooled, Stack, pool};
use crate::suspend;
use crate::type_probe::{IsTrue, is_send, is_true};

/// A suspending closure. `S` is the plain closure that it behaves as, so bounds are written as
/// usual: `Suspending<impl FnMut(&str) -> usize + Send>`.
///
/// No `S` exists at run time. The type `S` gives the closure its signature, kind, auto traits and lifetimes.
///
/// ```
/// # use suspend_runtime::prelude::*;
/// fn doubler() -> Suspending<impl Fn(u32) -> u32 + Send> {
///     suspending!(|n: u32| n * 2)
/// }
/// # #[suspend(blocking)] fn main() {
/// let double = doubler();
/// assert_eq!(double(21).suspend, 42);
/// # }
/// ```
#[repr(transparent)]
pub struct Suspending<S: ?Sized> {
    #[doc(hidden)]
    pub __call: Callable<S>,
}

/// The signature of a plain closure, with its parameters as a tuple.
///
/// ```
/// # use suspend_runtime::{Takes, prelude::*};
/// #[suspend]
/// fn apply<A, S: Takes<A>>(op: Suspending<S>, arguments: A) -> S::Output {
///     op.call_once(arguments).suspend
/// }
/// # #[suspend(blocking)] fn main() {
/// assert_eq!(apply(suspending!(|a: u8, b: u8| a + b), (1, 2)).suspend, 3);
/// # }
/// ```
pub trait Takes<Args>: sealed::Signature<Args> {
    /// What the closure returns.
    type Output;
}

mod sealed {
    pub trait Signature<Args> {}
}

/// States that the closure `S` can be called with `Args` through a shared reference.
struct IsFn<S: ?Sized, Args>(PhantomData<Args>, PhantomData<S>);

macro_rules! takes {
    ($($first:ident $($rest:ident)*)?) => {
        impl<F, R, $($first, $($rest),*)?> sealed::Signature<($($first, $($rest,)*)?)> for F
        where
            F: FnOnce($($first, $($rest),*)?) -> R + ?Sized,
        {
        }

        impl<F, R, $($first, $($rest),*)?> Takes<($($first, $($rest,)*)?)> for F
        where
            F: FnOnce($($first, $($rest),*)?) -> R + ?Sized,
        {
            type Output = R;
        }

        impl<F, R, $($first, $($rest),*)?> IsTrue for IsFn<F, ($($first, $($rest,)*)?)>
        where
            F: Fn($($first, $($rest),*)?) -> R + ?Sized,
        {
        }

        $(takes!($($rest)*); const _: &str = stringify!($first);)?
    };
}
takes!(A1 A2 A3 A4 A5 A6 A7 A8 A9 A10 A11 A12);

/// The part of a [`Suspending`] that generated code calls. It has no destructor that mentions `S`,
/// so a borrow by the closure ends where that of an `S` would.
#[doc(hidden)]
#[repr(transparent)]
pub struct Callable<S: ?Sized> {
    erased: ErasedClosure,
    _owns: PhantomData<S>,
    _invariant: PhantomData<fn(&S) -> &S>,
}

// SAFETY: the captures are those of an `S`.
unsafe impl<S: Send + ?Sized> Send for Callable<S> {}
// SAFETY: the captures are those of an `S`. A shared closure is called only if `S` is `Fn`, and such a call
// writes no capture.
unsafe impl<S: Sync + ?Sized> Sync for Callable<S> {}

/// Holds the captures if they fit, and otherwise a pointer to them.
type Buffer = MaybeUninit<[usize; 2]>;

struct ErasedClosure {
    vtable: &'static ClosureVTable,
    buffer: UnsafeCell<Buffer>,
}

struct ClosureVTable {
    /// An `EnterFn` for the signature of `S`.
    enter: *const (),
    drop: Option<unsafe fn(*mut Buffer)>,
}

type EnterFn<A, R> = unsafe fn(*mut Buffer, A, NonNull<Stack>) -> Option<R>;

impl Drop for ErasedClosure {
    #[inline]
    fn drop(&mut self) {
        if let Some(drop) = self.vtable.drop {
            // SAFETY: the buffer was filled for this vtable. No call is in progress: it would borrow the
            // closure.
            unsafe { drop(self.buffer.get()) }
        }
    }
}

/// The captures and the code of a suspending closure.
pub(crate) trait ClosureCode<A, R>: Sized {
    const NEEDS_DROP: bool;
    /// Runs the body; `None` is the sentinel. `this` stays valid until the call has finished.
    unsafe fn call(this: *mut Self, args: A, stack: NonNull<Stack>) -> Option<R>;
    /// Drops the captures that no call has consumed.
    unsafe fn drop(this: *mut Self);
}

const fn fits<B>() -> bool {
    size_of::<B>() <= size_of::<Buffer>() && align_of::<B>() <= align_of::<Buffer>()
}

/// # Safety
///
/// `buffer` was filled by `Suspending::new` with a `B`.
#[inline(always)]
unsafe fn body<B>(buffer: *mut Buffer) -> *mut B {
    if fits::<B>() {
        buffer.cast()
    } else {
        // SAFETY: a body that does not fit is stored as a pointer.
        unsafe { buffer.cast::<*mut B>().read() }
    }
}

#[inline]
unsafe fn enter<A, R, B: ClosureCode<A, R>>(
    buffer: *mut Buffer,
    args: A,
    stack: NonNull<Stack>,
) -> Option<R> {
    // SAFETY: the table that holds this function was made for `B`.
    unsafe { B::call(body(buffer), args, stack) }
}

unsafe fn drop_body<A, R, B: ClosureCode<A, R>>(buffer: *mut Buffer) {
    struct FreeBodyOnDrop<B>(*mut B);
    impl<B> Drop for FreeBodyOnDrop<B> {
        fn drop(&mut self) {
            if !fits::<B>() {
                // SAFETY: `Suspending::new` allocated the body from the pool, and its captures are gone.
                unsafe { pool::free(self.0) };
            }
        }
    }
    // SAFETY: the table that holds this function was made for `B`.
    unsafe { B::drop(FreeBodyOnDrop::<B>(body(buffer)).0) }
}

impl<S: ?Sized> Suspending<S> {
    /// # Safety
    ///
    /// `body` captures and does what an `S` would.
    #[inline(always)]
    pub(crate) unsafe fn new<A, B: ClosureCode<A, S::Output>>(body: B) -> Self
    where
        S: Takes<A>,
    {
        let vtable = &const {
            ClosureVTable {
                enter: enter::<A, S::Output, B> as *const (),
                drop: if B::NEEDS_DROP || !fits::<B>() {
                    Some(drop_body::<A, S::Output, B>)
                } else {
                    None
                },
            }
        };
        let mut buffer = Buffer::uninit();
        // SAFETY: what is written fits the buffer, and `allocate` gives room for a `B`.
        unsafe {
            if fits::<B>() {
                buffer.as_mut_ptr().cast::<B>().write(body);
            } else {
                let block = pool::allocate::<B>();
                block.write(body);
                buffer.as_mut_ptr().cast::<*mut B>().write(block);
            }
        }
        let buffer = UnsafeCell::new(buffer);
        Self::from_erased(ErasedClosure { vtable, buffer })
    }

    #[inline(always)]
    fn from_erased(erased: ErasedClosure) -> Self {
        let __call = Callable {
            erased,
            _owns: PhantomData,
            _invariant: PhantomData,
        };
        Self { __call }
    }

    /// Calls a closure that allows any number of calls at once.
    #[inline(always)]
    pub(crate) fn call_shared<'c, A: 'c, B: 'c, R>(
        &'c self,
        args: (A, B),
        cont: Cont<'c>,
    ) -> Outcome<'c, R>
    where
        S: Fn(A, B) -> R,
    {
        // SAFETY: the closure is `Fn`, and is borrowed until the call has finished.
        unsafe { self.__call.call(args, cont) }
    }

    /// Calls a closure with one parameter, from a function that is written by hand.
    #[doc(hidden)]
    #[inline(always)]
    #[track_caller]
    pub fn call_unique<'c, A: 'c, R, X>(
        &'c mut self,
        argument: A,
        cont: Cont<'c, X>,
    ) -> Outcome<'c, R>
    where
        S: FnMut(A) -> R,
    {
        // SAFETY: the closure is `FnMut`, and is borrowed uniquely until the call has finished.
        unsafe {
            self.__call
                .call_borrowed((argument,), Cont::new(cont.stack()))
        }
    }

    /// # Safety
    ///
    /// `S` coerces to `D` by unsizing.
    pub(crate) unsafe fn unsize<D: ?Sized>(self) -> Suspending<D> {
        Suspending::from_erased(self.__call.erased)
    }
}

impl<S: ?Sized> Suspending<S> {
    /// Calls the closure and consumes it. The arguments are a tuple.
    ///
    /// `op(x).suspend` does this by itself where `op` is declared with `FnOnce` in its type.
    ///
    /// ```
    /// use suspend_runtime::prelude::*;
    ///
    /// #[suspend(blocking)]
    /// fn main() {
    ///     let name = String::from("Ada");
    ///     let greet = suspending!(move |greeting: &str| name + greeting);
    ///     assert_eq!(greet.call_once((", hello",)).suspend, "Ada, hello");
    /// }
    /// ```
    #[suspend(crate = crate)]
    pub fn call_once<A>(self, args: A) -> S::Output
    where
        S: Takes<A>,
    {
        // SAFETY: the closure is in this frame until the call has finished, and then dropped.
        unsafe { call_in_place(&self, args).suspend }
    }
}

impl<S: ?Sized> Callable<S> {
    /// Calls the closure where it is.
    ///
    /// # Safety
    ///
    /// The closure neither moves nor drops until the call has finished, and the kind of `S` allows
    /// the call: no other is in progress unless `S` is `Fn`, and none came before unless `S` is
    /// `FnMut`.
    #[inline(always)]
    pub(crate) unsafe fn call<'c, A, X>(&self, args: A, cont: Cont<'c, X>) -> Outcome<'c, S::Output>
    where
        S: Takes<A>,
    {
        let ErasedClosure { vtable, buffer } = &self.erased;
        // SAFETY: a closure has one signature, up to lifetimes, and `new` stored the function for it.
        unsafe {
            let enter = mem::transmute::<*const (), EnterFn<A, S::Output>>(vtable.enter);
            Outcome::from_option(enter(buffer.get(), args, cont.stack()))
        }
    }

    /// As `call`, for a closure that no frame of the coroutine may own. If the borrow of the closure is not
    /// `Send`, the coroutine counts as not `Send` while the call is suspended.
    ///
    /// # Safety
    ///
    /// As for `call`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[track_caller]
    pub(crate) unsafe fn call_borrowed<'c, A>(
        &self,
        args: A,
        cont: Cont<'c>,
    ) -> Outcome<'c, S::Output>
    where
        S: Takes<A>,
    {
        let stack = cont.stack();
        // SAFETY: the caller's contract. The `NotSend` frame passes on the suspended closure's result.
        unsafe {
            let outcome = self.call(args, cont);
            let is_unique = || is_send::<S>() && !is_true::<IsFn<S, A>>();
            if outcome.is_suspended() && !is_send::<&S>() && !is_unique() {
                NotSend::<S::Output>::link(stack, Location::caller());
            }
            outcome
        }
    }
}

/// A frame that only counts as not `Send`, and passes on its callee's `T`.
#[repr(C)]
struct NotSend<T> {
    header: Header,
    value: MaybeUninit<T>,
}

impl<T> NotSend<T> {
    const VTABLE: FrameVTable = FrameVTable {
        // SAFETY: this is the top frame, its callee has left a `T`, and its caller waits for a `T`.
        resume: |frame, stack| unsafe {
            let value = (*frame.cast::<Self>()).value.assume_init_read();
            (Self::VTABLE.discard)(frame, stack);
            stack.as_ref().deliver(value);
            true
        },
        catch: None,
        // SAFETY: this is the top frame, which `link` made.
        discard: |frame, stack| unsafe {
            stack.as_ref().set_top((*frame).parent);
            drop(Pooled::from_raw(frame.cast::<Self>()));
        },
        is_send: |_| false,
        name: None,
        data: core::ptr::null(),
    };

    /// # Safety
    ///
    /// As for [`Stack::link`], and the callee finishes with a `T`.
    unsafe fn link(stack: NonNull<Stack>, site: &'static Location<'static>) {
        let header = Header::new(&const { Self::VTABLE }, offset_of!(Self, value), site);
        let value = MaybeUninit::uninit();
        let frame = Pooled::into_raw(Pooled::new(Self { header, value }));
        // SAFETY: the caller's contract.
        unsafe { stack.as_ref().link(frame.cast()) }
    }
}

/// A plain closure as a suspending one, which can be called once.
#[inline(always)]
pub(crate) fn from_plain<F: FnOnce() -> T, T>(closure: F) -> Suspending<impl FnOnce() -> T> {
    struct PlainBody<F>(Option<F>);

    impl<F: FnOnce() -> T, T> ClosureCode<(), T> for PlainBody<F> {
        const NEEDS_DROP: bool = needs_drop::<F>();

        #[inline(always)]
        unsafe fn call(this: *mut Self, (): (), _: NonNull<Stack>) -> Option<T> {
            // SAFETY: `this` is valid, and no other call is in progress.
            let closure = unsafe { (*this).0.take() };
            Some(closure.expect("a block is called once")())
        }

        unsafe fn drop(this: *mut Self) {
            // SAFETY: the closure is dropped once, with no call in progress.
            unsafe { this.drop_in_place() }
        }
    }

    // SAFETY: the body holds the closure and nothing else. The result's type hides that `F` may be `Fn`, so
    // no two calls can overlap.
    unsafe { Suspending::<F>::new::<(), _>(PlainBody(Some(closure))) }
}

/// # Safety
///
/// As for `Callable::call`.
#[inline(always)]
unsafe fn call_in_place<'c, S: Takes<A> + ?Sized, A>(
    closure: &Suspending<S>,
    args: A,
    cont: Cont<'c>,
) -> Outcome<'c, S::Output> {
    // SAFETY: the caller's contract.
    unsafe { closure.__call.call(args, cont) }
}

/// Stands between a `Callable` and its `S`, so that rustc prints this name where a call would move
/// the closure: "cannot move out of dereference of `FnOnce_needs_call_once<..>`".
#[doc(hidden)]
#[allow(non_camel_case_types)]
pub struct FnOnce_needs_call_once<S: ?Sized>(PhantomData<S>);

/// Lets a shadow, which is checked but never compiled to code, call the `S`.
macro_rules! derefs {
    ($($from:ident => $to:ty),*) => {$(
        impl<S: ?Sized> Deref for $from<S> {
            type Target = $to;

            fn deref(&self) -> &$to {
                unreachable!("a suspending closure is called with `.suspend`")
            }
        }

        impl<S: ?Sized> DerefMut for $from<S> {
            fn deref_mut(&mut self) -> &mut $to {
                unreachable!("a suspending closure is called with `.suspend`")
            }
        }
    )*};
}
derefs!(Callable => FnOnce_needs_call_once<S>, FnOnce_needs_call_once => S);

impl<S: ?Sized> fmt::Debug for Suspending<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Suspending").finish_non_exhaustive()
    }
}
