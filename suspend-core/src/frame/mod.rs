//! Frames, and the loop that resumes them.
//!
//! A suspended coroutine is a list of frames, linked from the innermost to the root:
//!
//! ```text
//! Stack.top -> [Header | slots] -> [Header | slots] -> ... -> root
//! ```
//!
//! Frames are linked on the way out. A callee that suspends returns the sentinel, and only then
//! does each caller write its label and attach itself, so a call that does not suspend touches
//! nothing here. A frame keeps a place for the result of its callee, at `Header::result`.

mod outcome;
pub(crate) mod pool;
mod stack;

pub use outcome::{Cont, NeedsDotSuspend, Outcome, Suspension};
pub use pool::Pooled;
pub(crate) use pool::SharedByTwo;
pub(crate) use stack::{FrameVTable, Header, Stack};
