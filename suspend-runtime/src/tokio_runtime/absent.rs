//! What stands in for the module `tokio_runtime` without the feature `tokio`.

use std::time::Duration;

use suspend_core::raw::Current;

use crate::CoroutineContext;
use crate::event_loop::Blocking;
use crate::time::{Alarm, Instant};

pub(crate) struct LoopSession;

impl LoopSession {
    #[inline(always)]
    pub fn count_runs(&self, _: usize) {}

    pub fn sleep(&self, limit: Option<Duration>, park: impl FnOnce(Option<Duration>)) {
        park(limit);
    }
}

pub(crate) fn blocking<R>(_: Blocking, code: impl FnOnce(&LoopSession) -> R) -> R {
    code(&LoopSession)
}

#[inline(always)]
pub(crate) fn entered<R>(code: impl FnOnce() -> R) -> R {
    code()
}

pub(crate) use {entered as in_poll, entered as starting_cleanup, entered as with_budget};

#[inline(always)]
pub(crate) fn note_pending(_: Current<'_>) {}

#[inline(always)]
pub(crate) fn added_to(_: &CoroutineContext) -> Option<CoroutineContext> {
    None
}

#[inline(always)]
pub(crate) fn is_named_in(_: &CoroutineContext) -> bool {
    false
}

pub(crate) fn enter_named(_: &CoroutineContext) -> Option<Box<()>> {
    None
}

pub(crate) fn shut_down(_: impl FnOnce()) {}

pub(crate) fn now() -> Instant {
    Instant::now()
}

pub(crate) struct PausedAlarm(());

impl PausedAlarm {
    #[inline(always)]
    pub fn applies() -> bool {
        false
    }

    pub fn set(_: Duration, _: Alarm) -> Self {
        unreachable!("there is no paused clock")
    }

    pub fn is_set(&self) -> bool {
        unreachable!()
    }

    pub fn unset(&self) {
        unreachable!()
    }
}
