//! Cold flows: the two traits, and the erased forms of each.

mod call;
mod collect;
mod combine;
mod concurrent;
mod convert;
mod early_end;
mod lifecycle;
mod sources;
mod stages;
mod time;
mod transform;

use std::fmt;

pub use collect::CollectOps;
pub use combine::CombineOps;
pub use concurrent::ConcurrentOps;
pub use convert::ConvertOps;
pub use lifecycle::LifecycleOps;
pub use sources::{callback_flow, channel_flow, flow, flow_of, from_iter, from_stream};
use suspend_runtime::{LentClosure, Suspending, consume_budget, suspend, suspending};
pub use time::TimeOps;
pub use transform::TransformOps;

/// Values that are made one at a time, when somebody collects them.
///
/// A flow is a suspending function of its collector. An operator wraps the collector, so a chain of
/// them is a nest of calls, without a queue or a coroutine. The operators are in the traits of the
/// [`prelude`](crate::prelude), and [`flow`] makes a flow from a closure.
///
/// Operators consume their flow. To collect one again, call them on `&mut flow`.
///
/// ```
/// # use {suspend_flow::{Collector, prelude::*}, suspend_runtime::prelude::*};
/// struct Countdown(u8);
///
/// impl Flow for Countdown {
///     type Item = u8;
///
///     #[suspend]
///     fn collect_into<C: Collector<u8>>(&mut self, mut collector: C) {
///         for n in (1..=self.0).rev() {
///             collector.emit(n).suspend;
///         }
///     }
/// }
/// # #[suspend(blocking)] fn main() {
/// assert_eq!(Countdown(3).into_vec().suspend, [3, 2, 1]);
/// # }
/// ```
#[must_use = "a flow does nothing until it is collected"]
pub trait Flow {
    /// What it emits.
    type Item;

    /// Runs the flow from its start, and emits each value to `collector`. [`Flow`] has an example.
    ///
    /// It takes the collector by value, so that the operators' wrappers form one struct and not a chain of
    /// pointers. A `&mut` to a collector is a collector too.
    #[suspend]
    fn collect_into<C: Collector<Self::Item>>(&mut self, collector: C);
}

/// What a flow emits its values to.
///
/// ```
/// # use {suspend_flow::{Collector, prelude::*}, suspend_runtime::prelude::*};
/// struct Sum(u32);
///
/// impl Collector<u32> for Sum {
///     #[suspend]
///     fn emit(&mut self, value: u32) {
///         self.0 += value;
///     }
/// }
/// # #[suspend(blocking)] fn main() {
/// let mut sum = Sum(0);
/// flow_of([1, 2, 3]).collect_into(&mut sum).suspend;
/// assert_eq!(sum.0, 6);
/// # }
/// ```
pub trait Collector<T> {
    /// Takes one value. The flow makes the next when this has returned. [`Collector`] has an example.
    #[suspend]
    fn emit(&mut self, value: T);
}

impl<T, C: Collector<T>> Collector<T> for &mut C {
    #[suspend]
    #[inline]
    fn emit(&mut self, value: T) {
        C::emit(*self, value).suspend
    }
}

impl<F: Flow> Flow for &mut F {
    type Item = F::Item;

    #[suspend]
    #[inline]
    fn collect_into<C: Collector<F::Item>>(&mut self, collector: C) {
        F::collect_into(*self, collector).suspend
    }
}

/// What the body of a [`flow`] emits through. It stands for the operators below, and the collector.
///
/// ```
/// # use {suspend_flow::{Emitter, prelude::*}, suspend_runtime::prelude::*};
/// #[suspend]
/// fn count_down(out: &mut Emitter<'_, u8>, from: u8) {
///     if from > 0 {
///         out.emit(from).suspend;
///         count_down(out, from - 1).suspend;
///     }
/// }
/// # #[suspend(blocking)] fn main() {
/// assert_eq!(flow(|out| count_down(out, 3).suspend).into_vec().suspend, [3, 2, 1]);
/// # }
/// ```
pub struct Emitter<'a, T>(LentClosure<'a, T, ()>);

