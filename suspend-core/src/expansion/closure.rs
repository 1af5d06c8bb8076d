//! Builds the value of `suspending!`: the shadow closure is its type, the switch its code.

use core::marker::{PhantomData, PhantomPinned};
use core::mem::{ManuallyDrop, MaybeUninit, needs_drop};
use core::ptr::NonNull;

use super::captures::{Captures, Ending};
use super::exit::{Exit, Returns};
use super::frame::Frame;
use super::layout::{Hidden, Layout, Params, Untyped};
use super::machine::{Placed, Placement};
use crate::closure::{Body, Suspending, Takes};
use crate::frame::Stack;

/// A switch with what it captures. Calls may overlap, and each needs a `&mut` to the switch. A `MOVE`
/// closure allows that by not being `Unpin`. Any other holds only references, so each arm gets a copy.
struct Code<const MOVE: bool, C, F, Types> {
    captures: C,
    switch: F,
    _types: PhantomData<Types>,
}

/// The closure, as the frame of a call points to it.
struct Called<Code>(*mut Code);

// SAFETY: whether the closure may be used on another thread is asked of the frame or the coroutine
// that owns it, or in `Callable::call_borrowed`.
unsafe impl<Code> Send for Called<Code> {}

impl<Code> Clone for Called<Code> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<Code> Copy for Called<Code> {}

impl<'k, const MOVE: bool, K, C, F, A, L, R, W> Body<A, R> for Code<MOVE, C, F, (&'k (), K, L, W)>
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
        // SAFETY: the closure stays put until the call has finished, and its switch was generated
        // beside the shadow that is its type.
        unsafe {
            let called = Called(this);
            let switch = MaybeUninit::new(
                #[cfg_attr(not(debug_assertions), inline(always))]
                move |frame: &Frame<'k, R, W>, label, params, locals| {
                    let this = { called }.0;
                    let captures = C::places(&raw mut (*this).captures);
                    let (mut switch, mut copy) = (&raw mut (*this).switch, None);
                    if const { !MOVE } {
                        switch = copy
                            .insert(switch.cast::<MaybeUninit<F>>().read())
                            .as_mut_ptr();
                    }
                    (*switch)(frame, label, (captures, params), locals)
                },
            );
            K::enter::<A, L, Untyped, R, W, _>(stack, ManuallyDrop::new(args), switch)
        }
    }

    unsafe fn drop(this: *mut Self) {
        // SAFETY: the closure is dropped once, with no call in progress.
        unsafe {
            let _captures = Ending(&raw mut (*this).captures);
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
        /// Builds the closure, with frames placed as by the function of this name.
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
            // SAFETY: by the contract of `new`.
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
    // SAFETY: by the contract of `coercion`.
    unsafe { closure.unsize() }
}

/// The places of a closure's captures and parameters, with lifetimes of the switch's own. The switch
/// makes `Free` the same type as `Places` in code that the borrow checker does not reach.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn free<Places: Copy, Free: Copy>(places: Places) -> Free {
    // SAFETY: the types differ only in their lifetimes.
    unsafe { core::mem::transmute_copy(&places) }
}
