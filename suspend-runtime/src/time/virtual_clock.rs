//! The clock of `run_test`, which jumps to the next alarm when its thread has nothing to run.

use std::cell::RefCell;
use std::collections::HashMap;
use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::time::Duration;

use suspend_core::CoroutineId;
use suspend_core::raw::CoroutineRef;
use suspend_core::raw::sync::Mutex;

use super::clock::Purpose;
use super::timers::{Alarm, AlarmPosition, Time, Timers, ring_all};
use super::{Instant, nanoseconds};
use crate::task::thread::{here, per_thread};

/// How long a timeout first waits in real time for a future or a continuation. That may be a socket,
/// or a channel that nobody will send to, so each wait in vain halves it.
const FIRST_GRACE: Duration = Duration::from_secs(1);
/// How often the clock checks whether a coroutine on another thread is still running.
const LOOK_INTERVAL: Duration = Duration::from_millis(1);

per_thread! {
    /// It is empty outside of `run_test`, and so needs no destructor.
    static CURRENT: ManuallyDrop<RefCell<Option<Arc<VirtualClock>>>> = ManuallyDrop::new(RefCell::new(None));
}

/// What the block of a timeout is doing in real time, while its thread is idle.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum RealWork {
    Nothing,
    /// It waits for a future or a continuation, or for anything on another thread.
    Unknown,
    /// It runs on another thread.
    Running,
}

pub(crate) struct VirtualClock {
    origin: Instant,
    real_work_in: fn(&CoroutineRef) -> RealWork,
    state: Mutex<State>,
}

struct State {
    now: Time,
    timers: Timers,
    /// The deadline and the length of the timeout around each block.
    timeouts: HashMap<CoroutineId, (Time, Duration)>,
    /// While the clock waits for real work: the deadline that it has not jumped to, and when the wait began.
    waiting: Option<(Time, Instant)>,
    grace: Duration,
}

impl VirtualClock {
    #[inline(always)]
    pub fn current() -> Option<Arc<Self>> {
        CURRENT.with(|current| current.borrow().clone())
    }

    pub fn elapsed(&self) -> Duration {
        Duration::from_nanos(self.state.lock().now)
    }

    pub fn now(&self) -> Instant {
        self.origin + self.elapsed()
    }

    pub(super) fn insert(&self, purpose: Purpose, after: Duration, alarm: Alarm) -> AlarmPosition {
        let mut state = self.state.lock();
        let deadline = state.now.saturating_add(nanoseconds(after));
        if let Purpose::Timeout = purpose {
            state.timeouts.insert(alarm.target.id(), (deadline, after));
        }
        here(|here| here.wake_own_loop());
        state.timers.insert(deadline, alarm)
    }

    pub(super) fn contains(&self, position: AlarmPosition, target: &CoroutineRef) -> bool {
        self.state.lock().timers.contains(position, target)
    }

    /// The caller holds `target`, so the reference that goes is not the last.
    pub(super) fn remove(&self, purpose: Purpose, position: AlarmPosition, target: &CoroutineRef) {
        let mut state = self.state.lock();
        state.timers.remove(position, target);
        if let Purpose::Timeout = purpose {
            state.timeouts.remove(&target.id());
        }
    }

    fn ring_until(&self, time: Time) {
        let take_due = || self.state.lock().timers.take_due(time);
        while let Some(mut alarms) = take_due() {
            ring_all(&mut alarms);
            self.state.lock().timers.recycle(alarms);
        }
    }

    /// Jumps to the next alarm and rings it, unless that would time out work that is really in
    /// progress. Returns how long the thread is to sleep, or `None` for as long as it likes.
    pub fn advance(&self) -> Option<Duration> {
        let state = self.state.lock();
        // `Duration::MAX` means for ever, even here.
        let deadline = state.timers.next_deadline().filter(|&it| it != Time::MAX)?;
        let as_timeout = |block: &CoroutineRef| {
            let (_, length) = state
                .timeouts
                .get(&block.id())
                .filter(|it| it.0 == deadline)?;
            Some((block.clone(), *length))
        };
        let due: Vec<_> = state
            .timers
            .targets_at(deadline)
            .filter_map(as_timeout)
            .collect();
        let grace = state.grace;
        drop(state);
        let patience = |(block, length): &(CoroutineRef, Duration)| match (self.real_work_in)(block)
        {
            RealWork::Nothing => (RealWork::Nothing, Duration::ZERO),
            RealWork::Unknown => (RealWork::Unknown, grace.min(*length)),
            RealWork::Running => (RealWork::Running, *length),
        };
        let (work, patience) = due
            .iter()
            .map(patience)
            .max()
            .unwrap_or((RealWork::Nothing, Duration::ZERO));
        if work != RealWork::Nothing || here(|here| here.has_mail()) {
            let mut state = self.state.lock();
            state.waiting.take_if(|(before, _)| *before != deadline);
            let since = state
                .waiting
                .get_or_insert_with(|| (deadline, Instant::now()))
                .1;
            // Work that ended while it was being looked at has left mail.
            if since.elapsed() < patience || here(|here| here.has_mail()) {
                return Some(LOOK_INTERVAL);
            }
            if work == RealWork::Unknown {
                state.grace -= patience / 2;
            }
        }
        let mut state = self.state.lock();
        (state.now, state.waiting) = (deadline.max(state.now), None);
        drop(state);
        self.ring_until(deadline);
        Some(Duration::ZERO)
    }
}

/// Makes this thread's time virtual, starting at zero, until it is dropped.
pub struct VirtualTime(Arc<VirtualClock>);

impl VirtualTime {
    pub(crate) fn start(real_work_in: fn(&CoroutineRef) -> RealWork) -> Self {
        let state = Mutex::new(State {
            now: 0,
            timers: Timers::new(),
            timeouts: HashMap::new(),
            waiting: None,
            grace: FIRST_GRACE,
        });
        let clock = Arc::new(VirtualClock {
            origin: Instant::now(),
            real_work_in,
            state,
        });
        CURRENT.with(|current| current.replace(Some(clock.clone())));
        Self(clock)
    }
}

impl Drop for VirtualTime {
    /// Virtual deadlines mean nothing on the real clock, so the alarms that are left ring now.
    fn drop(&mut self) {
        CURRENT.with(|current| current.take());
        self.0.ring_until(Time::MAX);
    }
}
