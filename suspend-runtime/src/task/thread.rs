//! What only a thread itself uses.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::task::Waker;

use super::{Home, Mailbox, Urgency, exit};
use crate::time::Timers;
use crate::{Failure, Resumption};

/// `thread_local!` for constant initialisers, with a value for each of loom's threads too.
macro_rules! per_thread {
    ($($(#[$attribute:meta])* static $name:ident: $type:ty = $value:expr;)*) => {
        #[cfg(not(suspend_loom))]
        std::thread_local!($($(#[$attribute])* static $name: $type = const { $value };)*);
        #[cfg(suspend_loom)]
        loom::thread_local!($($(#[$attribute])* static $name: $type = $value;)*);
    };
}
pub(crate) use per_thread;

/// How many waits in a row may be ready before the coroutine yields. tokio allows as many.
const BUDGET: u8 = 128;

pub(crate) struct Here {
    home: RefCell<Option<Arc<Home>>>,
    /// The address of that home, or zero.
    address: Cell<usize>,
    ready: RefCell<VecDeque<Resumption>>,
    /// The alarms that this thread's event loop rings.
    pub timers: RefCell<Timers>,
    /// How many event loops are in progress.
    loops: Cell<u16>,
    /// The loop sleeps in tokio's driver, which runs wakers and tasks on this thread.
    is_asleep: Cell<bool>,
    is_worker: Cell<bool>,
    /// The caller may hold a lock or keep others waiting, so no coroutine is to run in place.
    defers: Cell<bool>,
    budget: Cell<u8>,
    superseded: RefCell<Option<Failure>>,
}

per_thread! {
    /// This has no destructor, so that the destructors of other thread-locals can use it. `exit` empties it.
    static HERE: ManuallyDrop<Here> = ManuallyDrop::new(Here {
        home: RefCell::new(None),
        address: Cell::new(0),
        ready: RefCell::new(VecDeque::new()),
        timers: RefCell::new(Timers::new()),
        loops: Cell::new(0),
        is_asleep: Cell::new(false),
        is_worker: Cell::new(false),
        defers: Cell::new(false),
        budget: Cell::new(BUDGET),
        superseded: RefCell::new(None),
    });
}

#[inline(always)]
pub(crate) fn here<R>(operation: impl FnOnce(&Here) -> R) -> R {
    HERE.with(|here| operation(here))
}

/// Runs `code`, in which a coroutine that would run in place is queued instead if `defers` is true.
#[inline(always)]
pub(crate) fn deferring<R>(defers: bool, code: impl FnOnce() -> R) -> R {
    struct Restore(bool);
    impl Drop for Restore {
        #[inline(always)]
        fn drop(&mut self) {
            here(|here| here.defers.set(self.0));
        }
    }
    let _restore = Restore(here(|here| here.defers.replace(defers)));
    code()
}

impl Here {
    /// The thread's home, which is made on first use.
    #[inline]
    pub fn home(&self) -> Arc<Home> {
        if self.address.get() == 0 {
            self.set_home(Home::default());
        }
        self.home.borrow().clone().expect("it has an address")
    }

    pub fn mailbox(&self) -> Arc<Mailbox> {
        self.home().mailbox.clone()
    }

    #[cold]
    fn set_home(&self, home: Home) {
        let home = Arc::new(home);
        assert_eq!(self.address.replace(Arc::as_ptr(&home).addr()), 0);
        self.home.replace(Some(home));
        exit::watch_this_thread();
    }

    /// Makes a new thread the worker of a dispatcher. A worker does not end while it has residents.
    pub fn become_worker(&self, home: Home) {
        self.is_worker.set(true);
        self.set_home(home);
    }

    /// Frees all that a thread which is ending has. A coroutine that is left keeps the home alive.
    pub(super) fn release(&self) {
        let timers = self.timers.replace(Timers::new());
        let (ready, home) = (self.ready.take(), self.home.take());
        self.address.set(0);
        if let Some(home) = &home {
            ready.into_iter().for_each(|it| home.mailbox.post(it));
        }
        drop((timers, home, self.superseded.take()));
    }

    #[inline(always)]
    pub fn is_home(&self, address: usize) -> bool {
        self.address.get() == address
    }

    /// How many coroutines have settled here and have neither ended nor left.
    pub fn residents(&self) -> usize {
        (self.home.borrow().as_ref()).map_or(0, |home| Arc::strong_count(home) - 1)
    }

    #[inline(always)]
    fn with_mailbox<R>(&self, operation: impl FnOnce(&Mailbox) -> R) -> Option<R> {
        self.home.borrow().as_ref().map(|it| operation(&it.mailbox))
    }

    pub fn owns(&self, mailbox: *const Mailbox) -> bool {
        self.with_mailbox(|own| std::ptr::eq(own, mailbox)) == Some(true)
    }

    #[inline(always)]
    pub fn is_worker(&self) -> bool {
        self.is_worker.get()
    }

    #[inline(always)]
    pub fn defers(&self) -> bool {
        self.defers.get()
    }

    #[inline(always)]
    pub fn loops(&self) -> u16 {
        self.loops.get()
    }

    /// The mailbox is open while there is a loop.
    pub fn set_loops(&self, loops: u16) {
        if (self.loops.replace(loops) > 0) != (loops > 0) {
            self.mailbox().set_open(loops > 0);
        }
    }

    #[inline(always)]
    pub fn push(&self, resumption: Resumption) {
        self.ready.borrow_mut().push_back(resumption);
        self.wake_own_loop();
    }

    /// Queues a coroutine in the pool that this thread belongs to.
    #[inline]
    pub fn push_to_pool(&self, resumption: Resumption, urgency: Urgency) {
        let home = self.home.borrow();
        let pool = home.as_ref().and_then(|home| home.pool.as_ref());
        pool.expect("it is a worker").push(resumption, urgency);
    }

    /// Has this thread's loop take another turn, if the caller is a waker or a task that runs while the loop
    /// sleeps in tokio's driver.
    #[inline(always)]
    pub fn wake_own_loop(&self) {
        if self.is_asleep.get() {
            self.is_asleep.set(false);
            self.mailbox().notify();
        }
    }

    #[inline(always)]
    pub fn pop(&self) -> Option<Resumption> {
        self.ready.borrow_mut().pop_front()
    }

    #[inline(always)]
    pub fn ready_count(&self) -> usize {
        self.ready.borrow().len()
    }

    pub fn take_ready(&self) -> VecDeque<Resumption> {
        self.ready.take()
    }

    /// Puts `earlier` at the front of the queue.
    pub fn restore_ready(&self, mut earlier: VecDeque<Resumption>) {
        earlier.append(&mut self.ready.borrow_mut());
        self.ready.replace(earlier);
    }

    /// Gives back the memory that a burst of coroutines left in the queue.
    pub fn trim(&self) {
        const KEPT: usize = 16 << 10;
        self.ready.borrow_mut().shrink_to(KEPT);
    }

    #[inline(always)]
    pub fn has_mail(&self) -> bool {
        self.with_mailbox(Mailbox::has_mail) == Some(true)
    }

    /// Moves what was posted to the back of the queue.
    #[inline(always)]
    pub fn collect_mail(&self) {
        if self.has_mail() {
            self.with_mailbox(|mailbox| mailbox.collect(&mut self.ready.borrow_mut()));
        }
    }

    /// Returns false if there is work. Otherwise `waker` is woken as soon as there is.
    pub fn may_sleep(&self, waker: &Waker) -> bool {
        let may_sleep = self.ready_count() == 0 && self.mailbox().may_sleep(waker);
        self.is_asleep.set(may_sleep);
        may_sleep
    }

    /// Undoes `may_sleep`.
    pub fn awake(&self) {
        self.is_asleep.set(false);
        self.mailbox().awake();
    }

    /// The cancellation of a branch that has lost. Each thread has one, or they would contend for its count.
    pub fn superseded(&self) -> Failure {
        let make = || {
            exit::watch_this_thread();
            Failure::superseded()
        };
        self.superseded
            .borrow_mut()
            .get_or_insert_with(make)
            .clone()
    }

    #[inline(always)]
    pub fn refill_budget(&self) {
        self.budget.set(BUDGET);
    }

    /// Counts a wait against the thread's budget. Returns false once that has run out, until a coroutine
    /// yields.
    #[inline(always)]
    pub fn spend_budget(&self) -> bool {
        let left = self.budget.get().checked_sub(1);
        self.budget.set(left.unwrap_or(0));
        left.is_some()
    }
}
