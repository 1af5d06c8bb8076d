//! The scheduler: where each coroutine of this crate belongs, and the one function that enters them.
//!
//! A coroutine gets a [`Home`] when it first suspends, or when it is made if it is local. It is entered
//! only there. It gives that home up only if it is not pinned and all that it holds is `Send`.
//!
//! | File | Job |
//! |---|---|
//! | `belonging` | Where a coroutine belongs, and when it may leave |
//! | `home` | A thread or a future as the place where coroutines live, and its mailbox |
//! | `thread` | What only a thread itself uses: its queue, its budget and its alarms |
//! | `route` | Where a coroutine that can continue is sent |
//! | `host` | A future whose polls run coroutines |
//! | `members` | Coroutines that another one runs: the branches of a `select!` |
//! | `exit` | The end of a thread, and of the program |

#![allow(unsafe_code)]

mod belonging;
pub(crate) mod exit;
mod home;
pub(crate) mod host;
mod members;
pub(crate) mod route;
pub(crate) mod thread;
pub(crate) mod trampoline;

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::ptr::NonNull;
use std::sync::Arc;
use std::task::{RawWaker, RawWakerVTable, Waker};

pub(crate) use belonging::pin_lender;
pub(crate) use home::{Home, Mailbox, SharedQueue, Urgency};
pub(crate) use members::Members;
pub(crate) use route::{Placement, Route};
use suspend_core::raw::{Coroutine, CoroutineRef, Current, Progress, Scheduler, contain, state};
use thread::per_thread;

use crate::{Cont, CoroutineContext, Resumption, tokio_runtime};

/// Constant. The coroutine's scheduler is a [`Task`].
const IS_TASK: u32 = state::FIRST_SHARED_FLAG;
/// It, or a block of it, has launched a local child into a scope that outlives it. See [`pin_lender`].
const HAS_LENT: u32 = IS_TASK << 1;
/// The rest of the lower half belongs to jobs.
pub(crate) const FIRST_JOB_FLAG: u32 = IS_TASK << 2;

/// What the scheduler keeps in each coroutine. Only the holder of the right to run that uses it.
pub struct Task {
    home: Cell<Option<Arc<Home>>>,
    pub(crate) route: Route,
    marks: Cell<u8>,
    /// If it is a member, those that it belongs to. It then has no home.
    members: Cell<Option<Arc<Members>>>,
    /// For a branch, its number. For any other, how many event loops were in progress on its thread
    /// when it settled there.
    number: Cell<u32>,
}

/// The bits of `Task::marks`.
#[derive(Clone, Copy)]
enum Mark {
    /// A `run_blocking` of its thread waits for it, so the thread does not end first.
    Awaited = 1 << 0,
    /// Its context names a tokio runtime.
    HasRuntime = 1 << 1,
    /// It never leaves its thread.
    Pinned = 1 << 2,
    /// It is listed among the coroutines that its thread does not wait for.
    Detached = 1 << 3,
    /// Its route is `Gated`, and its host lets it run once.
    Admitted = 1 << 4,
    /// It counts among the members that are held to the thread.
    HeldMember = 1 << 5,
    Branch = 1 << 6,
}

impl Task {
    #[inline(always)]
    fn has(&self, mark: Mark) -> bool {
        self.marks.get() & mark as u8 != 0
    }

    /// Returns whether it had the mark before.
    #[inline(always)]
    fn mark(&self, mark: Mark, is_set: bool) -> bool {
        let others = self.marks.get() & !(mark as u8);
        self.marks
            .replace(others | if is_set { mark as u8 } else { 0 })
            & mark as u8
            != 0
    }
}

/// A coroutine of this scheduler, as its runner sees it.
#[derive(Clone, Copy)]
pub(crate) struct Running<'a> {
    pub coroutine: Current<'a>,
    pub task: &'a Task,
}

impl<'a> Running<'a> {
    #[inline(always)]
    pub fn of(coroutine: Current<'a>) -> Option<Self> {
        // SAFETY: the flag is given only to coroutines of this scheduler.
        let task = || unsafe { coroutine.scheduler() };
        (coroutine.state.has(IS_TASK)).then(|| Self {
            coroutine,
            task: task(),
        })
    }

    /// The coroutine that makes a call. It panics if that cannot wait for jobs, alarms or futures.
    #[inline(always)]
    #[track_caller]
    pub fn calling<X>(cont: &Cont<'a, X>) -> Self {
        Self::expect(Current::of(cont))
    }

