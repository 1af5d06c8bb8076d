//! A fixed number of threads, of which an idle one takes coroutines from the others.
//!
//! Only coroutines that may move are in these queues. The others wait in their own thread's.
//!
//! Whoever queues a coroutine wakes an idle worker. If a worker is waking already, that worker wakes the next
//! instead. The exception is the only coroutine in a worker's own queue, which the worker will mostly run next:
//! two coroutines that trade messages then share a core. In case the worker computes for long instead, an idle
//! colleague *watches*: it looks at the queues every millisecond. Likewise a worker keeps the coroutines that
//! its own wait for I/O has woken, until running them has taken longer than waking a colleague would.

use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crossbeam_utils::CachePadded;
use suspend_core::raw::sync::atomic::Ordering::{Relaxed, SeqCst};
use suspend_core::raw::sync::atomic::{AtomicBool, AtomicUsize, fence};
use suspend_core::raw::sync::{Mutex, thread};

use super::queues::{OwnQueue, Queues};
use crate::Resumption;
use crate::event_loop::{Blocking, EventLoop, ROUND, WorkSource, run_queued};
use crate::task::thread::{here, per_thread};
use crate::task::{Home, Mailbox, Running, SharedQueue, Urgency};

const WATCH_INTERVAL: Duration = Duration::from_millis(1);
const MOST_WATCHERS: usize = 2;
/// How many sleeps are watches after a worker has kept a coroutine for itself.
const WATCHES: usize = if cfg!(suspend_loom) { 1 } else { 16 };
/// About what it takes to wake a sleeping thread.
const WAKE_COST: Duration = Duration::from_micros(50);
/// How often a thread whose pool is gone looks whether its last coroutine has left.
const LINGER_INTERVAL: Duration = Duration::from_millis(100);

struct PoolShared {
    queues: Queues,
    mailboxes: Box<[Arc<Mailbox>]>,
    /// The workers that are asleep or about to be. The last has slept the shortest time, and is woken first.
    sleepers: Mutex<Vec<usize>>,
    idle: CachePadded<IdleWorkers>,
    is_closed: AtomicBool,
}

#[derive(Default)]
struct IdleWorkers {
    /// The length of `sleepers`.
    count: AtomicUsize,
    /// A worker has been woken, and has yet to look at the queues.
    is_one_waking: AtomicBool,
    /// How many of the sleepers watch. One may be waiting for I/O, and then soon has other work.
    watchers: AtomicUsize,
    /// For how many more sleeps a watcher is wanted.
    watches_left: AtomicUsize,
}

struct PoolWorker {
    shared: Arc<PoolShared>,
    index: usize,
    queue: OwnQueue,
    /// The worker is in `WorkSource::idle`, where tokio's driver may wake coroutines. The worker will run those
    /// next.
    is_idle: Cell<bool>,
    /// When the worker began to run the coroutines that the driver has woken. `None` once it has shared or
    /// finished them.
    batch_start: Cell<Option<Instant>>,
}

per_thread! {
    /// Set while the thread serves a pool, so it needs no destructor.
    static WORKER: ManuallyDrop<RefCell<Option<Rc<PoolWorker>>>> = ManuallyDrop::new(RefCell::new(None));
}

/// After the pool is dropped, each thread ends as soon as it has no coroutine left.
pub(super) struct Pool(Arc<PoolShared>);

impl Pool {
    /// With one thread, nothing ever moves.
    pub fn start(threads: usize, name: impl Fn(usize) -> String) -> Self {
        let (queues, own_queues) = Queues::new(threads);
        let pool = Self(Arc::new(PoolShared {
            queues,
            mailboxes: (0..threads).map(|_| Mailbox::opened()).collect(),
            sleepers: Mutex::default(),
            idle: CachePadded::default(),
            is_closed: AtomicBool::new(false),
        }));
        for (index, queue) in own_queues.into_iter().enumerate() {
            let shared = pool.0.clone();
            let work = move || {
                PoolWorker {
                    shared,
                    index,
                    queue,
                    is_idle: Cell::new(false),
                    batch_start: Cell::new(None),
                }
                .work()
            };
            let thread = thread::Builder::new().name(name(index));
            #[cfg(suspend_loom)]
            let thread = thread.stack_size(1 << 16);
            thread
                .spawn(work)
                .expect("cannot start a dispatcher's thread");
        }
        pool
    }

    pub fn threads(&self) -> usize {
        self.0.mailboxes.len()
    }

    /// Queues a coroutine that has no home.
    pub fn submit(&self, resumption: Resumption) {
        self.0.push(resumption, Urgency::Launch);
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.0.is_closed.store(true, SeqCst);
        self.0.mailboxes.iter().for_each(|it| it.notify());
    }
}

impl SharedQueue for PoolShared {
    fn push(&self, resumption: Resumption, urgency: Urgency) {
        let is_lone = WORKER.with(|worker| {
            let worker = worker.borrow();
            let Some(worker) = worker.as_ref().filter(|it| std::ptr::eq(&*it.shared, self)) else {
                self.queues.inject(resumption);
                return Some(false);
            };
            let is_lone = urgency != Urgency::Launch && worker.queue.is_empty();
            worker.queue.push(resumption);
            if worker.is_idle.get() {
                here(|here| here.wake_own_loop());
                return None;
            }
            Some(is_lone)
        });
        if let Some(is_lone) = is_lone {
            self.call_for_help(is_lone);
        }
    }
}

