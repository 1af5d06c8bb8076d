//! Jobs that are completed by hand.

use std::fmt;
use std::ops::Deref;
use std::panic::Location;
use std::sync::{Arc, OnceLock};

use super::Job;
use super::deferred::{failure_for_waiter, wait_for};
use super::spawn::Plan;
use crate::flag;
use crate::task::Placement;
use crate::{Cont, CoroutineContext, Failure, Outcome};

/// A [`Job`] without a coroutine. It stays active until it is completed or cancelled, and then waits
/// for its children.
///
/// ```
/// # use suspend_runtime::prelude::*;
/// # #[suspend(blocking)] fn main() {
/// let gate = CompletableJob::new();
/// coroutine_scope(|scope| {
///     scope.launch(|| gate.join().suspend);
///     assert!(gate.complete());
/// })
/// .suspend;
/// # }
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct CompletableJob(Job);

impl CompletableJob {
    #[track_caller]
    fn create(parent: Option<&Job>, flags: u32) -> Self {
        let plan = Plan {
            context: CoroutineContext::EMPTY.into(),
            parent,
            placement: &Placement::NOWHERE,
            flags: flags | flag::MANUAL,
            site: Location::caller(),
        };
        Self(plan.create_bodiless())
    }

    /// A job without a parent. A child's panic cancels it and the other children.
    ///
    /// ```
    /// # use suspend_runtime::prelude::*;
    /// assert!(CompletableJob::new().is_active());
    /// ```
    #[track_caller]
    pub fn new() -> Self {
        Self::create(None, 0)
    }

    /// A job without a parent, whose children fail independently.
    ///
    /// ```
    /// # use suspend_runtime::prelude::*;
    /// let sessions = CoroutineScope::new(CompletableJob::supervisor());
    /// # assert!(sessions.job().is_active());
    /// ```
    #[track_caller]
    pub fn supervisor() -> Self {
        Self::create(None, flag::SUPERVISOR)
    }

    /// As [`new`](Self::new), but `parent` cancels it and waits for it.
    ///
    /// ```
    /// # use suspend_runtime::prelude::*;
    /// let parent = CompletableJob::new();
    /// let children = [CompletableJob::child_of(&parent), CompletableJob::supervisor_of(&parent)];
    /// parent.cancel();
    /// assert!(children.iter().all(|child| child.is_cancelled()));
    /// ```
    #[track_caller]
    pub fn child_of(parent: &Job) -> Self {
        Self::create(Some(parent), 0)
    }

    /// As [`supervisor`](Self::supervisor), but `parent` cancels it and waits for it.
    ///
    /// ```
    /// # use suspend_runtime::prelude::*;
    /// let parent = CompletableJob::new();
    /// let supervisor = CompletableJob::supervisor_of(&parent);
    /// CompletableJob::child_of(&supervisor).fail(Failure::new("contained"));
    /// assert!(parent.is_active() && supervisor.is_active());
    /// ```
    #[track_caller]
    pub fn supervisor_of(parent: &Job) -> Self {
        Self::create(Some(parent), flag::SUPERVISOR)
    }

    /// Lets the job complete as soon as its children have. Returns false if it was completed or
    /// cancelled before.
    ///
    /// ```
    /// # use suspend_runtime::prelude::*;
    /// let job = CompletableJob::new();
    /// assert!(job.complete() && job.is_completed() && !job.complete());
    /// ```
    pub fn complete(&self) -> bool {
        self.0.end_manually() && !self.is_cancelled()
    }

    /// Ends the job as a coroutine with this failure would. Returns false if it was completed or
    /// cancelled before.
    ///
    /// ```
    /// # use suspend_runtime::prelude::*;
    /// let job = CompletableJob::new();
    /// assert!(job.fail(Failure::new("no such device")));
    /// assert!(job.is_completed() && job.failure().unwrap().is_panic());
    /// ```
    pub fn fail(&self, failure: Failure) -> bool {
        if self.has(flag::BODY_ENDED | flag::CANCELLED) {
            return false;
        }
        if failure.is_panic() {
            self.0.fail(failure.clone());
        } else {
            self.cancel_with(failure.clone());
        }
        self.failure().is_some_and(|first| first.is(&failure))
    }
}

