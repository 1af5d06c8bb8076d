//! The spans of the `#[instrument]` functions that a coroutine is inside.
//!
//! A coroutine's context never changes, and few coroutines have such a span, so a table on the
//! thread holds them. Only a coroutine with the flag `OBSERVED` looks there. The type of a span
//! comes from generated code, so this needs no dependency on `tracing`.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fmt;
use std::marker::PhantomData;

use super::{Coroutine, CoroutineId, Current, state};
use crate::failure::contain;
use crate::{Cont, CoroutineContext, Element, Outcome};

thread_local! {
    /// For each coroutine, outermost first, contexts whose only element is a `FunctionSpan`.
    static SPANS: RefCell<BTreeMap<usize, Vec<CoroutineContext>>> =
        const { RefCell::new(BTreeMap::new()) };
}

struct FunctionSpan<S> {
    span: S,
    enter: fn(&S),
    exit: fn(&S),
}

impl<S: fmt::Debug> fmt::Debug for FunctionSpan<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.span.fmt(f)
    }
}

impl<S: fmt::Debug + Send + Sync + 'static> Element for FunctionSpan<S> {
    type Key = Self;

    const FOLLOWS_THREAD: bool = true;

    fn as_key(&self) -> &Self {
        self
    }

    fn on_resume(&self) {
        (self.enter)(&self.span);
    }

    fn on_suspend(&self) {
        (self.exit)(&self.span);
    }
}

/// A local of an `#[instrument]` function, which ends its span. It is not `Send`, because the table
/// is that of one thread.
pub struct SpanGuard(Option<CoroutineId>, PhantomData<*const ()>);

/// Enters `span`. Until the result is dropped, the coroutine leaves the span whenever it stops
/// running, and the blocks that it starts inherit it. It never suspends.
#[inline]
pub fn enter_span<'c, S: fmt::Debug + Send + Sync + 'static>(
    is_disabled: bool,
    span: S,
    enter: fn(&S),
    exit: fn(&S),
    cont: Cont<'c>,
) -> Outcome<'c, SpanGuard> {
    let coroutine = match is_disabled {
        true => None,
        false => push(
            Current::of(&cont),
            FunctionSpan { span, enter, exit }.into(),
        ),
    };
    cont.ready(SpanGuard(coroutine, PhantomData))
}

/// It does nothing on a thread whose table has been destroyed.
fn push(this: Current<'_>, span: CoroutineContext) -> Option<CoroutineId> {
    let add = |table: &RefCell<BTreeMap<_, Vec<_>>>| {
        let mut table = table.borrow_mut();
        table.entry(this.id().0).or_default().push(span.clone());
    };
    SPANS.try_with(add).ok()?;
    this.state.set(state::OBSERVED);
    span.enter();
    Some(this.id())
}

/// Frames end innermost first, so the span that ends is the last of its coroutine.
fn pop(CoroutineId(id): CoroutineId) {
    let popped = SPANS.try_with(|table| {
        let mut table = table.borrow_mut();
        let spans = table.get_mut(&id)?;
        let span = spans.pop();
        if spans.is_empty() {
            table.remove(&id);
        }
        span
    });
    if let Ok(Some(span)) = popped {
        span.exit();
    }
}

impl Drop for SpanGuard {
    #[inline]
    fn drop(&mut self) {
        if let Some(coroutine) = self.0 {
            pop(coroutine);
        }
    }
}

impl CoroutineContext {
    /// Tells the elements that follow the thread that their coroutine runs. It never unwinds.
    pub(super) fn enter(&self) {
        self.iter().for_each(|it| contain(|| it.enter()));
    }

    /// Undoes [`enter`](Self::enter).
    pub(super) fn exit(&self) {
        self.iter().rev().for_each(|it| contain(|| it.exit()));
    }
}

impl Coroutine {
    /// Clones, because a subscriber may run a coroutine and so change the table.
    #[cold]
    fn spans(&self) -> Vec<CoroutineContext> {
        let spans = SPANS.try_with(|table| table.borrow().get(&self.id().0).cloned());
        spans.ok().flatten().unwrap_or_default()
    }

    #[cold]
    pub(super) fn enter_spans(&self) {
        self.spans().iter().for_each(CoroutineContext::enter);
    }

    #[cold]
    pub(super) fn exit_spans(&self) {
        self.spans().iter().rev().for_each(CoroutineContext::exit);
    }
}

impl Current<'_> {
    /// `context`, with the span of the innermost `#[instrument]` function that is running.
    #[inline(always)]
    pub fn with_span(self, context: CoroutineContext) -> CoroutineContext {
        #[cold]
        fn add(this: Current<'_>, context: CoroutineContext) -> CoroutineContext {
            context + this.spans().pop().unwrap_or_default()
        }
        match self.state.has(state::OBSERVED) {
            true => add(self, context),
            false => context,
        }
    }

    /// Runs a step of a restricted coroutine, which announces nothing, inside its spans.
    #[inline(always)]
    pub(super) fn in_spans<T>(self, step: impl FnOnce() -> T) -> T {
        if self.state.has(state::OBSERVED) {
            self.enter_spans();
        }
        let result = step();
        if self.state.has(state::OBSERVED) {
            self.exit_spans();
        }
        result
    }
}
