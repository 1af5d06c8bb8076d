//! A fixed number of threads that share the coroutines which have not started.
//!
//! A coroutine stays where it first suspends, so the pool has one chance to balance it. A worker
//! may start any number of coroutines that end at once. But when it holds more suspended ones than
//! its share, it leaves new ones to the lighter workers, and takes only a trickle in case those are
//! stuck in long computations.
//!
//! To run a coroutine that another core has made costs both cores a few cache misses, which is more
//! than a trivial coroutine is worth. A worker that keeps getting those from a colleague takes a nap,
//! and leaves them to their maker.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicUsize, fence};
use std::thread;
use std::time::{Duration, Instant};

use crossbeam_queue::SegQueue;
use crossbeam_utils::CachePadded;

use crate::Resumption;
use crate::coroutine::{Here, Home};
use crate::event_loop::EventLoop;
use crate::failure::contain;

/// How long a worker above its share waits before it takes more all the same.
const PATIENCE: Duration = Duration::from_millis(1);
/// The most coroutines that a worker starts between two rounds of its own.
const BATCH: usize = 32;
/// A coroutine that ends within this time of its start is trivial.
const TRIVIAL: Duration = Duration::from_nanos(700);
/// How long a worker stays away after a batch of those.
const NAP: Duration = Duration::from_micros(200);

/// Running coroutines.
const BUSY: u8 = 0;
/// Asleep until it is woken.
const IDLE: u8 = 1;
/// Asleep for `PATIENCE` or a `NAP`, having left the queue to others.
const WATCHING: u8 = 2;
/// About to look at the queue.
const WOKEN: u8 = 3;

struct Worker {
    home: Arc<Home>,
    status: AtomicU8,
    /// A colleague has left it trivial coroutines, so it may go one beyond its share.
    has_leave: AtomicBool,
}

impl Worker {
    fn wake_from(&self, status: u8) -> bool {
        let woken = self.status.load(SeqCst) == status
            && self
                .status
                .compare_exchange(status, WOKEN, SeqCst, Relaxed)
                .is_ok();
        if woken {
            self.home.notify();
        }
        woken
    }
}

struct Shared {
    queue: SegQueue<Resumption>,
    workers: Box<[CachePadded<Worker>]>,
    /// The address of the home of the thread that last added to the queue.
    feeder: AtomicUsize,
    closed: AtomicBool,
}

/// Dropping it ends each thread as soon as that has no coroutine left.
pub(super) struct Pool(Arc<Shared>);

impl Pool {
    pub fn start(threads: usize, name: impl Fn(usize) -> String) -> Self {
        let worker = |_| {
            CachePadded::new(Worker {
                home: Home::for_worker(),
                status: AtomicU8::new(WOKEN),
                has_leave: AtomicBool::new(false),
            })
        };
        let pool = Self(Arc::new(Shared {
            queue: SegQueue::new(),
            workers: (0..threads).map(worker).collect(),
            feeder: AtomicUsize::new(0),
            closed: AtomicBool::new(false),
        }));
        for index in 0..threads {
            let shared = pool.0.clone();
            let thread = thread::Builder::new().name(name(index));
            thread
                .spawn(move || shared.work(index))
                .expect("cannot start a dispatcher's thread");
        }
        pool
    }

    /// Queues a coroutine that has no home.
    pub fn submit(&self, resumption: Resumption) {
        self.0.queue.push(resumption);
        let feeder = Home::of_this_thread().addr();
        if self.0.feeder.load(Relaxed) != feeder {
            self.0.feeder.store(feeder, Relaxed);
        }
        // Pairs with the fence in `serve`: either this sees a worker idle, or that sees the queue.
        fence(SeqCst);
        self.0.wake_lightest_idle();
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.0.closed.store(true, SeqCst);
        for worker in &self.0.workers {
            worker.home.notify();
        }
    }
}

/// How far beyond its share a worker may go.
#[derive(Default)]
struct Allowance {
    /// It may start coroutines while it has no more residents than this.
    level: usize,
    /// By how much the level was last raised above the residents.
    extra: usize,
    waiting_since: Option<Instant>,
}

impl Shared {
    fn wake_lightest_idle(&self) {
        let idle = || {
            self.workers
                .iter()
                .filter(|worker| worker.status.load(SeqCst) == IDLE)
        };
        while let Some(worker) = idle().min_by_key(|worker| worker.home.residents()) {
            if worker.wake_from(IDLE) {
                return;
            }
        }
    }

