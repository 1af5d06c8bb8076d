//! Coroutines without a job, on this crate's scheduler.

use crate::intrinsics::Return;
use crate::{Block, Continuation, CoroutineContext, Failure};

suspend_core::__start_functions!(crate::task::Task);
