//! How a call begins: it builds a frame with the types of its switch, and hands the frame to the driver.
//!
//! This code is compiled once for each function, so it is kept short.

#![allow(unsafe_code)]
#![expect(
    clippy::transmute_ptr_to_ref,
    reason = "unlike `&*`, it adds no checks to a debug build"
)]

use core::marker::{PhantomData, PhantomPinned};
use core::mem::{ManuallyDrop, MaybeUninit, offset_of, transmute};
use core::ptr::{self, NonNull};

use super::driver::{self, CheckOnUnwind, DisposeOnUnwind, Row, Running, Shape, Switch};
use super::exit::{Exit, Next, Returns};
use super::frame::Frame;
use super::layout::{First, Hidden, Layout, Names, Params, Table, Untyped};
use super::shadow::Anchor;
use crate::frame::pool::BlockLayout;
use crate::frame::{Cont, FrameVTable, Header, Outcome, Stack};
use crate::type_probe::is_send;

/// A call with the parameters `P` and the result `R` that is about to begin, in a frame that `K` places.
/// Its switch is given `I` for the slots `L`, and returns a `W`.
pub struct PreparedCall<'c, X, K, P, L, I, R, W> {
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

/// Defines the functions that begin a call. rustc infers the result `R` from the caller's signature.
macro_rules! call_starters {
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
        ) -> PreparedCall<'c, X, Placed<$movable, C>, P, L, $slots, $result, $exit> {
            PreparedCall { cont, params: ManuallyDrop::new(params), _types: PhantomData }
        }
    )*};
}

call_starters! {
    /// A call whose frame stays on the native stack until it suspends.
    on_stack<R>(C) -> true, L, R, Next;
    /// A call whose frame is from the pool, because its slots are borrowed across a suspension.
    on_heap<R>(Pinned<C, L>) -> false, Untyped, R, Next;
    /// As [`on_stack`], for a function without a result. Its arms return `()`, so a hidden `return` compiles.
    unit_on_stack<>(C) -> true, L, (), ();
    /// As [`on_heap`], for a function without a result.
    unit_on_heap<>(Pinned<C, L>) -> false, Untyped, (), ();
}

