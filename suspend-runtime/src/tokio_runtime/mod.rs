//! Which tokio runtime a coroutine uses, and how a thread blocks inside one.
//!
//! | The coroutine | Uses |
//! |---|---|
//! | Runs on a thread where a runtime is current | That one, unless the thread is blocking it |
//! | Was sent to a dispatcher from such a thread | That one too, if it is a multi-thread runtime |
//! | Any other | That of the process: the user's, or else our [own](driver) |

mod budget;
mod driver;
mod paused;

use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;
use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::task::{Context, Wake, Waker};
use std::time::Duration;

use budget::Budget;
pub(crate) use budget::with_budget;
use driver::Driver;
pub(crate) use paused::{PausedAlarm, now};
use suspend_core::raw::{CoroutineRef, Current, report};
use tokio::runtime::{EnterGuard, Handle, RuntimeFlavor};

use crate::event_loop::Blocking;
use crate::task::route;
use crate::{CoroutineContext, context_element};

/// How many coroutines run between two polls of the drivers, if a loop never sleeps.
const POLL_INTERVAL: usize = 128;
/// How often the futures of a loop that blocks a current-thread runtime are polled unasked.
const REPOLL_INTERVAL: Duration = Duration::from_millis(1);
/// After this many such polls, the loop says what it may be waiting for.
const REPOLLS_BEFORE_REPORT: usize = 5000;

enum Process {
    Given(Handle),
    Own(Arc<Driver>),
}

static PROCESS: OnceLock<Process> = OnceLock::new();

/// Has coroutines use this runtime wherever no other is current, in place of one of our own. Its owner
/// keeps it running for as long as they need it.
///
/// It has to come before the first coroutine runs, and otherwise gives the handle back.
///
/// ```
/// # use suspend_runtime::prelude::*;
/// let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().build().unwrap();
/// suspend_runtime::set_tokio_runtime(runtime.handle().clone()).unwrap();
/// let used = run_blocking(|| tokio::runtime::Handle::current().id());
/// assert_eq!(used, runtime.handle().id());
/// ```
pub fn set_tokio_runtime(handle: Handle) -> Result<(), Handle> {
    PROCESS
        .set(Process::Given(handle.clone()))
        .map_err(|_| handle)
}

/// The runtime in `place`, which is started on first use. `None` if that fails, as when there are no file
/// descriptors. The next call tries again.
fn started<T>(place: &OnceLock<T>, wrap: fn(Arc<Driver>) -> T) -> Option<&T> {
    static STARTING: Mutex<bool> = Mutex::new(false);
    if place.get().is_none() {
        let mut has_failed = STARTING.lock().unwrap_or_else(PoisonError::into_inner);
        if place.get().is_none() {
            match Driver::start() {
                Ok(driver) => _ = place.set(wrap(driver)),
                Err(_) if std::mem::replace(&mut *has_failed, true) => {}
                Err(error) => report(format_args!("cannot start tokio's drivers yet: {error}")),
            }
        }
    }
    place.get()
}

impl Process {
    fn get() -> Option<&'static Self> {
        started(&PROCESS, Self::Own)
    }

    fn handle(&self) -> &Handle {
        match self {
            Self::Given(handle) => handle,
            Self::Own(driver) => driver.handle(),
        }
    }

    /// A runtime that runs while this thread blocks `blocked`.
    fn other_than(blocked: &Handle) -> Option<&'static Handle> {
        static SPARE: OnceLock<Arc<Driver>> = OnceLock::new();
        let process = Self::get().map(Self::handle);
        process
            .filter(|it| it.id() != blocked.id())
            .or_else(|| Some(started(&SPARE, |it| it)?.handle()))
    }
}

/// Shuts our own runtime down as `#[tokio::main]` does, after a call of `before`.
pub(crate) fn shut_down(before: impl FnOnce()) {
    if let Some(Process::Own(driver)) = PROCESS.get() {
        before();
        driver.shut_down();
    }
}

thread_local! {
    /// The runtime of the process is the current one, because we have entered it.
    static IS_IN_PROCESS_RUNTIME: Cell<bool> = const { Cell::new(false) };
    /// While a loop blocks a current-thread runtime, the coroutines that are waiting in futures.
    static TO_REPOLL: ManuallyDrop<RefCell<Option<Vec<CoroutineRef>>>> =
        const { ManuallyDrop::new(RefCell::new(None)) };
}

/// Gives a thread-local its earlier value when it is dropped.
struct Restore<T: Copy + 'static>(&'static std::thread::LocalKey<Cell<T>>, T);

