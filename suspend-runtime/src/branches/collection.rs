//! A branch for each item of a collection.

use slab::Slab;
use suspend_core::raw::is_send;

use super::driver::{BranchStart, Branches, Ending, Owner};
use crate::flag;
use crate::job::spawn::Started;
use crate::scope::borrowing::{BranchLifetime, run_branches};
use crate::{Block, Cont, Deferred, Failure, Job, Outcome, Suspending, suspend, suspending};

struct Collection<'c, I, T> {
    blocks: Option<I>,
    lifetime: BranchLifetime<'c>,
    limit: usize,
    started: usize,
    /// Each with the position of its item.
    running: Slab<(usize, Deferred<T>)>,
    /// In the order in which they have finished, each with the position of its item.
    values: Vec<(usize, T)>,
    decides: fn(&T) -> bool,
}

impl<I, T> Collection<'_, I, T> {
    /// Returns whether the value decides.
    #[inline(always)]
    fn keep(&mut self, position: usize, value: T) -> bool {
        let decides = (self.decides)(&value);
        self.values.push((position, value));
        decides
    }
}

impl<'c, I: Iterator<Item: Block<T> + 'c>, T: 'c> Branches for Collection<'c, I, T> {
    type Output = Vec<(usize, T)>;

    fn may_start(&self) -> bool {
        self.blocks.is_some() && self.running.len() < self.limit
    }

    fn start_next(&mut self, owner: &Owner<'_>) -> Option<(u32, BranchStart)> {
        let Some(block) = self.blocks.as_mut()?.next() else {
            self.blocks = None;
            return None;
        };
        let number = self
            .running
            .vacant_key()
            .try_into()
            .expect("too many branches at once");
        let position = self.started;
        self.started += 1;
        let start = match self.lifetime.branch(owner, number, block) {
            Started::Finished(result) => {
                BranchStart::Collected(result.map(|it| self.keep(position, it)))
            }
            Started::AsJob(job, after) => {
                self.running.insert((position, job));
                BranchStart::AsJob(after)
            }
        };
        Some((number, start))
    }

    fn job(&self, number: u32) -> Option<&Job> {
        Some(&self.running.get(number as usize)?.1)
    }

    fn for_each_job(&self, visit: &mut dyn FnMut(&Job)) {
        self.running.iter().for_each(|(_, (_, job))| visit(job));
    }

    fn collect(&mut self, number: u32) -> Result<bool, Failure> {
        let (position, job) = self.running.remove(number as usize);
        Ok(self.keep(position, job.into_finished_work()?))
    }

    fn finish(&mut self, ending: Ending) -> Option<Self::Output> {
        // At the limit the iterator has not been asked for its next item, so only its hint can show that it is
        // empty.
        let is_exhausted = (self.blocks.as_ref()).is_none_or(|it| it.size_hint().1 == Some(0));
        let is_whole = is_exhausted && self.values.len() == self.started;
        (ending.decisive.is_some() || is_whole).then(|| std::mem::take(&mut self.values))
    }

    fn is_send(&self) -> bool {
        let has_returned = || {
            self.running
                .iter()
                .any(|(_, (_, job))| job.has(flag::RETURNED))
        };
        (is_send::<I>() || self.blocks.is_none())
            && (is_send::<T>() || self.values.is_empty() && !has_returned())
    }
}

#[track_caller]
fn run_each<'c, T: 'c>(
    blocks: impl Iterator<Item: Block<T> + 'c> + 'c,
    limit: usize,
    decides: fn(&T) -> bool,
    cont: Cont<'c>,
) -> Outcome<'c, Vec<(usize, T)>> {
    assert!(limit > 0, "the limit must be at least one");
    // A `select_all` or an error may end it long before the last item.
    const MOST_RESERVED: usize = 1024;
    let count = blocks.size_hint().0.min(MOST_RESERVED);
    let (running, values) = (
        Slab::with_capacity(count.min(limit)),
        Vec::with_capacity(count),
    );
    run_branches(cont, |lifetime| Collection {
        blocks: Some(blocks),
        lifetime,
        limit,
        started: 0,
        running,
        values,
        decides,
    })
}

