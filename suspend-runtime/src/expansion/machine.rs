//! The frame of a label switch, with its types.

use std::marker::PhantomData;
use std::mem::{ManuallyDrop, MaybeUninit, needs_drop, offset_of, transmute};
use std::ptr::NonNull;

use super::driver::{self, Running, Shape};
use super::exit::{Exit, Step};
use super::frame::Frame;
use super::layout::{Layout, Params, Table, names};
use crate::frame::pool::Block;
use crate::frame::{FrameVTable, Header, Stack};

/// How many arms a switch has besides `_`, and how many positions its frame has. Bit `n` of `JOINS`
/// is set if the `n`th arm is one that only a jump leads to.
#[derive(Clone, Copy)]
pub struct Counts<const ARMS: u32, const POSITIONS: usize, const JOINS: u32 = 0>;

/// A frame in memory, with the parameters `P`, the other slots `V` and the switch `F`.
#[repr(C)]
struct Memory<const POSITIONS: usize, P, V, F> {
    header: Header,
    body: Body<POSITIONS, P, V, F>,
}

struct Body<const POSITIONS: usize, P, V, F> {
    switch: F,
    params: P,
    locals: MaybeUninit<V>,
    tags: [u8; POSITIONS],
}

/// The code of a frame that `K` places and counts. Its switch is given `I` for the slots `L`.
pub(super) struct Machine<K, P, L, I, R, W, F>(PhantomData<(K, P, L, I, R, W, F)>);

/// A `MOVABLE` frame starts on the native stack.
pub struct Placed<const MOVABLE: bool, Counts>(Counts);

impl<'k, const MOVABLE: bool, const ARMS: u32, const N: usize, const JOINS: u32, P, L, I, R, W, F>
    Machine<Placed<MOVABLE, Counts<ARMS, N, JOINS>>, P, L, I, R, W, F>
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

    const NEEDS_DROP: bool = needs_drop::<P>() || needs_drop::<F>() || L::NEEDS_DROP;

    const SHAPE: &'static Shape = &Shape {
        vtable: FrameVTable {
            resume: Self::resume,
            catch: None,
            discard: Self::discard,
            name: Some(std::any::type_name::<F>),
        },
        block: Block::of::<Memory<N, P, L::Values, F>>(),
        size: {
            let size = size_of::<Memory<N, P, L::Values, F>>();
            assert!(size <= u32::MAX as usize, "a frame is limited to 4 GiB");
            assert!(
                ARMS < 1 << 16 && N < 1 << 16,
                "a function is limited to 65,535 states and locals"
            );
            size
        },
        movable: MOVABLE,
        needs_drop: Self::NEEDS_DROP,
        switch: Self::switch,
        end_from: Self::end_from,
        offsets: &Self::TABLE.offsets,
        tags: offset_of!(Memory<N, P, L::Values, F>, body.tags),
    };

    /// Calls a function. `None` is the sentinel.
    ///
    /// # Safety
    ///
    /// `stack` is running, and `params` stay valid until the call has finished. `switch` is generated
    /// code that its shadow vouches for. It needs no dropping, or is uninitialised as in
    /// `run_unbuilt`. If the frame is `MOVABLE`, nothing points into it when it suspends.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) unsafe fn enter(
        stack: NonNull<Stack>,
        params: ManuallyDrop<P>,
        switch: MaybeUninit<F>,
    ) -> Option<R> {
        let mut native: MaybeUninit<Memory<N, P, L::Values, F>>;
        let this = if const { MOVABLE } {
            native = const { MaybeUninit::uninit() };
            &raw mut native as *mut Memory<N, P, L::Values, F>
        } else {
            Self::SHAPE.block.allocate() as *mut _
        };
        let mut value = const { MaybeUninit::<R>::uninit() };
        // SAFETY: `this` has room for a frame. The driver finishes only after a switch has written
        // `value`.
        unsafe {
            if const { size_of::<F>() > 0 } {
                *(&raw mut (*this).body.switch as *mut MaybeUninit<F>) = switch;
            }
            *(&raw mut (*this).body.params as *mut ManuallyDrop<P>) = params;
            (*this).body.tags = const { Self::TABLE.tags };
            let (this, place) = (this as *mut Header, &raw mut value as *mut u8);
            let (shape, switch) = (Self::SHAPE, Self::switch);
            let finished = if const { MOVABLE && !Self::NEEDS_DROP } {
                driver::call::<ARMS, JOINS, true>(shape, switch, this, stack, place)
            } else {
                driver::call::<ARMS, JOINS, false>(shape, switch, this, stack, place)
            };
            if finished {
                Some(value.assume_init())
            } else {
                None
            }
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    #[allow(clippy::transmute_ptr_to_ref)]
    unsafe fn switch(step: Step, running: &Running) -> Step {
        // SAFETY: the driver is running this frame, and has room for an `R`. A `Frame` is transparent.
        unsafe {
            let memory = running.header as *mut Memory<N, P, L::Values, F>;
            let cleans_up = step.0 == Step::CLEAN_UP.0;
            // The optimiser knows the tags at each exit, but a debug build would look at them one by one.
            if const { cfg!(debug_assertions) }
                && cleans_up
                && (*memory).body.tags == const { [0; N] }
            {
                return Step::FINISHED;
            }
            let mut next = Step::FINISHED;
            // A switch of one arm has no `match`.
            if const { ARMS > 1 } || !cleans_up {
                // Unlike `&*`, these add no checks to a debug build.
                let this = transmute::<&Running, &Frame<'k, R, W>>(running);
                let switch = transmute::<*mut F, &mut F>(&raw mut (*memory).body.switch);
                let exit = switch(this, step.0, const { names() }, const { names() });
                next = exit.finish(running.value as *mut R, &running.aside);
            }
            if const { Self::NEEDS_DROP } && cleans_up {
                Self::end_from(running.header, 0);
            }
            next
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    unsafe fn end_from(header: *mut Header, floor: usize) {
        // SAFETY: the frame is of this type, and its tags say which slots are full.
        unsafe {
            let body = &raw mut (*(header as *mut Memory<N, P, L::Values, F>)).body;
            let tags = &raw mut (*body).tags as *mut u8;
            if const { L::NEEDS_DROP } {
                L::end(&raw mut (*body).locals as *mut L::Values, tags, floor);
            }
            if const { needs_drop::<P>() } {
                P::Slots::end(&raw mut (*body).params, tags, floor);
            }
        }
    }

    unsafe fn resume(header: *mut Header, stack: NonNull<Stack>) -> bool {
        // SAFETY: the table that holds this function is that of the frame.
        unsafe { driver::resume::<ARMS, JOINS>(Self::SHAPE, Self::switch, header, stack) }
    }

    unsafe fn discard(header: *mut Header, stack: NonNull<Stack>) {
        // SAFETY: as in `resume`.
        unsafe { driver::discard(Self::SHAPE, header, stack) }
    }
}
