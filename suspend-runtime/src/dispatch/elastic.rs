//! Threads for blocking calls: one for each coroutine, started on demand, up to a limit.
//!
//! A thread belongs to its coroutine until that ends, so a resume never queues behind somebody
//! else's blocking call. Only at the limit does a thread whose coroutine is suspended take another,
//! since parents that hold every thread would otherwise wait for their children for ever. A coroutine
//! that finds such a *shared* thread busy continues on another, if it may move.

use std::cell::Cell;
use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use suspend_core::raw::report;
use suspend_core::raw::sync::Mutex;

use crate::Resumption;
use crate::event_loop::{Blocking, EventLoop, WorkSource, run_queued};
use crate::task::thread::here;
use crate::task::{Home, Mailbox, Running, route, with_running};

/// How long a thread without a coroutine lives.
const KEEP_ALIVE: Duration = Duration::from_secs(10);

pub(super) struct Elastic {
    name: String,
    limit: usize,
    state: Mutex<ThreadLists>,
}

#[derive(Default)]
struct ThreadLists {
    threads: usize,
    /// Sleeping threads without a coroutine. The last has slept the shortest time, and is used first.
    free: Vec<Arc<Mailbox>>,
    /// Sleeping threads whose coroutines are suspended.
    owned: Vec<Arc<Mailbox>>,
    /// The threads that have taken a second coroutine, and have not been free since.
    shared: Vec<Arc<Mailbox>>,
    /// The coroutines that came while every thread was running.
    backlog: VecDeque<Resumption>,
}

fn position(list: &[Arc<Mailbox>], thread: &Arc<Mailbox>) -> Option<usize> {
    list.iter().rposition(|listed| Arc::ptr_eq(listed, thread))
}

/// Returns whether it was listed.
fn unlist(list: &mut Vec<Arc<Mailbox>>, thread: &Arc<Mailbox>) -> bool {
    position(list, thread)
        .map(|index| list.remove(index))
        .is_some()
}

impl ThreadLists {
    fn list(&mut self, is_free: bool) -> &mut Vec<Arc<Mailbox>> {
        if is_free {
            &mut self.free
        } else {
            &mut self.owned
        }
    }

    fn share(&mut self, thread: &Arc<Mailbox>) {
        if position(&self.shared, thread).is_none() {
            self.shared.push(thread.clone());
        }
    }
}

impl Elastic {
    pub fn new(name: String, limit: usize) -> Arc<Self> {
        let state = Mutex::default();
        Arc::new(Self { name, limit, state })
    }

    /// Sends a coroutine to its own thread, or finds one for it.
    pub fn intercept(self: &Arc<Self>, mut resumption: Resumption) {
        let mut state = self.state.lock();
        if let Some(this) = Running::behind(&mut resumption)
            && let Some(thread) = this.with_home(|home| Some(home?.mailbox.clone()))
        {
            let is_here = here(|here| here.owns(&*thread));
            let is_asleep = unlist(&mut state.owned, &thread);
            let is_busy = !is_here || with_running(|_| ()).is_some();
            let is_crowded = is_busy && position(&state.shared, &thread).is_some()
                || is_here && !state.backlog.is_empty();
            if is_asleep || !is_crowded || !this.leave_home() {
                let offered = if is_here {
                    Err(resumption)
                } else {
                    thread.offer(resumption)
                };
                drop(state);
                return offered.map_or_else(route::to_own_thread, drop);
            }
        }
        let at_limit = state.threads == self.limit;
        let free = state.free.pop();
        if let Some(thread) = free.or_else(|| {
            state
                .owned
                .pop_if(|_| at_limit)
                .inspect(|it| state.share(it))
        }) {
            // A thread that finds itself unlisted does not end, so the mailbox stays open.
            let wake = thread.offer(resumption);
            drop((state, wake));
        } else if at_limit {
            state.backlog.push_back(resumption);
        } else {
            state.threads += 1;
            drop(state);
            let this = self.clone();
            let thread = thread::Builder::new().name(self.name.clone());
            // If it cannot start, the resumption is dropped, which fails its coroutine.
            if let Err(error) = thread.spawn(move || this.work(resumption)) {
                report(format_args!(
                    "cannot start a thread for `{}`: {error}",
                    self.name
                ));
                self.state.lock().threads -= 1;
            }
        }
    }

    fn work(self: Arc<Self>, first: Resumption) {
        let worker = here(|here| {
            here.become_worker(Home::default());
            here.push(first);
            Rc::new(ElasticWorker {
                pool: self,
                mailbox: here.mailbox(),
                has_retired: Cell::new(false),
            })
        });
        EventLoop::serve(Blocking::Elastic, worker.clone(), || {
            worker.has_retired.get()
        });
    }
}

struct ElasticWorker {
    pool: Arc<Elastic>,
    mailbox: Arc<Mailbox>,
    has_retired: Cell<bool>,
}

impl WorkSource for ElasticWorker {
    fn has_work(&self) -> bool {
        !self.pool.state.lock().backlog.is_empty()
    }

    fn run_some(&self) -> usize {
        let mut state = self.pool.state.lock();
        // What has been posted here comes first, since it can no longer go elsewhere.
        let Some(resumption) = state.backlog.pop_front_if(|_| !self.mailbox.has_mail()) else {
            return 0;
        };
        if here(|here| here.residents()) > 0 {
            state.share(&self.mailbox);
        }
        drop(state);
        run_queued(resumption);
        1
    }

    fn idle(&self, sleep: &dyn Fn(Option<Duration>)) {
        let is_free = here(|here| here.residents() == 0 && here.loops() == 1);
        let mut state = self.pool.state.lock();
        if !state.backlog.is_empty() || self.mailbox.has_mail() {
            return;
        }
        if is_free {
            unlist(&mut state.shared, &self.mailbox);
        }
        state.list(is_free).push(self.mailbox.clone());
        drop(state);
        let start = Instant::now();
        sleep(Some(KEEP_ALIVE));
        let mut state = self.pool.state.lock();
        if unlist(state.list(is_free), &self.mailbox) && is_free && start.elapsed() >= KEEP_ALIVE {
            state.threads -= 1;
            self.has_retired.set(true);
        }
    }
}
