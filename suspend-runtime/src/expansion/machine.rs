//! The frame of a label switch, with its types.

use std::cell::Cell;
use std::marker::PhantomData;
use std::mem::{self, ManuallyDrop, MaybeUninit, needs_drop, offset_of};
use std::ptr::NonNull;

use super::driver::{self, Shape};
use super::exit::{Exit, Returns, Step};
use super::frame::Frame;
use super::layout::{Hidden, Input, Layout, Params, Untyped};
use crate::frame::pool::Block;
use crate::frame::{Cont, FrameVTable, Header, Outcome, Stack};

/// How many numbered arms a switch has.
pub struct Labels<const LABELS: u32>;

/// A frame in memory. A `MOVABLE` one starts on the native stack.
#[repr(C)]
pub struct Machine<
    'k,
    const MOVABLE: bool,
    const LABELS: u32,
    P: Params,
    L: Layout,
    I: Input<L>,
    R,
    W,
    F,
> {
    header: Header,
    body: Body<P, L, F>,
    _types: PhantomData<(Frame<'k, R, W>, I)>,
}

struct Body<P: Params, L: Layout, F> {
    switch: F,
    params: P,
    locals: L::Values,
    flags: (P::Flags, L::Flags),
}

impl<'k, const MOVABLE: bool, const LABELS: u32, P, L, I, R, W, F>
    Machine<'k, MOVABLE, LABELS, P, L, I, R, W, F>
where
    P: Params,
    L: Layout,
    I: Input<L>,
    W: Exit<R>,
    F: FnMut(u32, Frame<'k, R, W>, P::Places, I) -> W,
{
    const SHAPE: &'static Shape = &Shape {
        vtable: FrameVTable {
            resume: Self::resume,
            catch: None,
            discard: Self::discard,
            name: std::any::type_name::<F>,
        },
        block: Block::of::<Self>(),
        size: {
            assert!(
                size_of::<Self>() <= u32::MAX as usize,
                "a frame is limited to 4 GiB"
            );
            size_of::<Self>()
        },
        movable: MOVABLE,
        clean_up: if needs_drop::<P>() || needs_drop::<F>() || L::NEEDS_DROP {
            Some(Self::clean_up)
        } else {
            None
        },
        flags: (
            offset_of!(Self, body.flags),
            size_of::<(P::Flags, L::Flags)>(),
        ),
    };

    /// Calls a function. `None` is the sentinel.
    ///
    /// # Safety
    ///
    /// `stack` is running, `switch` is generated code that its shadow vouches for and that needs no
    /// dropping or is uninitialised as in [`Entry::run_unbuilt`], and `params` stay valid until the call has finished. If the frame is `MOVABLE`,
    /// nothing points into it when it suspends.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) unsafe fn enter(
        stack: NonNull<Stack>,
        params: P,
        switch: MaybeUninit<F>,
    ) -> Option<R> {
        let params = ManuallyDrop::new(params);
        let mut native: MaybeUninit<Self>;
        let this = if const { MOVABLE } {
            native = const { MaybeUninit::uninit() };
            &raw mut native as *mut Self
        } else {
            Self::SHAPE.block.allocate() as *mut Self
        };
        let mut value = const { MaybeUninit::<R>::uninit() };
        // SAFETY: `this` has room for a frame, and the flags of locals are `bool`s. The driver
        // finishes only after a switch has written `value`.
        unsafe {
            if const { size_of::<F>() > 0 } {
                *(&raw mut (*this).body.switch as *mut MaybeUninit<F>) = switch;
            }
            *(&raw mut (*this).body.params as *mut ManuallyDrop<P>) = params;
            (*this).body.flags = const { (P::LIVE, mem::zeroed()) };
            let (this, place) = (this as *mut Header, &raw mut value as *mut u8);
            let finished = if const { MOVABLE && Self::SHAPE.clean_up.is_none() } {
                driver::call::<LABELS, true>(Self::SHAPE, Self::switch, this, stack, place)
            } else {
                driver::call::<LABELS, false>(Self::SHAPE, Self::switch, this, stack, place)
            };
            if finished {
                Some(value.assume_init())
            } else {
                None
            }
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    unsafe fn switch(
        step: Step,
        header: *mut Header,
        stack: NonNull<Stack>,
        value: *mut u8,
    ) -> Step {
        let (value, aside) = (value as *mut R, Cell::new(Step::NONE));
        let frame = Frame {
            stack,
            header,
            value,
            aside: &aside,
            _types: PhantomData,
        };
        // SAFETY: the driver is running this frame, and `value` has room for an `R`.
        unsafe {
            let body = &raw mut (*(header as *mut Self)).body;
            let params = P::at(
                &raw mut (*body).params,
                &raw mut (*body).flags.0 as *mut bool,
            );
            let locals = I::at(
                &raw mut (*body).locals,
                &raw mut (*body).flags.1 as *mut bool,
            );
            ((*body).switch)(step.0, frame, params, locals).finish(value, &aside)
        }
    }

    #[cold]
    unsafe fn clean_up(header: *mut Header, stack: NonNull<Stack>) {
        // SAFETY: the last arm gives no result, so it needs no place for one.
        unsafe { Self::switch(Step::CLEAN_UP, header, stack, std::ptr::null_mut()) };
    }

    unsafe fn resume(header: *mut Header, stack: NonNull<Stack>) -> bool {
        // SAFETY: the table that holds this function is that of the frame.
        unsafe { driver::resume::<LABELS>(Self::SHAPE, Self::switch, header, stack) }
    }

    unsafe fn discard(header: *mut Header, stack: NonNull<Stack>) {
        // SAFETY: as in `resume`.
        unsafe { driver::discard(Self::SHAPE, header, stack) }
    }
}

/// A call of a `#[suspend]` function with the parameters `P`, about to begin.
pub struct Call<'c, X, P>(Cont<'c, X>, PhantomData<fn(P) -> P>);

/// # Safety
///
/// The call is completed with a switch that the macro generated, beside its shadow.
#[cfg_attr(not(debug_assertions), inline(always))]
pub unsafe fn call<'c, X, P: 'c>(cont: Cont<'c, X>) -> Call<'c, X, P> {
    Call(cont, PhantomData)
}

/// # Safety
///
/// As for [`call`], and `cont` is from `block_on`, which returns only when the call has finished.
#[cfg_attr(not(debug_assertions), inline(always))]
pub unsafe fn blocking_call<X, P>(cont: Cont<'_, X>) -> Call<'_, X, P> {
    Call(cont, PhantomData)
}

/// A call that knows the type `M` of its [`Machine`].
pub struct Entry<'c, X, M>(Cont<'c, X>, PhantomData<fn(M) -> M>);

impl<'c, X, P: Params> Call<'c, X, P> {
    /// Runs in a frame that stays on the native stack until it suspends.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn on_stack<'k, const LABELS: u32, L: Layout, R, W, F>(
        self,
        _: Labels<LABELS>,
        _: Returns<R, W>,
    ) -> Entry<'c, X, Machine<'k, true, LABELS, P, L, L, R, W, F>> {
        Entry(self.0, PhantomData)
    }

    /// Runs in a frame from the pool, because its slots are borrowed across a suspension.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn pinned<'k, const LABELS: u32, L: Layout, R, W, F>(
        self,
        _: Labels<LABELS>,
        _: Returns<R, W>,
        _: &Hidden<L>,
    ) -> Entry<'c, X, Machine<'k, false, LABELS, P, L, Untyped, R, W, F>> {
        Entry(self.0, PhantomData)
    }
}

