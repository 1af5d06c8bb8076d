//! The flags in the state word of a coroutine.
//!
//! | Bits | Flags | Say | Who changes them |
//! |---|---|---|---|
//! | 0 to 8 | Those of `suspend_core::raw::state` | Who may run the coroutine, and who observes it | Any thread, with an atomic operation |
//! | 9 to 15 | `SHARED`, below | What concerns a job's handles and its lenders | The same |
//! | 16 to 31 | `GUARDED`, below | The kind of a job, and its progress | Whoever holds the job's lock, or its only references |
//!
//! A job goes through these states. `CANCELLED` may be set at any point before `SEALED`.
//!
//! ```text
//! LAZY --start--> active --body ends--> BODY_ENDED --last child--> SEALED --reported--> COMPLETED
//! ```

use suspend_core::raw::state::{FIRST_GUARDED_FLAG as GUARDED, FIRST_SHARED_FLAG as SHARED};

// Of any coroutine.

/// Its scheduler is a `Task`. It never changes.
pub const IS_TASK: u32 = SHARED;
/// It, a block of it or a descendant has launched a local child into a scope that outlives it. See `pin_lender`.
pub const HAS_LENT: u32 = SHARED << 1;

// What kind of job it is. These never change.

pub const JOB: u32 = GUARDED;
/// A child's panic does not reach it.
pub const SUPERVISOR: u32 = GUARDED << 1;
/// Its panic goes to the caller that waits for it, not to its parent.
pub const SCOPED: u32 = GUARDED << 2;
/// A `Deferred` owns its value, and a panic that no parent takes.
pub const DEFERRED: u32 = GUARDED << 3;
/// It has no body: `complete` or a cancellation stands for the end of one.
pub const MANUAL: u32 = GUARDED << 4;
/// It has no body, and is a child of a scope in place of a job that has another parent. The scope thus waits
/// for that job, which is in the tether's context.
pub const TETHER: u32 = GUARDED << 5;
/// Either kind without a body.
pub const BODILESS: u32 = MANUAL | TETHER;
/// Its body starts even if it is cancelled.
pub const ATOMIC: u32 = GUARDED << 6;

// Its progress.

/// The job has not started, and no resumption of it exists. Whoever clears the flag makes one.
pub const LAZY: u32 = GUARDED << 7;
/// It has a cause: it was cancelled, or it or a child failed.
pub const CANCELLED: u32 = GUARDED << 8;
/// Its own timeout was the first cause.
pub const TIMED_OUT: u32 = GUARDED << 9;
/// `cancel` was called on the job itself, so nobody expects it to finish its work. Only a job that is not
/// `SCOPED` gets this, and so has no timeout.
pub const DISMISSED: u32 = TIMED_OUT;
pub const BODY_ENDED: u32 = GUARDED << 10;
/// It takes no more children and no new cause.
pub const SEALED: u32 = GUARDED << 11;
pub const COMPLETED: u32 = GUARDED << 12;
/// The body ended with a value.
pub const RETURNED: u32 = GUARDED << 13;
/// The job was cancelled, and the cancellation kept a child from finishing its work. See `job::unfinished`.
pub const CUT_SHORT: u32 = GUARDED << 14;
/// Its parent is the caller that waits for it, and continues without a dispatch.
pub const RESUMES_PARENT: u32 = GUARDED << 15;

/// A tether holds a reference to the job. The flag is set before the job's first handle is given out.
pub const TETHERED: u32 = SHARED << 5;

/// It is a block or a branch that is not yet among the children of the coroutine that it runs under.
/// See `job::attaching`.
pub const UNATTACHED: u32 = SHARED << 6;

// The `Deferred` sets `ABANDONED`, and the job sets the other two. Whichever side comes second drops the value
// or reports the panic.

/// The `Deferred` was dropped.
pub const ABANDONED: u32 = SHARED << 2;
/// It has a value that needs dropping.
pub const HAS_VALUE: u32 = SHARED << 3;
/// Only the `Deferred` knows of its panic.
pub const UNREPORTED: u32 = SHARED << 4;
