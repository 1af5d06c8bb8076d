//! The frame of a label switch, with its types.

use std::cell::Cell;
use std::marker::PhantomData;
use std::mem::{self, ManuallyDrop, MaybeUninit, needs_drop, offset_of};
use std::panic::{AssertUnwindSafe, Location};
use std::ptr::NonNull;

use super::derefs::Reaches;
use super::driver::{self, Shape};
use super::exit::{Exit, Returns, Step};
use super::layout::{Layout, Params};
use super::place::Place;
use crate::closure::Takes;
use crate::frame::pool::Block;
use crate::frame::{Cont, FrameVTable, Header, Outcome, Stack};

/// What the arms of a switch know of their frame.
///
/// `'k` outlasts the switch, so a callee can be lent slots but nothing on the native stack.
pub struct Frame<'k, R, W> {
    stack: NonNull<Stack>,
    header: *mut Header,
    value: *mut R,
    aside: *const Cell<Step>,
    _types: PhantomData<fn(&'k (), R, W) -> (&'k (), R, W)>,
}

impl<'k, R, W: Exit<R>> Frame<'k, R, W> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn step(&self, step: Step) -> W {
        // SAFETY: the cell outlives the arm that was given this frame.
        W::step(step, unsafe { &*self.aside })
    }

    /// The hidden argument for a callee.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn cont<'c: 'k, Args>(&self) -> Cont<'c, Args> {
        // SAFETY: the frame is running, and the callee's outcome goes to `call`. The shadow proves
        // that what the callee borrows from the frame stays valid until it finishes.
        unsafe { Cont::new(self.stack) }
    }

    /// Calls a suspending closure where it is.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn call_closure<S: Takes<A> + ?Sized, A: 'k>(
        &self,
        closure: &'k (impl Reaches<Signature = S> + ?Sized),
        args: A,
    ) -> Outcome<'k, S::Output> {
        // SAFETY: the shadow makes the same call on an `S`, and borrows it for as long.
        unsafe { closure.closure().__call.call(args, self.cont::<()>()) }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn goto(&self, label: u32) -> W {
        self.step(Step(label))
    }

    /// Continues at `label` with the callee's value in `result`, now or when it is resumed.
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[track_caller]
    pub fn call<T>(&self, label: u32, result: Place<T>, outcome: Outcome<'_, T>) -> W {
        self.step(self.receive(label, result, outcome, Step::SUSPENDED))
    }

    /// As `call`, where the arm at `label` does nothing but return the result.
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[track_caller]
    pub fn tail_call<T>(&self, label: u32, result: Place<T>, outcome: Outcome<'_, T>) -> W {
        // A result of another type has yet to be coerced, which takes this frame.
        let suspended = if typeid::of::<T>() == typeid::of::<R>() {
            Step::SUSPENDED_IN_TAIL
        } else {
            Step::SUSPENDED
        };
        self.step(self.receive(label, result, outcome, suspended))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    #[track_caller]
    fn receive<T>(
        &self,
        label: u32,
        result: Place<T>,
        outcome: Outcome<'_, T>,
        suspended: Step,
    ) -> Step {
        let Some(value) = outcome.into_value() else {
            std::hint::cold_path();
            // SAFETY: the header and the slot are parts of the running frame.
            unsafe {
                let result = result.value.byte_offset_from(self.header) as u32;
                let stack = self.stack.as_ref();
                stack.mark(self.header, label, result, Location::caller());
            }
            return suspended;
        };
        // SAFETY: the slot is empty. The next arm raises its flag.
        unsafe { result.value.write(value) };
        Step(label)
    }

    /// Runs a macro that may change locals. They are moved out of their slots for it, so it is in a
    /// closure, which nothing can leave without passing here.
    pub fn enclosed(&self, call: impl FnOnce() -> W) -> std::thread::Result<W> {
        std::panic::catch_unwind(AssertUnwindSafe(call))
    }

    /// Ends the closure of `enclosed` when the arm goes on.
    pub fn stay(&self) -> W {
        self.step(Step::NONE)
    }

    /// As [`Returns::result`].
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn result(&self, value: (R,)) -> R {
        value.0
    }

    /// Returns `value`, after the live slots are dropped.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn ready(&self, value: R) -> W {
        // SAFETY: the driver provides the place, and it is read once.
        unsafe { self.value.write(value) };
        self.step(Step::CLEAN_UP)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn finished(&self) -> W {
        self.step(Step::FINISHED)
    }
}