impl<T> Emitter<'_, T> {
    /// Passes `value` down, and returns when the collector has dealt with it.
    ///
    /// The call ends in a cancellation if the collector wants no more, or if its coroutine has been
    /// cancelled. The value has been passed down even then.
    ///
    /// ```
    /// # use {suspend_flow::prelude::*, suspend_runtime::prelude::*};
    /// # #[suspend(blocking)] fn main() {
    /// let ones = flow(|out| loop { out.emit(1).suspend });
    /// assert_eq!(ones.first().suspend, Some(1));
    /// # }
    /// ```
    #[suspend]
    #[inline]
    pub fn emit(&mut self, value: T) {
        self.0.call(value).suspend
    }

    /// Emits each value of `flow`.
    ///
    /// ```
    /// # use {suspend_flow::prelude::*, suspend_runtime::prelude::*};
    /// # #[suspend(blocking)] fn main() {
    /// let word = flow(|out| out.emit_all(flow_of(['o', 'k'])).suspend);
    /// assert_eq!(word.into_vec().suspend, ['o', 'k']);
    /// # }
    /// ```
    #[suspend]
    pub fn emit_all(&mut self, mut flow: impl Flow<Item = T>) {
        flow.collect_into(self).suspend
    }
}

impl<T> Collector<T> for Emitter<'_, T> {
    #[suspend]
    #[inline]
    fn emit(&mut self, value: T) {
        self.0.call(value).suspend
    }
}

/// Emits `value`, and then lets a producer that never waits be cancelled, or give up its thread.
#[suspend]
#[inline]
fn emit_and_check<T>(collector: &mut impl Collector<T>, value: T) {
    collector.emit(value).suspend;
    consume_budget().suspend
}

/// The closure for an [`Emitter`] that stands for `collector`.
#[inline]
fn emitting_to<T, C: Collector<T>>(collector: &mut C) -> Suspending<impl FnMut(T)> {
    suspending!(move |value: T| emit_and_check(collector, value).suspend)
}

impl<'a, T> Emitter<'a, T> {
    #[inline]
    fn new(closure: &'a mut Suspending<impl FnMut(T) + 'a>) -> Self {
        Self(LentClosure::new(closure))
    }
}

/// A flow whose collector's type is erased, so that the flow can be a trait object.
trait DynFlow<T> {
    #[suspend]
    fn emit_through(&mut self, out: &mut Emitter<'_, T>);
}

impl<F: Flow> DynFlow<F::Item> for F {
    #[suspend]
    fn emit_through(&mut self, out: &mut Emitter<'_, F::Item>) {
        self.collect_into(out).suspend
    }
}

/// Any flow that is `Send`, from [`boxed`](ConvertOps::boxed).
///
/// ```
/// # use suspend_flow::{BoxFlow, prelude::*};
/// fn numbers(doubled: bool) -> BoxFlow<'static, u8> {
///     match doubled {
///         true => flow_of(1..4).map(|n| n * 2).boxed(),
///         false => flow_of(1..4).boxed(),
///     }
/// }
/// assert!(numbers(true).into_blocking_iter().eq([2, 4, 6]));
/// ```
#[must_use = "a flow does nothing until it is collected"]
pub struct BoxFlow<'a, T>(Box<dyn DynFlow<T> + Send + 'a>);

/// Any flow, from [`boxed_local`](ConvertOps::boxed_local).
///
/// ```
/// # use suspend_flow::{LocalBoxFlow, prelude::*};
/// let shared: LocalBoxFlow<'_, _> = flow_of([std::rc::Rc::new(1)]).boxed_local();
/// assert_eq!(shared.into_blocking_iter().count(), 1);
/// ```
#[must_use = "a flow does nothing until it is collected"]
pub struct LocalBoxFlow<'a, T>(Box<dyn DynFlow<T> + 'a>);

macro_rules! boxed_flows {
    ($($name:ident)*) => {$(
        impl<T> Flow for $name<'_, T> {
            type Item = T;

            #[suspend]
            fn collect_into<C: Collector<T>>(&mut self, mut collector: C) {
                let mut emit = emitting_to(&mut collector);
                DynFlow::emit_through(&mut *self.0, &mut Emitter::new(&mut emit)).suspend;
            }
        }

        impl<T> fmt::Debug for $name<'_, T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_struct(stringify!($name)).finish_non_exhaustive()
            }
        }
    )*};
}
boxed_flows!(BoxFlow LocalBoxFlow);

impl<T> fmt::Debug for Emitter<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Emitter").finish_non_exhaustive()
    }
}
