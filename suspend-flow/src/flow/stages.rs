//! The operators that deal with each value as it comes, in the collector's own coroutine.

use std::marker::PhantomData;
use std::ops::ControlFlow;

use suspend_runtime::{Suspending, suspend};

use super::call::{Inspect, Invoke};
use super::early_end::{StoppingCollector, collect_until};
use super::{Collector, Emitter, Flow, emitting_to};

/// Names a type that an operator emits, without holding one.
pub(super) type Emits<T> = PhantomData<fn() -> T>;

/// What an operator does with one value.
pub(super) trait Stage<T> {
    type Output;

    /// Forgets an earlier collection.
    fn restart(&mut self) {}

    #[suspend]
    fn pass<C: Collector<Self::Output>>(&mut self, value: T, below: &mut C);
}

/// The flow `F` with the stage `S` below it.
pub(super) struct Staged<F, S>(pub F, pub S);

/// A stage, or the rule of a `take_while`, with the collector below it.
struct Attached<'a, S, C>(&'a mut S, C);

impl<T, S: Stage<T>, C: Collector<S::Output>> Collector<T> for Attached<'_, S, C> {
    #[suspend]
    #[inline]
    fn emit(&mut self, value: T) {
        S::pass(self.0, value, &mut self.1).suspend
    }
}

impl<F: Flow, S: Stage<F::Item>> Flow for Staged<F, S> {
    type Item = S::Output;

    #[suspend]
    fn collect_into<C: Collector<S::Output>>(&mut self, collector: C) {
        self.1.restart();
        self.0
            .collect_into(Attached(&mut self.1, collector))
            .suspend
    }
}

pub(super) struct Map<F, U>(pub F, pub Emits<U>);

impl<T, U, F: Invoke<T, U>> Stage<T> for Map<F, U> {
    type Output = U;

    #[suspend]
    #[inline]
    fn pass<C: Collector<U>>(&mut self, value: T, below: &mut C) {
        let mapped = self.0.invoke(value).suspend;
        below.emit(mapped).suspend
    }
}

pub(super) struct FilterMap<F>(pub F);

impl<T, U, F: FnMut(T) -> Option<U>> Stage<T> for FilterMap<F> {
    type Output = U;

    #[suspend]
    #[inline]
    fn pass<C: Collector<U>>(&mut self, value: T, below: &mut C) {
        let mapped = (self.0)(value);
        if let Some(mapped) = mapped {
            below.emit(mapped).suspend;
        }
    }
}

pub(super) struct Filter<F>(pub F);

impl<T, F: Inspect<T, bool>> Stage<T> for Filter<F> {
    type Output = T;

    #[suspend]
    #[inline]
    fn pass<C: Collector<T>>(&mut self, value: T, below: &mut C) {
        let (value, is_kept) = self.0.look_at(value).suspend;
        if is_kept {
            below.emit(value).suspend;
        }
    }
}

pub(super) struct OnEach<F>(pub F);

impl<T, F: Inspect<T, ()>> Stage<T> for OnEach<F> {
    type Output = T;

    #[suspend]
    #[inline]
    fn pass<C: Collector<T>>(&mut self, value: T, below: &mut C) {
        let (value, ()) = self.0.look_at(value).suspend;
        below.emit(value).suspend
    }
}

pub(super) struct Transform<S, U>(pub Suspending<S>, pub Emits<U>);

impl<T, U, S: FnMut(T, &mut Emitter<'_, U>)> Stage<T> for Transform<S, U> {
    type Output = U;

    #[suspend]
    fn pass<C: Collector<U>>(&mut self, value: T, below: &mut C) {
        let mut emit = emitting_to(below);
        (self.0)(value, &mut Emitter::new(&mut emit)).suspend;
    }
}

pub(super) struct Flatten;

impl<F: Flow> Stage<F> for Flatten {
    type Output = F::Item;

    #[suspend]
    fn pass<C: Collector<F::Item>>(&mut self, mut inner: F, below: &mut C) {
        inner.collect_into(below).suspend
    }
}

pub(super) struct Skip {
    pub count: usize,
    pub left: usize,
}

impl<T> Stage<T> for Skip {
    type Output = T;

    fn restart(&mut self) {
        self.left = self.count;
    }

    #[suspend]
    #[inline]
    fn pass<C: Collector<T>>(&mut self, value: T, below: &mut C) {
        if self.left == 0 {
            below.emit(value).suspend;
        } else {
            self.left -= 1;
        }
    }
}

pub(super) struct Distinct<T>(pub Option<T>);

