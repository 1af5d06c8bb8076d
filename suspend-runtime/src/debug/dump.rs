//! Snapshots of the job tree.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::panic::Location;
use std::sync::{LazyLock, Once};

use suspend_core::raw::sync::{Mutex, MutexGuard};
use suspend_core::raw::{Current, NotSendHolder};

use super::{Probe, Probed, StackFrame, install_probe};
use crate::flag;
use crate::task::{Route, Running};
use crate::{CoroutineId, CoroutineName, Job};

/// One job in a [`Dump`].
///
/// ```
/// # use suspend_runtime::{debug::*, prelude::*};
/// let dump = dump(&CompletableJob::new());
/// let report: &JobReport = &dump.jobs()[0];
/// assert_eq!((report.depth, report.state), (0, "active"));
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct JobReport {
    /// How many ancestors it has in the dump. Its parent is the last job before it with one less.
    pub depth: usize,
    /// Its [`CoroutineName`], which may be inherited.
    pub name: Option<CoroutineName>,
    /// `new`, `active`, `completing`, `cancelling`, `cancelled` or `completed`.
    pub state: &'static str,
    /// The call that made it.
    pub site: &'static Location<'static>,
    /// Its frames, innermost first, if it is waiting for something. `None` if it is running, has
    /// yielded, or has no body at the moment.
    pub stack: Option<Vec<StackFrame>>,
    /// Why it cannot leave its thread, if it is waiting on a pool whose coroutines otherwise can.
    pub held: Option<Held>,
}

/// What holds a coroutine to its thread.
///
/// ```
/// # use suspend_runtime::debug::*;
/// fn culprit(job: &JobReport) -> Option<&str> {
///     let Some(Held::By(frame)) = job.held else { return None };
///     Some(frame.function())
/// }
/// # use suspend_runtime::prelude::*;
/// # #[suspend]
/// # fn keeps_an_rc() {
/// #     let _shared = std::rc::Rc::new(1);
/// #     await_cancellation().suspend
/// # }
/// # let job = GlobalScope.with(Dispatcher::pool("pair", 2)).launch(suspending!(|| keeps_an_rc().suspend));
/// # while dump(&job).jobs()[0].stack.is_none() { std::thread::yield_now() }
/// # assert!(culprit(&dump(&job).jobs()[0]).unwrap().ends_with("keeps_an_rc"));
/// # job.cancel();
/// ```
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Held {
    /// This function holds a value that is not `Send`.
    By(StackFrame),
    /// Its own closure is not `Send`.
    ByItsClosure,
    /// It is local or undispatched, is a block of such a coroutine, or has launched a local child.
    Pinned,
}

impl Held {
    fn of(coroutine: Current<'_>) -> Option<Self> {
        let this = Running::of(coroutine).filter(|it| it.task().route == Route::Pool)?;
        Some(match this.check_movable().err()? {
            Some(NotSendHolder(frame)) => frame.map_or(Self::ByItsClosure, Self::By),
            None => Self::Pinned,
        })
    }
}

impl fmt::Display for Held {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::By(frame) => write!(f, "held to its thread by {}", frame.function()),
            Self::ByItsClosure => f.write_str("held to its thread by its closure"),
            Self::Pinned => f.write_str("pinned to its thread"),
        }
    }
}

/// Jobs with their states and logical stacks. `Display` prints them as an indented tree.
///
/// Each job is read at one moment, but not all at the same one. With the feature `serde` it is
/// `Serialize`, as a list of the fields of each [`JobReport`].
///
/// ```
/// # use suspend_runtime::{debug::*, prelude::*};
/// assert!(dump(&CompletableJob::new()).to_string().starts_with("job active, started at"));
/// ```
#[derive(Clone, Debug)]
pub struct Dump(Vec<JobReport>);

/// Takes a snapshot of `job` and its descendants. It needs no help from their threads, so it works
/// while those are stuck.
///
/// ```
/// # use suspend_runtime::{debug::dump, prelude::*};
/// # #[suspend(blocking)] fn main() {
/// coroutine_scope(|scope| {
///     let worker = scope.with(CoroutineName::new("worker"));
///     worker.launch(|| await_cancellation().suspend);
///     yield_now().suspend;
///     let dump = dump(scope.job());
///     assert_eq!(dump.jobs().len(), 2);
///     assert!(dump.to_string().contains("'worker' active, suspended"));
///     scope.job().cancel_children();
/// })
/// .suspend;
/// # }
/// ```
pub fn dump(job: &Job) -> Dump {
    Dump::of(vec![job.clone()])
}

/// Takes a snapshot of every tree with a coroutine that has run since [`track_coroutines`].
///
/// ```
/// # use suspend_runtime::{debug::*, prelude::*};
/// track_coroutines();
/// run_blocking(|| assert_eq!(dump_all().jobs().len(), 1));
/// ```
pub fn dump_all() -> Dump {
    let mut live: Vec<_> = tracked().jobs.values().cloned().collect();
    live.sort_by_key(|(order, _)| *order);
    let mut seen = HashSet::new();
    let mut roots = Vec::new();
    for (_, mut job) in live {
        while seen.insert(job.coroutine().id()) {
            match job.parent() {
                Some(parent) => job = parent,
                None => roots.push(job.clone()),
            }
        }
    }
    Dump::of(roots)
}

