//! The flags of a job, in the state word of its coroutine.
//!
//! ```text
//! LAZY --start--> active --body ends--> BODY_ENDED --last child--> SEALED --reported--> COMPLETED
//! ```
//!
//! `CANCELLED` may be set at any point before `SEALED`. Those of its progress change only under its lock.

use suspend_core::raw::state::FIRST_GUARDED_FLAG as FIRST;

use crate::task::FIRST_JOB_FLAG as SHARED;

// What kind of job it is. These never change.

pub const JOB: u32 = FIRST;
/// A child's panic does not reach it.
pub const SUPERVISOR: u32 = FIRST << 1;
/// Its panic goes to the caller that waits for it, not to its parent.
pub const SCOPED: u32 = FIRST << 2;
/// A `Deferred` owns its value, and a panic that no parent takes.
pub const DEFERRED: u32 = FIRST << 3;
/// It has no body: `complete` or a cancellation stands for the end of one.
pub const MANUAL: u32 = FIRST << 4;
/// It has no body, and keeps a scope open for the job in its context, which has another parent.
pub const TETHER: u32 = FIRST << 5;
/// Either kind without a body.
pub const IDLE: u32 = MANUAL | TETHER;
/// Its body starts even if it is cancelled.
pub const ATOMIC: u32 = FIRST << 6;

// Its progress.

/// Not started. The flag stands for the resumption, which whoever clears it holds.
pub const LAZY: u32 = FIRST << 7;
/// It has a cause: it was cancelled, or it or a child failed.
pub const CANCELLED: u32 = FIRST << 8;
/// Its own timeout was the first cause.
pub const TIMED_OUT: u32 = FIRST << 9;
pub const BODY_ENDED: u32 = FIRST << 10;
/// It takes no more children and no new cause.
pub const SEALED: u32 = FIRST << 11;
pub const COMPLETED: u32 = FIRST << 12;
/// The body ended with a value.
pub const RETURNED: u32 = FIRST << 13;
/// It was cancelled, and that kept a child from finishing its work.
pub const CUT_SHORT: u32 = FIRST << 14;
/// Its parent is the caller that waits for it, and continues without a dispatch.
pub const RESUMES_PARENT: u32 = FIRST << 15;

/// A tether holds a count of it. It is set before its first handle is given out.
pub const TETHERED: u32 = SHARED << 3;

/// It is a block or a branch that is not yet among the children of the coroutine that it runs under.
/// See `attaching`.
pub const UNATTACHED: u32 = SHARED << 4;

// Whoever sets `ABANDONED` or one of the other two last deals with what is left.

/// The `Deferred` was dropped.
pub const ABANDONED: u32 = SHARED;
/// It has a value that needs dropping.
pub const HAS_VALUE: u32 = SHARED << 1;
/// Only the `Deferred` knows of its panic.
pub const UNREPORTED: u32 = SHARED << 2;
