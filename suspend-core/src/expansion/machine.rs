//! The frame of a label switch, with its types.
//!
//! This code is compiled once for each function, so it is kept short.

#![expect(
    clippy::transmute_ptr_to_ref,
    clippy::missing_transmute_annotations,
    reason = "unlike `&*`, it adds no checks to a debug build"
)]

use core::marker::PhantomData;
use core::mem::{ManuallyDrop, MaybeUninit, offset_of, transmute};
use core::ptr::{self, NonNull};

use super::driver::{self, Row, Running, Shape, Switch};
use super::exit::{Exit, Step};
use super::frame::Frame;
use super::layout::{First, Layout, Params, Table, names};
use crate::frame::pool::Block;
use crate::frame::{FrameVTable, Header, Stack};
use crate::type_probe::is_send;

/// How many arms a switch has for its states, and how many positions its frame has. Bit `n` of `JOINS`
/// is set if the `n`th arm is one that only a jump leads to. It `ENDS` slots if it has an arm for that.
#[derive(Clone, Copy)]
pub struct Counts<
    const ARMS: u32,
    const POSITIONS: usize,
    const JOINS: u32 = 0,
    const ENDS: bool = false,
>;

/// A frame in memory, with the parameters `P`, the other slots `V` and the switch `F`.
#[repr(C)]
struct Memory<const POSITIONS: usize, P, V, F> {
    header: Header,
    body: Body<POSITIONS, P, V, F>,
}

struct Body<const POSITIONS: usize, P, V, F> {
    switch: F,
    params: ManuallyDrop<P>,
    locals: MaybeUninit<V>,
    tags: [u8; POSITIONS],
}

/// The code of a frame that `K` places and counts. Its switch is given `I` for the slots `L`.
struct Machine<K, P, L, I, R, W, F>(PhantomData<(K, P, L, I, R, W, F)>);

/// A `MOVABLE` frame starts on the native stack.
pub struct Placed<const MOVABLE: bool, Counts>(Counts);

impl<
    'k,
    const MOVABLE: bool,
    const ARMS: u32,
    const N: usize,
    const JOINS: u32,
    const ENDS: bool,
    P,
    L,
    I,
    R,
    W,
    F,
> Machine<Placed<MOVABLE, Counts<ARMS, N, JOINS, ENDS>>, P, L, I, R, W, F>
where
    P: Params,
    L: Layout<P::End>,
    I: Copy,
    W: Exit<R>,
    F: FnMut(&Frame<'k, R, W>, i32, P::Slots, I) -> W,
{
    const TABLE: Table<N> = Table::of(
        (
            offset_of!(Memory<N, P, L::Values, F>, body.params),
            P::Slots::MEMBERS,
        ),
        (
            offset_of!(Memory<N, P, L::Values, F>, body.locals),
            L::MEMBERS,
        ),
    );

    const SHAPE: &'static Shape = &Shape {
        block: Block::of::<Memory<N, P, L::Values, F>>(),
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
        has_last_arm: ENDS,
        switch: if cfg!(debug_assertions) {
            Self::switch
        } else if ENDS {
            Self::last_arm
        } else {
            driver::no_last_arm
        },
        params: Row::of::<First, P::Slots>(offset_of!(Memory<N, P, L::Values, F>, body.params)),
        locals: Row::of::<P::End, L>(offset_of!(Memory<N, P, L::Values, F>, body.locals)),
        offsets: &Self::TABLE.offsets,
        tags: offset_of!(Memory<N, P, L::Values, F>, body.tags),
        are_zero: are_zero::<N>,
        is_switch_send: is_send::<F>,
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
        data: ptr::from_ref(Self::SHAPE).cast(),
    };

    #[cfg_attr(not(debug_assertions), inline(always))]
    unsafe fn switch(step: Step, running: &Running) -> Step {
        let memory = running.header as *mut Memory<N, P, L::Values, F>;
        // SAFETY: the driver is running this frame, and has room for an `R`. A `Frame` is transparent.
        unsafe {
            let this = transmute::<&Running, &Frame<'k, R, W>>(running);
            let switch = transmute::<*mut F, &mut F>(&raw mut (*memory).body.switch);
            let exit = switch(this, step.0, const { names() }, const { names() });
            exit.finish(running.value as *mut R, &running.aside)
        }
    }

    #[cold]
    unsafe fn last_arm(_: Step, running: &Running) -> Step {
        // SAFETY: the caller's contract is that of `switch`.
        unsafe { Self::switch(Step::CLEAN_UP, running) }
    }

    unsafe fn resume(header: *mut Header, stack: NonNull<Stack>) -> bool {
        // SAFETY: the table that holds this function is that of the frame.
        unsafe { driver::resume::<ARMS, JOINS>(Self::SHAPE, Self::switch, header, stack) }
    }
}

