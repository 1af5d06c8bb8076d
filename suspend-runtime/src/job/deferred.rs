//! A job with a value.

use std::borrow::Borrow;
use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;
use std::task::{Poll, ready};

use suspend_core::raw::{Current, wait};

use super::budget::first_poll;
use super::cancellation;
use super::{Job, Watch};
use crate::task::Running;
use crate::{Cont, Failure, Outcome};

/// The result of [`spawn`](crate::Launcher::spawn): a [`Job`], and the right to its value.
///
/// Dropping it does not cancel the job; the value is dropped when it comes.
///
/// ```
/// # use suspend_runtime::prelude::*;
/// # #[suspend(blocking)] fn main() {
/// let sum = coroutine_scope(|scope| {
///     let left = scope.spawn(|| 20);
///     let right = scope.spawn(|| 22);
///     left.wait().suspend + right.wait().suspend
/// })
/// .suspend;
/// assert_eq!(sum, 42);
/// # }
/// ```
pub struct Deferred<T> {
    pub(super) job: Job,
    pub(super) _value: PhantomData<T>,
}

impl<T> Deferred<T> {
    /// Suspends until the job is complete, and returns its value. It starts a lazy job, and is
    /// cancellable.
    ///
    /// The job's panic becomes the caller's. If the job was cancelled and the caller was not, the
    /// caller fails as with a panic; use [`try_wait`](Self::try_wait) where that is expected.
    ///
    /// ```
    /// # use suspend_runtime::prelude::*;
    /// # #[suspend(blocking)] fn main() {
    /// # coroutine_scope(|scope| {
    /// assert_eq!(scope.spawn(|| 42).wait().suspend, 42);
    /// # }).suspend;
    /// # }
    /// ```
    #[suspend_macro::suspends_by_hand]
    #[inline]
    #[track_caller]
    pub fn wait<'c>(self, cont: Cont<'c>) -> Outcome<'c, T>
    where
        Self: 'c,
    {
        wait_for(self, cont, |this, deferred| {
            deferred
                .into_result()
                .map_err(|failure| failure_for_waiter(this, failure))
        })
    }

    /// As [`wait`](Self::wait), but returns the job's panic or cancellation as a value.
    ///
    /// ```
    /// # use suspend_runtime::prelude::*;
    /// # #[suspend(blocking)] fn main() {
    /// coroutine_scope(|scope| {
    ///     let answer = scope.spawn(|| 42);
    ///     answer.cancel();
    ///     assert!(answer.try_wait().suspend.unwrap_err().is_cancellation());
    /// })
    /// .suspend;
    /// # }
    /// ```
    #[suspend_macro::suspends_by_hand]
    #[inline]
    #[track_caller]
    pub fn try_wait<'c>(self, cont: Cont<'c>) -> Outcome<'c, Result<T, Failure>>
    where
        Self: 'c,
    {
        wait_for(self, cont, |_, deferred| Ok(deferred.into_result()))
    }

    /// The value, if the job has completed normally. With [`join`](Job::join), it lets several
    /// coroutines share one result.
    ///
    /// ```
    /// # use suspend_runtime::prelude::*;
    /// # #[suspend(blocking)] fn main() {
    /// let answer = coroutine_scope(|scope| scope.spawn(|| 42)).suspend;
    /// assert_eq!(answer.get(), Some(&42));
    /// # }
    /// ```
    pub fn get(&self) -> Option<&T> {
        self.value()
    }

    /// The result of a complete job. A value that it does not keep is dropped.
    #[inline]
    pub(crate) fn into_result(self) -> Result<T, Failure> {
        let keeps_its_value = self.keeps_its_value();
        match self.into_parts() {
            (Some(value), _) if keeps_its_value => Ok(value),
            (_, failure) => Err(failure.expect("a job that ends without a value has a failure")),
        }
    }
}

impl<T> Deferred<T> {
    /// The value of a complete job that has finished its work, however it was cancelled meanwhile.
    #[inline]
    pub(crate) fn into_finished_work(self) -> Result<T, Failure> {
        let has_finished = self.has_finished_its_work();
        match self.into_parts() {
            (Some(value), failure)
                if has_finished && !failure.as_ref().is_some_and(Failure::is_panic) =>
            {
                Ok(value)
            }
            (_, failure) => Err(failure.expect("a job that ends without a value has a failure")),
        }
    }
}

impl Job {
    /// Whether a complete job has a value to give: it was not cancelled, or only by a timeout that came
    /// too late to stop any of its work.
    #[inline]
    pub(crate) fn keeps_its_value(&self) -> bool {
        self.failure()
            .is_none_or(|it| it.keeps_values() && self.has_finished_its_work())
    }
}

/// Waits for `job`, and passes it to `finish`. A cancellation of the caller wins over a value that
/// it had to wait for, unless it is a timeout, and never over a panic.
#[inline(always)]
#[track_caller]
pub(super) fn wait_for<'c, X, J: Borrow<Job> + 'c, R>(
    job: J,
    cont: Cont<'c, X>,
    finish: impl Fn(Current<'_>, J) -> Result<R, Failure> + 'c,
) -> Outcome<'c, R> {
    Running::calling(&cont);
    let was_complete = job.borrow().is_completed();
    let mut watch = Watch::new(job);
    wait(cont, first_poll(), move |this| {
        if !was_complete && let Err(cancellation) = cancellation::check_before_wait(this) {
            let job = watch.job();
            let has_panicked = || job.failure().is_some_and(|it| it.is_panic());
            if !(job.is_completed() && (cancellation.keeps_values() || has_panicked())) {
                return Poll::Ready(Err(cancellation));
            }
        }
        ready!(watch.poll(&Running::expect(this).direct_waker()));
        Poll::Ready(finish(this, watch.finish()))
    })
}

/// Somebody else's cancellation must not end the waiter silently.
#[cold]
pub(crate) fn failure_for_waiter(this: Current<'_>, failure: Failure) -> Failure {
    if failure.is_panic() {
        return failure;
    }
    cancellation::check(this).err().unwrap_or_else(|| {
        Failure::new(format!(
            "waited for a `Deferred` that was cancelled: {failure}"
        ))
    })
}

impl<T> Deref for Deferred<T> {
    type Target = Job;

    #[inline(always)]
    fn deref(&self) -> &Job {
        &self.job
    }
}

impl<T> Borrow<Job> for Deferred<T> {
    #[inline(always)]
    fn borrow(&self) -> &Job {
        &self.job
    }
}

impl<T> fmt::Debug for Deferred<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Deferred({})", self.state_name())
    }
}
