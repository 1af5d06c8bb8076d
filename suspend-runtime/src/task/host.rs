//! A future as the home of coroutines, which run only inside its polls.
//!
//! The future can be leaked, which ends its borrows without a word. So a descendant on another
//! dispatcher is *gated*: each of its runs is started by a poll, which does not return before that run
//! has stopped. The future can also move between threads if it is `Send`. Then each coroutine is
//! checked when it suspends, and one that holds something else is never left for a later poll.

use std::cell::RefCell;
use std::fmt;
use std::mem::ManuallyDrop;
use std::sync::{Arc, OnceLock};

use suspend_core::raw::sync::Mutex;
use suspend_core::raw::sync::atomic::{AtomicUsize, Ordering};
use suspend_core::raw::{CoroutineRef, NotSendHolder};

use super::thread::per_thread;
use super::{Home, Mailbox, Placement, Route, Running};
use crate::dispatch::LentPermits;
use crate::{ContinuationInterceptor, CoroutineContext, Resumption, context_element};

/// What the type of a future promises.
#[derive(Clone, Copy)]
pub(crate) struct FutureRules {
    pub is_send: bool,
    /// Its coroutines may borrow from its caller.
    pub borrows: bool,
}

pub(crate) struct Host {
    /// As in the future's [`FutureRules`].
    pub borrows: bool,
    /// How many gated coroutines are running or queued on their dispatchers.
    gated_runs: AtomicUsize,
    /// The permits of limited dispatchers that the poll keeps while it waits for those runs.
    pub lent_permits: Mutex<LentPermits>,
    /// The context for the root's children, which holds only the future's dispatcher.
    context: OnceLock<CoroutineContext>,
    /// The jobs that the future waits for, but that are not in the root's tree. Some may be complete.
    pub outsiders: Mutex<Vec<CoroutineRef>>,
    /// The blocks whose values are not `Send`, and have not been taken.
    pub unsendable_blocks: Mutex<Vec<CoroutineRef>>,
}

/// The state of a future that is in a thread-local during each of its polls.
pub(crate) struct PolledFuture {
    pub rules: FutureRules,
    /// It is made only when the root waits or has a child.
    pub home: Option<Arc<Home>>,
    /// The message to fail with, if a coroutine has broken the promise that the future is `Send`.
    pub violation: Option<String>,
}

per_thread! {
    /// It is empty between polls, and so needs no destructor.
    static ACTIVE: ManuallyDrop<RefCell<Option<PolledFuture>>> = ManuallyDrop::new(RefCell::new(None));
}

/// Exchanges `active` with the future that this thread is polling.
#[inline(always)]
pub(crate) fn swap_active(active: &mut Option<PolledFuture>) {
    ACTIVE.with(|slot| std::mem::swap(&mut *slot.borrow_mut(), active));
}

#[inline(always)]
pub(crate) fn with_active<R>(operation: impl FnOnce(&mut PolledFuture) -> R) -> R {
    ACTIVE.with(|slot| {
        operation(
            slot.borrow_mut()
                .as_mut()
                .expect("a future is being polled"),
        )
    })
}

#[inline]
pub(super) fn is_active(home: usize) -> bool {
    let address = |active: &PolledFuture| Some(Arc::as_ptr(active.home.as_ref()?).addr());
    ACTIVE.with(|slot| slot.borrow().as_ref().and_then(address) == Some(home))
}

/// The home of the future that is being polled.
pub(crate) fn active_home() -> Arc<Home> {
    with_active(|PolledFuture { rules, home, .. }| {
        let make = || {
            let host = Host {
                borrows: rules.borrows,
                gated_runs: AtomicUsize::new(0),
                lent_permits: Mutex::default(),
                context: OnceLock::new(),
                outsiders: Mutex::default(),
                unsendable_blocks: Mutex::default(),
            };
            Arc::new(Home {
                mailbox: Mailbox::opened(),
                detached: Mutex::default(),
                pool: None,
                host: Some(host),
            })
        };
        home.get_or_insert_with(make).clone()
    })
}

/// The future of a coroutine whose route is `Host` or `Gated`. A root without a home is running.
pub(super) fn home_of(this: Running<'_>) -> Arc<Home> {
    if this.task().route == Route::Gated {
        let element = this.coroutine.context.get::<BorrowsFromFuture>();
        return element.expect("a gated coroutine has it").0.clone();
    }
    // A member has no home, and runs only while its future is being polled.
    if this.members().is_some() {
        return active_home();
    }
    this.settle();
    this.with_home(|home| home.expect("it has settled").clone())
}

impl Home {
    pub fn as_host(&self) -> &Host {
        self.host.as_ref().expect("it is the home of a future")
    }
}

