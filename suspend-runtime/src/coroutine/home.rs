//! A thread as the place where coroutines live: its queue, and the mailbox for other threads.

#![cfg_attr(
    not(feature = "jobs"),
    allow(dead_code, reason = "only an event loop reads the queue")
)]

use std::cell::{Cell, UnsafeCell};
use std::collections::VecDeque;
use std::marker::PhantomData;
use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::AtomicPtr;
use std::task::{Wake, Waker};
use std::{mem, ptr};

use smallvec::SmallVec;

use super::heirloom::Heirloom;
use super::strays::Strays;
use super::{Current, Resumption, state};
use crate::failure::contain;
use crate::sync::{AtomicBool, AtomicUsize, Mutex, MutexGuard, Ordering, per_thread};

/// It is freed only after its thread has ended with no resident, so residents need not count it.
#[derive(Default)]
pub(crate) struct Home {
    mailbox: Mutex<Mailbox>,
    /// Something was posted, or the loop was notified, since it last collected.
    has_mail: AtomicBool,
    has_thread: AtomicBool,
    local: Local,
}

#[derive(Default)]
struct Mailbox {
    posted: Vec<Resumption>,
    /// Whether an event loop will collect what is posted.
    open: bool,
    sleepers: SmallVec<[Waker; 1]>,
}

/// What only the thread itself writes, on cache lines that posting does not touch.
#[derive(Default)]
#[repr(align(64))]
struct Local {
    ready: UnsafeCell<VecDeque<Resumption>>,
    /// How many event loops are in progress.
    loops: Cell<usize>,
    /// Whether the mailbox may hold a sleeper.
    asleep: Cell<bool>,
    /// How many coroutines have settled here and not ended.
    residents: AtomicUsize,
    strays: Strays,
    heirloom: Heirloom,
    /// The thread belongs to a dispatcher, and does not end while it has residents.
    is_worker: Cell<bool>,
    /// An event loop that blocks the thread is in progress.
    is_blocked: Cell<bool>,
}

// SAFETY: the cells are reached only through `Here`, which stays on the home's own thread.
unsafe impl Sync for Local {}

/// Where a coroutine lives. Only its runner changes this, but any thread may ask if it is there.
#[derive(Default)]
pub(super) struct Address(AtomicPtr<Home>);

impl Address {
    #[inline(always)]
    pub fn get(&self) -> *const Home {
        self.0.load(Ordering::Relaxed)
    }

    #[inline(always)]
    pub fn set(&self, home: *const Home) {
        self.0.store(home.cast_mut(), Ordering::Relaxed);
    }

    #[inline(always)]
    pub fn is_here(&self) -> bool {
        let home = self.get();
        !home.is_null() && Home::is_here(home)
    }
}

/// The thread's count of its home.
struct Tenancy(Cell<Option<Arc<Home>>>);

per_thread! {
    /// Has no destructor, so that reading it needs no check.
    static HOME: Cell<*const Home> = Cell::new(ptr::null());
    static TENANCY: Tenancy = Tenancy(Cell::new(None));
}

impl Drop for Tenancy {
    fn drop(&mut self) {
        let Some(home) = self.0.take() else { return };
        let here = Here::of(&home);
        if here.local.is_blocked.get() {
            // A coroutine has called `process::exit`, which drops no locals.
            return mem::forget(home);
        }
        // The main thread ends with the process, and may hold locks that a destructor would take.
        if std::thread::current().name() != Some("main") {
            here.local.strays.evict(here);
        }
        let left = home.residents();
        if left > 0 || here.ready_count() + home.mailbox.lock().posted.len() > 0 {
            eprintln!("a thread ended with {left} suspended coroutine(s), which cannot continue");
            // Their frames may lend to children on other threads, so they stay as they are.
            mem::forget(home);
        } else {
            let _ = HOME.try_with(|current| current.set(ptr::null()));
        }
    }
}

impl Home {
    /// The home of a thread that is about to start, and will run an event loop.
    pub fn for_worker() -> Arc<Self> {
        let home = Self::default();
        home.mailbox.lock().open = true;
        Arc::new(home)
    }

    /// Makes this the home of the calling thread, which must have none.
    pub fn move_in(self: Arc<Self>) {
        assert!(HOME.with(Cell::get).is_null() && !self.has_thread.swap(true, Ordering::Relaxed));
        HOME.with(|current| current.set(Arc::as_ptr(&self)));
        // While the thread is ending there is no tenancy, and the home is leaked.
        let home = mem::ManuallyDrop::new(self);
        let _ =
            TENANCY.try_with(|tenancy| tenancy.0.set(Some(mem::ManuallyDrop::into_inner(home))));
    }

