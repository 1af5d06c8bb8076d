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
//! | `after` | What becomes of a coroutine whose run has stopped |
//! | `marks` | What the scheduler notes about a coroutine |
//! | `host` | A future whose polls run coroutines |
//! | `members` | Coroutines that another one runs: the branches of a `select!` |
//! | `exit` | The end of a thread, and of the program |

#![allow(unsafe_code)]

mod after;
mod belonging;
pub(crate) mod exit;
mod home;
pub(crate) mod host;
mod marks;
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

pub(crate) use after::{After, after_run};
pub(crate) use belonging::pin_lender;
pub(crate) use home::{Home, Mailbox, SharedQueue, Urgency};
use marks::Mark;
pub(crate) use members::Members;
pub(crate) use route::{Placement, Route};
use suspend_core::raw::{Coroutine, CoroutineRef, Current, Scheduler, contain, state};
use thread::per_thread;

use crate::dispatch::LentPermits;
use crate::flag::IS_TASK;
use crate::{Cont, CoroutineContext, Resumption, tokio_runtime};

/// What the scheduler keeps in each coroutine. Only the holder of the coroutine's resumption uses it.
pub struct Task {
    home: Cell<Option<Arc<Home>>>,
    pub(crate) route: Route,
    marks: Cell<u8>,
    /// The group that the coroutine belongs to, if it is a member of one. It then has no home.
    members: Cell<Option<NonNull<Members>>>,
    /// For a branch, its number. For any other coroutine, how many event loops were in progress on its thread
    /// when it settled there.
    number: Cell<u32>,
}

/// A coroutine of this scheduler, as its runner sees it. It holds no reference, so that a function may
/// take one and then end or hand over the coroutine.
#[derive(Clone, Copy)]
pub(crate) struct Running<'a> {
    pub coroutine: Current<'a>,
    _is_task: (),
}

impl<'a> Running<'a> {
    /// # Safety
    ///
    /// As for `Current::new`, and its scheduler is a [`Task`].
    #[inline(always)]
    pub unsafe fn new(coroutine: NonNull<Coroutine>) -> Self {
        // SAFETY: the caller's contract.
        let (coroutine, _is_task) = (unsafe { Current::new(coroutine) }, ());
        Self {
            coroutine,
            _is_task,
        }
    }

    #[inline(always)]
    pub fn task(self) -> &'a Task {
        // SAFETY: only `new` makes a `Running`, and its caller has promised that the scheduler is a `Task`.
        unsafe { self.coroutine.scheduler() }
    }

    #[inline(always)]
    pub fn of(coroutine: Current<'a>) -> Option<Self> {
        // SAFETY: the flag is given only to coroutines of this scheduler.
        (coroutine.state.peek(IS_TASK)).then(|| unsafe { Self::new(coroutine.as_ptr()) })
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
        self.task().mark(Mark::Admitted, true);
    }

    /// The group that the coroutine is a member of, if any.
    #[inline(always)]
    pub fn members(self) -> Option<&'a Members> {
        // SAFETY: a group lasts until all its members have ended, and this member is borrowed from its runner.
        self.task().members.get().map(|it| unsafe { it.as_ref() })
    }

    /// Makes a new coroutine a member: a branch if it has a number, and else the block of one.
    ///
    /// # Safety
    ///
    /// `members` stays where it is until the coroutine has ended, and so does its owner.
    #[inline(always)]
    pub unsafe fn become_member(self, members: &Members, branch_number: Option<u32>) {
        self.task().members.set(Some(members.into()));
        self.task().mark(Mark::Branch, branch_number.is_some());
        self.task().number.set(branch_number.unwrap_or(0));
        self.task().home.take();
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

    /// The task of a block or a branch, which runs where its caller does.
    #[inline(always)]
    pub(crate) fn under(caller: Running<'_>) -> Self {
        const INHERITED: u8 = Mark::Awaited as u8 | Mark::HasRuntime as u8 | Mark::Pinned as u8;
        Self {
            home: Cell::new(None),
            route: caller.task().route,
            marks: Cell::new(caller.task().marks.get() & INHERITED),
            members: Cell::new(None),
            number: Cell::new(0),
        }
    }
}

// SAFETY: a coroutine is entered by its maker, or by `run_once` after `may_enter`. A home is set on the thread
// that has run or pinned the coroutine, and cleared only by `leave_home` or at the end. The module `host` has
// the argument for futures.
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

/// A run of a coroutine, linked to the run that it is nested in on this thread's native stack.
struct Run {
    coroutine: NonNull<Coroutine>,
    outer: *const Run,
    on_attach: Option<NonNull<OnAttach<'static>>>,
}

/// What a block that is in its first run does when it joins the job tree.
pub(crate) type OnAttach<'a> = dyn Fn(Running<'_>) + 'a;

/// Runs `code`, which must not unwind, with `this` as the running coroutine.
#[inline(always)]
pub(crate) fn as_running<R>(
    this: Running<'_>,
    on_attach: Option<&OnAttach<'_>>,
    code: impl FnOnce() -> R,
) -> R {
    let run = Run {
        coroutine: this.coroutine.as_ptr(),
        outer: INNERMOST.with(Cell::get),
        // SAFETY: only the lifetime changes, and the run is listed within it.
        on_attach: on_attach.map(|it| unsafe { std::mem::transmute(NonNull::from(it)) }),
    };
    INNERMOST.with(|innermost| innermost.set(&run));
    let result = code();
    INNERMOST.with(|innermost| innermost.set(run.outer));
    result
}

per_thread! {
    static INNERMOST: Cell<*const Run> = Cell::new(std::ptr::null());
}

