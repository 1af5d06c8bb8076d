//! A view of a dispatcher on which only so many coroutines run at once.

use std::collections::VecDeque;
use std::fmt;
use std::sync::Arc;

use super::Dispatcher;
use crate::failure::contain;
use crate::sync::Mutex;
use crate::{ContinuationInterceptor, CoroutineId, Resumption};

pub(super) struct Limited(Arc<Shared>);

struct Shared {
    inner: Dispatcher,
    limit: usize,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// How many permits are out.
    running: usize,
    waiting: VecDeque<Resumption>,
}

/// Travels with a resumption, and passes to the next when that has run.
struct Permit(Arc<Shared>);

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

impl Shared {
    fn admit(self: &Arc<Self>, resumption: Resumption) {
        self.inner
            .intercept(resumption.holding(Permit(self.clone())));
    }
}

impl ContinuationInterceptor for Limited {
    fn intercept(&self, resumption: Resumption) {
        let mut state = self.0.state.lock();
        if state.running == self.0.limit {
            return state.waiting.push_back(resumption);
        }
        state.running += 1;
        drop(state);
        self.0.admit(resumption);
    }

    fn release(&self, coroutine: CoroutineId) {
        self.0.inner.release(coroutine);
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        let mut state = self.0.state.lock();
        let Some(next) = state.waiting.pop_front() else {
            return state.running -= 1;
        };
        drop(state);
        contain(|| self.0.admit(next));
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
