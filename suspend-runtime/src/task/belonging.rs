//! Where a coroutine belongs, and when it may leave. The `unsafe` code of the scheduler relies on this.

use std::mem::ManuallyDrop;
use std::sync::Arc;

use suspend_core::raw::{CoroutineRef, NotSendHolder};

use super::thread::here;
use super::{Home, Mark, Route, Running, host, with_running_chain};
use crate::flag::HAS_LENT;

impl Running<'_> {
    #[inline(always)]
    pub fn with_home<R>(self, read: impl FnOnce(Option<&Arc<Home>>) -> R) -> R {
        let home = ManuallyDrop::new(self.task().home.take());
        let result = read(home.as_ref());
        std::mem::forget(self.task().home.replace(ManuallyDrop::into_inner(home)));
        result
    }

    /// The address of the coroutine's home, or zero if it has none.
    #[inline(always)]
    pub fn home_address(self) -> usize {
        self.with_home(|home| home.map_or(0, |home| Arc::as_ptr(home).addr()))
    }

    /// Notes that a block begins a wait, and returns whether that is its first.
    #[inline(always)]
    pub fn begin_wait(self) -> bool {
        !self.task().mark(Mark::HasWaited, true)
    }

    #[inline(always)]
    pub fn branch_number(self) -> Option<u32> {
        self.task()
            .has(Mark::Branch)
            .then(|| self.task().number.get())
    }

    /// Records in the member's group whether the member keeps its owner from moving to another thread.
    pub(super) fn note_held_member(self, has_ended: bool) {
        let is_held = !has_ended
            && match self.task().route {
                // Its owner never moves anyway.
                Route::Home => true,
                Route::Host => self.coroutine.check_send().is_err(),
                _ => self.check_movable().is_err(),
            };
        let was_held = self.task().mark(Mark::HeldMember, is_held);
        self.members()
            .inspect(|it| it.change_held(was_held, is_held));
    }

    /// How many event loops were in progress on its thread when the coroutine settled there.
    pub fn level(self) -> u16 {
        self.task().number.get() as u16
    }

    /// Makes this thread its home, unless it has one. The coroutine of a future gets that future.
    #[inline(always)]
    pub(super) fn settle(self) {
        if self.home_address() == 0 {
            self.find_home();
        }
    }

    fn find_home(self) {
        if self.task().route == Route::Host {
            return self.task().home.set(Some(host::active_home()));
        }
        let (home, is_worker, level) = here(|here| (here.home(), here.is_worker(), here.loops()));
        if !self.task().has(Mark::Awaited) && !is_worker {
            self.task().mark(Mark::Detached, true);
            home.detached
                .lock()
                .insert(self.coroutine.reference().clone());
        }
        self.task().number.set(level.into());
        self.task().home.set(Some(home));
    }

    #[inline(always)]
    pub(super) fn clear_home(self) {
        if let Some(home) = self.task().home.take()
            && self.task().mark(Mark::Detached, false)
        {
            let _listed = home.detached.lock().take(&*self.coroutine.reference());
        }
    }

    /// Keeps a coroutine on this thread from now on, or in its future.
    #[inline]
    pub fn pin(self) {
        self.task().mark(Mark::Pinned, true);
        // A blocking call on another thread does not keep this one from ending.
        if self.task().has(Mark::Awaited) && !self.is_on_dispatchers_thread() {
            self.task().mark(Mark::Awaited, false);
        }
        self.settle();
    }

    /// Whether the coroutine's dispatcher is that of a blocking call on this thread.
    #[inline]
    fn is_on_dispatchers_thread(self) -> bool {
        let dispatcher = self.coroutine.context.interceptor();
        dispatcher.is_some_and(|it| here(|here| here.owns(it.identity().cast())))
    }

    /// Has a new coroutine stay on the thread where it first runs.
    #[inline]
    pub fn pin_where_it_starts(self) {
        self.task().mark(Mark::Pinned, true);
    }

    #[inline]
    pub fn is_pinned(self) -> bool {
        self.task().has(Mark::Pinned)
    }

    /// Whether a suspended coroutine may change thread, and if not, what holds it. It is `Err(None)`
    /// for one that is pinned.
    #[inline]
    pub fn check_movable(self) -> Result<(), Option<NotSendHolder>> {
        self.coroutine.check_send().map_err(Some)?;
        (!self.is_pinned() && self.task().route != Route::Host)
            .then_some(())
            .ok_or(None)
    }

    /// Takes a suspended coroutine from its thread if it may leave, and returns whether it did.
    #[inline]
    pub fn leave_home(self) -> bool {
        let may_leave = self.check_movable().is_ok();
        if may_leave {
            self.clear_home();
        }
        may_leave
    }

    #[inline(always)]
    pub(super) fn may_enter(self) -> bool {
        if let Some(members) = self.members() {
            return members.is_being_polled_here();
        }
        let home = self.home_address();
        match self.task().route {
            // A coroutine without a home is the root, and nobody but its future has had its resumption.
            Route::Host => home == 0 || host::is_active(home),
            Route::Gated if !self.task().has(Mark::Admitted) => false,
            _ => home == 0 || here(|here| here.is_home(home)),
        }
    }

    /// If `block` has lent to a local child, this pins its caller too, whose locals the loan may be of. See
    /// [`pin_lender`].
    #[inline]
    pub fn inherit_loans(self, block: &CoroutineRef) {
        if block.state.has(HAS_LENT) {
            self.task().mark(Mark::Pinned, true);
            self.coroutine.state.set(HAS_LENT);
        }
    }
}

/// Pins the running coroutine, which is about to lend something that is not `Sync` to a local child.
///
/// The lender's own frames may all be `Send`, as when it owns a `Cell`. What it lends may also be borrowed from a
/// coroutine that waits for it, which then has to stay for as long as the loan lasts:
///
/// - If the lender is the block that is the child's `parent`, the loan ends before that block's caller continues.
/// - Otherwise the lender gets the flag `HAS_LENT`, and so do the coroutines that it is running under, such as one
///   that polls its future. At its end, a job passes the flag to its parent, and a block to its caller.
pub(crate) fn pin_lender(parent: Option<&CoroutineRef>) {
    with_running_chain(|chain| {
        for (depth, (lender, _)) in chain.enumerate() {
            lender.task().mark(Mark::Pinned, true);
            if depth == 0 && parent == Some(&*lender.coroutine.reference()) {
                return;
            }
            lender.coroutine.state.set(HAS_LENT);
        }
    });
}
