//! Running a flow to its end, or to the value that is wanted.

use std::ops::ControlFlow;

use suspend_runtime::{Suspending, suspend};

use super::call::{Each, Invoke, Plain};
use super::concurrent::run_for_latest;
use super::early_end::{StoppingCollector, collect_until};
use super::stages::FAILED_STEP;
use super::transform::taking_a_pair;
use super::{Collector, Flow};

/// The methods that run a flow in the calling coroutine.
///
/// ```
/// # use {suspend_flow::prelude::*, suspend_runtime::prelude::*};
/// # #[suspend(blocking)] fn main() {
/// assert_eq!(flow_of(1..=4).fold(1, |product, n| product * n).suspend, 24);
/// # }
/// ```
pub trait CollectOps: Flow + Sized {
    /// Runs the flow, and gives each value to `each`.
    ///
    /// ```
    /// # use {suspend_flow::prelude::*, suspend_runtime::prelude::*};
    /// # #[suspend(blocking)] fn main() {
    /// let mut sum = 0;
    /// flow_of(1..4).collect(|n| sum += n).suspend;
    /// assert_eq!(sum, 6);
    /// # }
    /// ```
    #[suspend]
    fn collect(mut self, each: impl FnMut(Self::Item)) {
        self.collect_into(Each(Plain(each))).suspend;
    }

    /// As [`collect`](Self::collect), with a closure that may suspend. The flow waits for it.
    ///
    /// ```
    /// # use {std::time::Duration, suspend_flow::prelude::*, suspend_runtime::prelude::*};
    /// # run_test(suspending!(|| {
    /// # let ms = Duration::from_millis;
    /// flow_of([10, 20]).collect_suspending(|n| delay(ms(n)).suspend).suspend;
    /// assert_eq!(suspend_runtime::virtual_time(), ms(30));
    /// # }));
    /// ```
    #[suspend]
    fn collect_suspending(mut self, each: Suspending<impl FnMut(Self::Item)>) {
        self.collect_into(Each(each)).suspend;
    }

    /// As [`collect_suspending`](Self::collect_suspending), but a new value cancels the call for the one
    /// before it, and waits for its cleanup.
    ///
    /// ```
    /// # use {std::time::Duration, suspend_flow::prelude::*, suspend_runtime::prelude::*};
    /// # run_test(suspending!(|| {
    /// # let ms = Duration::from_millis;
    /// let mut finished = Vec::new();
    /// let work = |n| {
    ///     delay(ms(10)).suspend;
    ///     finished.push(n);
    /// };
    /// flow_of(1..4).collect_latest(work).suspend;
    /// assert_eq!(finished, [3]);
    /// # }));
    /// ```
    #[suspend]
    fn collect_latest(mut self, mut each: Suspending<impl FnMut(Self::Item)>) {
        run_for_latest(&mut self, &mut each).suspend;
    }

    /// All the values.
    ///
    /// ```
    /// # use {suspend_flow::prelude::*, suspend_runtime::prelude::*};
    /// # #[suspend(blocking)] fn main() {
    /// assert_eq!(flow_of(1..4).into_vec().suspend, [1, 2, 3]);
    /// # }
    /// ```
    #[suspend]
    fn into_vec(self) -> Vec<Self::Item> {
        let mut values = Vec::new();
        CollectOps::collect(self, |value| values.push(value)).suspend;
        values
    }

    /// All the values of a flow of `Result`s, or the first error, which ends the flow.
    ///
    /// ```
    /// # use {suspend_flow::prelude::*, suspend_runtime::prelude::*};
    /// # #[suspend(blocking)] fn main() {
    /// assert!(flow_of(["1", "two"]).map(str::parse::<u8>).try_into_vec().suspend.is_err());
    /// # }
    /// ```
    #[suspend]
    fn try_into_vec<T, E>(mut self) -> Result<Vec<T>, E>
    where
        Self: Flow<Item = Result<T, E>>,
    {
        let mut gathered = Gathered(Ok(Vec::new()));
        collect_until(&mut self, &mut gathered).suspend;
        gathered.0
    }

