//! On `wasm32-unknown-unknown`, what stands in for the module `timer_thread`: one `setTimeout` for the
//! earliest alarm.

use std::cell::RefCell;
use std::ops::{Deref, DerefMut};

use gloo_timers::callback::Timeout;

use super::clock::TICK;
use super::real_now;
use super::timers::{Alarm, AlarmPosition, Time, Timers, ring_all};

thread_local! {
    static TIMERS: RefCell<Timers> = const { RefCell::new(Timers::new()) };
    /// The deadline that the host is waiting for.
    static ARMED: RefCell<Option<(Time, Timeout)>> = const { RefCell::new(None) };
}

#[derive(Clone, Copy)]
pub(super) struct Shard;

/// Has the alarms until it is dropped, and then tells the host of the earliest.
pub(super) struct Guard(Timers);

impl Shard {
    pub fn of_this_thread() -> Self {
        Self
    }

    pub fn lock(self) -> Guard {
        Guard(TIMERS.replace(Timers::new()))
    }

    pub fn insert(self, deadline: Time, alarm: Alarm) -> AlarmPosition {
        self.lock().insert(deadline, alarm)
    }
}

fn ring_due() {
    ARMED.take();
    let now = real_now();
    let take_due = || Shard.lock().take_due(now);
    while let Some(mut alarms) = take_due() {
        ring_all(&mut alarms);
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        ARMED.with_borrow_mut(|armed| match self.0.next_deadline() {
            // A timeout that is left set would keep Node running.
            None => *armed = None,
            Some(next) if armed.as_ref().is_some_and(|(at, _)| *at <= next) => {}
            Some(next) => {
                let milliseconds = next.saturating_sub(real_now()).div_ceil(TICK);
                let milliseconds = milliseconds.min(i32::MAX as Time) as u32;
                *armed = Some((next, Timeout::new(milliseconds, ring_due)));
            }
        });
        TIMERS.with_borrow_mut(|timers| std::mem::swap(timers, &mut self.0));
    }
}

impl Deref for Guard {
    type Target = Timers;

    fn deref(&self) -> &Timers {
        &self.0
    }
}

impl DerefMut for Guard {
    fn deref_mut(&mut self) -> &mut Timers {
        &mut self.0
    }
}