    /// Null if it has none.
    #[inline(always)]
    pub fn of_this_thread() -> *const Self {
        HOME.with(Cell::get)
    }

    #[inline(always)]
    pub fn is_here(home: *const Self) -> bool {
        Self::of_this_thread() == home
    }

    #[inline]
    pub fn residents(&self) -> usize {
        self.local.residents.load(Ordering::Relaxed)
    }

    #[inline(always)]
    fn has_mail(&self) -> bool {
        self.has_mail.load(Ordering::Relaxed)
    }

    /// Queues `resumption` if an event loop will collect it, and gives it back otherwise. The loop is
    /// woken when the result is dropped.
    pub fn offer(&self, resumption: Resumption) -> Result<Bell, Resumption> {
        let mut mailbox = self.mailbox.lock();
        if !mailbox.open {
            return Err(resumption);
        }
        mailbox.posted.push(resumption);
        Ok(self.ring(mailbox))
    }

    /// Queues the resumption of a resident from another thread. If no event loop is running there,
    /// it panics, and the resumption waits in case one starts.
    ///
    /// # Safety
    ///
    /// `home` is that of the resumption's coroutine.
    #[inline(never)]
    pub(super) unsafe fn post(home: *const Self, resumption: Resumption) {
        // SAFETY: the resident keeps the home alive, until it is posted and can end.
        let home = unsafe { Self::retain(home) };
        if let Err(resumption) = home.offer(resumption) {
            let mut mailbox = home.mailbox.lock();
            mailbox.posted.push(resumption);
            home.ring(mailbox);
            panic!(
                "a coroutine was resumed from another thread, but its own thread is not running \
                 an event loop. A coroutine stays on the thread where it started: resume it there, \
                 or start it inside `run_blocking` or on a dispatcher"
            );
        }
    }

    /// # Safety
    ///
    /// `home` is alive, and came from `HOME`.
    unsafe fn retain(home: *const Self) -> Arc<Self> {
        // SAFETY: `HOME` holds the pointer of an `Arc`.
        unsafe {
            Arc::increment_strong_count(home);
            Arc::from_raw(home)
        }
    }

    /// Makes the event loop take another turn before it sleeps.
    pub fn notify(&self) {
        self.ring(self.mailbox.lock());
    }

    fn ring(&self, mut mailbox: MutexGuard<'_, Mailbox>) -> Bell {
        self.has_mail.store(true, Ordering::Relaxed);
        Bell(mem::take(&mut mailbox.sleepers))
    }
}

/// Wakes a home's event loop when it is dropped, which should be outside of any lock.
pub(crate) struct Bell(SmallVec<[Waker; 1]>);

impl Drop for Bell {
    fn drop(&mut self) {
        for sleeper in self.0.drain(..) {
            contain(|| sleeper.wake());
        }
    }
}

impl Wake for Home {
    fn wake(self: Arc<Self>) {
        self.notify();
    }
}

