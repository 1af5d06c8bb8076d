//! The two places where an alarm can wait: the thread's own event loop, and a shared timer thread.

use std::cell::RefCell;
use std::sync::{Condvar, LazyLock, Mutex, MutexGuard, Once, PoisonError};
use std::time::{Duration, Instant};

use super::timers::{Alarm, Key, Time, Timers, ring_all};
use crate::coroutine::CoroutineRef;
use crate::sync::per_thread;

/// Real deadlines are rounded up to this, so that close ones share a bucket and a wake-up.
const TICK: Time = 1_000_000;

fn nanoseconds(duration: Duration) -> Time {
    duration.as_nanos().try_into().unwrap_or(Time::MAX)
}

fn real_now() -> Time {
    static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);
    nanoseconds(EPOCH.elapsed())
}

fn round_up(deadline: Time) -> Time {
    deadline.checked_next_multiple_of(TICK).unwrap_or(Time::MAX)
}

struct Local {
    timers: Timers,
    /// The time, if it is virtual.
    frozen: Option<Time>,
}

per_thread! {
    static LOCAL: RefCell<Local> = RefCell::new(Local { timers: Timers::new(), frozen: None });
}

#[inline(always)]
fn local<R>(operation: impl FnOnce(&mut Local) -> R) -> R {
    LOCAL.with(|local| operation(&mut local.borrow_mut()))
}

/// Where an alarm waits.
#[derive(Clone, Copy)]
pub(crate) enum Clock {
    /// In this thread's event loop. Its keys are valid on this thread only.
    Local,
    /// On the timer thread, which is started on first use.
    Shared,
}

impl Clock {
    pub fn set(self, after: Duration, alarm: Alarm) -> Key {
        let after = nanoseconds(after);
        let real_deadline = || round_up(real_now().saturating_add(after));
        match self {
            Self::Local => local(|local| {
                let virtual_deadline = local.frozen.map(|now| now.saturating_add(after));
                local
                    .timers
                    .insert(virtual_deadline.unwrap_or_else(real_deadline), alarm)
            }),
            Self::Shared => set_shared(real_deadline(), alarm),
        }
    }

    #[inline]
    pub fn is_set(self, key: Key, target: &CoroutineRef) -> bool {
        match self {
            Self::Local => local(|local| local.timers.contains(key, target)),
            Self::Shared => shared().timers.contains(key, target),
        }
    }

    /// Does nothing if the alarm has rung.
    pub fn unset(self, key: Key, target: &CoroutineRef) {
        drop(match self {
            Self::Local => local(|local| local.timers.remove(key, target)),
            Self::Shared => shared().timers.remove(key, target),
        });
    }
}

/// Rings the alarms of this thread that are due.
#[inline]
pub(super) fn ring_due() {
    if LOCAL
        .try_with(|local| !local.borrow().timers.is_empty())
        .unwrap_or(false)
    {
        let now = virtual_now().unwrap_or_else(real_now);
        while let Some(mut alarms) = local(|local| local.timers.take_due(now)) {
            ring_all(&mut alarms);
            local(|local| local.timers.recycle(alarms));
        }
    }
}

/// How long this thread may sleep before its next alarm. Virtual time jumps there instead.
pub(super) fn time_to_sleep() -> Option<Duration> {
    let until_next = |local: &RefCell<Local>| {
        let local = &mut *local.borrow_mut();
        let deadline = local.timers.next_deadline()?;
        match &mut local.frozen {
            // `Duration::MAX` means for ever, even here.
            Some(_) if deadline == Time::MAX => None,
            Some(now) => {
                *now = deadline.max(*now);
                Some(Duration::ZERO)
            }
            None => Some(Duration::from_nanos(deadline.saturating_sub(real_now()))),
        }
    };
    LOCAL.try_with(until_next).ok().flatten()
}

/// This thread's time in nanoseconds, if it is virtual.
pub(crate) fn virtual_now() -> Option<Time> {
    local(|local| local.frozen)
}

/// Makes this thread's time virtual, starting at zero, until it is dropped.
pub(crate) struct VirtualTime {
    /// The clock from before, which stands still meanwhile.
    outer: Option<Local>,
}

impl VirtualTime {
    pub fn start() -> Self {
        let fresh = Local {
            timers: Timers::new(),
            frozen: Some(0),
        };
        Self {
            outer: Some(local(|local| std::mem::replace(local, fresh))),
        }
    }
}

impl Drop for VirtualTime {
    /// Virtual deadlines mean nothing on the real clock, so the alarms that are left ring now.
    fn drop(&mut self) {
        let Some(outer) = self.outer.take() else {
            return;
        };
        let mut left = local(|local| std::mem::replace(local, outer)).timers;
        while let Some(mut alarms) = left.take_due(Time::MAX) {
            ring_all(&mut alarms);
        }
    }
}

struct Shared {
    timers: Timers,
    /// When the timer thread wakes by itself.
    wakes_at: Time,
}

static SHARED: Mutex<Shared> = Mutex::new(Shared {
    timers: Timers::new(),
    wakes_at: 0,
});
static EARLIER: Condvar = Condvar::new();

fn shared() -> MutexGuard<'static, Shared> {
    SHARED.lock().unwrap_or_else(PoisonError::into_inner)
}

fn set_shared(deadline: Time, alarm: Alarm) -> Key {
    static STARTED: Once = Once::new();
    STARTED.call_once(|| {
        let thread = std::thread::Builder::new().name("suspend-timer".into());
        thread
            .spawn(run_timer_thread)
            .expect("cannot start the timer thread");
    });
    let mut shared = shared();
    if deadline < shared.wakes_at {
        shared.wakes_at = deadline;
        EARLIER.notify_one();
    }
    shared.timers.insert(deadline, alarm)
}

fn run_timer_thread() {
    loop {
        let mut shared = shared();
        let now = real_now();
        if let Some(mut alarms) = shared.timers.take_due(now) {
            drop(shared);
            ring_all(&mut alarms);
        } else {
            shared.wakes_at = shared.timers.next_deadline().unwrap_or(Time::MAX);
            let pause = Duration::from_nanos(shared.wakes_at - now);
            drop(EARLIER.wait_timeout(shared, pause));
        }
    }
}