    #[inline(always)]
    #[track_caller]
    pub fn expect(coroutine: Current<'a>) -> Self {
        #[cold]
        #[track_caller]
        fn refuse(coroutine: Current<'_>) -> ! {
            coroutine.unrestricted();
            panic!(
                "this call needs a coroutine that `suspend_runtime` has started, not `suspend_core`"
            )
        }
        match Self::of(coroutine) {
            Some(this) => this,
            None => refuse(coroutine),
        }
    }

    /// The coroutine that `resumption` would run, if that is one of this scheduler.
    #[inline(always)]
    pub fn behind(resumption: &'a mut Resumption) -> Option<Self> {
        Self::of(resumption.current())
    }

    /// Lets a gated coroutine run once.
    ///
    /// # Safety
    ///
    /// A poll of its host is in progress, and does not return before that run has stopped.
    #[inline]
    pub unsafe fn admit(self) {
        self.task.mark(Mark::Admitted, true);
    }

    /// A waker that never runs a coroutine in place, since its caller may hold a lock.
    #[inline(always)]
    pub fn waker(self) -> impl Deref<Target = Waker> + 'a {
        self.waker_with(&DEFERRING_WAKER)
    }

    /// A waker for the runtime's own listeners, which hold no lock.
    #[inline(always)]
    pub fn direct_waker(self) -> impl Deref<Target = Waker> + 'a {
        self.waker_with(&DIRECT_WAKER)
    }

    #[inline(always)]
    fn waker_with(self, table: &'static RawWakerVTable) -> ManuallyDrop<Waker> {
        // SAFETY: the table is thread-safe, and this waker has no count and is never dropped.
        ManuallyDrop::new(unsafe { Waker::new(self.coroutine.as_ptr().as_ptr().cast(), table) })
    }
}

/// # Safety
///
/// `data` is that of a waker from this module, which is a counted reference to its coroutine.
unsafe fn waker_target(data: *const ()) -> ManuallyDrop<CoroutineRef> {
    // SAFETY: the caller's contract, and the result is dropped only in place of the waker.
    ManuallyDrop::new(unsafe {
        CoroutineRef::from_raw(NonNull::new_unchecked(data.cast_mut().cast()))
    })
}

macro_rules! waker_tables {
    ($($name:ident: $wake:path;)*) => {$(
        static $name: RawWakerVTable = RawWakerVTable::new(
            |data| {
                // SAFETY: `Waker` passes its own data, here and below.
                std::mem::forget(CoroutineRef::clone(&*unsafe { waker_target(data) }));
                RawWaker::new(data, &$name)
            },
            // SAFETY: as above.
            |data| $wake(&ManuallyDrop::into_inner(unsafe { waker_target(data) })),
            // SAFETY: as above.
            |data| $wake(&*unsafe { waker_target(data) }),
            // SAFETY: as above.
            |data| drop(ManuallyDrop::into_inner(unsafe { waker_target(data) })),
        );
    )*};
}

waker_tables! {
    DEFERRING_WAKER: route::wake_deferred;
    DIRECT_WAKER: route::wake;
}

impl Task {
    #[inline]
    pub(crate) fn placed(placement: &Placement, context: &CoroutineContext) -> Self {
        let host = placement
            .host
            .as_ref()
            .filter(|_| placement.route == Route::Host);
        let this = Self {
            home: Cell::new(host.cloned()),
            route: placement.route,
            marks: Cell::new(0),
            members: Cell::new(None),
            number: Cell::new(0),
        };
        this.mark(Mark::Awaited, placement.is_awaited);
        this.mark(Mark::HasRuntime, tokio_runtime::is_named_in(context));
        this
    }
}

// SAFETY: only `step` enters a coroutine, after `may_enter`. A home is set on the thread that has run
// or pinned the coroutine, and cleared only by `leave_home` or at the end. `host` answers for futures.
unsafe impl Scheduler for Task {
    const FLAGS: u32 = IS_TASK;

    fn new(context: &CoroutineContext) -> Self {
        Self::placed(&Placement::by(context), context)
    }

    unsafe fn pin(resumption: &mut Resumption) {
        let this = Running::expect(resumption.current());
        if this.coroutine.check_send().is_err() {
            pin_lender(None);
        }
        this.pin();
    }

    unsafe fn run(resumption: Resumption) {
        route::run(resumption);
    }

    unsafe fn dispatch(resumption: Resumption) {
        route::dispatch(resumption, Urgency::Wake);
    }
}

/// A coroutine that is being run, and those that this run is nested in.
struct Nest {
    coroutine: NonNull<Coroutine>,
    outer: *const Nest,
}

per_thread! {
    static INNERMOST: Cell<*const Nest> = Cell::new(std::ptr::null());
}

