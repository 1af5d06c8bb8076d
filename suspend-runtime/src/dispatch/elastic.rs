//! Threads for blocking calls: one for each coroutine, started on demand, up to a limit.
//!
//! A thread belongs to its coroutine until that ends, so a resume never queues behind somebody
//! else's blocking call. Only at the limit does a thread whose coroutine is suspended take another,
//! since parents that hold every thread would otherwise wait for their children for ever.

use std::collections::VecDeque;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use crate::Resumption;
use crate::coroutine::{Here, Home};
use crate::event_loop::EventLoop;
use crate::failure::contain;
use crate::sync::Mutex;

/// How long a thread without a coroutine lives.
const KEEP_ALIVE: Duration = Duration::from_secs(10);

pub(super) struct Elastic {
    name: String,
    limit: usize,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    threads: usize,
    /// Sleeping threads without a coroutine. The last is the warmest.
    free: Vec<Arc<Home>>,
    /// Sleeping threads whose coroutines are suspended.
    owned: Vec<Arc<Home>>,
    /// What came while every thread was running.
    backlog: VecDeque<Resumption>,
}

impl Elastic {
    pub fn new(name: String, limit: usize) -> Arc<Self> {
        let state = Mutex::default();
        Arc::new(Self { name, limit, state })
    }

    /// Finds a thread for a coroutine that has no home.
    pub fn submit(self: &Arc<Self>, resumption: Resumption) {
        let mut state = self.state.lock();
        let at_limit = state.threads == self.limit;
        if let Some(home) = state
            .free
            .pop()
            .or_else(|| state.owned.pop_if(|_| at_limit))
        {
            // A thread that finds itself unlisted does not end, so the home stays open.
            let bell = home.offer(resumption);
            drop(state);
            drop(bell);
        } else if at_limit {
            state.backlog.push_back(resumption);
        } else {
            state.threads += 1;
            drop(state);
            let this = self.clone();
            let thread = thread::Builder::new().name(self.name.clone());
            // If it cannot start, the resumption is dropped, which fails its coroutine.
            if let Err(error) = thread.spawn(move || this.work(resumption)) {
                eprintln!("cannot start a thread for `{}`: {error}", self.name);
                self.state.lock().threads -= 1;
            }
        }
    }

    fn work(&self, first: Resumption) {
        Here::get().mark_as_worker();
        EventLoop::run_without_reactor(|event_loop| self.serve(first, event_loop));
    }

    fn serve(&self, first: Resumption, event_loop: &EventLoop) {
        let home = Here::get().share();
        contain(|| first.run());
        let mut free_since = None;
        loop {
            if event_loop.turn() {
                free_since = None;
                continue;
            }
            let is_free = home.residents() == 0;
            let mut state = self.state.lock();
            if let Some(resumption) = state.backlog.pop_front() {
                drop(state);
                contain(|| resumption.run());
                free_since = None;
                continue;
            }
            if is_free && free_since.get_or_insert_with(Instant::now).elapsed() >= KEEP_ALIVE {
                state.threads -= 1;
                return;
            }
            state.list(is_free).push(home.clone());
            drop(state);
            event_loop.sleep(is_free.then_some(KEEP_ALIVE));
            let mut state = self.state.lock();
            let list = state.list(is_free);
            if let Some(index) = list.iter().rposition(|listed| Arc::ptr_eq(listed, &home)) {
                list.remove(index);
            }
        }
    }
}

impl State {
    fn list(&mut self, is_free: bool) -> &mut Vec<Arc<Home>> {
        if is_free {
            &mut self.free
        } else {
            &mut self.owned
        }
    }
}