impl<T: Copy> Restore<T> {
    #[inline(always)]
    fn set(key: &'static std::thread::LocalKey<Cell<T>>, value: T) -> Self {
        Self(key, key.replace(value))
    }
}

impl<T: Copy> Drop for Restore<T> {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.set(self.1);
    }
}

/// Runs `code` inside some runtime: the current one, with the budget `if_current`, or that of the process.
#[inline]
fn in_some_runtime<R>(if_current: Option<Budget>, code: impl FnOnce() -> R) -> R {
    let (_entered, _in_process, _budget);
    match Handle::try_current() {
        Ok(_) => _budget = if_current.map(Budget::apply),
        Err(error) => {
            let process = (!error.is_thread_local_destroyed()).then(Process::get);
            _entered = process.flatten().map(|it| it.handle().enter());
            _in_process = Restore::set(&IS_IN_PROCESS_RUNTIME, _entered.is_some());
            _budget = Some(Budget::EachAwait.apply());
        }
    }
    code()
}

/// Runs coroutines for whoever has called `Resumption::run`.
#[inline]
pub(crate) fn entered<R>(code: impl FnOnce() -> R) -> R {
    // The caller may be a task that never yields, such as a game loop, and so never gets a new budget.
    let _budget = Budget::OfTask
        .is_current()
        .then(|| Budget::EachAwait.apply());
    match IS_IN_PROCESS_RUNTIME.get() {
        true => code(),
        false => in_some_runtime(None, code),
    }
}

/// Runs coroutines inside the poll of a future, under the budget of its task if it has one.
#[inline]
pub(crate) fn in_poll<R>(code: impl FnOnce() -> R) -> R {
    in_some_runtime(Some(Budget::OfTask), code)
}

/// Runs the first steps of the cleanup of a future that is being dropped. If they wait, the drop blocks
/// the thread, so their timers must not be those of a runtime that only this thread runs.
pub(crate) fn starting_cleanup<R>(code: impl FnOnce() -> R) -> R {
    let current = Handle::try_current()
        .ok()
        .filter(|it| it.runtime_flavor() != RuntimeFlavor::MultiThread);
    let is_blocked = |_: &Handle| !IS_IN_PROCESS_RUNTIME.get() || is_on_a_scheduler();
    let other = current
        .filter(is_blocked)
        .and_then(|it| Process::other_than(&it));
    let (_entered, _budget) = (other.map(Handle::enter), Budget::Unlimited.apply());
    code()
}

/// The runtime that a coroutine's ancestor was sent from.
#[derive(Debug)]
struct TokioRuntime(Handle);
context_element!(TokioRuntime);

/// The context for a coroutine that may run on another thread, where it keeps the current runtime.
/// `None` if `context` will do.
#[inline]
pub(crate) fn added_to(context: &CoroutineContext) -> Option<CoroutineContext> {
    if IS_IN_PROCESS_RUNTIME.get() || is_named_in(context) {
        return None;
    }
    match Handle::try_current() {
        Ok(handle) if handle.runtime_flavor() == RuntimeFlavor::MultiThread => {
            Some(context + TokioRuntime(handle))
        }
        _ => None,
    }
}

#[inline]
pub(crate) fn is_named_in(context: &CoroutineContext) -> bool {
    context.get::<TokioRuntime>().is_some()
}

/// Enters the runtime that `context` names, unless the thread is ending or is blocking a runtime.
pub(crate) fn enter_named(context: &CoroutineContext) -> Option<EnterGuard<'_>> {
    let is_ending = Handle::try_current().is_err_and(|it| it.is_thread_local_destroyed());
    let runtime = context
        .get::<TokioRuntime>()
        .filter(|_| !is_ending && !is_blocking_a_scheduler());
    runtime.map(|it| it.0.enter())
}

fn is_blocking_a_scheduler() -> bool {
    TO_REPOLL.with(|list| list.borrow().is_some())
}

/// Called when a coroutine's future is not ready.
#[inline]
pub(crate) fn note_pending(this: Current<'_>) {
    TO_REPOLL.with(|list| {
        if let Some(list) = &mut *list.borrow_mut() {
            list.push(this.reference().clone());
        }
    });
}

/// Whether this thread is running one of tokio's schedulers. A scheduler defers the wake of a task that yields
/// until the task's poll returns, which it cannot while an event loop of ours blocks the thread.
fn is_on_a_scheduler() -> bool {
    struct Woken(AtomicBool);
    impl Wake for Woken {
        fn wake(self: Arc<Self>) {
            self.0.store(true, Ordering::Relaxed);
        }
    }
    let woken = Arc::new(Woken(AtomicBool::new(false)));
    let waker = Waker::from(woken.clone());
    let _pending = pin!(tokio::task::yield_now()).poll(&mut Context::from_waker(&waker));
    !woken.0.load(Ordering::Relaxed)
}