impl PoolShared {
    /// Wakes a worker for what has been queued. If the work `can_wait`, a worker that watches is enough.
    #[inline]
    fn call_for_help(&self, can_wait: bool) {
        // Pairs with the fence in `idle`: either this thread sees that a worker sleeps, or that worker sees the
        // queue.
        fence(SeqCst);
        if self.idle.count.load(Relaxed) == 0 {
            return;
        }
        if can_wait && self.idle.watches_left.load(Relaxed) < WATCHES {
            self.idle.watches_left.store(WATCHES, Relaxed);
        }
        if !(can_wait && self.idle.watchers.load(Relaxed) > 0) {
            self.wake_one();
        }
    }

    /// Wakes a sleeping worker, unless one is waking already. The caller has issued a `SeqCst` fence.
    fn wake_one(&self) {
        if self.idle.count.load(Relaxed) == 0 || self.idle.is_one_waking.load(Relaxed) {
            return;
        }
        let mut sleepers = self.sleepers.lock();
        if !self.idle.is_one_waking.load(Relaxed)
            && let Some(index) = sleepers.pop()
        {
            self.idle.count.store(sleepers.len(), Relaxed);
            self.idle.is_one_waking.store(true, Relaxed);
            drop(sleepers);
            self.mailboxes[index].notify();
        }
    }
}

impl PoolWorker {
    fn work(self) {
        let (shared, index) = (self.shared.clone(), self.index);
        let home = Home {
            mailbox: shared.mailboxes[index].clone(),
            pool: (shared.mailboxes.len() > 1).then(|| shared.clone() as _),
            ..Home::default()
        };
        here(|here| here.become_worker(home));
        let this = Rc::new(self);
        WORKER.with(|worker| worker.replace(Some(this.clone())));
        EventLoop::serve(Blocking::Call, this, || {
            shared.is_closed.load(SeqCst)
                && !shared.queues.has_any()
                && here(|here| here.residents()) == 0
        });
        WORKER.with(|worker| worker.take());
    }

    /// Takes a coroutine and runs it. If it `shares`, it first wakes a colleague for any that are left.
    #[inline]
    fn run_one(&self, is_first: bool, shares: bool) -> bool {
        let queues = &self.shared.queues;
        // New coroutines from other threads come first once in a round, so that they cannot starve.
        let injected = is_first
            .then(|| queues.take_injected(&self.queue))
            .flatten();
        let own = injected.is_none().then(|| self.queue.pop()).flatten();
        let shares = shares || own.is_none();
        let Some(mut resumption) = injected
            .or(own)
            .or_else(|| queues.steal(&self.queue, self.index))
        else {
            return false;
        };
        if let Some(start) = self.batch_start.take()
            && !self.queue.is_empty()
        {
            let can_wait = start.elapsed() < WAKE_COST;
            self.batch_start.set(can_wait.then_some(start));
            self.shared.call_for_help(can_wait);
        } else if shares {
            fence(SeqCst);
            if self.shared.idle.count.load(Relaxed) > 0 && queues.has_any() {
                self.shared.wake_one();
            }
        }
        if let Some(this) = Running::behind(&mut resumption)
            && this.home_address() != 0
            && !here(|here| here.is_home(this.home_address()))
        {
            this.leave_home();
        }
        run_queued(resumption);
        true
    }
}

impl WorkSource for PoolWorker {
    fn has_work(&self) -> bool {
        self.shared.queues.has_any()
    }

    fn run_some(&self) -> usize {
        // A round ends after as many runs as were queued, so that a coroutine which keeps yielding lets the
        // pinned ones run.
        let count = self.queue.len().clamp(1, ROUND);
        (0..count)
            .take_while(|&index| self.run_one(index == 0, false))
            .count()
    }

    fn idle(&self, sleep: &dyn Fn(Option<Duration>)) {
        let PoolShared {
            sleepers,
            idle,
            is_closed,
            ..
        } = &*self.shared;
        let mut list = sleepers.lock();
        list.push(self.index);
        idle.count.store(list.len(), Relaxed);
        let spend = |left: usize| left.checked_sub(1);
        let watches = idle.watchers.load(Relaxed) < MOST_WATCHERS
            && idle
                .watches_left
                .fetch_update(Relaxed, Relaxed, spend)
                .is_ok();
        if watches {
            idle.watchers.fetch_add(1, Relaxed);
        }
        drop(list);
        fence(SeqCst);
        if !self.has_work() {
            let linger = is_closed.load(SeqCst).then_some(LINGER_INTERVAL);
            let was_idle = self.is_idle.replace(true);
            sleep(watches.then_some(WATCH_INTERVAL).or(linger));
            self.is_idle.set(was_idle);
            self.batch_start
                .set((self.queue.len() > 1).then(Instant::now));
        }
        let mut list = sleepers.lock();
        match list.iter().rposition(|&index| index == self.index) {
            Some(position) => _ = list.remove(position),
            None => idle.is_one_waking.store(false, Relaxed),
        }
        idle.count.store(list.len(), Relaxed);
        if watches {
            idle.watchers.fetch_sub(1, Relaxed);
        }
        drop(list);
        // Whoever has counted on this worker to wake or to watch has queued its coroutine by now.
        fence(SeqCst);
        crate::task::outside_running(|| _ = self.run_one(true, true));
    }
}
