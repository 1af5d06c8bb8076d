//! Waiting for several `Deferred`s at once.

use std::panic::Location;
use std::sync::Arc;
use std::task::{Poll, Waker};

use suspend_core::raw::sync::Mutex;
use suspend_core::raw::{Current, report, wait};

use crate::flag;
use crate::job::budget::first_poll;
use crate::job::{cancellation, failure_for_waiter};
use crate::task::Running;
use crate::{Cont, Deferred, DisposableHandle, Failure, Job, Outcome};

/// Counts jobs as they complete, until all have or one settles the matter early.
struct Tally {
    completions: Arc<Mutex<Completions>>,
    handlers: Vec<DisposableHandle>,
}

struct Completions {
    remaining: usize,
    decisive: Option<usize>,
    waker: Option<Waker>,
}

impl Tally {
    fn new<T>(jobs: &[Deferred<T>], is_decisive: fn(&Job) -> bool) -> Self {
        let completions = Completions {
            remaining: jobs.len(),
            decisive: None,
            waker: None,
        };
        let completions = Arc::new(Mutex::new(completions));
        let count = move |completions: &Mutex<Completions>, index, is_decisive: bool| {
            let mut completions = completions.lock();
            completions.remaining -= 1;
            completions.decisive = completions.decisive.or(is_decisive.then_some(index));
            let over = completions.remaining == 0 || completions.decisive.is_some();
            let waker = completions.waker.take_if(|_| over);
            drop(completions);
            waker.into_iter().for_each(Waker::wake);
        };
        let watch = |(index, job): (usize, &Deferred<T>)| {
            let (completions, handle) = (completions.clone(), Job::clone(job));
            job.start();
            job.invoke_on_completion(move |_| count(&completions, index, is_decisive(&handle)))
        };
        let handlers = jobs.iter().enumerate().map(watch).collect();
        Self {
            completions,
            handlers,
        }
    }

    /// Ready with the index of the decisive job, or with none when all are complete.
    fn poll(&self, this: Current<'_>) -> Poll<Result<Option<usize>, Failure>> {
        let mut completions = self.completions.lock();
        if completions.remaining == 0 || completions.decisive.is_some() {
            return Poll::Ready(Ok(completions.decisive));
        }
        completions
            .waker
            .get_or_insert_with(|| Running::expect(this).direct_waker().clone());
        drop(completions);
        cancellation::check(this)?;
        Poll::Pending
    }
}

impl Drop for Tally {
    fn drop(&mut self) {
        self.handlers.drain(..).for_each(DisposableHandle::dispose);
    }
}

fn value_of<T>(this: Current<'_>, job: Deferred<T>) -> Result<T, Failure> {
    job.into_result()
        .map_err(|failure| failure_for_waiter(this, failure))
}

/// Suspends until all `jobs` are complete, and returns their values in order. As soon as one fails,
/// it fails as [`Deferred::wait`] does, without cancelling the others. It is cancellable.
///
/// ```
/// # use suspend_runtime::prelude::*;
/// # #[suspend(blocking)] fn main() {
/// let squares = coroutine_scope(|scope| {
///     wait_all((1..=3).map(|n| scope.spawn(move || n * n))).suspend
/// })
/// .suspend;
/// assert_eq!(squares, [1, 4, 9]);
/// # }
/// ```
#[suspend_macro::suspends_by_hand]
#[track_caller]
pub fn wait_all<'c, T: 'c>(
    jobs: impl IntoIterator<Item = Deferred<T>>,
    cont: Cont<'c>,
) -> Outcome<'c, Vec<T>> {
    Running::calling(&cont);
    let mut jobs: Vec<_> = jobs.into_iter().collect();
    let tally = Tally::new(&jobs, |job| !job.keeps_its_value());
    wait(cont, first_poll(), move |this| {
        tally.poll(this).map(|failed| {
            if let Some(index) = failed? {
                value_of(this, jobs.swap_remove(index))?;
            }
            jobs.drain(..).map(|job| value_of(this, job)).collect()
        })
    })
}

/// Suspends until one of `jobs` has a value or has panicked, cancels the others, and then behaves
/// as [`Deferred::wait`] on that one. A job that is cancelled drops out of the race, unless all are.
///
/// It is cancellable, and cancels all the jobs then. Their scope waits for the losers. If one of
/// those finishes with a value that has a size, the value is dropped and that is
/// [reported](crate::set_report_hook). [`select!`](crate::select) and [`select_all`](crate::select_all)
/// hand over every value.
///
/// # Panics
///
/// If there are no jobs.
///
/// ```
/// # use std::time::Duration;
/// # use suspend_runtime::prelude::*;
/// #[suspend]
/// fn ask(mirror: &str, seconds: u64) -> &str {
///     delay(Duration::from_secs(seconds)).suspend;
///     mirror
/// }
///
/// # run_test(suspending!(|| {
/// let first = coroutine_scope(|scope| {
///     let far = scope.spawn(|| ask("far", 9).suspend);
///     let near = scope.spawn(|| ask("near", 1).suspend);
///     race([far, near]).suspend
/// })
/// .suspend;
/// assert_eq!(first, "near");
/// # }));
/// ```
#[suspend_macro::suspends_by_hand]
#[track_caller]
pub fn race<'c, T: 'c>(
    jobs: impl IntoIterator<Item = Deferred<T>>,
    cont: Cont<'c>,
) -> Outcome<'c, T> {
    Running::calling(&cont);
    let mut jobs: Vec<_> = jobs.into_iter().collect();
    let site = Location::caller();
    assert!(!jobs.is_empty(), "a race needs at least one job");
    let tally = Tally::new(&jobs, |job| {
        job.keeps_its_value() || job.failure().is_some_and(|it| it.is_panic())
    });
    wait(cont, first_poll(), move |this| {
        tally.poll(this).map(|winner| {
            let lost = Failure::cancellation("the race is over");
            jobs.iter().for_each(|job| job.cancel_with(lost.clone()));
            let winner = winner.map(|index| jobs.swap_remove(index.unwrap_or(0)));
            if size_of::<T>() > 0 {
                jobs.iter().for_each(|job| report_a_value(job, site));
            }
            value_of(this, winner?)
        })
    })
}

fn report_a_value(loser: &Job, site: &'static Location<'static>) {
    let handle = loser.clone();
    loser.invoke_on_completion(move |_| {
        if handle.has(flag::RETURNED) {
            report(format_args!("the `race` at {site} has dropped the value of a job that finished too. `select_all` would return it"));
        }
    });
}
