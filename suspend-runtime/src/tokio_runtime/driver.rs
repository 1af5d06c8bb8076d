//! Our own tokio runtime, at whose drivers the event loops take turns.
//!
//! It is a current-thread runtime, and a turn is a call of its `block_on`. An idle loop sleeps there, so
//! an event usually arrives on the thread that will handle it. Coroutines run outside of `block_on`.
//! Whenever no loop has had a turn for a millisecond, a background thread takes over.

use std::cell::Cell;
use std::future::poll_fn;
use std::io;
use std::sync::mpsc;
use std::sync::{Arc, OnceLock};
use std::task::Poll;
use std::thread::{self, Thread};
use std::time::Duration;

use suspend_core::raw::report;
use suspend_core::raw::sync::Mutex;
use tokio::runtime::{Builder, Handle, Runtime};

use super::paused::is_clock_real;
use crate::task::Mailbox;
use crate::task::thread::here;

/// How long the drivers may go without a turn.
const PATIENCE: Duration = Duration::from_millis(1);
/// How long the end of the program waits for `spawn_blocking` and for writes to files.
const SHUTDOWN_LIMIT: Duration = Duration::from_secs(30);

pub(super) struct Driver {
    handle: Handle,
    state: Mutex<State>,
    background: OnceLock<Thread>,
}

struct State {
    /// `None` once it is shutting down.
    runtime: Option<Arc<Runtime>>,
    /// The mailbox of the thread that has the turn. A notification ends the turn.
    holder: Option<Arc<Mailbox>>,
    is_held_in_background: bool,
    /// Rises when a turn begins or ends.
    turn: u64,
    /// The background thread sleeps until the turn ends.
    is_background_asleep: bool,
    /// What the background thread is to shut down, and whom it then tells.
    closing: Option<(Arc<Runtime>, mpsc::Sender<()>)>,
}

impl Driver {
    pub fn start() -> io::Result<Arc<Self>> {
        let runtime = Arc::new(Builder::new_current_thread().enable_all().build()?);
        let this = Arc::new(Self {
            handle: runtime.handle().clone(),
            state: Mutex::new(State {
                runtime: Some(runtime),
                holder: None,
                is_held_in_background: false,
                turn: 0,
                is_background_asleep: false,
                closing: None,
            }),
            background: OnceLock::new(),
        });
        let (driver, builder) = (
            this.clone(),
            thread::Builder::new().name("suspend-tokio".into()),
        );
        let thread = builder.spawn(move || driver.stand_by())?;
        this.background.get_or_init(|| thread.thread().clone());
        crate::task::exit::watch_the_program();
        Ok(this)
    }

    pub fn handle(&self) -> &Handle {
        &self.handle
    }

    /// Runs `future` in the runtime if `wants_turn` agrees, and ends the turn of whoever has it.
    /// Returns whether it did.
    fn take_turn<F: Future>(
        &self,
        is_background: bool,
        wants_turn: impl FnOnce(&State) -> bool,
        future: F,
    ) -> bool {
        let mailbox = here(|here| here.mailbox());
        let mut state = self.state.lock();
        let Some(runtime) = state
            .runtime
            .as_ref()
            .filter(|_| wants_turn(&state))
            .cloned()
        else {
            return false;
        };
        state.turn += 1;
        state.is_held_in_background = is_background;
        let (turn, earlier) = (state.turn, state.holder.replace(mailbox));
        drop(state);
        earlier.inspect(|it| it.notify());
        runtime.block_on(future);
        let mut state = self.state.lock();
        if state.turn == turn {
            (state.turn, state.holder) = (turn + 1, None);
            if std::mem::take(&mut state.is_background_asleep) {
                drop(state);
                self.background.wait().unpark();
            }
        }
        true
    }

    /// Looks for events without sleeping, unless somebody else is waiting for them.
    pub fn poll(&self) {
        self.take_turn(
            false,
            |state| state.holder.is_none(),
            tokio::task::yield_now(),
        );
    }

    /// Sleeps in the drivers until this thread has work or `limit` has passed, or for less. Returns false at
    /// once if another loop is sleeping there. If that loop has not woken since this one last asked, this one
    /// takes over the turn.
    pub fn sleep(&self, seen_turn: &Cell<u64>, limit: Option<Duration>) -> bool {
        let wants_turn = |state: &State| {
            seen_turn.replace(state.turn) == state.turn
                || state.holder.is_none()
                || state.is_held_in_background
        };
        match limit {
            None => self.take_turn(false, wants_turn, until_mail()),
            // A paused clock would jump to the limit.
            Some(limit) => {
                is_clock_real()
                    && self.take_turn(false, wants_turn, async {
                        tokio::time::timeout(limit, until_mail()).await
                    })
            }
        }
    }

    /// The life of the background thread.
    fn stand_by(&self) {
        let mut seen = 0;
        let (mut runtime, done) = loop {
            thread::park_timeout(PATIENCE);
            here(|here| here.collect_mail());
            self.take_turn(
                true,
                |state| state.turn == seen && state.holder.is_none(),
                until_mail(),
            );
            // A task that has called into coroutines may have left some here.
            crate::event_loop::run_leftovers();
            let mut state = self.state.lock();
            if let Some(closing) = state.closing.take() {
                break closing;
            }
            state.is_background_asleep = state.turn == seen && state.holder.is_some();
            let is_asleep = state.is_background_asleep;
            seen = state.turn;
            drop(state);
            if is_asleep {
                thread::park();
            }
        };
        loop {
            match Arc::try_unwrap(runtime) {
                Ok(runtime) => break drop(runtime),
                Err(shared) => runtime = shared,
            }
            thread::sleep(PATIENCE);
        }
        _ = done.send(());
    }

    /// Drops the tasks, and waits for blocking calls that are in progress.
    pub fn shut_down(&self) {
        let (done, wait) = mpsc::channel();
        let mut state = self.state.lock();
        // If a task is ending the program, its turn never ends.
        if state
            .holder
            .as_ref()
            .is_some_and(|it| here(|here| here.owns(Arc::as_ptr(it))))
        {
            return;
        }
        state.closing = state.runtime.take().map(|runtime| (runtime, done));
        let holder = state.holder.clone();
        drop(state);
        holder.inspect(|it| it.notify());
        self.background.wait().unpark();
        if wait.recv_timeout(SHUTDOWN_LIMIT) == Err(mpsc::RecvTimeoutError::Timeout) {
            report(format_args!(
                "the program ended with a task of tokio still blocking after {SHUTDOWN_LIMIT:?}"
            ));
        }
    }
}

/// Ready when this thread has been given work or notified.
async fn until_mail() {
    struct Awake;
    impl Drop for Awake {
        fn drop(&mut self) {
            here(|here| here.awake());
        }
    }
    let _awake = Awake;
    poll_fn(
        |context| match here(|here| here.may_sleep(context.waker())) {
            true => Poll::Pending,
            false => Poll::Ready(()),
        },
    )
    .await;
}
