//! What becomes of a coroutine whose run has stopped.

use suspend_core::raw::Progress;

use super::thread::here;
use super::{Route, Running, host};
use crate::Resumption;

/// What is left to do after a run of a coroutine.
pub enum After {
    Nothing,
    /// The coroutine has yielded, or was woken while it ran.
    Requeue(Resumption),
    /// The coroutine has ended. This is its caller, which waited for it on the same dispatcher.
    Continue(Resumption),
    /// It did not run, because it belongs elsewhere.
    Elsewhere(Resumption),
}

/// Ends, parks or gives back a coroutine that has just stopped.
#[inline(always)]
pub(crate) fn after_run(this: Running<'_>, progress: Progress) -> After {
    let is_member = this.members().is_some();
    if is_member {
        this.note_held_member(matches!(progress, Progress::Ended(_)));
    }
    match progress {
        Progress::Ended(ended) => {
            this.clear_home();
            this.task().members.set(None);
            ended.finish().map_or(After::Nothing, After::Continue)
        }
        Progress::Yielded(resumption) => {
            if !is_member {
                here(|here| here.refill_budget());
            }
            match this.task().route {
                Route::Host => host::check_suspended(this),
                _ if is_member => {}
                _ => this.settle(),
            }
            After::Requeue(resumption)
        }
        Progress::Waiting(resumption) => {
            if this.task().route == Route::Host {
                host::check_suspended(this);
            }
            if !is_member {
                this.settle();
            }
            resumption.park().map_or(After::Nothing, After::Requeue)
        }
    }
}
