//! The permits of limited dispatchers that blocked coroutines lend to whatever they have to wait for.
//!
//! A coroutine keeps its permit during a blocking call, and during a poll that waits for a gated coroutine. It then
//! waits for its descendants there, and for those of any call or poll that its thread begins meanwhile. So that
//! these can come back to the dispatcher, they take turns with that permit.

use std::cell::RefCell;
use std::fmt;
use std::mem::ManuallyDrop;

use super::Dispatcher;
use super::limited::Limited;
use crate::task::find_running;
use crate::task::host::BorrowsFromFuture;
use crate::task::thread::per_thread;
use crate::{CoroutineContext, context_element};

/// It is in the context of a blocking call's coroutines, and in the host of a future's.
#[derive(Clone, Default)]
pub(crate) struct LentPermits(Vec<Loan>);
context_element!(LentPermits);

#[derive(Clone)]
pub(super) struct Loan {
    dispatcher: Limited,
    /// The view that stands in for `dispatcher`.
    pub permit: Limited,
    /// How often the permit had been lent before. The last to have borrowed it is the one that can pass it on.
    depth: usize,
}

per_thread! {
    /// The permits of the coroutines that `outside_running` has hidden. It is empty outside that, and so needs no
    /// destructor.
    static OF_HIDDEN: ManuallyDrop<RefCell<LentPermits>> = ManuallyDrop::new(RefCell::new(LentPermits(Vec::new())));
}

impl LentPermits {
    /// The permits that were lent to a coroutine with this context.
    pub(super) fn to(context: &CoroutineContext) -> Self {
        let mut lent = context.get::<Self>().cloned().unwrap_or_default();
        if let Some(BorrowsFromFuture(home)) = context.get() {
            let of_poll = home.as_host().lent_permits.lock().clone();
            of_poll.0.into_iter().for_each(|loan| lent.add(loan));
        }
        lent
    }

    /// The permits of the coroutines that cannot continue while this thread blocks.
    pub fn of_this_thread() -> Self {
        let mut lent = Self::default();
        find_running(|caller| {
            let context = &caller.coroutine.context;
            let borrowed = Self::to(context);
            let mut next = context.get::<Dispatcher>();
            while let Some(dispatcher) = next.and_then(Dispatcher::downcast_ref::<Limited>) {
                lent.add(Loan {
                    dispatcher: dispatcher.clone(),
                    permit: dispatcher.lend(caller.coroutine.reference().id()),
                    depth: borrowed.of(dispatcher).map_or(0, |loan| loan.depth + 1),
                });
                next = Some(dispatcher.inner());
            }
            borrowed.0.into_iter().for_each(|loan| lent.add(loan));
            None::<()>
        });
        let of_hidden = OF_HIDDEN.with(|it| it.borrow().clone());
        of_hidden.0.into_iter().for_each(|loan| lent.add(loan));
        lent
    }

    /// Runs `code`, which hides the running coroutines. Meanwhile their permits still count as those of this thread.
    #[inline(never)]
    pub fn while_hidden(code: impl FnOnce()) {
        struct Restore(LentPermits);
        impl Drop for Restore {
            fn drop(&mut self) {
                OF_HIDDEN.with(|it| std::mem::swap(&mut *it.borrow_mut(), &mut self.0));
            }
        }
        let lent = Self::of_this_thread();
        let _restore = Restore(OF_HIDDEN.with(|it| it.replace(lent)));
        code();
    }

    pub fn into_context(self) -> CoroutineContext {
        match self.0.is_empty() {
            true => CoroutineContext::EMPTY,
            false => self.into(),
        }
    }

    pub(super) fn of(&self, dispatcher: &Limited) -> Option<&Loan> {
        self.0.iter().find(|it| it.dispatcher.is(dispatcher))
    }

    /// Keeps one loan for each dispatcher: the deepest, and of those the first.
    fn add(&mut self, loan: Loan) {
        match self
            .0
            .iter_mut()
            .find(|it| it.dispatcher.is(&loan.dispatcher))
        {
            Some(known) if known.depth < loan.depth => *known = loan,
            Some(_) => {}
            None => self.0.push(loan),
        }
    }
}

impl fmt::Debug for LentPermits {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("LentPermits")
    }
}