/// A [`Placed`], whatever its numbers are.
#[allow(private_interfaces)]
pub trait Placement {
    /// Calls a function. `None` is the sentinel.
    ///
    /// # Safety
    ///
    /// `stack` is running, and `params` stay valid until the call has finished. `switch` is generated
    /// code that its shadow vouches for. It needs no dropping, or is uninitialised as in
    /// `run_unbuilt`. If the frame is `MOVABLE`, nothing points into it when it suspends.
    unsafe fn enter<'k, P: Params, L: Layout<P::End>, I: Copy, R, W: Exit<R>, F>(
        stack: NonNull<Stack>,
        params: ManuallyDrop<P>,
        switch: MaybeUninit<F>,
    ) -> Option<R>
    where
        F: FnMut(&Frame<'k, R, W>, i32, P::Slots, I) -> W;
}

#[allow(private_interfaces)]
impl<const MOVABLE: bool, const ARMS: u32, const N: usize, const JOINS: u32, const ENDS: bool>
    Placement for Placed<MOVABLE, Counts<ARMS, N, JOINS, ENDS>>
{
    #[cfg_attr(not(debug_assertions), inline(always))]
    unsafe fn enter<'k, P: Params, L: Layout<P::End>, I: Copy, R, W: Exit<R>, F>(
        stack: NonNull<Stack>,
        params: ManuallyDrop<P>,
        switch: MaybeUninit<F>,
    ) -> Option<R>
    where
        F: FnMut(&Frame<'k, R, W>, i32, P::Slots, I) -> W,
    {
        let mut native: MaybeUninit<Memory<N, P, L::Values, F>>;
        let this = if const { MOVABLE } {
            native = const { MaybeUninit::uninit() };
            &raw mut native as *mut Memory<N, P, L::Values, F>
        } else {
            Machine::<Self, P, L, I, R, W, F>::SHAPE.block.allocate() as *mut _
        };
        // SAFETY: `this` has room for a frame, which is initialised before the driver starts it.
        unsafe {
            if const { size_of::<F>() > 0 } {
                *transmute::<_, &mut MaybeUninit<F>>(&raw mut (*this).body.switch) = switch;
            }
            ptr::write(&raw mut (*this).body.params, params);
            ptr::write(
                &raw mut (*this).body.tags,
                const { Machine::<Self, P, L, I, R, W, F>::TABLE.tags },
            );
            let code = (
                Machine::<Self, P, L, I, R, W, F>::VTABLE,
                Machine::<Self, P, L, I, R, W, F>::SHAPE,
                Machine::<Self, P, L, I, R, W, F>::switch as Switch,
            );
            if const { MOVABLE && !Machine::<Self, P, L, I, R, W, F>::SHAPE.needs_drop() } {
                driver::call::<ARMS, JOINS, true, R>(code, this as *mut Header, stack)
            } else {
                driver::call::<ARMS, JOINS, false, R>(code, this as *mut Header, stack)
            }
        }
    }
}

unsafe fn are_zero<const N: usize>(tags: *const u8) -> bool {
    // SAFETY: the caller passes the tags of a frame with `N` positions.
    unsafe { *(tags as *const [u8; N]) == const { [0; N] } }
}
