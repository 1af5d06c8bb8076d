//! The cases in which a yield of a stepped coroutine fails instead of ending the step.

use alloc::format;

use super::{Current, NotSendHolder};
use crate::Failure;

#[cold]
#[inline(never)]
#[track_caller]
pub(super) fn refuse_yield(caller: Current<'_>) -> ! {
    caller.stack.check_nothing_is_abandoned();
    panic!(
        "only the block of a sequence or of a stepped coroutine may yield to it, not another \
         coroutine inside that block"
    )
}

pub(super) fn dropped() -> Failure {
    Failure::cancellation("the coroutine was dropped before its end")
}

/// Which yields end a step. Any other yield fails.
#[derive(Clone, Copy)]
pub(super) enum Rule {
    Any,
    Send,
    Closing,
}

impl Rule {
    /// Why the yield at which the coroutine has just stopped fails.
    #[inline(always)]
    pub fn refusal(self, this: Current<'_>) -> Option<Failure> {
        #[cold]
        fn not_send(this: Current<'_>, NotSendHolder(frame): NotSendHolder) -> Failure {
            let holder = match frame {
                Some(frame) => format!("`{}` at {}", frame.function(), frame.location()),
                None => format!("the block that was started at {}", this.site),
            };
            Failure::new(format!(
                "{holder} holds a value that is not `Send` across a yield of a coroutine that is \
                 `Send`: drop the value first, or use the form without `send`"
            ))
        }
        match self {
            Self::Any => None,
            Self::Send => this.check_send().err().map(|it| not_send(this, it)),
            Self::Closing => Some(dropped()),
        }
    }
}