impl Default for CompletableJob {
    #[track_caller]
    fn default() -> Self {
        Self::new()
    }
}

impl Deref for CompletableJob {
    type Target = Job;

    fn deref(&self) -> &Job {
        &self.0
    }
}

impl From<CompletableJob> for CoroutineContext {
    fn from(job: CompletableJob) -> Self {
        job.0.into()
    }
}

impl From<&CompletableJob> for CoroutineContext {
    fn from(job: &CompletableJob) -> Self {
        (&job.0).into()
    }
}

suspend_core::__element_plus!(CompletableJob);

/// A value that is set once, from any thread, and that any number of coroutines wait for. Clones
/// share it.
///
/// ```
/// # use suspend_runtime::prelude::*;
/// # #[suspend(blocking)] fn main() {
/// let port = CompletableDeferred::new();
/// let setter = port.clone();
/// std::thread::spawn(move || setter.complete(8080));
/// assert_eq!(*port.wait().suspend, 8080);
/// assert_eq!(port.get(), Some(&8080));
/// # }
/// ```
pub struct CompletableDeferred<T> {
    job: CompletableJob,
    value: Arc<OnceLock<T>>,
}

impl<T> CompletableDeferred<T> {
    /// One without a value or a parent.
    ///
    /// ```
    /// # use suspend_runtime::prelude::*;
    /// assert!(CompletableDeferred::<u8>::new().is_active());
    /// ```
    #[track_caller]
    pub fn new() -> Self {
        Self {
            job: CompletableJob::new(),
            value: Arc::default(),
        }
    }

    /// Sets the value. Returns false if it was completed or cancelled before.
    ///
    /// ```
    /// # use suspend_runtime::prelude::*;
    /// let answer = CompletableDeferred::new();
    /// assert!(answer.complete(42) && !answer.complete(43));
    /// ```
    pub fn complete(&self, value: T) -> bool {
        self.job.is_active() && self.value.set(value).is_ok() && self.job.complete()
    }

    /// Fails the waiters. Returns false if it was completed or cancelled before.
    ///
    /// ```
    /// # use suspend_runtime::prelude::*;
    /// let answer = CompletableDeferred::new();
    /// assert!(answer.fail(Failure::new("no answer")) && !answer.complete(42));
    /// ```
    pub fn fail(&self, failure: Failure) -> bool {
        self.job.fail(failure)
    }

    /// The value, if it has completed normally.
    ///
    /// ```
    /// # use suspend_runtime::prelude::*;
    /// let answer = CompletableDeferred::new();
    /// assert_eq!(answer.get(), None);
    /// answer.complete(42);
    /// assert_eq!(answer.get(), Some(&42));
    /// ```
    pub fn get(&self) -> Option<&T> {
        self.value
            .get()
            .filter(|_| self.is_completed() && !self.is_cancelled())
    }

    /// Suspends until there is a value. It fails as [`Deferred::wait`](crate::Deferred::wait) does.
    ///
    /// ```
    /// # use suspend_runtime::prelude::*;
    /// # #[suspend(blocking)] fn main() {
    /// let answer = CompletableDeferred::new();
    /// answer.complete(42);
    /// assert_eq!(answer.wait().suspend, &42);
    /// # }
    /// ```
    #[suspend_macro::suspends_by_hand]
    #[track_caller]
    pub fn wait<'c, 's>(&'s self, cont: Cont<'c, (&'s (),)>) -> Outcome<'c, &'s T> {
        wait_for(&*self.job, cont, move |this, job| match job.failure() {
            Some(failure) => Err(failure_for_waiter(this, failure)),
            None => Ok(self
                .value
                .get()
                .expect("the value is set before the job completes")),
        })
    }
}

impl<T> Default for CompletableDeferred<T> {
    #[track_caller]
    fn default() -> Self {
        Self::new()
    }
}

impl<T> Clone for CompletableDeferred<T> {
    fn clone(&self) -> Self {
        Self {
            job: self.job.clone(),
            value: self.value.clone(),
        }
    }
}

impl<T> Deref for CompletableDeferred<T> {
    type Target = Job;

    fn deref(&self) -> &Job {
        &self.job
    }
}

impl<T> fmt::Debug for CompletableDeferred<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "CompletableDeferred({})", self.state_name())
    }
}
