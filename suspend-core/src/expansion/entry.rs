//! How the body of a `#[suspend]` function starts its switch.

use core::marker::{PhantomData, PhantomPinned};
use core::mem::{ManuallyDrop, MaybeUninit};

use super::exit::{Exit, Returns, Step};
use super::frame::Frame;
use super::layout::{Hidden, Layout, Params, Untyped};
use super::machine::{Placed, Placement};
use super::shadow::Anchor;
use crate::frame::{Cont, Outcome};

/// A call with the parameters `P` and the result `R` that is about to begin, in a frame that `K` places.
/// Its switch is given `I` for the slots `L`, and returns a `W`.
pub struct Entry<'c, X, K, P, L, I, R, W> {
    cont: Cont<'c, X>,
    params: ManuallyDrop<P>,
    _types: PhantomData<fn(K, L, I, R, W) -> (K, L, I, R, W)>,
}

/// The counts of a frame that cannot move, and the slots that its switch does not declare.
#[derive(Clone, Copy)]
pub struct Pinned<C, L> {
    pub layout: Hidden<L>,
    _counts: C,
}

#[inline(always)]
pub fn hidden<C, L>(_counts: C) -> Pinned<C, L> {
    let layout = Hidden::LAYOUT;
    Pinned { layout, _counts }
}

/// rustc takes the result `R` from the signature of the function.
macro_rules! entries {
    ($($(#[$doc:meta])* $name:ident<$($R:ident)?>($counts:ty) -> $movable:literal, $slots:ty, $result:ty, $exit:ty;)*) => {$(
        $(#[$doc])*
        ///
        /// # Safety
        ///
        /// The call is run with a switch that the macro generated, beside its shadow.
        #[cfg_attr(not(debug_assertions), inline(always))]
        pub unsafe fn $name<'c, X, P: 'c, C, L, $($R)?>(
            cont: Cont<'c, X>,
            params: P,
            _: $counts,
        ) -> Entry<'c, X, Placed<$movable, C>, P, L, $slots, $result, $exit> {
            Entry { cont, params: ManuallyDrop::new(params), _types: PhantomData }
        }
    )*};
}

entries! {
    /// A call whose frame stays on the native stack until it suspends.
    on_stack<R>(C) -> true, L, R, Step;
    /// A call whose frame is from the pool, because its slots are borrowed across a suspension.
    on_heap<R>(Pinned<C, L>) -> false, Untyped, R, Step;
    /// As [`on_stack`], for a function without a result. Its arms return as its source does.
    unit_on_stack<>(C) -> true, L, (), ();
    /// As [`on_heap`], for such a function.
    unit_on_heap<>(Pinned<C, L>) -> false, Untyped, (), ();
}

impl<'c, X, K, P, L, I, R, W> Entry<'c, X, K, P, L, I, R, W> {
    /// States the result, and what the switch returns for it.
    #[inline(always)]
    pub fn returning<E>(self, _: Returns<R, E>) -> Entry<'c, X, K, P, L, I, R, E> {
        let Self { cont, params, .. } = self;
        Entry {
            cont,
            params,
            _types: PhantomData,
        }
    }

    /// For a switch `F` that has `self` among its captures, which no closure around it could declare.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn with_receiver<F>(self) -> WithReceiver<Self, F> {
        WithReceiver(self, PhantomData)
    }
}

/// Makes the call. `switch` is its code, and `_shadow` is only there for rustc to check.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn run<'c, 'k, X, K: Placement, P: Params, L: Layout<P::End>, I: Copy, R, W, F, T>(
    entry: Entry<'c, X, K, P, L, I, R, W>,
    switch: F,
    _shadow: impl FnOnce(Anchor, P) -> T + Copy,
) -> Outcome<'c, R>
where
    W: Exit<R>,
    F: FnMut(&Frame<'k, R, W>, i32, P::Slots, I) -> W,
{
    let (enter, switch) = (K::enter::<P, L, I, R, W, F>, MaybeUninit::new(switch));
    // SAFETY: by the contract of the entry. The outermost frame linked finishes with an `R`.
    unsafe { Outcome::from_option(enter(entry.cont.stack(), entry.params, switch)) }
}

/// As `run`, for a switch whose captures are slots that it has yet to initialise: the variables that
/// macros name. `_build` is never called. It captures nothing, so it can give the switch nothing else.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn run_unbuilt<
    'c,
    'k,
    X,
    K: Placement,
    P: Params,
    L: Layout<P::End>,
    I: Copy,
    R,
    W,
    F,
    T,
    V,
    B,
>(
    entry: Entry<'c, X, K, P, L, I, R, W>,
    _build: B,
    _shadow: impl FnOnce(Anchor, P) -> T + Copy,
) -> Outcome<'c, R>
where
    W: Exit<R>,
    F: FnMut(&Frame<'k, R, W>, i32, P::Slots, I) -> W,
    B: FnOnce(PhantomPinned, V) -> F + Copy,
{
    const {
        assert!(
            size_of::<B>() == 0,
            "#[suspend] cannot see where a macro uses `self`: pass it as an argument"
        )
    };
    let (enter, switch) = (
        K::enter::<P, L, I, R, W, F>,
        const { MaybeUninit::uninit() },
    );
    // SAFETY: as in `run`.
    unsafe { Outcome::from_option(enter(entry.cont.stack(), entry.params, switch)) }
}

/// An [`Entry`], and the type of its switch.
pub struct WithReceiver<E, F>(E, PhantomData<fn(F) -> F>);

impl<'c, 'k, X, K: Placement, P: Params, L: Layout<P::End>, I: Copy, R, W: Exit<R>, F>
    WithReceiver<Entry<'c, X, K, P, L, I, R, W>, F>
where
    F: FnMut(&Frame<'k, R, W>, i32, P::Slots, I) -> W,
{
    /// Gives the switch its type, in code that never runs.
    pub fn switch(self, _: F) -> Outcome<'c, R> {
        unreachable!()
    }

    /// As the function [`run_unbuilt`].
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn run_unbuilt(self) -> Outcome<'c, R> {
        let (enter, switch) = (K::enter::<P, L, I, R, W, F>, MaybeUninit::uninit());
        // SAFETY: as in `run`.
        unsafe { Outcome::from_option(enter(self.0.cont.stack(), self.0.params, switch)) }
    }
}

/// A call of a function that has no suspension point, with the parameters `P` and the result `R`.
pub struct Immediate<'c, X, P, R>(Cont<'c, X>, P, PhantomData<fn(R) -> R>);

#[inline(always)]
pub fn immediate<X, P, R>(cont: Cont<'_, X>, _: Returns<R>, params: P) -> Immediate<'_, X, P, R> {
    Immediate(cont, params, PhantomData)
}

impl<'c, X, P, R> Immediate<'c, X, P, R> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn run(self, body: impl FnOnce(P) -> R) -> Outcome<'c, R> {
        self.0.ready(body(self.1))
    }
}