impl<'c, X, K, P, L, I, R, W> PreparedCall<'c, X, K, P, L, I, R, W> {
    /// States the result, and what the switch returns for it.
    #[inline(always)]
    pub fn returning<E>(self, _: Returns<R, E>) -> PreparedCall<'c, X, K, P, L, I, R, E> {
        let Self { cont, params, .. } = self;
        PreparedCall {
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
pub fn run<'c, 'k, X, K: Placement, P: Params, L: Layout<P::End>, I, R, W, F, T>(
    prepared: PreparedCall<'c, X, K, P, L, I, R, W>,
    switch: F,
    _shadow: impl FnOnce(Anchor, P) -> T + Copy,
) -> Outcome<'c, R>
where
    W: Exit<R>,
    F: FnMut(&Frame<'k, R, W>, i32, P::Slots, I) -> W,
{
    let enter = K::enter::<P, L, I, R, W, F, (), true>;
    // SAFETY: by the contract of the function that made `prepared`, the macro generated the switch. Such a
    // switch captures at most a copy of a parameter. The outermost frame linked finishes with an `R`.
    unsafe {
        Outcome::from_option(enter(
            prepared.cont.stack(),
            prepared.params,
            &raw const switch,
        ))
    }
}

/// As `run`, for a switch whose captures are slots that it has yet to initialise: the variables that macros
/// name. `_build` is never called. `_build` captures nothing, so the switch that it returns can have no other
/// captures.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn run_unbuilt<'c, 'k, X, K: Placement, P: Params, L: Layout<P::End>, I, R, W, F, T, V, B>(
    prepared: PreparedCall<'c, X, K, P, L, I, R, W>,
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
    let enter = K::enter::<P, L, I, R, W, F, V, false>;
    // SAFETY: as in `run`. The switch captures only the variables `V`.
    unsafe {
        Outcome::from_option(enter(
            prepared.cont.stack(),
            prepared.params,
            const { ptr::null() },
        ))
    }
}

/// A [`PreparedCall`], and the type of its switch.
pub struct WithReceiver<E, F>(E, PhantomData<fn(F) -> F>);

impl<'c, 'k, X, K: Placement, P: Params, L: Layout<P::End>, I, R, W: Exit<R>, F>
    WithReceiver<PreparedCall<'c, X, K, P, L, I, R, W>, F>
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
        let enter = K::enter::<P, L, I, R, W, F, F, false>;
        // SAFETY: as in `run`.
        unsafe {
            Outcome::from_option(enter(
                self.0.cont.stack(),
                self.0.params,
                const { ptr::null() },
            ))
        }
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

/// How many arms a switch has for its states, and how many positions its frame has. Bit `n` of `JOINS` is set
/// if the `n`th arm is one that only a jump leads to. `ENDS` is true if the switch has a `_` arm that ends
/// slots. `LENDS` is true if something can point into a movable frame after the frame's last suspension.
#[derive(Clone, Copy)]
pub struct Counts<
    const ARMS: u32,
    const POSITIONS: usize,
    const JOINS: u32 = 0,
    const ENDS: bool = false,
    const LENDS: bool = false,
>;

/// A larger frame would not stay in registers, and its copy would only take more native stack.
const MAX_IN_REGISTERS: usize = 512;

/// A frame in memory, with the parameters `P`, the other slots `V` and the switch `F`.
#[repr(C)]
struct Memory<const POSITIONS: usize, P, V, F> {
    header: Header,
    body: FrameContents<POSITIONS, P, V>,
    switch: F,
}

struct FrameContents<const POSITIONS: usize, P, V> {
    params: ManuallyDrop<P>,
    locals: MaybeUninit<V>,
    tags: [u8; POSITIONS],
}

/// The layout facts that do not depend on the switch's type, so rustc computes them once for all frames with
/// the same slots.
struct Rows<const N: usize, P, L>(PhantomData<(P, L)>);

impl<const N: usize, P: Params, L: Layout<P::End>> Rows<N, P, L> {
    const PARAMS: usize = offset_of!(Memory<N, P, L::Values, ()>, body.params);
    const LOCALS: usize = offset_of!(Memory<N, P, L::Values, ()>, body.locals);
    const TAGS: usize = offset_of!(Memory<N, P, L::Values, ()>, body.tags);
    /// For a switch that takes no room.
    const BLOCK_LAYOUT: BlockLayout = BlockLayout::of::<Memory<N, P, L::Values, ()>>();
    const TABLE: Table<N> = Table::of(
        (Self::PARAMS, P::Slots::MEMBERS),
        (Self::LOCALS, L::MEMBERS),
    );
    const OFFSETS: &'static [u32] = &Self::TABLE.offsets;
    const FIRST_TAGS: [u8; N] = Self::TABLE.tags;
    const BOTH: (Row, Row) = (
        Row::of::<First, P::Slots>(Self::PARAMS),
        Row::of::<P::End, L>(Self::LOCALS),
    );
    const NEEDS_DROP: bool = P::Slots::NEEDS_DROP || L::NEEDS_DROP;
}

/// The shape and the vtable of a frame whose placement and counts are in `K`. Its switch is given `I` for the
/// slots `L`, and is `Send` if `H` is.
struct Machine<K, P, L, I, R, W, F, H>(PhantomData<(K, P, L, I, R, W, F, H)>);

/// A `MOVABLE` frame starts on the native stack.
pub struct Placed<const MOVABLE: bool, Counts>(Counts);

impl<
    'k,
    const MOVABLE: bool,
    const ARMS: u32,
    const N: usize,
    const JOINS: u32,
    const ENDS: bool,
    const LENDS: bool,
    P,
    L,
    I,
    R,
    W,
    F,
    H,
> Machine<Placed<MOVABLE, Counts<ARMS, N, JOINS, ENDS, LENDS>>, P, L, I, R, W, F, H>
where
    P: Params,
    L: Layout<P::End>,
    W: Exit<R>,
    F: FnMut(&Frame<'k, R, W>, i32, P::Slots, I) -> W,
{
    const SHAPE: &'static Shape = &Shape {
        block_layout: if size_of::<F>() == 0 && align_of::<F>() == 1 {
            Rows::<N, P, L>::BLOCK_LAYOUT
        } else {
            BlockLayout::of::<Memory<N, P, L::Values, F>>()
        },
        size: {
            let size = size_of::<Memory<N, P, L::Values, F>>();
            assert!(size <= u32::MAX as usize, "a frame is limited to 4 GiB");
            assert!(
                ARMS < 1 << 16 && N < 1 << 15,
                "a function is limited to 65,535 states and 32,767 locals"
            );
            size
        },
        movable: MOVABLE,
        moves_to_drop: !cfg!(debug_assertions)
            && MOVABLE
            && Rows::<N, P, L>::NEEDS_DROP
            && !LENDS
            && size_of::<Memory<N, P, L::Values, F>>() <= MAX_IN_REGISTERS,
        has_last_arm: ENDS,
        switch: if cfg!(debug_assertions) {
            run_arm::<N, P, L, I, R, W, F>
        } else if ENDS {
            Self::last_arm
        } else {
            driver::no_last_arm
        },
        params: Rows::<N, P, L>::BOTH.0,
        locals: Rows::<N, P, L>::BOTH.1,
        offsets: Rows::<N, P, L>::OFFSETS,
        tags: Rows::<N, P, L>::TAGS,
        are_zero: are_zero::<N>,
        is_switch_send: is_send::<H>,
    };

    const VTABLE: &'static FrameVTable = &FrameVTable {
        // A debug build shares one function among all frames.
        resume: if cfg!(debug_assertions) {
            driver::resume_any
        } else {
            Self::resume
        },
        catch: None,
        discard: driver::discard,
        is_send: driver::is_send,
        name: Some(core::any::type_name::<F>),
        data: Self::SHAPE as *const Shape as *const _,
    };

    #[cold]
    unsafe fn last_arm(_: Next, running: &Running) -> Next {
        // SAFETY: the driver calls this only while it runs a frame of this shape, as `run_arm` requires.
        unsafe { run_arm::<N, P, L, I, R, W, F>(Next::CLEAN_UP, running) }
    }

    unsafe fn resume(header: *mut Header, stack: NonNull<Stack>) -> bool {
        // SAFETY: the table that holds this function is that of the frame.
        unsafe {
            driver::resume::<ARMS, JOINS>(
                Self::SHAPE,
                run_arm::<N, P, L, I, R, W, F>,
                header,
                stack,
            )
        }
    }
}

/// The [`Switch`] of a frame. It is not a method of `Machine`, for which rustc would then emit debug
/// information.
#[cfg_attr(not(debug_assertions), inline(always))]
unsafe fn run_arm<'k, const N: usize, P: Params, L: Layout<P::End>, I, R, W: Exit<R>, F>(
    next: Next,
    running: &Running,
) -> Next
where
    F: FnMut(&Frame<'k, R, W>, i32, P::Slots, I) -> W,
{
    // SAFETY: the driver is running this frame, and has room for an `R`. A `Frame` is transparent.
    unsafe {
        let this = transmute::<&Running, &Frame<'k, R, W>>(running);
        let switch = transmute::<*mut F, &mut F>(
            &raw mut (*(running.header as *mut Memory<N, P, L::Values, F>)).switch,
        );
        let exit = switch(this, next.0, Names::ALL, Names::ALL);
        exit.finish(this)
    }
}

/// A [`Placed`], whatever its numbers are.
#[allow(private_interfaces)]
pub trait Placement {
    /// Calls a function. `None` is the sentinel.
    ///
    /// # Safety
    ///
    /// `stack` is running, and `params` stay valid until the call has finished. `F` is generated code that
    /// its shadow vouches for. With `BUILT`, the `F` is copied from `switch` and needs no dropping. Without,
    /// the `F` begins uninitialised. `H` is not `Send` if only the switch holds something that is not. If the
    /// frame is `MOVABLE`, nothing points into it when it suspends, nor at the end of any arm unless it
    /// `LENDS`.
    unsafe fn enter<'k, P: Params, L: Layout<P::End>, I, R, W: Exit<R>, F, H, const BUILT: bool>(
        stack: NonNull<Stack>,
        params: ManuallyDrop<P>,
        switch: *const F,
    ) -> Option<R>
    where
        F: FnMut(&Frame<'k, R, W>, i32, P::Slots, I) -> W;
}

#[allow(private_interfaces)]
impl<
    const MOVABLE: bool,
    const ARMS: u32,
    const N: usize,
    const JOINS: u32,
    const ENDS: bool,
    const LENDS: bool,
> Placement for Placed<MOVABLE, Counts<ARMS, N, JOINS, ENDS, LENDS>>
{
    #[cfg_attr(not(debug_assertions), inline(always))]
    unsafe fn enter<'k, P: Params, L: Layout<P::End>, I, R, W: Exit<R>, F, H, const BUILT: bool>(
        stack: NonNull<Stack>,
        params: ManuallyDrop<P>,
        switch: *const F,
    ) -> Option<R>
    where
        F: FnMut(&Frame<'k, R, W>, i32, P::Slots, I) -> W,
    {
        // No variable has the frame's type, so that type needs no debug information. The `let` extends the
        // temporary to the end of the function.
        let this = if MOVABLE {
            &mut const { MaybeUninit::<Memory<N, P, L::Values, F>>::uninit() } as *mut _ as *mut u8
        } else {
            Machine::<Self, P, L, I, R, W, F, H>::SHAPE
                .block_layout
                .allocate()
        };
        // SAFETY: `this` has room for a frame, which is initialised before the driver starts it.
        unsafe {
            if const { BUILT && size_of::<F>() > 0 } {
                ptr::write(
                    &raw mut (*(this as *mut Memory<N, P, L::Values, F>)).switch,
                    ptr::read(switch),
                );
            }
            // Neither assignment drops anything. In a debug build, `ptr::write` would be a call.
            let contents = &raw mut (*(this as *mut Memory<N, P, L::Values, ()>)).body;
            (*contents).params = params;
            // A frame with nothing to drop never looks at its tags.
            if Rows::<N, P, L>::NEEDS_DROP {
                (*contents).tags = Rows::<N, P, L>::FIRST_TAGS;
            }
            let code = (
                Machine::<Self, P, L, I, R, W, F, H>::VTABLE,
                Machine::<Self, P, L, I, R, W, F, H>::SHAPE,
                run_arm::<N, P, L, I, R, W, F> as Switch,
            );
            // A debug build would instantiate this call for each function, even in a branch that is never
            // taken.
            #[cfg(not(debug_assertions))]
            if const { Machine::<Self, P, L, I, R, W, F, H>::SHAPE.moves_to_drop } {
                let call = driver::call::<
                    ARMS,
                    JOINS,
                    driver::MoveOnUnwind<Memory<N, P, L::Values, F>>,
                    R,
                >;
                return call(code, this as *mut Header, stack);
            }
            if const { MOVABLE && !Rows::<N, P, L>::NEEDS_DROP } {
                driver::call::<ARMS, JOINS, CheckOnUnwind, R>(code, this as *mut Header, stack)
            } else {
                driver::call::<ARMS, JOINS, DisposeOnUnwind<false>, R>(
                    code,
                    this as *mut Header,
                    stack,
                )
            }
        }
    }
}

unsafe fn are_zero<const N: usize>(tags: *const u8) -> bool {
    // SAFETY: the caller passes the tags of a frame with `N` positions.
    unsafe { *(tags as *const [u8; N]) == const { [0; N] } }
}
