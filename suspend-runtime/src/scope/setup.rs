//! What the job of a block inherits from its caller.

use suspend_core::raw::Inherited;

use super::launcher::split_job;
use crate::flag;
use crate::job::attaching::attach_running;
use crate::task::{Placement, Running, host};
use crate::{Cont, CoroutineContext, Job, tokio_runtime};

/// How the job of a block differs from its caller.
pub(super) struct BlockSetup<'c> {
    pub caller: Running<'c>,
    pub context: CoroutineContext,
    pub placement: Placement,
    /// `None` if it is the caller's own job.
    pub parent: Option<Option<Job>>,
    pub flags: u32,
    /// It has another dispatcher, and may start on another thread.
    pub moves: bool,
}

impl<'c> BlockSetup<'c> {
    /// A child of the caller with the same context.
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[track_caller]
    pub fn under<X>(cont: &Cont<'c, X>) -> Self {
        let caller = Running::calling(cont);
        attach_running(caller);
        let context = host::context_for_children(caller);
        let (context, parent) = match caller.coroutine.state.has(flag::JOB) {
            true => (context, None),
            false => {
                let (context, job) = split_job(context);
                (context, Some(job))
            }
        };
        Self {
            caller,
            context: caller.coroutine.with_span(context),
            placement: Placement::of(caller),
            parent,
            flags: 0,
            moves: false,
        }
    }

    pub fn adding(mut self, elements: CoroutineContext) -> Self {
        let (elements, job) = split_job(elements);
        (self.context, self.placement, self.moves) = self.placement.adding(&self.context, elements);
        if self.moves {
            self.context = tokio_runtime::added_to(&self.context).unwrap_or(self.context);
        }
        if job.is_some() {
            self.parent = Some(job);
        }
        self
    }

    /// Nothing cancels the job from above.
    pub fn detached(self) -> Self {
        Self {
            parent: Some(None),
            ..self
        }
    }
}

/// The context of a block that starts outside the tree.
#[inline(always)]
pub(super) fn context_of_block(caller: Running<'_>) -> Inherited<'_> {
    match Inherited::from_caller(caller.coroutine) {
        context if caller.coroutine.state.has(flag::JOB) => context,
        _ => split_job(caller.coroutine.with_span(caller.coroutine.context.clone()))
            .0
            .into(),
    }
}

/// Whether a block with these elements has another parent than its caller, or may run elsewhere.
#[inline]
pub(super) fn may_move(elements: &CoroutineContext) -> bool {
    elements.has_interceptor()
        || elements.get::<Job>().is_some()
        || tokio_runtime::is_named_in(elements)
}