/// What an event loop does for tokio.
#[derive(Default)]
pub(crate) struct LoopSession {
    /// The loop is the outermost of a thread that had no runtime, and takes turns at our driver.
    may_drive: bool,
    /// The runtime of the process could not be started yet. The loop enters it as soon as it can be.
    lacks_runtime: Cell<bool>,
    entered: Cell<Option<EnterGuard<'static>>>,
    runs: Cell<usize>,
    /// The driver's turn at the loop's last sleep.
    seen_turn: Cell<u64>,
    repolls: Cell<usize>,
}

/// Runs an event loop that blocks the thread.
pub(crate) fn blocking<R>(kind: Blocking, code: impl FnOnce(&LoopSession) -> R) -> R {
    struct Repolling(Option<Vec<CoroutineRef>>);
    impl Drop for Repolling {
        fn drop(&mut self) {
            TO_REPOLL.with(|list| list.replace(self.0.take()));
        }
    }

    let mut session = LoopSession::default();
    let _in_process = Restore::set(&IS_IN_PROCESS_RUNTIME, IS_IN_PROCESS_RUNTIME.get());
    let _budget = Budget::EachAwait.apply();
    let current = match Handle::try_current() {
        Ok(current) => current,
        Err(error) => {
            session.may_drive = kind != Blocking::Elastic && !error.is_thread_local_destroyed();
            session
                .lacks_runtime
                .set(!error.is_thread_local_destroyed());
            session.enter_if_lacking();
            return code(&session);
        }
    };
    let is_on_a_scheduler = is_on_a_scheduler();
    // What a task's drop runs may outlast its runtime, and follows no paused clock.
    if kind == Blocking::Cleanup
        || is_on_a_scheduler && current.runtime_flavor() != RuntimeFlavor::MultiThread
    {
        let other = match is_on_a_scheduler || !IS_IN_PROCESS_RUNTIME.get() {
            true => Process::other_than(&current),
            false => None,
        };
        session.entered.set(other.map(Handle::enter));
        IS_IN_PROCESS_RUNTIME.set(true);
    }
    match (is_on_a_scheduler, current.runtime_flavor()) {
        (false, _) => code(&session),
        (true, RuntimeFlavor::MultiThread) => tokio::task::block_in_place(|| code(&session)),
        (true, _) => {
            let outer = TO_REPOLL.with(|list| list.replace(Some(Vec::new())));
            let (_repolling, _budget) = (Repolling(outer), Budget::Unlimited.apply());
            code(&session)
        }
    }
}

impl LoopSession {
    #[cold]
    fn enter_if_lacking(&self) {
        if self.lacks_runtime.get()
            && let Some(process) = Process::get()
        {
            self.entered.set(Some(process.handle().enter()));
            self.lacks_runtime.set(false);
            IS_IN_PROCESS_RUNTIME.set(true);
        }
    }

    fn driver(&self) -> Option<&'static Driver> {
        match PROCESS.get()? {
            Process::Own(driver) if self.may_drive && !self.lacks_runtime.get() => Some(driver),
            _ => None,
        }
    }

    /// Called before each round. It polls the drivers without sleeping, if that is due.
    #[inline]
    pub fn count_runs(&self, runs: usize) {
        if self.lacks_runtime.get() {
            self.enter_if_lacking();
        }
        self.runs.update(|count| count + runs);
        if self.runs.get() >= POLL_INTERVAL {
            self.runs.set(0);
            self.driver().map(Driver::poll);
        }
    }

    /// Sleeps in the drivers if it is this thread's turn, and in `park` otherwise.
    pub fn sleep(&self, limit: Option<Duration>, park: impl FnOnce(Option<Duration>)) {
        let waiting = TO_REPOLL.with(|list| list.borrow_mut().as_mut().map(std::mem::take));
        if let Some(waiting) = waiting.filter(|it| !it.is_empty()) {
            park(Some(
                limit.map_or(REPOLL_INTERVAL, |it| it.min(REPOLL_INTERVAL)),
            ));
            if self.repolls.replace(self.repolls.get() + 1) == REPOLLS_BEFORE_REPORT {
                report(format_args!(
                    "a blocking call has kept a current-thread tokio runtime from running for seconds. \
                     If it waits for a task or a socket of that runtime, use `#[suspend] async fn` instead"
                ));
            }
            return waiting.iter().for_each(route::wake);
        }
        if self
            .driver()
            .is_some_and(|it| it.sleep(&self.seen_turn, limit))
        {
            self.runs.set(0);
        } else {
            park(limit);
        }
    }
}