/// The home of the calling thread.
#[derive(Clone, Copy)]
pub(crate) struct Here(pub(super) *const Home, PhantomData<&'static Home>);

impl Here {
    fn of(home: &Arc<Home>) -> Self {
        Self(Arc::as_ptr(home), PhantomData)
    }

    /// It must not be kept beyond the call in progress, since the thread's end frees the home.
    #[inline(always)]
    pub fn get() -> Self {
        #[cold]
        fn make() -> *const Home {
            Arc::new(Home::default()).move_in();
            HOME.with(Cell::get)
        }
        let home = HOME.with(Cell::get);
        Self(if home.is_null() { make() } else { home }, PhantomData)
    }

    /// As `get`, but makes no home.
    #[inline(always)]
    pub(super) fn if_any() -> Option<Self> {
        let home = Home::of_this_thread();
        (!home.is_null()).then_some(Self(home, PhantomData))
    }

    #[inline(always)]
    pub(super) fn heirloom(&self) -> &Heirloom {
        &self.local.heirloom
    }

    pub fn share(self) -> Arc<Home> {
        // SAFETY: the pointer is that in `HOME`.
        unsafe { Home::retain(self.0) }
    }

    #[inline(always)]
    fn with_ready<R>(self, operation: impl FnOnce(&mut VecDeque<Resumption>) -> R) -> R {
        // SAFETY: this is the home's thread, and no operation runs or drops a resumption.
        operation(unsafe { &mut *self.local.ready.get() })
    }

    #[inline(always)]
    pub fn push(self, resumption: Resumption) {
        self.push_quietly(resumption);
        self.rouse();
    }

    /// It calls no waker, and so runs no user code.
    #[inline(always)]
    pub(super) fn push_quietly(self, resumption: Resumption) {
        self.with_ready(|ready| ready.push_back(resumption));
    }

    /// Has the loop take another turn, if the caller is running while that sleeps.
    #[inline(always)]
    pub fn rouse(self) {
        if self.may_be_asleep() {
            self.local.asleep.set(false);
            self.notify();
        }
    }

    #[inline(always)]
    pub fn may_be_asleep(self) -> bool {
        self.local.asleep.get()
    }

    #[inline(always)]
    pub fn pop(self) -> Option<Resumption> {
        self.with_ready(VecDeque::pop_front)
    }

    #[inline(always)]
    pub fn ready_count(self) -> usize {
        self.with_ready(|ready| ready.len())
    }

    /// Gives back the memory that a burst of coroutines left in the queue.
    pub fn trim(self) {
        const KEPT: usize = 16 << 10;
        self.with_ready(|ready| ready.shrink_to(KEPT));
    }

    /// Moves what was posted to the back of the queue.
    #[inline(always)]
    pub fn collect_mail(self) {
        if self.has_mail() {
            let mut mailbox = self.mailbox.lock();
            self.has_mail.store(false, Ordering::Relaxed);
            self.with_ready(|ready| ready.extend(mailbox.posted.drain(..)));
            mailbox.posted.shrink_to(1 << 10);
        }
    }

    #[inline]
    pub fn has_work(self) -> bool {
        self.has_mail() || self.ready_count() > 0
    }

    /// Returns false if there is work. Otherwise `waker` is woken as soon as there is.
    pub fn may_sleep(self, waker: &Waker) -> bool {
        let waker = waker.clone();
        let mut mailbox = self.mailbox.lock();
        if self.has_work() {
            return false;
        }
        if !mailbox
            .sleepers
            .iter()
            .any(|sleeper| sleeper.will_wake(&waker))
        {
            mailbox.sleepers.push(waker);
        }
        self.local.asleep.set(true);
        true
    }

    /// Withdraws a waker that was given to `may_sleep`.
    pub fn awake(self, waker: &Waker) {
        let mut mailbox = self.mailbox.lock();
        let position = mailbox
            .sleepers
            .iter()
            .position(|sleeper| sleeper.will_wake(waker));
        let withdrawn = position.map(|position| mailbox.sleepers.swap_remove(position));
        self.local.asleep.set(!mailbox.sleepers.is_empty());
        drop((mailbox, withdrawn));
    }

    #[inline]
    pub fn loops(self) -> usize {
        self.local.loops.get()
    }

    pub fn set_loops(self, loops: usize) {
        if (self.local.loops.replace(loops) > 0) != (loops > 0) {
            self.mailbox.lock().open = loops > 0;
        }
    }

    /// Notes, until the result is dropped, that an event loop blocks the thread.
    pub fn block(self) -> impl Drop {
        struct Blocked(Here, bool);
        impl Drop for Blocked {
            fn drop(&mut self) {
                self.0.local.is_blocked.set(self.1);
            }
        }
        Blocked(self, self.local.is_blocked.replace(true))
    }

    /// Called before the thread runs any coroutine.
    pub fn mark_as_worker(self) {
        self.local.is_worker.set(true);
    }

    /// Whether the thread belongs to a dispatcher, and so is expected to compute or block for long.
    #[inline(always)]
    pub fn is_worker(self) -> bool {
        self.local.is_worker.get()
    }

    #[inline(always)]
    fn may_end_under(self, coroutine: Current<'_>) -> bool {
        !coroutine.state.has(state::AWAITED) && !self.is_worker()
    }

    #[inline(always)]
    pub(super) fn admit(self, coroutine: Current<'_>) {
        (self.local.residents).store(self.residents() + 1, Ordering::Relaxed);
        if self.may_end_under(coroutine) {
            self.local.strays.insert(coroutine);
        }
    }

    #[inline(always)]
    pub(super) fn dismiss(self, coroutine: Current<'_>) {
        (self.local.residents).store(self.residents() - 1, Ordering::Relaxed);
        self.heirloom().disown(&coroutine);
        if self.may_end_under(coroutine) {
            self.local.strays.remove(coroutine);
        }
    }
}

impl Deref for Here {
    type Target = Home;

    #[inline(always)]
    fn deref(&self) -> &Home {
        // SAFETY: a home outlives the calls that its thread makes.
        unsafe { &*self.0 }
    }
}
