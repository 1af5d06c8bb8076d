//! Coroutines without a scheduler: sequences and deep recursions.

#![allow(unsafe_code)]

use core::cell::Cell;
use core::marker::PhantomData;
use core::mem;
use core::panic::Location;

use core::ptr::NonNull;

use super::gate::Gate;
use super::{
    Body, Call, CoroutineRef, Current, Ended, Resumption, Role, Stop, WithoutLoop, allocate, state,
};
use crate::frame::{Pooled, Stack};
use crate::{CoroutineContext, Failure, Suspending};

/// A coroutine that its owner runs step by step. Nothing else can wake it or start work from it,
/// so it may borrow.
pub(crate) struct Restricted<'a, T> {
    coroutine: CoroutineRef,
    ended: bool,
    _borrows: PhantomData<(&'a (), *mut T)>,
}

struct KeepResult<T>(Cell<Option<Result<T, Failure>>>);

impl<T> Role<WithoutLoop, T> for KeepResult<T> {
    unsafe fn end(coroutine: CoroutineRef, result: Result<*mut T, Failure>) -> Option<Resumption> {
        // SAFETY: by the contract of this method.
        unsafe {
            (coroutine.role::<WithoutLoop, Self>().0).set(Some(result.map(|value| value.read())))
        };
        None
    }
}

impl<'a, T> Restricted<'a, T> {
    #[track_caller]
    pub fn new(body: impl Body<Output = T> + 'a) -> Self {
        let (context, role) = (
            CoroutineContext::EMPTY,
            (WithoutLoop::default(), KeepResult(Cell::new(None))),
        );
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
    unsafe fn step<V>(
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
            this.gate.set(Some(
                &const { Gate::plain(|_| unreachable!("it has ended")) },
            ));
            drop(Ended(this.0).finish());
            self.coroutine.role::<WithoutLoop, KeepResult<T>>().0.take()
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

/// Where a generator leaves each value.
pub(crate) struct Yields<T> {
    item: Cell<Option<T>>,
    /// The generator's stack, once it has started.
    stack: Cell<Option<NonNull<Stack>>>,
}

impl<T> Yields<T> {
    pub fn new() -> Self {
        let (item, stack) = (Cell::new(None), Cell::new(None));
        Self { item, stack }
    }

    #[inline(always)]
    #[track_caller]
    pub fn check_caller(&self, this: Current<'_>) {
        assert!(
            self.stack.get() == Some(this.stack()),
            "only the block of a sequence may yield to it, not another coroutine inside that block"
        );
    }

    /// The generator has to park next, with or without a gate.
    #[inline(always)]
    pub fn set(&self, value: T) {
        self.item.set(Some(value));
    }
}

/// A restricted coroutine that borrows a scope `S`, in which it leaves values.
pub(crate) struct Generator<'a, S> {
    pub coroutine: Restricted<'a, ()>,
    pub scope: Pooled<S>,
}

impl<'a, S> Generator<'a, S> {
    /// The owner finishes the coroutine before it drops this. `check` may keep it from starting.
    #[track_caller]
    pub fn new<T: 'a>(
        scope: S,
        closure: Suspending<impl FnOnce(&S) + 'a>,
        check: impl Fn(&S) -> Result<&Yields<T>, Failure> + 'a,
    ) -> Self
    where
        S: 'a,
    {
        let scope = Pooled::new(scope);
        let address = Pooled::as_ptr(&scope);
        let prepare = move |this: Current<'_>| {
            // SAFETY: the coroutine runs only through this value, which owns the scope.
            let scope: &'a S = unsafe { &*address };
            check(scope)?.stack.set(Some(this.stack()));
            Ok((scope,))
        };
        let coroutine = Restricted::new(Call { closure, prepare });
        Self { coroutine, scope }
    }

    /// The next value, or else the result if the coroutine has just ended.
    #[inline(always)]
    pub fn next<T>(
        &mut self,
        yields: impl Fn(&S) -> &Yields<T>,
    ) -> Result<T, Option<Result<(), Failure>>> {
        let item = &yields(&self.scope).item;
        // SAFETY: whoever sets the item parks at once, and each is taken here.
        unsafe { self.coroutine.step(|| item.take()) }
    }
}
