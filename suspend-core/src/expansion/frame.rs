//! How an arm of a switch ends: with a jump, a suspending call or a result.

use core::marker::PhantomData;
use core::mem::needs_drop;
use core::panic::Location;

use super::driver::Running;
use super::exit::{Exit, Step};
use super::layout::{Index, Slot};
use super::unused;
use crate::closure::{Callable, Takes};
use crate::frame::{Cont, Outcome};

/// What the arms of a switch know of their frame. `slots.rs` has the operations on its slots.
///
/// `'k` and the lifetimes in the slots' types outlast the switch, so neither a callee nor a slot can
/// be given a borrow that ends with the arm. That is how rustc checks that a frame may move.
#[repr(transparent)]
pub struct Frame<'k, R, W>(
    pub(super) Running,
    PhantomData<fn(&'k (), R, W) -> (&'k (), R, W)>,
);

impl<'k, R, W: Exit<R>> Frame<'k, R, W> {
    /// The hidden argument for a callee.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn cont<'c: 'k, Args>(&self) -> Cont<'c, Args> {
        // SAFETY: the frame is running, and the callee's outcome goes to `call`. The shadow proves
        // that what the callee borrows from the frame stays valid until it finishes.
        unsafe { Cont::new(self.0.stack) }
    }

    /// This frame with a lifetime of the switch's own, which leaves to the shadow what a callee is lent.
    #[inline(always)]
    pub fn unbound<'free>(&self) -> &Frame<'free, R, W> {
        // SAFETY: the types differ only in a lifetime that no field has.
        unsafe { core::mem::transmute(self) }
    }

    /// Calls a suspending closure where it is.
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[track_caller]
    pub fn call_closure<S: Takes<A> + ?Sized, A: 'k>(
        &self,
        closure: &'k Callable<S>,
        args: A,
    ) -> Outcome<'k, S::Output> {
        // SAFETY: the shadow makes the same call on an `S`, and borrows it for as long.
        unsafe { closure.call_borrowed(args, self.cont::<()>()) }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn goto(&self, label: i32) -> W {
        W::step(Step(label), &self.0.aside)
    }

    /// Continues at `label` with the callee's value in `result`, now or when it is resumed.
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[track_caller]
    pub fn call<T, I: Index, const TAG: u8>(
        &self,
        label: u16,
        result: Slot<T, I, TAG>,
        outcome: Outcome<'_, T>,
    ) -> W {
        let step = match outcome.into_value() {
            Some(value) => {
                self.set(result, value);
                Step(label as i32)
            }
            None => {
                core::hint::cold_path();
                let tag = const { if needs_drop::<T>() { TAG } else { 0 } };
                (self.0).suspend_into(label, I::INDEX, tag, Location::caller());
                Step::SUSPENDED
            }
        };
        W::step(step, &self.0.aside)
    }

    /// As `call`, where the arm at `label` does nothing but take the result and return it.
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[track_caller]
    pub fn tail_call<T, I: Index, const TAG: u8>(
        &self,
        label: u16,
        result: Slot<T, I, TAG>,
        outcome: Outcome<'_, T>,
    ) -> W {
        let step = match outcome.into_value() {
            Some(value) => {
                self.put(result, value);
                Step(label as i32)
            }
            None => {
                core::hint::cold_path();
                (self.0).suspend_into(label, I::INDEX, 0, Location::caller());
                Self::suspended_in_tail::<T>()
            }
        };
        W::step(step, &self.0.aside)
    }

    /// As `call`, and drops the callee's value.
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[track_caller]
    pub fn perform<T>(&self, label: u16, outcome: Outcome<'_, T>) -> W {
        let step = self.step_after(label, outcome);
        W::step(step, &self.0.aside)
    }

    /// As `perform`, where the arm at `label` does nothing but return `()`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[track_caller]
    pub fn tail_perform<T>(&self, label: u16, outcome: Outcome<'_, T>) -> W {
        let step = match self.step_after(label, outcome) {
            Step::SUSPENDED => Self::suspended_in_tail::<()>(),
            step => step,
        };
        W::step(step, &self.0.aside)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    #[track_caller]
    fn step_after<T>(&self, label: u16, outcome: Outcome<'_, T>) -> Step {
        if !outcome.is_suspended() {
            return Step(label as i32);
        }
        core::hint::cold_path();
        let (Running { header, stack, .. }, site) = (&self.0, Location::caller());
        // SAFETY: the frame is running, and its callee has just returned the sentinel. What it gets
        // in the end has no size and no destructor, so any offset is its place.
        unsafe {
            if const { size_of::<T>() > 0 || align_of::<T>() > 1 || needs_drop::<T>() } {
                unused::link::<T>(*stack, site);
            }
            stack.as_ref().mark(*header, label, 0, 0, site);
        }
        Step::SUSPENDED
    }

    /// A result of another type than the function's has yet to be coerced, which takes this frame.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn suspended_in_tail<T>() -> Step {
        match typeid::of::<T>() == typeid::of::<R>() {
            true => Step::SUSPENDED_IN_TAIL,
            false => Step::SUSPENDED,
        }
    }

    /// Returns `value`, after the live slots are dropped.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn ready(&self, value: R) -> W {
        // SAFETY: the driver provides the place, and it is read once.
        unsafe { core::ptr::write(self.0.value as *mut R, value) };
        W::step(Step::CLEAN_UP, &self.0.aside)
    }

    /// Ends the last arm, after which the driver drops the slots that are still full.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn finished(&self) -> W {
        W::step(Step::FINISHED, &self.0.aside)
    }
}
