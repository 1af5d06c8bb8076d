//! Snapshots of the job tree.

use std::collections::{HashMap, HashSet};
use std::fmt::{self, Write};
use std::panic::Location;
use std::sync::{LazyLock, Once};

use super::{Probe, Probed, StackFrame, install_probe};
use crate::job::flag;
use crate::sync::{Mutex, MutexGuard};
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
}

/// Jobs with their states and logical stacks. `Display` prints them as an indented tree.
///
/// Each job is read at one moment, but not all at the same one.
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
///     assert!(dump.to_json().contains(r#""name":"worker""#));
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
            jobs.push(JobReport {
                depth,
                name: coroutine.context.get().cloned(),
                state: job.state_name(),
                site: coroutine.site,
                stack: coroutine.frames_if_parked(),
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

    /// An array of the roots. Each job has `name`, `state`, `site`, `stack` and `children`, and each
    /// frame `function`, `file` and `line`.
    ///
    /// ```
    /// # use suspend_runtime::{debug::*, prelude::*};
    /// assert!(dump(&CompletableJob::new()).to_json().starts_with(r#"[{"name":null,"state":"active""#));
    /// ```
    pub fn to_json(&self) -> String {
        Json(&self.0).to_string()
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
            writeln!(f, "{suspended}, started at {}", job.site)?;
            for frame in job.stack.iter().flatten() {
                writeln!(f, "{indent}  | {frame}")?;
            }
        }
        Ok(())
    }
}

struct Json<'a>(&'a [JobReport]);

impl fmt::Display for Json<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_char('[')?;
        for (index, job) in self.0.iter().enumerate() {
            let name = job
                .name
                .as_ref()
                .map_or("null".into(), |name| quoted(name.as_str()));
            let stack = job.stack.as_deref().map_or("null".into(), frames_as_json);
            let (state, site) = (job.state, quoted(&job.site.to_string()));
            write!(
                f,
                r#"{{"name":{name},"state":"{state}","site":{site},"stack":{stack},"children":["#
            )?;
            let next_depth = self.0.get(index + 1).map(|next| next.depth);
            f.write_str(&"]}".repeat((job.depth + 1) - next_depth.unwrap_or(0)))?;
            if next_depth.is_some_and(|depth| depth <= job.depth) {
                f.write_char(',')?;
            }
        }
        f.write_char(']')
    }
}

fn frames_as_json(frames: &[StackFrame]) -> String {
    let object = |frame: &StackFrame| {
        let (function, at) = (quoted(frame.function()), frame.location());
        format!(
            r#"{{"function":{function},"file":{},"line":{}}}"#,
            quoted(at.file()),
            at.line()
        )
    };
    format!(
        "[{}]",
        frames.iter().map(object).collect::<Vec<_>>().join(",")
    )
}

fn quoted(text: &str) -> String {
    let escape = |letter| match letter {
        '"' | '\\' => format!("\\{letter}"),
        ..' ' => format!("\\u{:04x}", letter as u32),
        _ => letter.to_string(),
    };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}
