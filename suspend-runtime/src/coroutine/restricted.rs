//! Coroutines without a scheduler: sequences and deep recursions.

use std::cell::Cell;
use std::marker::PhantomData;
use std::mem;
use std::panic::Location;

use super::{Body, CoroutineRef, Current, Resumption, Role, Stop, allocate, state};
use crate::frame::Stack;
use crate::{CoroutineContext, Failure};

/// A coroutine that its owner runs step by step. Nothing else can wake it or start work from it,
/// so it may borrow.
pub(crate) struct Restricted<'a, T> {
    coroutine: CoroutineRef,
    ended: bool,
    _borrows: PhantomData<(&'a (), *mut T)>,
}

struct KeepResult<T>(Cell<Option<Result<T, Failure>>>);

impl<T> Role<T> for KeepResult<T> {
    unsafe fn end(coroutine: CoroutineRef, result: Result<*mut T, Failure>) -> Option<Resumption> {
        // SAFETY: by the contract of this method.
        unsafe { (coroutine.role::<Self>().0).set(Some(result.map(|value| value.read()))) };
        None
    }
}

impl<'a, T> Restricted<'a, T> {
    #[track_caller]
    pub fn new(body: impl Body<Output = T> + 'a) -> Self {
        let (context, role) = (CoroutineContext::EMPTY, KeepResult(Cell::new(None)));
        // SAFETY: only `step` runs it, on this thread and within `'a`, and takes the result.
        let (coroutine, resumption) =
            unsafe { allocate(context, state::RESTRICTED, Location::caller(), role, body) };
        mem::forget(resumption);
        Self {
            coroutine,
            ended: false,
            _borrows: PhantomData,
        }
    }

    /// Runs it until it parks, and returns what it has left for `take`. When it ends, this returns
    /// its result, and does nothing after that.
    ///
    /// # Safety
    ///
    /// `take` gives a value only if the coroutine has just parked.
    #[inline(always)]
    pub unsafe fn step<V>(
        &mut self,
        take: impl Fn() -> Option<V>,
    ) -> Result<V, Option<Result<T, Failure>>> {
        // SAFETY: the owner holds the right to run it. Without a gate, it has not ended.
        unsafe {
            let this = Current::new(self.coroutine.as_ptr());
            if this.gate.get().is_none() {
                this.in_spans(|| Stack::resume(this.stack(), None));
                if let Some(value) = take() {
                    return Ok(value);
                }
            }
        }
        let result = self.step_through_gate();
        take().ok_or(result)
    }

    #[cold]
    #[inline(never)]
    fn step_through_gate(&mut self) -> Option<Result<T, Failure>> {
        if self.ended {
            return None;
        }
        // SAFETY: the owner holds the right to run it, and it has not ended.
        unsafe {
            let this = Current::new(self.coroutine.as_ptr());
            if this.gate.get().is_some() {
                this.stop.set(Stop::Parked);
                this.in_spans(|| this.advance());
            }
            if this.stop.get() == Stop::Parked {
                return None;
            }
            self.ended = true;
            this.gate.set(Some(|_| unreachable!("it has ended")));
            drop(this.end());
            self.coroutine.role::<KeepResult<T>>().0.take()
        }
    }

    /// Steps until it ends. A wait that has a gate must end by itself; any other is cancelled.
    pub fn finish(&mut self) -> Option<Result<T, Failure>> {
        while !self.ended {
            // SAFETY: as in `step`.
            let this = unsafe { Current::new(self.coroutine.as_ptr()) };
            if this.gate.get().is_none() {
                this.fail_next(Failure::cancellation("dropped before its end"));
            }
            if let Some(result) = self.step_through_gate() {
                return Some(result);
            }
        }
        None
    }
}
