//! Builds the value of `suspending!`: the shadow closure is its type, the switch its code.

use std::marker::PhantomData;
use std::mem::{MaybeUninit, needs_drop};
use std::ptr::NonNull;

use super::exit::{Exit, Returns};
use super::layout::{Layout, Params, for_tuples};
use super::machine::{Frame, Labels, Machine};
use super::place::Place;
use crate::closure::{Body, Suspending, Takes};
use crate::frame::Stack;

/// A capture, or a tuple of them.
pub trait Captures {
    type Places: Copy;
    fn places(this: *mut Self) -> Self::Places;
}

/// A variable captured by value. It is a slot that outlives each call.
pub struct Owned<T>(MaybeUninit<T>, bool);

/// A variable captured by reference.
pub struct Borrowed<T>(*const T);

impl<T> Owned<T> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn new(value: T) -> Self {
        Self(MaybeUninit::new(value), true)
    }
}

impl<T> Borrowed<T> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn new(variable: *const T) -> Self {
        Self(variable)
    }
}

/// Drops captures by their flags.
pub trait Ends: Captures {
    const NEEDS_DROP: bool;
    fn end(this: *mut Self);
}

impl<T> Captures for Owned<T> {
    type Places = Place<T>;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn places(this: *mut Self) -> Place<T> {
        // SAFETY: `this` is part of a live closure; only addresses are computed.
        unsafe { Place::new((&raw mut (*this).0).cast(), &raw mut (*this).1) }
    }
}

impl<T> Ends for Owned<T> {
    const NEEDS_DROP: bool = needs_drop::<T>();

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn end(this: *mut Self) {
        Self::places(this).end();
    }
}

impl<T> Captures for Borrowed<T> {
    type Places = Place<T>;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn places(this: *mut Self) -> Place<T> {
        // SAFETY: `this` is part of a live closure.
        Place::borrowed(unsafe { (*this).0 })
    }
}

impl<T> Ends for Borrowed<T> {
    const NEEDS_DROP: bool = false;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn end(_: *mut Self) {}
}

/// Ends a capture when dropped, so that a destructor that panics does not leak the others.
struct Ending<C: Ends>(*mut C);

impl<C: Ends> Drop for Ending<C> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn drop(&mut self) {
        C::end(self.0);
    }
}

macro_rules! tuple {
    ($($name:ident $index:tt)*) => {
        #[allow(unused, clippy::unused_unit)]
        impl<$($name: Captures),*> Captures for ($($name,)*) {
            type Places = ($($name::Places,)*);

            #[cfg_attr(not(debug_assertions), inline(always))]
            fn places(this: *mut Self) -> Self::Places {
                // SAFETY: `this` is part of a live closure; only addresses are computed.
                unsafe { ($($name::places(&raw mut (*this).$index),)*) }
            }
        }

        #[allow(unused, clippy::unused_unit)]
        impl<$($name: Ends),*> Ends for ($($name,)*) {
            const NEEDS_DROP: bool = false $(|| $name::NEEDS_DROP)*;

            #[cfg_attr(not(debug_assertions), inline(always))]
            fn end(this: *mut Self) {
                // SAFETY: as above.
                let _in_order = unsafe { ($(Ending(&raw mut (*this).$index),)*) };
            }
        }
    };
}
for_tuples!(tuple);

struct Code<const MOVABLE: bool, const LABELS: u32, C, F, Types> {
    captures: C,
    switch: F,
    _types: PhantomData<Types>,
}

impl<'k, const MOVABLE: bool, const LABELS: u32, C, F, A, L, R, W> Body<A, R>
    for Code<MOVABLE, LABELS, C, F, (&'k (), L, W)>
where
    C: Ends,
    A: Params,
    L: Layout,
    W: Exit<R>,
    F: FnMut(u32, Frame<'k, R, W>, C::Places, A::Places, L) -> W,
{
    const NEEDS_DROP: bool = C::NEEDS_DROP || needs_drop::<F>();

    #[cfg_attr(not(debug_assertions), inline(always))]
    unsafe fn call(this: *mut Self, args: A, stack: NonNull<Stack>) -> Option<R> {
        // SAFETY: the closure stays put until the call has finished, and its switch was generated
        // beside the shadow that is its type.
        unsafe {
            Machine::<MOVABLE, LABELS, A, L, R, W, _>::enter(
                stack,
                args,
                #[cfg_attr(not(debug_assertions), inline(always))]
                move |label, frame, params, locals| {
                    let captures = C::places(&raw mut (*this).captures);
                    ((*this).switch)(label, frame, captures, params, locals)
                },
            )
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

/// The type of a suspending closure that is being built, with `A` its parameters.
pub struct Closure<S, A>(PhantomData<fn(S, A) -> (S, A)>);

macro_rules! placements {
    ($($name:ident = $movable:literal)*) => {$(
        /// Builds the closure, with frames placed as by the method of `Call` of this name.
        #[cfg_attr(not(debug_assertions), inline(always))]
        pub fn $name<'k, const LABELS: u32, C: Ends, L: Layout, W: Exit<S::Output>>(
            self,
            captures: C,
            _: Labels<LABELS>,
            _: Returns<S::Output, W>,
            switch: impl FnMut(u32, Frame<'k, S::Output, W>, C::Places, A::Places, L) -> W,
        ) -> Suspending<S> {
            let code = Code::<$movable, LABELS, _, _, (&'k (), L, W)> {
                captures,
                switch,
                _types: PhantomData,
            };
            // SAFETY: by the contract of `new`.
            unsafe { Suspending::new::<A, _>(code) }
        }
    )*};
}

impl<S, A> Closure<S, A> {
    /// # Safety
    ///
    /// The closure is built from the captures and the switch that the macro generated for `S`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub unsafe fn new() -> Self {
        Self(PhantomData)
    }

    /// Ties `S` to the type that the context expects, before the shadow is checked against it.
    pub fn expected(&self) -> Suspending<S> {
        unreachable!()
    }

    pub fn shadow(&self, _: S) -> Suspending<S> {
        unreachable!()
    }
}

impl<S: Takes<A>, A: Params> Closure<S, A> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn returns(&self) -> Returns<S::Output> {
        Returns::IT
    }

    placements!(on_stack = true pinned = false);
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
