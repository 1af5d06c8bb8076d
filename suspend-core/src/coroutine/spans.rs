//! The spans of the `#[instrument]` functions that a coroutine is inside.
//!
//! A coroutine's context never changes, so the spans are in a list beside the context. Only a coroutine with
//! the flag `OBSERVED` looks there. The type of a span comes from generated code, so this needs no dependency
//! on `tracing`.

use alloc::sync::Arc;
use alloc::vec::Vec;
use core::fmt;

use super::{Current, Stop, state};
use crate::sync::BriefLock;
use crate::unwind::contain;
use crate::{Cont, CoroutineContext, Element, Outcome};

/// Outermost first, contexts whose only element is a `FunctionSpan`.
pub(super) type Spans = Arc<BriefLock<Vec<CoroutineContext>>>;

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

/// A local of an `#[instrument]` function, which ends its span.
pub struct SpanGuard(Option<Spans>);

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
    let span = || FunctionSpan { span, enter, exit }.into();
    let spans = (!is_disabled).then(|| push(Current::of(&cont), span()));
    cont.ready(SpanGuard(spans))
}

fn push(this: Current<'_>, span: CoroutineContext) -> Spans {
    let spans = this.with_attachments(|it| it.spans.get_or_insert_default().clone());
    spans.lock().push(span.clone());
    this.state.set(state::OBSERVED);
    // A stepped coroutine has to leave the span at the end of this step. Any `Stop` but `Stepping` takes the
    // step off its fast path, which would skip that.
    this.stop.set(Stop::Parked);
    span.enter();
    spans
}

impl Drop for SpanGuard {
    /// Frames end innermost first, so the span that ends is the last of its coroutine.
    #[inline]
    fn drop(&mut self) {
        if let Some(span) = self.0.as_ref().and_then(|spans| spans.lock().pop()) {
            span.exit();
        }
    }
}

impl CoroutineContext {
    /// Tells the elements that follow the thread that their coroutine runs. It never unwinds.
    fn enter(&self) {
        self.iter().for_each(|it| contain(|| it.enter()));
    }

    /// Undoes [`enter`](Self::enter).
    fn exit(&self) {
        self.iter().rev().for_each(|it| contain(|| it.exit()));
    }
}

impl Current<'_> {
    /// Returns clones of the spans, so that no subscriber runs under the lock.
    #[cold]
    fn spans(self) -> Vec<CoroutineContext> {
        let attachments = self.attachments.take();
        let spans = attachments.as_ref().and_then(|it| it.spans.as_ref());
        let clones = spans.map(|spans| spans.lock().clone());
        self.attachments.set(attachments);
        clones.unwrap_or_default()
    }

    /// Enters the elements that follow the thread, and then the spans. It never unwinds.
    #[cold]
    pub fn enter_elements(self) {
        self.context.enter();
        self.spans().iter().for_each(CoroutineContext::enter);
    }

    /// Undoes [`enter_elements`](Self::enter_elements).
    #[cold]
    pub fn exit_elements(self) {
        self.spans().iter().rev().for_each(CoroutineContext::exit);
        self.context.exit();
    }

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
}