impl<
    'c,
    'k,
    X,
    const MOVABLE: bool,
    const LABELS: u32,
    P: Params,
    L: Layout,
    I: Input<L>,
    R,
    W: Exit<R>,
    F,
> Entry<'c, X, Machine<'k, MOVABLE, LABELS, P, L, I, R, W, F>>
{
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn run(self, params: P, switch: F) -> Outcome<'c, R>
    where
        F: FnMut(u32, Frame<'k, R, W>, P::Places, I) -> W,
    {
        self.enter(params, MaybeUninit::new(switch))
    }

    /// Runs a switch whose only captures are slots that it has yet to initialise: the variables that
    /// macros name. A call of `run` that is never reached has given its type.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn run_unbuilt(self, params: P) -> Outcome<'c, R>
    where
        F: FnMut(u32, Frame<'k, R, W>, P::Places, I) -> W,
    {
        self.enter(params, MaybeUninit::uninit())
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn enter(self, params: P, switch: MaybeUninit<F>) -> Outcome<'c, R>
    where
        F: FnMut(u32, Frame<'k, R, W>, P::Places, I) -> W,
    {
        // SAFETY: by the contract of `call`. The outermost frame linked finishes with an `R`.
        unsafe {
            match Machine::<MOVABLE, LABELS, P, L, I, R, W, F>::enter(
                self.0.stack(),
                params,
                switch,
            ) {
                Some(value) => self.0.ready(value),
                None => self.0.propagate(),
            }
        }
    }
}

/// Runs the body of a function that has no suspension point.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn ready<'c, X, P, R, W>(
    cont: Cont<'c, X>,
    _: Returns<R, W>,
    params: P,
    body: impl FnOnce(P) -> R,
) -> Outcome<'c, R> {
    cont.ready(body(params))
}
