//! Blocks and branches that join the job tree only when that matters.
//!
//! Each starts inside its caller's run, with the flag `UNATTACHED`. Until it joins, it is cancelled if the
//! coroutine that it runs under is. One that returns before then has taken no lock and set no alarm.
//!
//! | Joins when it | A block | A branch |
//! |---|---|---|
//! | Gives out its job, has a block or a branch that joins, or is nested deeply | yes | yes |
//! | Suspends, begins a second wait, or asks whether it is cancelled | yes | no: its owner passes a cancellation on |

use smallvec::SmallVec;

use super::Job;
use crate::Failure;
use crate::flag;
use crate::task::{Running, RunningChain, with_running_chain};

/// A check for cancellation walks the chain of unattached callers. A chain of this length joins the tree, which
/// bounds the walk.
const MOST_UNATTACHED: u32 = 16;

/// Why a coroutine asks whether it is cancelled.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Asking {
    /// The answer has to take every time limit into account.
    Exactly,
    /// It begins a wait, which may be ready at once.
    ToWait,
    /// The runtime asks, and takes the answer as it stands.
    InPassing,
}

/// The cancellation of the running coroutine, which has the flag `UNATTACHED`.
#[inline]
pub(super) fn cancellation_of_running(asking: Asking) -> Option<Failure> {
    with_running_chain(|mut chain| {
        let (whole, mut depth) = (chain.clone(), 0);
        loop {
            depth += 1;
            if depth == MOST_UNATTACHED {
                attach(whole.clone());
            }
            let (rest, (this, _)) = (chain.clone(), chain.next()?);
            let state = &this.coroutine.state;
            if state.among(flag::CANCELLED | flag::UNATTACHED) == flag::UNATTACHED {
                let stays_out = this.branch_number().is_some()
                    || asking == Asking::InPassing
                    || asking == Asking::ToWait && this.begin_wait();
                if stays_out {
                    continue;
                }
                attach(rest);
            }
            return Some(Job::of(this.coroutine)?.failure()?.into_cancellation());
        }
    })
}

/// Has the running coroutine join the tree, if it has not.
#[inline]
pub(crate) fn attach_running(this: Running<'_>) {
    if this.coroutine.state.has(flag::UNATTACHED) {
        with_running_chain(attach);
    }
}

/// Has `job` join the tree if it is running on this thread, or the blocks that are running under it.
pub(super) fn attach_if_running(job: &Job) {
    with_running_chain(|chain| {
        let is_job = |it: Running<'_>| *it.coroutine.reference() == *job.0;
        let mut candidate = None;
        let mut rest = chain;
        while let (from, Some((this, _))) = (rest.clone(), rest.next()) {
            let is_unattached = this.coroutine.state.has(flag::UNATTACHED);
            if is_unattached && (is_job(this) || this.branch_number().is_none()) {
                candidate.get_or_insert(from);
            }
            if is_job(this) {
                return candidate.map_or((), attach);
            }
            if !is_unattached {
                candidate = None;
            }
        }
    })
}

/// Has the innermost coroutine of `chain` join the tree, after the unattached ones that it runs under. It never
/// unwinds.
#[inline(never)]
fn attach(chain: RunningChain<'_>) {
    let pairs = chain.clone().zip(chain.skip(1));
    let outside: SmallVec<[_; 2]> = pairs
        .take_while(|((this, _), _)| this.coroutine.state.has(flag::UNATTACHED))
        .collect();
    for ((this, on_attach), (caller, _)) in outside.into_iter().rev() {
        // Attaching an outer coroutine may have cancelled it, and so run code that has attached this one.
        let Some(job) = Job::of(this.coroutine).filter(|it| it.has(flag::UNATTACHED)) else {
            continue;
        };
        let own = Job::of(caller.coroutine);
        job.attach_late(own.as_deref().or_else(|| caller.coroutine.context.get()));
        if let Some(Err(panic)) = on_attach.map(|it| Failure::catch(|| it(this))) {
            job.fail(panic);
        }
    }
}