/// The values with the positions of their items, as they finish, until one `decides`.
#[suspend(crate = crate)]
fn run_for<A, T>(
    items: impl IntoIterator<Item = A>,
    limit: usize,
    operation: Suspending<impl Fn(A) -> T>,
    decides: fn(&T) -> bool,
) -> Vec<(usize, T)> {
    run_each(blocks_for(items, &operation), limit, decides).suspend
}

fn blocks_for<A, T>(
    items: impl IntoIterator<Item = A>,
    operation: &Suspending<impl Fn(A) -> T>,
) -> impl Iterator<Item: Block<T>> {
    items
        .into_iter()
        .map(move |item| suspending!(move || (operation)(item).suspend))
}

fn in_order<T>(mut values: Vec<(usize, T)>) -> impl Iterator<Item = T> {
    values.sort_by_key(|(position, _)| *position);
    values.into_iter().map(|(_, value)| value)
}

/// Calls `operation` for each item, at most `limit` at once, and returns the values in the order of the
/// items. The calls take turns on the caller's thread, as the branches of [`join!`](crate::join) do.
///
/// # Panics
///
/// If `limit` is zero. Pass `usize::MAX` for no limit.
///
/// ```
/// # use std::time::Duration;
/// # use suspend_runtime::{join_all, prelude::*, virtual_time};
/// # run_test(suspending!(|| {
/// let squares = join_all(1..=4, 2, |n: u32| {
///     delay(Duration::from_secs(1)).suspend;
///     n * n
/// })
/// .suspend;
/// assert_eq!((squares, virtual_time().as_secs()), (vec![1, 4, 9, 16], 2));
/// # }));
/// ```
#[suspend(crate = crate)]
pub fn join_all<A, T>(
    items: impl IntoIterator<Item = A>,
    limit: usize,
    operation: Suspending<impl Fn(A) -> T>,
) -> Vec<T> {
    in_order(run_for(items, limit, operation, |_| false).suspend).collect()
}

/// As [`join_all`], but the first `Err` cancels the other calls, and is returned when they have ended.
///
/// ```
/// # use suspend_runtime::{prelude::*, try_join_all};
/// # #[suspend(blocking)] fn main() {
/// let numbers = try_join_all(["1", "two"], 8, |text: &str| text.parse::<u8>()).suspend;
/// assert!(numbers.is_err());
/// # }
/// ```
#[suspend(crate = crate)]
pub fn try_join_all<A, T, E>(
    items: impl IntoIterator<Item = A>,
    limit: usize,
    operation: Suspending<impl Fn(A) -> Result<T, E>>,
) -> Result<Vec<T>, E> {
    let results = run_for(items, limit, operation, Result::is_err).suspend;
    let values = results
        .into_iter()
        .map(|(position, result)| Ok((position, result?)));
    Ok(in_order(values.collect::<Result<_, E>>()?).collect())
}

/// Calls `operation` for each item, at most `limit` at once, until one call has finished. The others are
/// cancelled and waited for, as the branches of [`select!`](crate::select) are.
///
/// It returns that value, and then those of any calls that finished although they were cancelled, each with
/// the position of its item. Without items, it returns none.
///
/// ```
/// # use std::time::Duration;
/// # use suspend_runtime::{prelude::*, select_all};
/// # run_test(suspending!(|| {
/// let fastest = select_all([("far", 9), ("near", 1)], usize::MAX, |(mirror, seconds)| {
///     delay(Duration::from_secs(seconds)).suspend;
///     mirror
/// })
/// .suspend;
/// assert_eq!(fastest, [(1, "near")]);
/// # }));
/// ```
#[suspend(crate = crate)]
pub fn select_all<A, T>(
    items: impl IntoIterator<Item = A>,
    limit: usize,
    operation: Suspending<impl Fn(A) -> T>,
) -> Vec<(usize, T)> {
    run_for(items, limit, operation, |_| true).suspend
}
