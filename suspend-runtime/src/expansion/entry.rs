//! How the body of a `#[suspend]` function starts its switch.

use std::marker::{PhantomData, PhantomPinned};
use std::mem::{ManuallyDrop, MaybeUninit};

use super::exit::{Exit, Returns};
use super::frame::Frame;
use super::layout::{Hidden, Layout, Params, Untyped};
use super::machine::{Counts, Machine, Placed};
use crate::frame::{Cont, Outcome};

/// A call with the parameters `P` that is about to begin, in the frame of a [`Machine`].
pub struct Entry<'c, X, K, P, L, I> {
    cont: Cont<'c, X>,
    params: ManuallyDrop<P>,
    _types: PhantomData<fn(K, L, I) -> (K, L, I)>,
}

/// A call whose frame stays on the native stack until it suspends.
///
/// # Safety
///
/// The call is run with a switch that the macro generated, beside its shadow.
#[cfg_attr(not(debug_assertions), inline(always))]
pub unsafe fn on_stack<'c, X, P: 'c, C, L>(
    cont: Cont<'c, X>,
    params: P,
    _: C,
) -> Entry<'c, X, Placed<true, C>, P, L, L> {
    let (params, _types) = (ManuallyDrop::new(params), PhantomData);
    Entry {
        cont,
        params,
        _types,
    }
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

/// A call whose frame is from the pool, because its slots are borrowed across a suspension.
///
/// # Safety
///
/// As for [`on_stack`].
#[cfg_attr(not(debug_assertions), inline(always))]
pub unsafe fn on_heap<'c, X, P: 'c, C, L>(
    cont: Cont<'c, X>,
    params: P,
    _: Pinned<C, L>,
) -> Entry<'c, X, Placed<false, C>, P, L, Untyped> {
    let (params, _types) = (ManuallyDrop::new(params), PhantomData);
    Entry {
        cont,
        params,
        _types,
    }
}

/// A call whose switch has `self` among its captures, and so cannot be given to [`run_unbuilt`].
pub struct Typed<E, R, W, F>(E, PhantomData<fn(R, W, F) -> (R, W, F)>);

#[cfg_attr(not(debug_assertions), inline(always))]
pub fn entry<E, R, W, F>(entry: E, _: Returns<R, W>) -> Typed<E, R, W, F> {
    Typed(entry, PhantomData)
}

/// Makes the call. `switch` is its code.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn run<
    'c,
    'k,
    const MOVABLE: bool,
    const ARMS: u32,
    const N: usize,
    const JOINS: u32,
    X,
    P,
    L,
    I,
    R,
    W,
    F,
>(
    entry: Entry<'c, X, Placed<MOVABLE, Counts<ARMS, N, JOINS>>, P, L, I>,
    _: Returns<R, W>,
    switch: F,
) -> Outcome<'c, R>
where
    P: Params,
    L: Layout<P::End>,
    I: Copy,
    W: Exit<R>,
    F: FnMut(&Frame<'k, R, W>, i32, P::Slots, I) -> W,
{
    let enter = Machine::<Placed<MOVABLE, Counts<ARMS, N, JOINS>>, P, L, I, R, W, F>::enter;
    // SAFETY: by the contract of the entry. The outermost frame linked finishes with an `R`.
    unsafe {
        Outcome::from_option(enter(
            entry.cont.stack(),
            entry.params,
            MaybeUninit::new(switch),
        ))
    }
}

impl<
    'c,
    const MOVABLE: bool,
    const ARMS: u32,
    const N: usize,
    const JOINS: u32,
    X,
    P,
    L,
    I,
    R,
    W,
    F,
> Typed<Entry<'c, X, Placed<MOVABLE, Counts<ARMS, N, JOINS>>, P, L, I>, R, W, F>
where
    P: Params,
    L: Layout<P::End>,
    I: Copy,
    W: Exit<R>,
{
    /// Gives the switch its type, in code that never runs.
    pub fn switch<'k>(self, _: F) -> Outcome<'c, R>
    where
        F: FnMut(&Frame<'k, R, W>, i32, P::Slots, I) -> W,
    {
        unreachable!()
    }

    /// As the function [`run_unbuilt`].
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn run_unbuilt<'k>(self) -> Outcome<'c, R>
    where
        F: FnMut(&Frame<'k, R, W>, i32, P::Slots, I) -> W,
    {
        let enter = Machine::<Placed<MOVABLE, Counts<ARMS, N, JOINS>>, P, L, I, R, W, F>::enter;
        // SAFETY: as in `run`.
        unsafe {
            Outcome::from_option(enter(
                self.0.cont.stack(),
                self.0.params,
                MaybeUninit::uninit(),
            ))
        }
    }
}

/// As [`run`], for a switch whose captures are slots that it has yet to initialise: the variables that
/// macros name. `_build` is never called. It captures nothing, so it can give the switch nothing else.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn run_unbuilt<
    'c,
    'k,
    const MOVABLE: bool,
    const ARMS: u32,
    const N: usize,
    const JOINS: u32,
    X,
    P,
    L,
    I,
    R,
    W,
    F,
    Variables,
    Build,
>(
    call: Entry<'c, X, Placed<MOVABLE, Counts<ARMS, N, JOINS>>, P, L, I>,
    _: Returns<R, W>,
    _build: Build,
) -> Outcome<'c, R>
where
    P: Params,
    L: Layout<P::End>,
    I: Copy,
    W: Exit<R>,
    F: FnMut(&Frame<'k, R, W>, i32, P::Slots, I) -> W,
    Build: FnOnce(PhantomPinned, Variables) -> F + Copy,
{
    const {
        assert!(
            size_of::<Build>() == 0,
            "#[suspend] cannot see where a macro uses `self`: pass it as an argument"
        )
    };
    let enter = Machine::<Placed<MOVABLE, Counts<ARMS, N, JOINS>>, P, L, I, R, W, F>::enter;
    // SAFETY: as in `run`.
    unsafe {
        Outcome::from_option(enter(
            call.cont.stack(),
            call.params,
            const { MaybeUninit::uninit() },
        ))
    }
}

/// What `#[suspend(test)]` expands to.
#[cfg(feature = "jobs")]
#[track_caller]
pub fn block_on_test<'c, T>(body: impl FnOnce(Cont<'c>) -> Outcome<'c, T>) -> T {
    let _time = crate::scope::start_virtual_time();
    block_on(body)
}

/// What `#[suspend(blocking)]` expands to. The parameters have only to outlive this call.
#[cfg(feature = "jobs")]
#[track_caller]
pub fn block_on<'c, T>(body: impl FnOnce(Cont<'c>) -> Outcome<'c, T>) -> T {
    // SAFETY: `'c` outlives this call, which returns only when `body` has finished.
    crate::scope::block_on(|cont| unsafe {
        Outcome::from_option(body(Cont::new(cont.stack())).into_value())
    })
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
