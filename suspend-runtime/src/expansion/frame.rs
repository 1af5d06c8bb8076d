//! How an arm of a switch ends: with a jump, a suspending call or a result.

use std::cell::Cell;
use std::marker::PhantomData;
use std::panic::Location;
use std::ptr::NonNull;

use super::exit::{Exit, Step};
use super::place::Place;
use crate::closure::{Callable, Takes};
use crate::frame::{Cont, Header, Outcome, Stack};

/// What the arms of a switch know of their frame.
///
/// `'k` and the lifetimes in the slots' types outlast the switch, so neither a callee nor a slot can
/// be given a borrow that ends with the arm. That is how rustc checks that a frame may move.
pub struct Frame<'k, R, W> {
    pub(super) stack: NonNull<Stack>,
    pub(super) header: *mut Header,
    pub(super) value: *mut R,
    pub(super) aside: *const Cell<Step>,
    pub(super) _types: PhantomData<fn(&'k (), R, W) -> (&'k (), R, W)>,
}

impl<R, W> Clone for Frame<'_, R, W> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<R, W> Copy for Frame<'_, R, W> {}

impl<'k, R, W: Exit<R>> Frame<'k, R, W> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn step(self, step: Step) -> W {
        // SAFETY: the cell outlives the arm that was given this frame.
        W::step(step, unsafe { &*self.aside })
    }

    /// The hidden argument for a callee.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn cont<'c: 'k, Args>(self) -> Cont<'c, Args> {
        // SAFETY: the frame is running, and the callee's outcome goes to `call`. The shadow proves
        // that what the callee borrows from the frame stays valid until it finishes.
        unsafe { Cont::new(self.stack) }
    }

    /// This frame with a lifetime of the switch's own, which leaves to the shadow what a callee is lent.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn unbound<'free>(self) -> Frame<'free, R, W> {
        let Self {
            stack,
            header,
            value,
            aside,
            ..
        } = self;
        Frame {
            stack,
            header,
            value,
            aside,
            _types: PhantomData,
        }
    }

    /// Calls a suspending closure where it is.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn call_closure<S: Takes<A> + ?Sized, A: 'k>(
        self,
        closure: &'k Callable<S>,
        args: A,
    ) -> Outcome<'k, S::Output> {
        // SAFETY: the shadow makes the same call on an `S`, and borrows it for as long.
        unsafe { closure.call(args, self.cont::<()>()) }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn goto(self, label: u32) -> W {
        self.step(Step(label))
    }

    /// Continues at `label` with the callee's value in `result`, now or when it is resumed.
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[track_caller]
    pub fn call<T>(self, label: u32, result: Place<T>, outcome: Outcome<'_, T>) -> W {
        self.step(self.receive(label, result, outcome, Step::SUSPENDED))
    }

    /// As `call`, where the arm at `label` does nothing but return the result.
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[track_caller]
    pub fn tail_call<T>(self, label: u32, result: Place<T>, outcome: Outcome<'_, T>) -> W {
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
        self,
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

    /// Returns `value`, after the live slots are dropped.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn ready(self, value: R) -> W {
        // SAFETY: the driver provides the place, and it is read once.
        unsafe { self.value.write(value) };
        self.step(Step::CLEAN_UP)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn finished(self) -> W {
        self.step(Step::FINISHED)
    }
}