/// Gives `read` the coroutine whose code is running on this thread, if there is one.
#[inline]
pub(crate) fn with_running<R>(read: impl FnOnce(Running<'_>) -> R) -> Option<R> {
    // SAFETY: a nest is listed only while `step` runs its coroutine, further up this native stack.
    let coroutine = unsafe { Current::new(INNERMOST.with(Cell::get).as_ref()?.coroutine) };
    Running::of(coroutine).map(read)
}

/// Visits the running coroutine and those that it is running under, innermost first, until one gives a value.
#[inline]
pub(crate) fn find_running<R>(mut visit: impl FnMut(Running<'_>) -> Option<R>) -> Option<R> {
    let mut cursor = INNERMOST.with(Cell::get);
    // SAFETY: as in `with_running`.
    while let Some((coroutine, outer)) = unsafe {
        cursor
            .as_ref()
            .map(|it| (Current::new(it.coroutine), it.outer))
    } {
        if let Some(found) = visit(Running::expect(coroutine)) {
            return Some(found);
        }
        cursor = outer;
    }
    None
}

/// Runs `code`, which runs unrelated coroutines, outside the spans of those that are running now.
#[inline]
pub(crate) fn outside_running(code: impl FnOnce()) {
    struct Restore(*const Nest, Vec<NonNull<Coroutine>>);
    impl Drop for Restore {
        fn drop(&mut self) {
            INNERMOST.with(|innermost| innermost.set(self.0));
            for &coroutine in self.1.iter().rev() {
                // SAFETY: as in `with_running`.
                unsafe { Current::new(coroutine) }.enter_elements();
            }
        }
    }

    let mut restore = Restore(INNERMOST.with(Cell::get), Vec::new());
    find_running(|Running { coroutine, .. }| {
        if coroutine.state.has(state::OBSERVED) {
            coroutine.exit_elements();
            restore.1.push(coroutine.as_ptr());
        }
        None::<()>
    });
    INNERMOST.with(|innermost| innermost.set(std::ptr::null()));
    code();
}

/// What is left to do after a step.
pub(crate) enum After {
    Nothing,
    /// The coroutine has yielded, or was woken while it ran.
    Requeue(Resumption),
    /// It has ended, and this one waited for it on the same dispatcher.
    Continue(Resumption),
    /// It did not run, because it belongs elsewhere.
    Elsewhere(Resumption),
}

/// Runs a coroutine of this scheduler until it stops. Only a completion's panic comes out.
#[inline(always)]
pub(crate) fn step(mut resumption: Resumption) -> After {
    let pointer = resumption.current().as_ptr();
    // SAFETY: this function holds the right to run it, and uses `this` only for as long.
    let this = Running::expect(unsafe { Current::new(pointer) });
    if !this.may_enter() {
        return After::Elsewhere(resumption);
    }
    this.task.mark(Mark::Admitted, false);
    let _permit = resumption.take_permit();
    let nest = Nest {
        coroutine: pointer,
        outer: INNERMOST.with(Cell::get),
    };
    INNERMOST.with(|innermost| innermost.set(&nest));
    let entered = this
        .task
        .has(Mark::HasRuntime)
        .then(|| this.coroutine.context.clone());
    let runtime = entered.as_ref().map(tokio_runtime::enter_named);
    // SAFETY: `may_enter` has checked the thread or the future.
    let progress = unsafe { resumption.advance() };
    drop(runtime);
    INNERMOST.with(|innermost| innermost.set(nest.outer));
    let is_member = this.members_address() != 0;
    if is_member {
        this.note_held_member(matches!(progress, Progress::Ended(_)));
    }
    match progress {
        Progress::Ended(ended) => {
            this.clear_home();
            let _members = this.task.members.take();
            ended.finish().map_or(After::Nothing, After::Continue)
        }
        Progress::Yielded(resumption) => {
            match this.task.route {
                Route::Host => host::check_suspended(this),
                _ if is_member => {}
                _ => this.settle(),
            }
            After::Requeue(resumption)
        }
        Progress::Waiting(resumption) => {
            if this.task.route == Route::Host {
                host::check_suspended(this);
            }
            if !is_member {
                this.settle();
            }
            resumption.park().map_or(After::Nothing, After::Requeue)
        }
    }
}

/// Sends a gated coroutine to its dispatcher, for one run. The host's poll waits for that to stop.
pub(crate) fn send_through_gate(mut resumption: Resumption) {
    let permit = host::permit_for(Running::expect(resumption.current()));
    // SAFETY: `permit_for` has checked that the host is being polled, which waits for the permit.
    unsafe { Running::expect(resumption.current()).admit() };
    contain(|| resumption.holding(permit).intercept());
}
