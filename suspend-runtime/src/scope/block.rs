//! A block as the body of a job, and its caller as the one who is told of its end.

use suspend_core::raw::{Body, ClosureBody, Current};

use crate::job::Listener;
use crate::job::spawn::check_start;
use crate::task::{Route, Running, host};
use crate::{Block, Job};

/// A block that does not start if its job is cancelled by then.
#[inline]
pub(crate) fn unless_cancelled<T>(block: impl Block<T>) -> impl Body<Output = T> {
    ClosureBody {
        closure: block.into_suspending(),
        prepare: |this: Current<'_>| check_start(this),
    }
}

/// A block that starts in any case.
#[inline(always)]
pub(super) fn as_body<T>(block: impl Block<T>) -> impl Body<Output = T> {
    ClosureBody {
        closure: block.into_suspending(),
        prepare: |_: Current<'_>| Ok(()),
    }
}

/// Has the caller continue when the job of its block is complete. It never unwinds.
pub(super) fn listen_to_block(job: &Job, moves: bool, is_output_send: bool, caller: Running<'_>) {
    if job.is_completed() {
        return;
    }
    let route = caller.task().route;
    if route == Route::Host && !is_output_send {
        host::active_home()
            .as_host()
            .unsendable_blocks
            .lock()
            .push(job.coroutine().clone());
    }
    if moves || route == Route::Gated && caller.members().is_none() {
        drop(job.listen(Listener::Waker(caller.direct_waker().clone())));
    } else {
        job.resume_when_complete(&caller.coroutine.reference());
    }
}
