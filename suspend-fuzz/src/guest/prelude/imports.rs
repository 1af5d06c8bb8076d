//! The values and functions that generated code uses: this file, and then the others in its folder.
//!
//! A saved case gets a copy of the items that it needs. They are found by layout, so keep the
//! files formatted, with each `use` on one line.

pub use suspend_runtime::{Suspending, suspending};
use suspend_runtime::{suspend, yield_now};

pub use guest::script::*;
pub use guest::trace::*;

pub use std::fmt::Write;
