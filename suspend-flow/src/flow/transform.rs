//! The methods for the operators of `stages`.

use std::marker::PhantomData;

use suspend_runtime::{Suspending, suspending};

use super::call::Plain;
use super::stages::{
    Chunked, Distinct, Filter, FilterMap, Flatten, Map, OnEach, Scan, Skip, Staged, Take,
    TakeWhile, Transform, While,
};
use super::{Emitter, Flow};

/// The operators that deal with each value as it comes, in the collector's own coroutine.
///
/// A method whose name ends in `_suspending` takes a closure that may suspend.
///
/// ```
/// # use {suspend_flow::prelude::*, suspend_runtime::prelude::*};
/// # #[suspend(blocking)] fn main() {
/// let lengths = flow_of(["a", "label", "switch"]).map(str::len).filter(|&n| n > 1);
/// assert_eq!(lengths.into_vec().suspend, [5, 6]);
/// # }
/// ```
pub trait TransformOps: Flow + Sized {
    /// Borrows the flow, so that it can be collected again.
    ///
    /// ```
    /// # use {suspend_flow::prelude::*, suspend_runtime::prelude::*};
    /// # #[suspend(blocking)] fn main() {
    /// let mut numbers = flow_of(1..4);
    /// assert_eq!(numbers.by_ref().first().suspend, Some(1));
    /// assert_eq!(numbers.into_vec().suspend, [1, 2, 3]);
    /// # }
    /// ```
    fn by_ref(&mut self) -> &mut Self {
        self
    }

    /// Emits what `map` makes of each value.
    ///
    /// ```
    /// # use {suspend_flow::prelude::*, suspend_runtime::prelude::*};
    /// # #[suspend(blocking)] fn main() {
    /// assert_eq!(flow_of(1..4).map(|n| n * n).into_vec().suspend, [1, 4, 9]);
    /// # }
    /// ```
    fn map<U>(self, map: impl FnMut(Self::Item) -> U) -> impl Flow<Item = U> {
        Staged(self, Map(Plain(map), PhantomData))
    }

    /// As [`map`](Self::map).
    ///
    /// ```
    /// # use {suspend_flow::prelude::*, suspend_runtime::prelude::*};
    /// # #[suspend(blocking)] fn main() {
    /// let squares = flow_of(1..4).map_suspending(|n| with_context(Dispatchers::Io, || n * n).suspend);
    /// assert_eq!(squares.into_vec().suspend, [1, 4, 9]);
    /// # }
    /// ```
    fn map_suspending<U>(
        self,
        map: Suspending<impl FnMut(Self::Item) -> U>,
    ) -> impl Flow<Item = U> {
        Staged(self, Map(map, PhantomData))
    }

    /// Emits the values for which `keep` is true.
    ///
    /// ```
    /// # use {suspend_flow::prelude::*, suspend_runtime::prelude::*};
    /// # #[suspend(blocking)] fn main() {
    /// assert_eq!(flow_of(1..6).filter(|n| n % 2 == 0).into_vec().suspend, [2, 4]);
    /// # }
    /// ```
    fn filter(self, keep: impl FnMut(&Self::Item) -> bool) -> impl Flow<Item = Self::Item> {
        Staged(self, Filter(Plain(keep)))
    }

    /// As [`filter`](Self::filter).
    ///
    /// ```
    /// # use {suspend_flow::prelude::*, suspend_runtime::prelude::*};
    /// # #[suspend(blocking)] fn main() {
    /// let even = flow_of(1..6).filter_suspending(|n| is_active().suspend && n % 2 == 0);
    /// assert_eq!(even.into_vec().suspend, [2, 4]);
    /// # }
    /// ```
    fn filter_suspending(
        self,
        keep: Suspending<impl FnMut(&Self::Item) -> bool>,
    ) -> impl Flow<Item = Self::Item> {
        Staged(self, Filter(keep))
    }

