//! Whether a job that was cancelled has finished its work all the same.
//!
//! A timeout or a `select!` keeps the value of a block that has finished its work. A block has not if the
//! cancellation has stopped a child that it counted on, as in a scope that only launches. These children do not
//! count:
//!
//! - A block or a branch. Its caller has seen how it ended, and has gone on to return.
//! - A child on which `cancel` is called before the parent completes, even after the child has ended.

use super::Job;
use super::node::Locked;
use crate::{Failure, flag};

/// Children that have left unfinished, and that somebody may still dismiss.
#[derive(Default)]
pub(super) struct Unfinished(
    #[expect(clippy::box_collection, reason = "few jobs have any")] Option<Box<Vec<Job>>>,
);

impl Job {
    /// Whether its body has returned, and no cancellation has cut a child short. It may be cancelled.
    #[inline]
    pub(crate) fn has_finished_its_work(&self) -> bool {
        self.0.state.among(flag::RETURNED | flag::CUT_SHORT) == flag::RETURNED
    }

    fn is_missed(&self) -> bool {
        !self.has(flag::SCOPED | flag::DISMISSED) && !self.has_finished_its_work()
    }

    /// Notes how a child of this job, which is cancelled, has ended.
    #[inline]
    pub(super) fn note_leaving(&self, locked: &mut Locked<'_>, child: &Job) {
        // The count is read before the flags. If the last handle is gone, any `cancel` through that handle is
        // then visible.
        let child = child.tethered();
        let has_handle = child.0.count() > 1;
        if self.has(flag::CUT_SHORT) || !child.is_missed() {
            return;
        }
        if has_handle && locked.cause.as_ref().is_some_and(Failure::keeps_values) {
            let unfinished = locked.extras().unfinished.0.get_or_insert_default();
            unfinished.push(child.clone());
        } else {
            self.advance(locked, flag::CUT_SHORT);
        }
    }

    /// The flag for a job that is completing.
    #[inline]
    pub(super) fn cut_short_flag(locked: &Locked<'_>) -> u32 {
        let unfinished = locked
            .extras
            .as_ref()
            .and_then(|it| it.unfinished.0.as_ref());
        match unfinished.is_some_and(|jobs| jobs.iter().any(Job::is_missed)) {
            true => flag::CUT_SHORT,
            false => 0,
        }
    }

    /// The flag for a job on which `cancel` is called.
    #[inline]
    pub(super) fn dismissal_flag(&self) -> u32 {
        match self.has(flag::SCOPED) {
            true => 0,
            false => flag::DISMISSED,
        }
    }

    /// Stops counting the children that have left unfinished so far.
    pub(super) fn dismiss_former_children(&self) {
        let mut locked = self.lock();
        if !self.has(flag::SEALED) {
            self.0.state.change_guarded(0, flag::CUT_SHORT);
        }
        let former = locked.extras.as_mut().and_then(|it| it.unfinished.0.take());
        drop(locked);
        drop(former);
    }
}
