//! The operators that join two flows.

use suspend_runtime::{Suspending, coroutine_scope, suspend, suspending, yield_now};

use super::call::Each;
use super::concurrent::{run_and_close, send_part};
use super::{Collector, Flow, TransformOps, channel_flow, flow};
use crate::{Capacity, Receiver, Sender, channel};

/// The operators that join two flows. The two flows run side by side, and a panic in one cancels the other.
///
/// ```
/// # use {suspend_flow::prelude::*, suspend_runtime::prelude::*};
/// # #[suspend(blocking)] fn main() {
/// let names = flow_of(1..).zip(flow_of(["a", "b"]), |n, letter| format!("{n}{letter}"));
/// assert_eq!(names.into_vec().suspend, ["1a", "2b"]);
/// # }
/// ```
pub trait CombineOps: Flow + Sized {
    /// Emits the values of both flows as they come. For more flows, use `flat_map_merge`.
    ///
    /// ```
    /// # use {suspend_flow::prelude::*, suspend_runtime::prelude::*};
    /// # #[suspend(blocking)] fn main() {
    /// assert_eq!(flow_of(1..3).merge(flow_of(5..8)).count().suspend, 5);
    /// # }
    /// ```
    fn merge(self, other: impl Flow<Item = Self::Item>) -> impl Flow<Item = Self::Item> {
        let (mut left, mut right) = (self, other);
        channel_flow(
            Capacity::DEFAULT,
            suspending!(move |sender| send_both(&mut left, &mut right, sender).suspend),
        )
    }

    /// Emits what `pair` makes of the first values of both flows, then of the second, and so on. When
    /// one flow ends, the other is ended.
    ///
    /// ```
    /// # use {suspend_flow::prelude::*, suspend_runtime::prelude::*};
    /// # #[suspend(blocking)] fn main() {
    /// assert_eq!(flow_of(1..).zip(flow_of([10, 20]), |a, b| a + b).into_vec().suspend, [11, 22]);
    /// # }
    /// ```
    fn zip<F: Flow, U>(
        self,
        other: F,
        mut pair: impl FnMut(Self::Item, F::Item) -> U,
    ) -> impl Flow<Item = U> {
        let (mut left, mut right) = (self, other);
        flow(suspending!(move |out| zip(
            &mut left, &mut right, &mut pair, out
        )
        .suspend))
    }

    /// Emits what `pair` makes of the latest values of both flows, whenever either has a new one. It
    /// starts when both have emitted, and ends when both have ended.
    ///
    /// ```
    /// # use {std::time::Duration, suspend_flow::prelude::*, suspend_runtime::prelude::*};
    /// # run_test(suspending!(|| {
    /// # let ms = Duration::from_millis;
    /// let widths = flow_of([1, 2]).on_each_suspending(|_| delay(ms(10)).suspend);
    /// assert_eq!(widths.combine(flow_of([7]), |w, h| w * h).into_vec().suspend, [7, 14]);
    /// # }));
    /// ```
    fn combine<F: Flow, U>(
        self,
        other: F,
        mut pair: impl FnMut(&Self::Item, &F::Item) -> U,
    ) -> impl Flow<Item = U> {
        let (mut left, mut right) = (self, other);
        flow(suspending!(move |out| combine(
            &mut left, &mut right, &mut pair, out
        )
        .suspend))
    }
}

impl<F: Flow> CombineOps for F {}

#[suspend]
fn send_both<T>(
    left: &mut impl Flow<Item = T>,
    right: &mut impl Flow<Item = T>,
    sender: &Sender<T>,
) {
    coroutine_scope(move |scope| {
        scope
            .local()
            .launch(move || send_part(left, sender).suspend);
        scope
            .local()
            .launch(move || send_part(right, sender).suspend);
    })
    .suspend;
}

/// A value from one of two flows.
enum Side<A, B> {
    Left(A),
    Right(B),
}