/// Gives `read` the coroutine whose code is running on this thread, if there is one.
#[inline]
pub(crate) fn with_running<R>(read: impl FnOnce(Running<'_>) -> R) -> Option<R> {
    // SAFETY: a run is listed only while `as_running` runs its coroutine, further up this native stack.
    Some(read(unsafe {
        Running::new(INNERMOST.with(Cell::get).as_ref()?.coroutine)
    }))
}

/// Visits the running coroutine and those that it is running under, innermost first, until one gives a value.
#[inline]
pub(crate) fn find_running<R>(visit: impl FnMut(Running<'_>) -> Option<R>) -> Option<R> {
    with_running_chain(|chain| chain.map(|(it, _)| it).find_map(visit))
}

/// The running coroutine and those that it is running under, innermost first.
#[derive(Clone)]
pub(crate) struct RunningChain<'a>(Option<&'a Run>);

impl<'a> Iterator for RunningChain<'a> {
    type Item = (Running<'a>, Option<&'a OnAttach<'a>>);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        let run = self.0?;
        // SAFETY: as in `with_running`. The runs that were listed stay so during `with_running_chain`.
        unsafe {
            self.0 = run.outer.as_ref();
            let on_attach = run.on_attach.map(|it| it.as_ref() as _);
            Some((Running::new(run.coroutine), on_attach))
        }
    }
}

#[inline(always)]
pub(crate) fn with_running_chain<R>(read: impl FnOnce(RunningChain<'_>) -> R) -> R {
    // SAFETY: as in `with_running`.
    read(RunningChain(unsafe { INNERMOST.with(Cell::get).as_ref() }))
}

/// Runs `code`, which runs unrelated coroutines, outside the spans of the coroutines that are running now.
#[inline]
pub(crate) fn outside_running(code: impl FnOnce()) {
    struct Restore(*const Run, Vec<NonNull<Coroutine>>);
    impl Drop for Restore {
        fn drop(&mut self) {
            INNERMOST.with(|innermost| innermost.set(self.0));
            for &coroutine in self.1.iter().rev() {
                // SAFETY: as in `with_running`.
                unsafe { Current::new(coroutine) }.enter_elements();
            }
        }
    }

    if INNERMOST.with(Cell::get).is_null() {
        return code();
    }
    let mut restore = Restore(INNERMOST.with(Cell::get), Vec::new());
    find_running(|Running { coroutine, .. }| {
        if coroutine.state.has(state::OBSERVED) {
            coroutine.exit_elements();
            restore.1.push(coroutine.as_ptr());
        }
        None::<()>
    });
    LentPermits::while_hidden(|| {
        INNERMOST.with(|innermost| innermost.set(std::ptr::null()));
        code();
    });
}

/// Runs a coroutine of this scheduler until it stops. Only a completion's panic comes out.
#[inline(always)]
pub(crate) fn run_once(mut resumption: Resumption) -> After {
    let pointer = resumption.current().as_ptr();
    // SAFETY: this function holds the right to run it, and uses `this` only for as long.
    let this = Running::expect(unsafe { Current::new(pointer) });
    if !this.may_enter() {
        return After::Elsewhere(resumption);
    }
    this.task().mark(Mark::Admitted, false);
    let permit = resumption.take_permit();
    let entered = this
        .task()
        .has(Mark::HasRuntime)
        .then(|| this.coroutine.context.clone());
    let runtime = entered.as_ref().map(tokio_runtime::enter_named);
    // SAFETY: `may_enter` has checked the thread or the future.
    let progress = as_running(this, None, || unsafe { resumption.advance() });
    drop(runtime);
    match (after_run(this, progress), permit) {
        // The caller of a block continues without a dispatch, and so would get no permit of its own.
        (After::Continue(caller), Some(permit)) => After::Continue(caller.holding(permit)),
        (after, _permit) => after,
    }
}

/// Queues a member with its owner, and gives back any other coroutine.
#[inline(always)]
pub(crate) fn queue_if_member(mut resumption: Resumption) -> Result<(), Resumption> {
    let Some(members) = Running::behind(&mut resumption).and_then(|it| it.task().members.get())
    else {
        return Err(resumption);
    };
    // SAFETY: the group lasts until this member has run, which it cannot before the group's lock is released.
    let members = unsafe { members.as_ref() };
    if members.is_being_polled_here() {
        members.push_ready(resumption);
    } else {
        let (locked, owner) = members.post(resumption);
        drop(locked);
        contain(|| _ = owner.map(Resumption::dispatch));
    }
    Ok(())
}

/// An uncounted reference to the coroutine that runs a group of members.
pub(crate) struct OwnerRef(ManuallyDrop<CoroutineRef>);

impl OwnerRef {
    /// # Safety
    ///
    /// The result is used only until `owner` ends.
    #[inline(always)]
    pub unsafe fn new(owner: Running<'_>) -> Self {
        // SAFETY: it is never dropped, and a coroutine counts itself until it ends.
        Self(ManuallyDrop::new(unsafe {
            CoroutineRef::from_raw(owner.coroutine.as_ptr())
        }))
    }
}

/// Sends a gated coroutine to its dispatcher, for one run. The host's poll waits for that to stop.
pub(crate) fn send_through_gate(mut resumption: Resumption) {
    let permit = host::permit_for(Running::expect(resumption.current()));
    // SAFETY: `permit_for` has checked that the host is being polled, which waits for the permit.
    unsafe { Running::expect(resumption.current()).admit() };
    contain(|| resumption.holding(permit).intercept());
}