/// How many numbered arms a switch has.
pub struct Labels<const LABELS: u32>;

/// A frame in memory. A `MOVABLE` one starts on the native stack.
#[repr(C)]
pub(super) struct Machine<'k, const MOVABLE: bool, const LABELS: u32, P: Params, L: Layout, R, W, F>
{
    header: Header,
    body: Body<P, L, F>,
    _types: PhantomData<Frame<'k, R, W>>,
}

struct Body<P: Params, L: Layout, F> {
    switch: F,
    params: P,
    locals: L::Values,
    flags: (P::Flags, L::Flags),
}

impl<'k, const MOVABLE: bool, const LABELS: u32, P, L, R, W, F>
    Machine<'k, MOVABLE, LABELS, P, L, R, W, F>
where
    P: Params,
    L: Layout,
    W: Exit<R>,
    F: FnMut(u32, Frame<'k, R, W>, P::Places, L) -> W,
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
        clean_up: if needs_drop::<P>() || L::NEEDS_DROP {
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
    /// dropping, and `params` stay valid until the call has finished. If the frame is `MOVABLE`,
    /// nothing points into it when it suspends.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) unsafe fn enter(stack: NonNull<Stack>, params: P, switch: F) -> Option<R> {
        let (params, switch) = (ManuallyDrop::new(params), ManuallyDrop::new(switch));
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
                *(&raw mut (*this).body.switch as *mut ManuallyDrop<F>) = switch;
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
            let locals = L::at(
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

/// A call of a `#[suspend]` function, about to begin.
pub struct Call<'c, X, P> {
    cont: Cont<'c, X>,
    params: P,
}

/// # Safety
///
/// The call is completed with a switch that the macro generated, beside its shadow.
#[cfg_attr(not(debug_assertions), inline(always))]
pub unsafe fn call<'c, X, P: 'c>(cont: Cont<'c, X>, params: P) -> Call<'c, X, P> {
    Call { cont, params }
}

/// # Safety
///
/// As for [`call`], and `cont` is from `block_on`, which returns only when the call has finished.
#[cfg_attr(not(debug_assertions), inline(always))]
pub unsafe fn blocking_call<X, P>(cont: Cont<'_, X>, params: P) -> Call<'_, X, P> {
    Call { cont, params }
}

/// # Safety
///
/// If there is no value, the outermost frame linked so far finishes with an `R`.
#[cfg_attr(not(debug_assertions), inline(always))]
unsafe fn outcome<X, R>(cont: Cont<'_, X>, value: Option<R>) -> Outcome<'_, R> {
    match value {
        Some(value) => cont.ready(value),
        // SAFETY: the caller's contract.
        None => unsafe { cont.propagate() },
    }
}

macro_rules! placements {
    ($($(#[$doc:meta])* $name:ident = $movable:literal)*) => {$(
        $(#[$doc])*
        #[cfg_attr(not(debug_assertions), inline(always))]
        pub fn $name<'k, const LABELS: u32, L: Layout, R, W: Exit<R>>(
            self,
            _: Labels<LABELS>,
            _: Returns<R, W>,
            switch: impl FnMut(u32, Frame<'k, R, W>, P::Places, L) -> W,
        ) -> Outcome<'c, R> {
            // SAFETY: by the contract of `call`. The outermost frame linked finishes with an `R`.
            unsafe {
                let value = Machine::<$movable, LABELS, P, L, R, W, _>::enter(self.cont.stack(), self.params, switch);
                outcome(self.cont, value)
            }
        }
    )*};
}

impl<'c, X, P: Params> Call<'c, X, P> {
    placements! {
        /// Runs in a frame that stays on the native stack until it suspends.
        on_stack = true
        /// Runs in a frame from the pool, because its slots are borrowed across a suspension.
        pinned = false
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
