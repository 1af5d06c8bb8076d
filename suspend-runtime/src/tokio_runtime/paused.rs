//! Alarms on tokio's clock, for when a test has paused that.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use tokio::task::AbortHandle;

use crate::task::thread::deferring;
use crate::time::Alarm;

pub(crate) fn now() -> Instant {
    tokio::time::Instant::now().into_std()
}

/// Whether the current runtime's clock has never been paused.
pub(super) fn is_clock_real() -> bool {
    let (before, tokio, after) = (Instant::now(), now(), Instant::now());
    (before..=after).contains(&tokio)
}

/// A task that sleeps, and then rings.
pub(crate) struct PausedAlarm {
    task: AbortHandle,
    has_rung: Arc<AtomicBool>,
}

/// Also rings if the runtime shuts down, since its clock then never reaches the deadline.
struct RingOnDrop(Alarm, Arc<AtomicBool>);

impl Drop for RingOnDrop {
    fn drop(&mut self) {
        if !self.1.swap(true, Ordering::AcqRel) {
            deferring(true, || (self.0.ring)(&self.0.target));
        }
    }
}

impl PausedAlarm {
    /// A real clock needs no runtime with timers, so it is left to the timer thread.
    #[inline]
    pub fn applies() -> bool {
        let is_pausable = |it: tokio::runtime::Handle| {
            it.runtime_flavor() == tokio::runtime::RuntimeFlavor::CurrentThread
        };
        tokio::runtime::Handle::try_current().is_ok_and(is_pausable) && !is_clock_real()
    }

    pub fn set(after: Duration, alarm: Alarm) -> Self {
        let (sleep, has_rung) = (tokio::time::sleep(after), Arc::new(AtomicBool::new(false)));
        let ringer = RingOnDrop(alarm, has_rung.clone());
        let task = tokio::spawn(async move {
            let _ringer = ringer;
            sleep.await;
        });
        Self {
            task: task.abort_handle(),
            has_rung,
        }
    }

    pub fn is_set(&self) -> bool {
        !self.has_rung.load(Ordering::Acquire)
    }

    pub fn unset(&self) {
        self.has_rung.store(true, Ordering::Release);
        self.task.abort();
    }
}