/// Keeps a list of the coroutines that are made from now on, for [`dump_all`]. Each resume then
/// takes a global lock.
///
/// ```
/// # use suspend_runtime::{debug::*, prelude::*};
/// track_coroutines();
/// run_blocking(|| eprintln!("{}", dump_all()));
/// ```
pub fn track_coroutines() {
    static INSTALLED: Once = Once::new();
    INSTALLED.call_once(|| install_probe(Tracker));
}

#[derive(Default)]
struct Tracked {
    jobs: HashMap<CoroutineId, (u64, Job)>,
    runs: u64,
}

fn tracked() -> MutexGuard<'static, Tracked> {
    static TRACKED: LazyLock<Mutex<Tracked>> = LazyLock::new(Mutex::default);
    TRACKED.lock()
}

struct Tracker;

impl Probe for Tracker {
    fn resumed(&self, coroutine: Probed<'_>) {
        if coroutine.0.state.has(flag::JOB) {
            let tracked = &mut *tracked();
            tracked.runs += 1;
            let entry = || (tracked.runs, Job::from_coroutine(coroutine.0.clone()));
            tracked.jobs.entry(coroutine.id()).or_insert_with(entry);
        }
    }

    fn ended(&self, coroutine: Probed<'_>) {
        let _job = tracked().jobs.remove(&coroutine.id());
    }
}

impl Dump {
    fn of(roots: Vec<Job>) -> Self {
        let mut pending: Vec<_> = roots.into_iter().rev().map(|job| (0, job)).collect();
        let mut jobs = Vec::new();
        while let Some((depth, job)) = pending.pop() {
            let coroutine = job.coroutine();
            let (stack, held) = coroutine.inspect(|it| (it.frames(), Held::of(it))).unzip();
            jobs.push(JobReport {
                depth,
                name: coroutine.context.get().cloned(),
                state: job.state_name(),
                site: coroutine.site,
                stack,
                held: held.flatten(),
            });
            pending.extend(
                job.children()
                    .into_iter()
                    .rev()
                    .map(|child| (depth + 1, child)),
            );
        }
        Self(jobs)
    }

    /// The jobs, each before its children.
    ///
    /// ```
    /// # use suspend_runtime::{debug::*, prelude::*};
    /// let parent = CompletableJob::new();
    /// let _child = CompletableJob::child_of(&parent);
    /// assert!(dump(&parent).jobs().iter().map(|job| job.depth).eq([0, 1]));
    /// ```
    pub fn jobs(&self) -> &[JobReport] {
        &self.0
    }
}

impl fmt::Display for Dump {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        /// Keeps the text of a very deep tree linear in its size.
        const DEEPEST_INDENT: usize = 64;
        for job in &self.0 {
            let indent = "  ".repeat(job.depth.min(DEEPEST_INDENT));
            match &job.name {
                Some(name) => write!(f, "{indent}'{name}' {}", job.state)?,
                None => write!(f, "{indent}job {}", job.state)?,
            }
            let suspended = if job.stack.is_some() {
                ", suspended"
            } else {
                ""
            };
            let held = job.held.map(|it| format!(", {it}")).unwrap_or_default();
            writeln!(f, "{suspended}{held}, started at {}", job.site)?;
            for frame in job.stack.iter().flatten() {
                writeln!(f, "{indent}  | {frame}")?;
            }
        }
        Ok(())
    }
}

/// The jobs, each before its children.
#[cfg(feature = "serde")]
impl serde::Serialize for Dump {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        use serde::ser::SerializeStruct;

        struct JobFields<'a>(&'a JobReport);
        impl serde::Serialize for JobFields<'_> {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                let Self(job) = self;
                let stack = job
                    .stack
                    .as_ref()
                    .map(|it| it.iter().map(FrameFields).collect::<Vec<_>>());
                let mut fields = serializer.serialize_struct("Job", 6)?;
                fields.serialize_field("depth", &job.depth)?;
                fields.serialize_field("name", &job.name.as_ref().map(CoroutineName::as_str))?;
                fields.serialize_field("state", job.state)?;
                fields.serialize_field("site", &job.site.to_string())?;
                fields.serialize_field("stack", &stack)?;
                fields.serialize_field("held", &job.held.map(|it| it.to_string()))?;
                fields.end()
            }
        }

        struct FrameFields<'a>(&'a StackFrame);
        impl serde::Serialize for FrameFields<'_> {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                let mut fields = serializer.serialize_struct("Frame", 3)?;
                fields.serialize_field("function", self.0.function())?;
                fields.serialize_field("file", self.0.location().file())?;
                fields.serialize_field("line", &self.0.location().line())?;
                fields.end()
            }
        }

        serializer.collect_seq(self.0.iter().map(JobFields))
    }
}