pub(super) fn borrows(home: &Home) -> bool {
    home.as_host().borrows
}

/// The context that the children of a running coroutine start from. The root of a future has no
/// dispatcher of its own, which would cost each call three allocations.
#[inline]
pub(crate) fn context_for_children(this: Running<'_>) -> CoroutineContext {
    #[cold]
    fn with_dispatcher(this: Running<'_>) -> CoroutineContext {
        let home = home_of(this);
        let dispatcher = || InFuture(home.mailbox.clone()).into();
        &this.coroutine.context + home.as_host().context.get_or_init(dispatcher)
    }
    match this.task().route == Route::Host && !this.coroutine.context.has_interceptor() {
        true => with_dispatcher(this),
        false => this.coroutine.context.clone(),
    }
}

/// Records a violation if the future is `Send`, and its coroutine has suspended while it holds a value that is
/// not.
#[inline]
pub(super) fn check_suspended(this: Running<'_>) {
    if with_active(|active| active.rules.is_send)
        && let Err(NotSendHolder(frame)) = this.coroutine.check_send()
    {
        let holder = match frame {
            Some(frame) => format!("`{}` at {}", frame.function(), frame.location()),
            None => format!("the block that was started at {}", this.coroutine.site),
        };
        violate(format!(
            "{holder} holds a value that is not `Send` across a suspension"
        ));
    }
}

/// Panics unless a child that is not `Send` can stay with whoever is launching it.
#[track_caller]
pub(crate) fn check_may_hold_unsendable(placement: &Placement) {
    let is_here = |home: &Arc<Home>| is_active(Arc::as_ptr(home).addr());
    assert!(
        placement.route != Route::Host || placement.host.as_ref().is_some_and(is_here),
        "a local child that runs in a future's polls can be launched only there"
    );
    let is_in_future = super::with_running(|launcher| launcher.task().route == Route::Host);
    assert!(
        (is_in_future != Some(true) && placement.route != Route::Host)
            || !with_active(|active| active.rules.is_send),
        "a child that is not `Send` cannot be launched in a future that is `Send`: {ADVICE}"
    );
}

const ADVICE: &str = "use `#[suspend(local)]` or `run_local_async`";

/// Has the future that is being polled fail before that poll returns.
#[cold]
pub(crate) fn violate(what: String) {
    let message = format!("{what}, in a future that is `Send`. Drop it earlier, or {ADVICE}");
    with_active(|active| _ = active.violation.get_or_insert(message));
}

impl Host {
    pub fn add_outsider(&self, job: &CoroutineRef) {
        let mut outsiders = self.outsiders.lock();
        let mut complete = Vec::new();
        // Leaving room for as many again keeps the cost of this linear.
        if outsiders.len() == outsiders.capacity() {
            complete.extend(outsiders.extract_if(.., |it| it.state.has(crate::flag::COMPLETED)));
            let room = outsiders.len();
            outsiders.reserve(room);
        }
        outsiders.push(job.clone());
        drop((outsiders, complete));
    }

    pub fn has_gated_runs(&self) -> bool {
        self.gated_runs.load(Ordering::Acquire) > 0
    }
}

/// The context element that names the future of a gated coroutine.
pub(crate) struct BorrowsFromFuture(pub Arc<Home>);
context_element!(BorrowsFromFuture);

impl fmt::Debug for BorrowsFromFuture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("BorrowsFromFuture")
    }
}

/// Stands for one run of a gated coroutine on its dispatcher, and keeps the poll of its future from returning.
pub(super) struct GatedRun(Arc<Home>);

/// # Panics
///
/// Unless this thread is polling the future of the gated coroutine.
pub(super) fn permit_for(this: Running<'_>) -> GatedRun {
    let home = home_of(this);
    assert!(is_active(Arc::as_ptr(&home).addr()));
    let host = home.as_host();
    if host.gated_runs.fetch_add(1, Ordering::Relaxed) == 0 {
        let lent = LentPermits::of_this_thread();
        let _earlier = std::mem::replace(&mut *host.lent_permits.lock(), lent);
    }
    GatedRun(home)
}

impl Drop for GatedRun {
    fn drop(&mut self) {
        self.0.as_host().gated_runs.fetch_sub(1, Ordering::Release);
        self.0.mailbox.notify();
    }
}

/// The dispatcher of a future. A coroutine that is sent to it fails once the future has ended.
struct InFuture(Arc<Mailbox>);

impl ContinuationInterceptor for InFuture {
    fn intercept(&self, resumption: Resumption) {
        drop(self.0.offer(resumption));
    }

    fn identity(&self) -> *const () {
        Arc::as_ptr(&self.0).cast()
    }
}

impl fmt::Debug for InFuture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Future")
    }
}