#[suspend]
fn zip<A: Flow, B: Flow, U>(
    left: &mut A,
    right: &mut B,
    pair: &mut impl FnMut(A::Item, B::Item) -> U,
    collector: &mut impl Collector<U>,
) {
    let (sender, receiver) = channel(1);
    let ((next_left, left_turn), (next_right, right_turn)) = (channel(1), channel(1));
    let (sender, receiver, left_turn, right_turn) = (&sender, &receiver, &left_turn, &right_turn);
    coroutine_scope(move |scope| {
        scope
            .local()
            .launch(move || send_in_step(left, Side::Left, sender, left_turn).suspend);
        scope
            .local()
            .launch(move || send_in_step(right, Side::Right, sender, right_turn).suspend);
        // Dropping these ends the children's waits for their turns, even in a cleanup.
        let (next_left, next_right) = (next_left, next_right);
        let (to_left, to_right) = (&next_left, &next_right);
        let pair_all = move || {
            let (mut a, mut b) = (None, None);
            while let Some(side) = receiver.recv().suspend {
                match side {
                    Side::Left(value) => a = Some(value),
                    Side::Right(value) => b = Some(value),
                }
                if a.is_some() && b.is_some() {
                    // The right flow makes its next value meanwhile, and the left one afterwards.
                    let paired = a.take().zip(b.take()).map(|(a, b)| (*pair)(a, b));
                    _ = to_right.try_send(());
                    collector
                        .emit(paired.expect("both were just checked"))
                        .suspend;
                    _ = to_left.try_send(());
                }
            }
        };
        receiver
            .stopping_senders_on_failure(scope.job(), pair_all)
            .suspend;
        receiver.stop_senders(scope.job());
    })
    .suspend;
}

/// Sends each value of `flow`, and waits for its `turn` to make the next. The flow's end closes the channel.
#[suspend]
fn send_in_step<F: Flow, S>(
    flow: &mut F,
    side: fn(F::Item) -> S,
    sender: &Sender<S>,
    turn: &Receiver<()>,
) {
    let send = move |value: F::Item| {
        _ = sender.send(side(value)).suspend;
        turn.recv().suspend;
    };
    run_and_close(sender, move || collect_with(flow, send).suspend).suspend
}

#[suspend]
fn collect_with<F: Flow>(flow: &mut F, each: Suspending<impl FnMut(F::Item)>) {
    flow.collect_into(Each(each)).suspend;
}

#[suspend]
fn combine<A: Flow, B: Flow, U>(
    left: &mut A,
    right: &mut B,
    pair: &mut impl FnMut(&A::Item, &B::Item) -> U,
    collector: &mut impl Collector<U>,
) {
    let (mut a, mut b) = (None, None);
    let update = move |side: Side<A::Item, B::Item>| {
        match side {
            Side::Left(value) => a = Some(value),
            Side::Right(value) => b = Some(value),
        }
        let paired = a.as_ref().zip(b.as_ref()).map(|(a, b)| (*pair)(a, b));
        if let Some(paired) = paired {
            collector.emit(paired).suspend;
        }
    };
    collect_with(&mut both_sides(left, right), update).suspend;
}

/// Without a buffer, the two flows take turns, and neither gets far ahead of a slow collector.
fn both_sides<A: Flow, B: Flow>(left: A, right: B) -> impl Flow<Item = Side<A::Item, B::Item>> {
    let (mut left, mut right) = (
        yielding(left.map(Side::Left)),
        yielding(right.map(Side::Right)),
    );
    channel_flow(
        0,
        suspending!(move |sender| send_both(&mut left, &mut right, sender).suspend),
    )
}

/// Lets the collector see each value before the flow goes on.
fn yielding<F: Flow>(flow: F) -> impl Flow<Item = F::Item> {
    flow.transform(suspending!(|value: F::Item, out| {
        out.emit(value).suspend;
        yield_now().suspend;
    }))
}