    /// Emits what `map` makes of each value, unless that is `None`.
    ///
    /// ```
    /// # use {suspend_flow::prelude::*, suspend_runtime::prelude::*};
    /// # #[suspend(blocking)] fn main() {
    /// let numbers = flow_of(["1", "two", "3"]).filter_map(|it| it.parse::<u8>().ok());
    /// assert_eq!(numbers.into_vec().suspend, [1, 3]);
    /// # }
    /// ```
    fn filter_map<U>(self, map: impl FnMut(Self::Item) -> Option<U>) -> impl Flow<Item = U> {
        Staged(self, FilterMap(map))
    }

    /// Shows each value to `look` before it is emitted.
    ///
    /// ```
    /// # use {suspend_flow::prelude::*, suspend_runtime::prelude::*};
    /// # #[suspend(blocking)] fn main() {
    /// let mut sum = 0;
    /// flow_of(1..4).on_each(|n| sum += n).count().suspend;
    /// assert_eq!(sum, 6);
    /// # }
    /// ```
    fn on_each(self, look: impl FnMut(&Self::Item)) -> impl Flow<Item = Self::Item> {
        Staged(self, OnEach(Plain(look)))
    }

    /// As [`on_each`](Self::on_each).
    ///
    /// ```
    /// # use {std::time::Duration, suspend_flow::prelude::*, suspend_runtime::prelude::*};
    /// # run_test(suspending!(|| {
    /// # let ms = Duration::from_millis;
    /// flow_of(1..4).on_each_suspending(|_| delay(ms(10)).suspend).count().suspend;
    /// assert_eq!(suspend_runtime::virtual_time(), ms(30));
    /// # }));
    /// ```
    fn on_each_suspending(
        self,
        look: Suspending<impl FnMut(&Self::Item)>,
    ) -> impl Flow<Item = Self::Item> {
        Staged(self, OnEach(look))
    }

