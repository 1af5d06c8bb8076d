//! Coroutines that another one runs inside its own wait: the branches of a `select!` or a `join!`, and
//! their blocks. Such *members* have no home. They run only directly under their owner, and go where
//! that goes.
//!
//! Any thread that wakes a member uses `owner` and the mail. The rest is for the owner's runner alone.

use std::cell::{Cell, RefCell};

use smallvec::SmallVec;
use suspend_core::raw::sync::atomic::{AtomicBool, Ordering};
use suspend_core::raw::sync::{BriefGuard, BriefLock};

use super::{OwnerRef, with_running};
use crate::Resumption;

type Mail = SmallVec<[Resumption; 2]>;

/// The group of members of one wait.
pub(crate) struct Members {
    owner: OwnerRef,
    /// The members that were woken from outside a poll of the owner.
    mail: BriefLock<Mail>,
    /// The mail is not empty, and the owner has been woken for it.
    has_mail: AtomicBool,
    ready: RefCell<Ready>,
    is_being_polled: Cell<bool>,
    /// How many members are suspended with something that keeps them on the thread.
    held: Cell<usize>,
}

/// A queue that allocates nothing for a few.
#[derive(Default)]
struct Ready {
    entries: SmallVec<[Option<Resumption>; 4]>,
    taken: usize,
}

impl Members {
    #[inline(always)]
    pub fn new(owner: OwnerRef) -> Self {
        Self {
            owner,
            mail: BriefLock::new(Mail::new()),
            has_mail: AtomicBool::new(false),
            ready: RefCell::default(),
            is_being_polled: Cell::new(false),
            held: Cell::new(0),
        }
    }

    /// Whether this thread is running the owner's poll, or a member under that.
    #[inline]
    pub(super) fn is_being_polled_here(&self) -> bool {
        let is_one_of_us = with_running(|it| {
            it.coroutine.as_ptr() == self.owner.0.as_ptr()
                || it.members().is_some_and(|it| std::ptr::eq(it, self))
        });
        is_one_of_us == Some(true) && self.is_being_polled.get()
    }

    /// Queues a member from any thread. Once the guard is dropped, `self` may be freed. If the owner's
    /// resumption is returned too, the caller has to dispatch it then.
    #[inline]
    pub(super) fn post(&self, member: Resumption) -> (BriefGuard<'_, Mail>, Option<Resumption>) {
        let mut mail = self.mail.lock();
        mail.push(member);
        self.has_mail.store(true, Ordering::Relaxed);
        let owner = (mail.len() == 1).then(|| self.owner.0.unpark());
        (mail, owner.flatten())
    }

    /// Queues a member during a poll.
    #[inline]
    pub fn push_ready(&self, member: Resumption) {
        self.ready.borrow_mut().entries.push(Some(member));
    }

    #[inline(always)]
    pub fn begin_poll(&self) {
        self.is_being_polled.set(true);
    }

    /// Collects the mail, and returns how many can run.
    #[inline]
    pub fn begin_round(&self) -> usize {
        let Ready { entries, taken } = &mut *self.ready.borrow_mut();
        if *taken > 0 {
            entries.drain(..std::mem::take(taken));
        }
        if self.has_mail.load(Ordering::Relaxed) {
            let mut mail = self.mail.lock();
            self.has_mail.store(false, Ordering::Relaxed);
            entries.extend(mail.drain(..).map(Some));
        }
        entries.len()
    }

    #[inline]
    pub fn pop_ready(&self) -> Option<Resumption> {
        let Ready { entries, taken } = &mut *self.ready.borrow_mut();
        let member = entries.get_mut(*taken)?.take();
        *taken += 1;
        member
    }

    /// Returns whether a member is still ready to run.
    #[inline]
    pub fn end_poll(&self) -> bool {
        self.is_being_polled.set(false);
        let ready = self.ready.borrow();
        ready.taken < ready.entries.len()
    }

    #[inline]
    pub(super) fn change_held(&self, was_held: bool, is_held: bool) {
        (self.held).update(|count| count + usize::from(is_held) - usize::from(was_held));
    }

    pub fn is_any_held(&self) -> bool {
        self.held.get() > 0
    }
}
