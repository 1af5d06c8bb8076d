//! A view of a dispatcher on which only so many coroutines run at once.

use std::cell::Cell;
use std::collections::VecDeque;
use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use suspend_core::raw::contain;
use suspend_core::raw::sync::Mutex;

use super::Dispatcher;
use super::lent_permits::LentPermits;
use crate::{ContinuationInterceptor, CoroutineId, Resumption};

#[derive(Clone)]
pub(super) struct Limited(Arc<Shared>);

struct Shared {
    inner: Dispatcher,
    limit: usize,
    state: Mutex<Permits>,
}

#[derive(Default)]
struct Permits {
    /// How many permits are out.
    running: usize,
    waiting: VecDeque<Resumption>,
    /// The coroutines that have lent their permits, each with the view that [`Limited::lend`] made.
    lenders: Vec<(CoroutineId, Weak<Shared>)>,
}

/// Travels with a resumption. After that run, it passes to the next coroutine that waits.
struct Permit(Arc<Shared>, Ticket);

/// Tells a permit from all others, however often it is passed on.
type Ticket = u64;

thread_local! {
    /// The permit that this thread is passing on. `Permit::drop` clears it if the permit comes back during that
    /// call.
    static PASSING: Cell<Option<Ticket>> = const { Cell::new(None) };
}

impl Limited {
    pub fn new(inner: Dispatcher, limit: usize) -> Self {
        let state = Mutex::default();
        Self(Arc::new(Shared {
            inner,
            limit,
            state,
        }))
    }

    pub fn inner(&self) -> &Dispatcher {
        &self.0.inner
    }

    pub fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// A view of the one permit that `lender` holds. While that view is in use, each call gives the same.
    pub fn lend(&self, lender: CoroutineId) -> Self {
        let lenders = &mut self.0.state.lock().lenders;
        lenders.retain(|(_, view)| view.strong_count() > 0);
        let mut own = lenders.iter().filter(|(id, _)| *id == lender);
        if let Some(view) = own.find_map(|(_, view)| view.upgrade()) {
            return Self(view);
        }
        let view = Self::new(self.0.inner.clone(), 1);
        lenders.push((lender, Arc::downgrade(&view.0)));
        view
    }
}

impl Shared {
    fn admit(self: &Arc<Self>, resumption: Resumption, ticket: Ticket) {
        (self.inner).intercept(resumption.holding(Permit(self.clone(), ticket)));
    }

    /// The coroutine that gets a permit which has come back. If none waits, the permit is withdrawn.
    fn next(&self) -> Option<Resumption> {
        let mut state = self.state.lock();
        let next = state.waiting.pop_front();
        state.running -= usize::from(next.is_none());
        next
    }
}

impl ContinuationInterceptor for Limited {
    fn intercept(&self, resumption: Resumption) {
        let lent = LentPermits::to(&resumption.reference().context);
        if let Some(loan) = lent.of(self) {
            return loan.permit.intercept(resumption);
        }
        let mut state = self.0.state.lock();
        if state.running == self.0.limit {
            return state.waiting.push_back(resumption);
        }
        state.running += 1;
        drop(state);
        static TICKETS: AtomicU64 = AtomicU64::new(0);
        self.0
            .admit(resumption, TICKETS.fetch_add(1, Ordering::Relaxed));
    }

    fn release(&self, coroutine: CoroutineId) {
        self.0.inner.release(coroutine);
    }
}

impl Drop for Permit {
    /// A dispatcher may run or drop a resumption at once. Its permit then goes on in this loop, and
    /// not by recursion.
    fn drop(&mut self) {
        let Self(shared, ticket) = &*self;
        let outer = PASSING.take();
        if outer == Some(*ticket) {
            return;
        }
        while PASSING.get().is_none()
            && let Some(next) = shared.next()
        {
            PASSING.set(Some(*ticket));
            contain(|| shared.admit(next, *ticket));
        }
        PASSING.set(outer);
    }
}

impl fmt::Debug for Limited {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{:?}.limited_parallelism({})",
            self.0.inner, self.0.limit
        )
    }
}