    /// The first value. The producer is then ended inside its `emit`, so its cleanup runs at once.
    ///
    /// ```
    /// # use {suspend_flow::prelude::*, suspend_runtime::prelude::*};
    /// # #[suspend(blocking)] fn main() {
    /// assert_eq!(flow_of(1..).filter(|n| n % 7 == 0).first().suspend, Some(7));
    /// # }
    /// ```
    #[suspend]
    fn first(mut self) -> Option<Self::Item> {
        let mut first = First(None);
        collect_until(&mut self, &mut first).suspend;
        first.0
    }

    /// The last value.
    ///
    /// ```
    /// # use {suspend_flow::prelude::*, suspend_runtime::prelude::*};
    /// # #[suspend(blocking)] fn main() {
    /// assert_eq!(flow_of(1..4).last().suspend, Some(3));
    /// # }
    /// ```
    #[suspend]
    fn last(self) -> Option<Self::Item> {
        CollectOps::fold(self, None, |_, value| Some(value)).suspend
    }

    /// The number of values.
    ///
    /// ```
    /// # use {suspend_flow::prelude::*, suspend_runtime::prelude::*};
    /// # #[suspend(blocking)] fn main() {
    /// assert_eq!(flow_of(1..4).count().suspend, 3);
    /// # }
    /// ```
    #[suspend]
    fn count(self) -> usize {
        CollectOps::fold(self, 0, |count, _| count + 1).suspend
    }

    /// What `step` makes of `initial` and each value in turn.
    ///
    /// ```
    /// # use {suspend_flow::prelude::*, suspend_runtime::prelude::*};
    /// # #[suspend(blocking)] fn main() {
    /// assert_eq!(flow_of(1..4).fold(0, |sum, n| sum + n).suspend, 6);
    /// # }
    /// ```
    #[suspend]
    fn fold<A>(self, initial: A, step: impl FnMut(A, Self::Item) -> A) -> A {
        fold_with(self, initial, plain_pair(step)).suspend
    }

    /// As [`fold`](Self::fold), with a closure that may suspend.
    ///
    /// ```
    /// # use {suspend_flow::prelude::*, suspend_runtime::prelude::*};
    /// # #[suspend(blocking)] fn main() {
    /// let add = |sum, n| GlobalScope.spawn(move || sum + n).wait().suspend;
    /// assert_eq!(flow_of(1_u8..4).fold_suspending(0_u8, add).suspend, 6);
    /// # }
    /// ```
    #[suspend]
    fn fold_suspending<A>(self, initial: A, step: Suspending<impl FnMut(A, Self::Item) -> A>) -> A {
        fold_with(self, initial, taking_a_pair(step)).suspend
    }
}

impl<F: Flow> CollectOps for F {}

struct First<T>(Option<T>);

impl<T> StoppingCollector<T> for &mut First<T> {
    #[suspend]
    fn take_one(&mut self, value: T) -> ControlFlow<()> {
        self.0 = Some(value);
        ControlFlow::Break(())
    }
}

struct Gathered<T, E>(Result<Vec<T>, E>);

impl<T, E> StoppingCollector<Result<T, E>> for &mut Gathered<T, E> {
    #[suspend]
    fn take_one(&mut self, result: Result<T, E>) -> ControlFlow<()> {
        match (&mut self.0, result) {
            (Ok(values), Ok(value)) => {
                values.push(value);
                return ControlFlow::Continue(());
            }
            (Ok(_), Err(error)) => self.0 = Err(error),
            (Err(_), _) => {}
        }
        ControlFlow::Break(())
    }
}

struct Folding<A, S> {
    /// `None` during a step.
    total: Option<A>,
    step: S,
}

impl<T, A, S: Invoke<(A, T), A>> Collector<T> for Folding<A, S> {
    #[suspend]
    #[inline]
    fn emit(&mut self, value: T) {
        let before = self.total.take().expect(FAILED_STEP);
        let after = self.step.invoke((before, value)).suspend;
        self.total = Some(after);
    }
}

fn plain_pair<A, T>(mut step: impl FnMut(A, T) -> A) -> impl Invoke<(A, T), A> {
    Plain(move |(total, value)| step(total, value))
}

#[suspend]
fn fold_with<F: Flow, A>(mut flow: F, initial: A, step: impl Invoke<(A, F::Item), A>) -> A {
    let mut folding = Folding {
        total: Some(initial),
        step,
    };
    flow.collect_into(&mut folding).suspend;
    folding.total.take().expect(FAILED_STEP)
}