    fn may_start(&self, me: &Worker, allowance: &mut Allowance) -> bool {
        let residents = me.home.residents();
        allowance.level = allowance.level.min(residents + allowance.extra);
        if residents <= allowance.level {
            return true;
        }
        let is_lighter = |worker: &&CachePadded<Worker>| {
            let theirs = worker.home.residents();
            theirs + theirs / 4 < residents
        };
        let lighter = || self.workers.iter().filter(is_lighter);
        if lighter().next().is_none() || me.has_leave.swap(false, Relaxed) {
            *allowance = Allowance {
                level: residents,
                ..Allowance::default()
            };
            return true;
        }
        for worker in lighter() {
            worker.wake_from(WATCHING);
        }
        // Whoever is idle must watch the queue too, since this worker may now get stuck itself.
        for worker in &self.workers {
            worker.wake_from(IDLE);
        }
        if allowance
            .waiting_since
            .get_or_insert_with(Instant::now)
            .elapsed()
            < PATIENCE
        {
            return false;
        }
        allowance.level = residents + allowance.extra;
        allowance.waiting_since = None;
        if lighter().all(|worker| worker.status.load(Relaxed) == BUSY) {
            allowance.extra += 1;
        }
        true
    }

    fn work(&self, index: usize) {
        let me = &*self.workers[index];
        me.home.clone().move_in();
        Here::get().mark_as_worker();
        EventLoop::run(|event_loop| self.serve(me, event_loop));
    }

    /// Starts coroutines from the queue. Returns how many, and whether they were trivial.
    fn start_batch(&self, me: &Worker, allowance: &mut Allowance) -> (usize, bool) {
        if self.queue.is_empty() {
            return (0, false);
        }
        let (start, residents, mut started) = (Instant::now(), me.home.residents(), 0);
        while started < BATCH
            && !self.queue.is_empty()
            && self.may_start(me, allowance)
            && let Some(resumption) = self.queue.pop()
        {
            contain(|| resumption.run());
            started += 1;
        }
        let have_ended = me.home.residents() <= residents;
        (
            started,
            have_ended && start.elapsed() < TRIVIAL * started as u32,
        )
    }

    /// Leaves the queue to the colleague that fills it, if there is one and it is awake.
    fn leave_to_feeder(&self, me: &Worker, event_loop: &EventLoop) {
        let address = self.feeder.load(Relaxed);
        let is_feeder = |worker: &Worker| Arc::as_ptr(&worker.home).addr() == address;
        if !is_feeder(me)
            && let Some(feeder) = self.workers.iter().find(|worker| is_feeder(worker))
            && feeder.status.load(Relaxed) != IDLE
        {
            me.status.store(WATCHING, SeqCst);
            feeder.has_leave.store(true, Relaxed);
            feeder.wake_from(WATCHING);
            event_loop.sleep(Some(NAP));
            me.status.store(BUSY, SeqCst);
        }
    }

    fn serve(&self, me: &Worker, event_loop: &EventLoop) {
        let mut allowance = Allowance::default();
        let mut trivial_in_a_row = 0_usize;
        me.status.store(BUSY, SeqCst);
        loop {
            let (started, were_trivial) = self.start_batch(me, &mut allowance);
            if were_trivial {
                trivial_in_a_row = BATCH.min(trivial_in_a_row + started);
            } else if started > 0 {
                trivial_in_a_row = 0;
            }
            if event_loop.turn() {
                continue;
            }
            if started > 0 {
                if trivial_in_a_row == BATCH {
                    self.leave_to_feeder(me, event_loop);
                }
                continue;
            }
            me.status.store(IDLE, SeqCst);
            fence(SeqCst);
            // `turn` may have swallowed the notification, so the flag is read after it.
            let closed = self.closed.load(SeqCst);
            if self.queue.is_empty() {
                if closed && me.home.residents() == 0 {
                    return;
                }
                allowance.extra = 0;
                allowance.waiting_since = None;
                event_loop.sleep(None);
            } else {
                me.status.store(WATCHING, SeqCst);
                if !self.may_start(me, &mut allowance) {
                    event_loop.sleep(Some(PATIENCE));
                }
            }
            me.status.store(BUSY, SeqCst);
        }
    }
}
