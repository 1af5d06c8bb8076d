//! Builds the value of `suspending!`: the shadow closure is its type, the switch its code.
//!
//! In this file, *captures* are the variables that the closure uses by value, and so may own. The switch
//! names the variables that are only borrowed, and rustc captures those for the switch.

#![allow(unsafe_code)]

use core::marker::{PhantomData, PhantomPinned};
use core::mem::{ManuallyDrop, MaybeUninit, needs_drop, transmute_copy};
use core::ptr::{self, NonNull};

use super::entry::{Placed, Placement};
use super::exit::{Exit, Returns};
use super::frame::Frame;
use super::layout::{Hidden, Layout, Params, Untyped, for_tuples};
use super::place::{Access, Place, ReadOnly, Writable};
use super::type_tests::{IsCopy, IsMoved, IsUnique};
use crate::closure::{ClosureCode, Suspending, Takes};
use crate::frame::Stack;

/// A switch with what it captures. Calls may overlap, and each needs a `&mut` to the switch. A `MOVE` switch
/// allows that by not being `Unpin`. Any other switch holds only references, so each arm gets a copy of it.
struct Code<const MOVE: bool, C, F, Types> {
    captures: C,
    switch: F,
    _types: PhantomData<Types>,
}

impl<'k, const MOVE: bool, K, C, F, A, L, R, W> ClosureCode<A, R>
    for Code<MOVE, C, F, (&'k (), K, L, W)>
where
    K: Placement,
    C: Captures,
    A: Params,
    L: Layout<A::End>,
    W: Exit<R>,
    F: FnMut(&Frame<'k, R, W>, i32, (C::Places, A::Slots), Untyped) -> W,
{
    const NEEDS_DROP: bool = C::NEEDS_DROP || needs_drop::<F>();

    #[cfg_attr(not(debug_assertions), inline(always))]
    unsafe fn call(this: *mut Self, args: A, stack: NonNull<Stack>) -> Option<R> {
        // SAFETY: the closure stays put until the call has finished, and its switch was generated beside the
        // shadow that is its type. The frame or the coroutine that owns the closure checks whether it is
        // `Send`, and `Callable::call_borrowed` checks a borrowed closure.
        unsafe {
            // A closure can have an attribute only as a member of a list.
            let [switch] = [
                #[cfg_attr(not(debug_assertions), inline(always))]
                move |frame: &Frame<'k, R, W>, label, params, locals| {
                    let captures = C::places(&raw mut (*this).captures);
                    let mut copy: MaybeUninit<F>;
                    let mut switch = &raw mut (*this).switch;
                    if const { !MOVE } {
                        copy = ptr::read(switch as *const MaybeUninit<F>);
                        switch = &raw mut copy as *mut F;
                    }
                    (*switch)(frame, label, (captures, params), locals)
                },
            ];
            let enter = K::enter::<A, L, Untyped, R, W, _, (), true>;
            enter(stack, ManuallyDrop::new(args), &raw const switch)
        }
    }

    unsafe fn drop(this: *mut Self) {
        // SAFETY: the closure is dropped once, with no call in progress.
        unsafe {
            let _captures = EndOnDrop(&raw mut (*this).captures);
            (&raw mut (*this).switch).drop_in_place();
        }
    }
}

/// The type of a suspending closure that is being built, with the parameters `A` and the slots `L`.
pub struct Closure<S, A, L, const MOVE: bool> {
    pub layout: Hidden<L>,
    /// What a `MOVE` switch captures so as not to be `Unpin`.
    pub pinned: PhantomPinned,
    _types: PhantomData<fn(S, A) -> (S, A)>,
}

impl<S, A, L, const MOVE: bool> Clone for Closure<S, A, L, MOVE> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<S, A, L, const MOVE: bool> Copy for Closure<S, A, L, MOVE> {}

macro_rules! placements {
    ($($name:ident = $movable:literal)*) => {$(
        /// Builds the closure. Its frames are placed as by the function of the same name in `entry.rs`.
        #[cfg_attr(not(debug_assertions), inline(always))]
        pub fn $name<'k, Counts, C: Captures, W>(
            self,
            _: Counts,
            _: Returns<S::Output, W>,
            captures: C,
            switch: impl FnMut(&Frame<'k, S::Output, W>, i32, (C::Places, A::Slots), Untyped) -> W,
        ) -> Suspending<S>
        where
            Placed<$movable, Counts>: Placement,
            L: Layout<A::End>,
            W: Exit<S::Output>,
        {
            let _types = PhantomData::<(&'k (), Placed<$movable, Counts>, L, W)>;
            let code = Code::<MOVE, _, _, _> { captures, switch, _types };
            // SAFETY: by the contract of `Closure::new`, the captures and the switch behave as an `S`.
            unsafe { Suspending::new::<A, _>(code) }
        }
    )*};
}

impl<S, A, L, const MOVE: bool> Closure<S, A, L, MOVE> {
    /// # Safety
    ///
    /// The closure is built from the captures and the switch that the macro generated for `S`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub unsafe fn new() -> Self {
        Self {
            layout: Hidden::LAYOUT,
            pinned: PhantomPinned,
            _types: PhantomData,
        }
    }

    /// Ties `S` to the type that the context expects, before the shadow is checked against it. The
    /// argument keeps the borrow checker off this path, on which no capture would have been moved.
    pub fn expected(self, _: core::convert::Infallible) -> Suspending<S> {
        unreachable!()
    }

    pub fn shadow(self, _: S) -> Suspending<S> {
        unreachable!()
    }
}

impl<S: Takes<A>, A: Params, L, const MOVE: bool> Closure<S, A, L, MOVE> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn returns(self) -> Returns<S::Output> {
        Returns::IT
    }

    placements!(on_stack = true on_heap = false);
}

