//! tokio's I/O and timer drivers, turned by the event loop.
//!
//! Coroutines run with a tokio runtime entered but outside its `block_on`, which the loop calls only
//! to sleep and to poll. So `run_blocking` still nests.

use std::cell::Cell;
use std::future::{pending, poll_fn};
use std::rc::Rc;
use std::sync::LazyLock;
use std::task::Poll;
use std::thread;
use std::time::Duration;

use tokio::runtime::{Builder, Handle, Runtime};

use crate::Failure;
use crate::coroutine::Here;

/// How many coroutines run between two polls of the drivers, if the loop never sleeps.
const POLL_INTERVAL: usize = 128;

/// A thread's own runtime. It lasts as long as the thread, and so do its sockets.
pub(super) struct Reactor {
    /// `None` only while it is dropped.
    runtime: Option<Runtime>,
    /// Inside its own `block_on`, which cannot nest.
    driving: Cell<bool>,
    runs: Cell<usize>,
}

/// tokio would not block. Only its panic tells that the thread is inside `Handle::block_on`.
pub(super) struct Refused;

thread_local! {
    static REACTOR: Rc<Reactor> = Rc::new(Reactor {
        runtime: Some(new_runtime()),
        driving: Cell::new(false),
        runs: Cell::new(0),
    });
    static HAS_REACTOR: Cell<bool> = const { Cell::new(false) };
}

fn new_runtime() -> Runtime {
    Builder::new_current_thread()
        .enable_all()
        .build()
        .expect("cannot start tokio's drivers")
}

/// Runs `code` with this thread's reactor, or with none if somebody else's runtime is current.
pub(super) fn with_reactor<R>(code: impl FnOnce(Option<Rc<Reactor>>) -> R) -> R {
    let current = Handle::try_current().ok().map(|handle| handle.id());
    let reactor =
        (HAS_REACTOR.get() || current.is_none()).then(|| REACTOR.try_with(Rc::clone).ok());
    let usable = |reactor: &Rc<Reactor>| {
        current.is_none_or(|id| id == reactor.runtime().handle().id()) && !reactor.driving.get()
    };
    let Some(reactor) = reactor.flatten().filter(usable) else {
        return code(None);
    };
    HAS_REACTOR.set(true);
    let _entered = reactor.runtime().enter();
    code(Some(reactor.clone()))
}

/// Runs `code` with a runtime that a background thread drives. It is for threads that block, and
/// that come and go in hundreds.
pub(crate) fn with_shared_reactor<R>(code: impl FnOnce() -> R) -> R {
    static SHARED: LazyLock<Handle> = LazyLock::new(|| {
        let runtime = new_runtime();
        let handle = runtime.handle().clone();
        let thread = thread::Builder::new().name("suspend-reactor".into());
        thread
            .spawn(move || runtime.block_on(pending::<()>()))
            .expect("cannot start a thread");
        handle
    });
    let _entered = SHARED.enter();
    code()
}

impl Reactor {
    fn runtime(&self) -> &Runtime {
        self.runtime.as_ref().expect("it is taken only by `drop`")
    }

    fn drive(&self, future: impl Future) -> Result<(), Refused> {
        self.runs.set(0);
        self.driving.set(true);
        let result = Failure::catch(|| drop(self.runtime().block_on(future)));
        self.driving.set(false);
        result.map_err(|_| Refused)
    }

    /// Polls the drivers without sleeping, if that is due.
    #[inline]
    pub fn count_runs(&self, runs: usize) -> Result<(), Refused> {
        self.runs.set(self.runs.get() + runs);
        if self.runs.get() < POLL_INTERVAL {
            return Ok(());
        }
        self.poll()
    }

    pub fn poll(&self) -> Result<(), Refused> {
        self.drive(tokio::task::yield_now())
    }

    /// Sleeps in the drivers until the home has work or `limit` has passed, or less.
    pub fn park(&self, here: Here, limit: Option<Duration>) -> Result<(), Refused> {
        let mut sleeper = None;
        let woken = poll_fn(|context| {
            if sleeper.is_some() || !here.may_sleep(context.waker()) {
                return Poll::Ready(());
            }
            sleeper = Some(context.waker().clone());
            Poll::Pending
        });
        let driven = match limit {
            Some(limit) => self.drive(tokio::time::timeout(limit, woken)),
            None => self.drive(woken),
        };
        if let Some(sleeper) = sleeper {
            here.awake(&sleeper);
        }
        driven
    }
}

impl Drop for Reactor {
    fn drop(&mut self) {
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}
