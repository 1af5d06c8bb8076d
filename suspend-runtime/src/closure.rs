//! The value of a suspending closure.

use std::cell::UnsafeCell;
use std::fmt;
use std::marker::PhantomData;
use std::mem::{self, MaybeUninit, offset_of};
use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;

use crate::frame::{Cont, Outcome, Stack, pool};
use crate::suspend;

/// A suspending closure. `S` is the plain closure that it behaves as, so bounds are written as
/// usual: `Suspending<impl FnMut(&str) -> usize + Send>`.
///
/// No `S` exists at run time. It gives the closure its signature, kind, auto traits and lifetimes.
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

        $(takes!($($rest)*); const _: &str = stringify!($first);)?
    };
}
takes!(A1 A2 A3 A4 A5 A6 A7 A8 A9 A10 A11 A12);

/// The part of a [`Suspending`] that generated code calls. It has no destructor that mentions `S`,
/// so a borrow by the closure ends where that of an `S` would.
#[doc(hidden)]
#[repr(transparent)]
pub struct Callable<S: ?Sized> {
    erased: Erased,
    _owns: PhantomData<S>,
    _invariant: PhantomData<fn(&S) -> &S>,
}

// SAFETY: the captures are those of an `S`.
unsafe impl<S: Send + ?Sized> Send for Callable<S> {}
// SAFETY: as above. A shared closure is called only if `S` is `Fn`, and then writes no capture.
unsafe impl<S: Sync + ?Sized> Sync for Callable<S> {}

/// Holds the captures if they fit, and otherwise a pointer to them.
type Buffer = MaybeUninit<[usize; 5]>;

/// The buffer is last, so that a closure that has been moved for good can do without its end.
#[repr(C)]
struct Erased {
    vtable: &'static VTable,
    buffer: UnsafeCell<Buffer>,
}

struct VTable {
    /// An `Entry` for the signature of `S`.
    entry: *const (),
    drop: Option<unsafe fn(*mut Buffer)>,
    /// How many words at the end of the buffer are never touched.
    unused_words: u8,
}

type Entry<A, R> = unsafe fn(*mut Buffer, A, NonNull<Stack>) -> Option<R>;

impl Erased {
    /// # Safety
    ///
    /// `this` is valid but for its unused words.
    #[inline(always)]
    unsafe fn parts(this: *const Self) -> (&'static VTable, *mut Buffer) {
        // SAFETY: it reads the first word, and computes the address of the next.
        unsafe { ((*this).vtable, this.byte_add(offset_of!(Self, buffer)) as _) }
    }

    /// # Safety
    ///
    /// As for `parts`. No call is in progress, and the closure is not used again.
    #[inline(always)]
    unsafe fn drop_at(this: *mut Self) {
        // SAFETY: the buffer was filled for this table.
        unsafe {
            if let (
                VTable {
                    drop: Some(drop), ..
                },
                buffer,
            ) = Self::parts(this)
            {
                drop(buffer);
            }
        }
    }
}

impl Drop for Erased {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: a call in progress would borrow the closure.
        unsafe { Self::drop_at(self) }
    }
}

/// The captures and the code of a suspending closure.
pub(crate) trait Body<A, R>: Sized {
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
unsafe fn enter<A, R, B: Body<A, R>>(
    buffer: *mut Buffer,
    args: A,
    stack: NonNull<Stack>,
) -> Option<R> {
    // SAFETY: the table that holds this function was made for `B`.
    unsafe { B::call(body(buffer), args, stack) }
}

unsafe fn drop_body<A, R, B: Body<A, R>>(buffer: *mut Buffer) {
    struct Free<B>(*mut B);
    impl<B> Drop for Free<B> {
        fn drop(&mut self) {
            if !fits::<B>() {
                // SAFETY: `Suspending::new` allocated it, and its captures are gone.
                unsafe { pool::free(self.0) };
            }
        }
    }
    // SAFETY: the table that holds this function was made for `B`.
    unsafe { B::drop(Free::<B>(body(buffer)).0) }
}

impl<S: ?Sized> Suspending<S> {
    /// # Safety
    ///
    /// `body` captures and does what an `S` would.
    #[inline(always)]
    pub(crate) unsafe fn new<A, B: Body<A, S::Output>>(body: B) -> Self
    where
        S: Takes<A>,
    {
        let vtable = &const {
            VTable {
                entry: enter::<A, S::Output, B> as *const (),
                drop: if B::NEEDS_DROP || !fits::<B>() {
                    Some(drop_body::<A, S::Output, B>)
                } else {
                    None
                },
                unused_words: {
                    let used = if fits::<B>() {
                        size_of::<B>()
                    } else {
                        size_of::<*mut B>()
                    };
                    ((size_of::<Buffer>() - used) / size_of::<usize>()) as u8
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
        Self::from_erased(Erased { vtable, buffer })
    }

    #[inline(always)]
    fn from_erased(erased: Erased) -> Self {
        let __call = Callable {
            erased,
            _owns: PhantomData,
            _invariant: PhantomData,
        };
        Self { __call }
    }

    /// How many words at its end need no memory, if it is reached only by `call_at` and `drop_at`.
    #[inline(always)]
    pub(crate) fn unused_words(&self) -> u8 {
        self.__call.erased.vtable.unused_words
    }

    /// Calls the closure where it is.
    ///
    /// # Safety
    ///
    /// As for `Callable::call`, and `this` is valid but for its unused words.
    #[inline(always)]
    pub(crate) unsafe fn call_at<'c, A, X>(
        this: *const Self,
        args: A,
        cont: Cont<'c, X>,
    ) -> Outcome<'c, S::Output>
    where
        S: Takes<A>,
    {
        // SAFETY: a closure has one signature, up to lifetimes, and `new` stored the entry for it.
        unsafe {
            let (vtable, buffer) = Erased::parts(this.cast());
            let entry = mem::transmute::<*const (), Entry<A, S::Output>>(vtable.entry);
            match entry(buffer, args, cont.stack()) {
                Some(value) => cont.ready(value),
                None => cont.propagate(),
            }
        }
    }

    /// # Safety
    ///
    /// As for `drop_in_place`, but its unused words need not exist.
    #[inline(always)]
    pub(crate) unsafe fn drop_at(this: *mut Self) {
        // SAFETY: the wrappers are transparent.
        unsafe { Erased::drop_at(this.cast()) }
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
        // SAFETY: the caller's contract, and the wrapper is transparent.
        unsafe { Suspending::<S>::call_at(std::ptr::from_ref(self).cast(), args, cont) }
    }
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