/// Vouches for the last argument of [`unsize`].
pub struct Coercion(());

/// # Safety
///
/// The function given to `unsize` is `|it| it`, which compiles only if `S` unsizes to `D`.
#[cfg_attr(not(debug_assertions), inline(always))]
pub unsafe fn coercion() -> Coercion {
    Coercion(())
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub fn unsize<S, D: ?Sized>(
    closure: Suspending<S>,
    _: Coercion,
    _: fn(*const S) -> *const D,
) -> Suspending<D> {
    // SAFETY: a `Coercion` exists only if `S` unsizes to `D`, by the contract of `coercion`.
    unsafe { closure.unsize() }
}

/// The places of a closure's captures and parameters, with lifetimes that are local to the switch. The switch
/// makes `Unbound` the same type as `Places` in code that the borrow checker does not reach.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn free<Places: Copy, Unbound: Copy>(places: Places) -> Unbound {
    // SAFETY: the types differ only in their lifetimes.
    unsafe { core::mem::transmute_copy(&places) }
}

/// A capture of a suspending closure, or a tuple of them.
pub trait Captures {
    type Places: Copy;
    const NEEDS_DROP: bool;
    fn places(this: *mut Self) -> Self::Places;
    /// Drops what no call has consumed.
    fn end(this: *mut Self);
}

/// A variable captured by value. It is a slot that outlives each call.
pub struct Owned<T>(MaybeUninit<T>, bool);

/// A variable that needs no dropping, captured by reference.
pub struct CapturedByRef<T, A>(*mut T, PhantomData<A>);

impl<T> Owned<T> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn new(value: T) -> Self {
        Self(MaybeUninit::new(value), true)
    }
}

/// What `closure` has captured.
///
/// # Safety
///
/// It has exactly one capture, which is a `C`.
#[cfg_attr(not(debug_assertions), inline(always))]
unsafe fn sole_capture<F, C>(closure: F) -> C {
    const {
        assert!(
            size_of::<F>() == size_of::<C>(),
            "closures no longer have the layout of their capture"
        );
    }
    // SAFETY: a value that is no larger than its only field is that field.
    unsafe { transmute_copy(&ManuallyDrop::new(closure)) }
}

/// Each `capture` takes a closure that uses one whole variable by value, and nothing else. rustc has made the
/// borrow or the move, so the pointer has exactly the permissions of that borrow.
macro_rules! by_reference {
    ($($kind:ident $method:ident $access:ident;)*) => {$(
        impl<T> $kind<T> {
            #[cfg_attr(not(debug_assertions), inline(always))]
            pub fn $method(self, closure: impl FnMut()) -> CapturedByRef<T, $access> {
                // SAFETY: the closure borrows the variable, since it can be copied or reborrowed.
                CapturedByRef(unsafe { sole_capture(closure) }, PhantomData)
            }
        }
    )*};
}

by_reference! {
    IsCopy capture ReadOnly;
    IsCopy capture_mut Writable;
    IsUnique capture Writable;
    IsUnique capture_mut Writable;
}

impl<T> IsMoved<T> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn capture(self, closure: impl FnOnce()) -> Owned<T> {
        // SAFETY: the closure has moved the variable, which can be neither copied nor reborrowed.
        Owned::new(unsafe { sole_capture(closure) })
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn capture_mut(self, closure: impl FnOnce()) -> Owned<T> {
        self.capture(closure)
    }
}

impl<T> Captures for Owned<T> {
    type Places = Place<T>;
    const NEEDS_DROP: bool = needs_drop::<T>();

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn places(this: *mut Self) -> Place<T> {
        // SAFETY: `this` is part of a live closure; only addresses are computed.
        unsafe { Place::new((&raw mut (*this).0).cast(), &raw mut (*this).1) }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn end(this: *mut Self) {
        Self::places(this).end();
    }
}

impl<T, A: Access> Captures for CapturedByRef<T, A> {
    type Places = Place<T, A>;
    const NEEDS_DROP: bool = false;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn places(this: *mut Self) -> Place<T, A> {
        // SAFETY: `this` is part of a live closure. A `T` needs no dropping, and so no flag.
        Place::new(unsafe { (*this).0 }, ptr::null_mut())
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn end(_: *mut Self) {}
}

/// Ends a capture when dropped, so that a destructor that panics does not leak the others.
struct EndOnDrop<C: Captures>(pub *mut C);

impl<C: Captures> Drop for EndOnDrop<C> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn drop(&mut self) {
        C::end(self.0);
    }
}

macro_rules! tuple {
    ($($name:ident $index:tt $count:tt)*) => {
        #[allow(unused, clippy::unused_unit)]
        impl<$($name: Captures),*> Captures for ($($name,)*) {
            type Places = ($($name::Places,)*);
            const NEEDS_DROP: bool = false $(|| $name::NEEDS_DROP)*;

            #[cfg_attr(not(debug_assertions), inline(always))]
            fn places(this: *mut Self) -> Self::Places {
                // SAFETY: `this` is part of a live closure; only addresses are computed.
                unsafe { ($($name::places(&raw mut (*this).$index),)*) }
            }

            #[cfg_attr(not(debug_assertions), inline(always))]
            fn end(this: *mut Self) {
                // SAFETY: `this` is part of a live closure; only addresses are computed.
                let _in_order = unsafe { ($(EndOnDrop(&raw mut (*this).$index),)*) };
            }
        }
    };
}
for_tuples!(tuple);
