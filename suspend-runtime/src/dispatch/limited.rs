//! A view of a dispatcher on which only so many coroutines run at once.
//!
//! A blocking call keeps the permit of the coroutine that makes it, and so does a poll that waits for a gated
//! coroutine. So that their own descendants can come back to the view, those take turns with that permit.

use std::cell::Cell;
use std::collections::VecDeque;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use suspend_core::raw::contain;
use suspend_core::raw::sync::Mutex;

use super::Dispatcher;
use crate::task::find_running;
use crate::task::host::BorrowsFromFuture;
use crate::{ContinuationInterceptor, CoroutineContext, CoroutineId, Resumption, context_element};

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
}

/// For each view that a blocked caller is running on, a view of that one permit. It is in the context of a
/// blocking call's coroutines, and in the host of a future's.
#[derive(Clone, Default)]
pub(crate) struct LentPermits(Vec<(Arc<Shared>, Arc<Limited>)>);
context_element!(LentPermits);

impl LentPermits {
    /// The permits that were lent to a coroutine with this context.
    fn to(context: &CoroutineContext) -> Self {
        let mut lent = (context.get::<BorrowsFromFuture>()).map_or_else(Self::default, |it| {
            it.0.as_host().lent_permits.lock().clone()
        });
        lent.0.extend(
            context
                .get::<Self>()
                .into_iter()
                .flat_map(|it| it.0.clone()),
        );
        lent
    }

    /// The permits of the running coroutine and of those that it runs under, which are about to block.
    pub fn of_running() -> Self {
        let mut lent = Self::default();
        find_running(|caller| {
            let context = &caller.coroutine.context;
            let mut own = Self::to(context);
            let mut dispatcher = context.get::<Dispatcher>();
            while let Some(Limited(view)) = dispatcher.and_then(Dispatcher::downcast_ref) {
                own.0
                    .push((view.clone(), Arc::new(Limited::new(view.inner.clone(), 1))));
                dispatcher = Some(&view.inner);
            }
            // The last view counts, which has to be that of the innermost coroutine.
            lent.0.splice(..0, own.0);
            None::<()>
        });
        lent
    }

    pub fn into_context(self) -> CoroutineContext {
        match self.0.is_empty() {
            true => CoroutineContext::EMPTY,
            false => self.into(),
        }
    }

    fn view_for(&self, view: &Arc<Shared>) -> Option<Arc<Limited>> {
        let mut views = self.0.iter();
        Some(
            views
                .rfind(|(lender, _)| Arc::ptr_eq(lender, view))?
                .1
                .clone(),
        )
    }
}

impl fmt::Debug for LentPermits {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("LentPermits")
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
        let lent = LentPermits::to(&resumption.reference().context).view_for(&self.0);
        if let Some(view) = lent {
            return view.intercept(resumption);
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