impl<T: Clone + PartialEq> Stage<T> for Distinct<T> {
    type Output = T;

    fn restart(&mut self) {
        self.0 = None;
    }

    #[suspend]
    #[inline]
    fn pass<C: Collector<T>>(&mut self, value: T, below: &mut C) {
        if self.0.as_ref() != Some(&value) {
            self.0 = Some(value.clone());
            below.emit(value).suspend;
        }
    }
}

pub(super) struct Chunked<F>(pub F, pub usize);

struct Chunking<T, C> {
    size: usize,
    chunk: Vec<T>,
    below: C,
}

impl<F: Flow> Flow for Chunked<F> {
    type Item = Vec<F::Item>;

    #[suspend]
    fn collect_into<C: Collector<Vec<F::Item>>>(&mut self, below: C) {
        let mut chunking = Chunking {
            size: self.1,
            chunk: Vec::new(),
            below,
        };
        self.0.collect_into(&mut chunking).suspend;
        let rest = std::mem::take(&mut chunking.chunk);
        if !rest.is_empty() {
            chunking.below.emit(rest).suspend;
        }
    }
}

impl<T, C: Collector<Vec<T>>> Collector<T> for Chunking<T, C> {
    #[suspend]
    fn emit(&mut self, value: T) {
        self.chunk.push(value);
        if self.chunk.len() == self.size {
            let full = std::mem::replace(&mut self.chunk, Vec::with_capacity(self.size));
            self.below.emit(full).suspend;
        }
    }
}

pub(super) struct Scan<F, A, S> {
    pub above: F,
    pub initial: A,
    pub step: S,
}

struct Scanning<'a, A, S, C> {
    /// `None` during a step.
    total: Option<A>,
    step: &'a mut S,
    below: C,
}

impl<F: Flow, A: Clone, S: Invoke<(A, F::Item), A>> Flow for Scan<F, A, S> {
    type Item = A;

    #[suspend]
    fn collect_into<C: Collector<A>>(&mut self, mut below: C) {
        below.emit(self.initial.clone()).suspend;
        let (total, step) = (Some(self.initial.clone()), &mut self.step);
        self.above
            .collect_into(Scanning { total, step, below })
            .suspend;
    }
}

impl<T, A: Clone, S: Invoke<(A, T), A>, C: Collector<A>> Collector<T> for Scanning<'_, A, S, C> {
    #[suspend]
    #[inline]
    fn emit(&mut self, value: T) {
        let before = self.total.take().expect(FAILED_STEP);
        let after = self.step.invoke((before, value)).suspend;
        self.total = Some(after.clone());
        self.below.emit(after).suspend
    }
}

pub(super) const FAILED_STEP: &str = "a flow has caught the failure of its collector, and gone on";

pub(super) struct Take<F>(pub F, pub usize);

/// The collector below a `take`, and how many values it still wants.
struct Taking<C> {
    left: usize,
    below: C,
}

impl<F: Flow> Flow for Take<F> {
    type Item = F::Item;

    #[suspend]
    fn collect_into<C: Collector<F::Item>>(&mut self, below: C) {
        let left = self.1;
        if left > 0 {
            collect_until(&mut self.0, Taking { left, below }).suspend;
        }
    }
}

impl<T, C: Collector<T>> StoppingCollector<T> for Taking<C> {
    #[suspend]
    #[inline]
    fn take_one(&mut self, value: T) -> ControlFlow<()> {
        // The value counts even if a timeout in the producer interrupts its `emit`.
        if let Some(left) = self.left.checked_sub(1) {
            self.left = left;
            self.below.emit(value).suspend;
        }
        if self.left == 0 {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    }
}

pub(super) struct TakeWhile<F, P>(pub F, pub While<P>);
pub(super) struct While<P>(pub P);

impl<F: Flow, P: Inspect<F::Item, bool>> Flow for TakeWhile<F, P> {
    type Item = F::Item;

    #[suspend]
    fn collect_into<C: Collector<F::Item>>(&mut self, collector: C) {
        collect_until(&mut self.0, Attached(&mut self.1, collector)).suspend;
    }
}

impl<T, P: Inspect<T, bool>, C: Collector<T>> StoppingCollector<T> for Attached<'_, While<P>, C> {
    #[suspend]
    #[inline]
    fn take_one(&mut self, value: T) -> ControlFlow<()> {
        let (value, is_wanted) = self.0.0.look_at(value).suspend;
        if !is_wanted {
            return ControlFlow::Break(());
        }
        self.1.emit(value).suspend;
        ControlFlow::Continue(())
    }
}