    /// Lets `body` emit any number of values for each one.
    ///
    /// ```
    /// # use {suspend_flow::prelude::*, suspend_runtime::prelude::*};
    /// # #[suspend(blocking)] fn main() {
    /// let pairs = flow_of([1, 2]).transform(|n, out| {
    ///     out.emit(n).suspend;
    ///     out.emit(-n).suspend;
    /// });
    /// assert_eq!(pairs.into_vec().suspend, [1, -1, 2, -2]);
    /// # }
    /// ```
    fn transform<U>(
        self,
        body: Suspending<impl FnMut(Self::Item, &mut Emitter<'_, U>)>,
    ) -> impl Flow<Item = U> {
        Staged(self, Transform(body, PhantomData))
    }

    /// Makes a flow of each value, and emits all of one before it takes the next value.
    ///
    /// ```
    /// # use {suspend_flow::prelude::*, suspend_runtime::prelude::*};
    /// # #[suspend(blocking)] fn main() {
    /// assert_eq!(flow_of(1..3).flat_map_concat(|n| flow_of([n, n])).into_vec().suspend, [1, 1, 2, 2]);
    /// # }
    /// ```
    fn flat_map_concat<F: Flow>(
        self,
        inner: impl FnMut(Self::Item) -> F,
    ) -> impl Flow<Item = F::Item> {
        Staged(self.map(inner), Flatten)
    }

    /// Emits `initial`, and then what `step` makes of the last result and each value.
    ///
    /// ```
    /// # use {suspend_flow::prelude::*, suspend_runtime::prelude::*};
    /// # #[suspend(blocking)] fn main() {
    /// assert_eq!(flow_of(1..4).scan(0, |sum, n| sum + n).into_vec().suspend, [0, 1, 3, 6]);
    /// # }
    /// ```
    fn scan<A: Clone>(
        self,
        initial: A,
        mut step: impl FnMut(A, Self::Item) -> A,
    ) -> impl Flow<Item = A> {
        let step = Plain(move |(total, value)| step(total, value));
        Scan {
            above: self,
            initial,
            step,
        }
    }

    /// As [`scan`](Self::scan).
    ///
    /// ```
    /// # use {suspend_flow::prelude::*, suspend_runtime::prelude::*};
    /// # #[suspend(blocking)] fn main() {
    /// let sums = flow_of(1..4).scan_suspending(0, |sum, n| GlobalScope.spawn(move || sum + n).wait().suspend);
    /// assert_eq!(sums.into_vec().suspend, [0, 1, 3, 6]);
    /// # }
    /// ```
    fn scan_suspending<A: Clone>(
        self,
        initial: A,
        step: Suspending<impl FnMut(A, Self::Item) -> A>,
    ) -> impl Flow<Item = A> {
        Scan {
            above: self,
            initial,
            step: taking_a_pair(step),
        }
    }

    /// Leaves out the first `count` values.
    ///
    /// ```
    /// # use {suspend_flow::prelude::*, suspend_runtime::prelude::*};
    /// # #[suspend(blocking)] fn main() {
    /// assert_eq!(flow_of(1..5).drop(2).into_vec().suspend, [3, 4]);
    /// # }
    /// ```
    fn drop(self, count: usize) -> impl Flow<Item = Self::Item> {
        Staged(self, Skip { count, left: count })
    }

    /// Emits the first `count` values. The producer is then ended inside its `emit`, so its cleanup runs
    /// at once. With a count of zero it does not start.
    ///
    /// ```
    /// # use {suspend_flow::prelude::*, suspend_runtime::prelude::*};
    /// # #[suspend(blocking)] fn main() {
    /// assert_eq!(flow_of(1..).take(2).into_vec().suspend, [1, 2]);
    /// # }
    /// ```
    fn take(self, count: usize) -> impl Flow<Item = Self::Item> {
        Take(self, count)
    }

    /// Emits values for as long as `wanted` is true, and then ends as [`take`](Self::take) does.
    ///
    /// ```
    /// # use {suspend_flow::prelude::*, suspend_runtime::prelude::*};
    /// # #[suspend(blocking)] fn main() {
    /// assert_eq!(flow_of(1..).take_while(|&n| n < 3).into_vec().suspend, [1, 2]);
    /// # }
    /// ```
    fn take_while(self, wanted: impl FnMut(&Self::Item) -> bool) -> impl Flow<Item = Self::Item> {
        TakeWhile(self, While(Plain(wanted)))
    }

    /// As [`take_while`](Self::take_while).
    ///
    /// ```
    /// # use {suspend_flow::prelude::*, suspend_runtime::prelude::*};
    /// # #[suspend(blocking)] fn main() {
    /// let small = flow_of(1..).take_while_suspending(|&n| is_active().suspend && n < 3);
    /// assert_eq!(small.into_vec().suspend, [1, 2]);
    /// # }
    /// ```
    fn take_while_suspending(
        self,
        wanted: Suspending<impl FnMut(&Self::Item) -> bool>,
    ) -> impl Flow<Item = Self::Item> {
        TakeWhile(self, While(wanted))
    }

    /// Leaves out each value that equals the one before it.
    ///
    /// ```
    /// # use {suspend_flow::prelude::*, suspend_runtime::prelude::*};
    /// # #[suspend(blocking)] fn main() {
    /// assert_eq!(flow_of([1, 1, 2, 1]).distinct_until_changed().into_vec().suspend, [1, 2, 1]);
    /// # }
    /// ```
    fn distinct_until_changed(self) -> impl Flow<Item = Self::Item>
    where
        Self::Item: Clone + PartialEq,
    {
        Staged(self, Distinct(None))
    }

    /// Emits the values in groups of `size`. The last may be smaller.
    ///
    /// # Panics
    ///
    /// If `size` is zero.
    ///
    /// ```
    /// # use {suspend_flow::prelude::*, suspend_runtime::prelude::*};
    /// # #[suspend(blocking)] fn main() {
    /// assert_eq!(flow_of(1..4).chunked(2).into_vec().suspend, [vec![1, 2], vec![3]]);
    /// # }
    /// ```
    #[track_caller]
    fn chunked(self, size: usize) -> impl Flow<Item = Vec<Self::Item>> {
        assert!(size > 0, "a chunk needs room for at least one value");
        Chunked(self, size)
    }
}

impl<F: Flow> TransformOps for F {}

pub(super) fn taking_a_pair<A, T>(
    mut step: Suspending<impl FnMut(A, T) -> A>,
) -> Suspending<impl FnMut((A, T)) -> A> {
    suspending!(move |(total, value): (A, T)| (step)(total, value).suspend)
}
