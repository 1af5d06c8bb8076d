//! What the scheduler notes about a coroutine. Only the holder of the coroutine's resumption uses these marks.

use super::Task;

/// The bits of `Task::marks`.
#[derive(Clone, Copy)]
pub(super) enum Mark {
    /// A `run_blocking` of its thread waits for it, so the thread does not end first.
    Awaited = 1 << 0,
    /// Its context names a tokio runtime.
    HasRuntime = 1 << 1,
    /// It never leaves its thread.
    Pinned = 1 << 2,
    /// It is listed among the coroutines that its thread does not wait for.
    Detached = 1 << 3,
    /// Its route is `Gated`, and its host lets it run once.
    Admitted = 1 << 4,
    /// It counts among the members that are held to the thread.
    HeldMember = 1 << 5,
    Branch = 1 << 6,
    /// It is a block outside the job tree, and has begun a wait.
    HasWaited = 1 << 7,
}

impl Task {
    #[inline(always)]
    pub(super) fn has(&self, mark: Mark) -> bool {
        self.marks.get() & mark as u8 != 0
    }

    /// Returns whether it had the mark before.
    #[inline(always)]
    pub(super) fn mark(&self, mark: Mark, is_set: bool) -> bool {
        let others = self.marks.get() & !(mark as u8);
        self.marks
            .replace(others | if is_set { mark as u8 } else { 0 })
            & mark as u8
            != 0
    }
}
