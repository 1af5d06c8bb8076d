//! The clock of a `TickLoop`, which moves only when its owner says so.

use std::time::Duration;

use suspend_core::raw::CoroutineRef;
use suspend_core::raw::sync::Mutex;

use super::timers::{Alarm, AlarmPosition, Time, Timers, ring_all};
use super::{Instant, nanoseconds};

/// Bounds how often a loop of delays runs in one tick.
const SHORTEST_ALARM: Duration = Duration::from_micros(10);

/// What an alarm's deadline counts.
#[derive(Clone, Copy)]
pub(crate) enum Unit {
    Nanoseconds,
    Ticks,
}

pub(crate) struct TickClock {
    origin: Instant,
    state: Mutex<State>,
}

struct State {
    /// For each unit, the count so far and the alarms.
    counters: [(Time, Timers); 2],
    /// The length of the latest tick.
    elapsed: Duration,
    /// There will be no more ticks, so an alarm rings at once.
    is_stopped: bool,
}

impl TickClock {
    pub fn new() -> Self {
        let state = Mutex::new(State {
            counters: [(0, Timers::new()), (0, Timers::new())],
            elapsed: Duration::ZERO,
            is_stopped: false,
        });
        let origin = Instant::now();
        Self { origin, state }
    }

    fn counter<R>(&self, unit: Unit, operation: impl FnOnce(&mut Time, &mut Timers) -> R) -> R {
        let (count, timers) = &mut self.state.lock().counters[unit as usize];
        operation(count, timers)
    }

    pub fn time(&self) -> Duration {
        Duration::from_nanos(self.counter(Unit::Nanoseconds, |now, _| *now))
    }

    pub fn now(&self) -> Instant {
        self.origin + self.time()
    }

    pub fn last_tick(&self) -> Duration {
        self.state.lock().elapsed
    }

    /// The time until the next alarm, or zero if there is none.
    pub fn time_to_next_alarm(&self) -> Duration {
        Duration::from_nanos(self.counter(Unit::Nanoseconds, |now, timers| {
            let deadline = timers.next_deadline().filter(|&it| it != Time::MAX);
            deadline.map_or(0, |it| it.saturating_sub(*now))
        }))
    }

    /// Whether any tick could end a wait.
    pub fn has_alarms(&self) -> bool {
        let counters = &mut self.state.lock().counters;
        (counters.iter_mut()).any(|(_, it)| it.next_deadline().is_some_and(|it| it != Time::MAX))
    }

    pub(super) fn insert_after(&self, after: Duration, alarm: Alarm) -> AlarmPosition {
        self.insert(
            Unit::Nanoseconds,
            nanoseconds(after.max(SHORTEST_ALARM)),
            alarm,
        )
    }

    pub fn insert(&self, unit: Unit, after: Time, alarm: Alarm) -> AlarmPosition {
        let position = self.counter(unit, |now, timers| {
            timers.insert(now.saturating_add(after), alarm)
        });
        if self.state.lock().is_stopped {
            self.ring_until(unit, Time::MAX);
        }
        position
    }

    pub(super) fn contains(
        &self,
        unit: Unit,
        position: AlarmPosition,
        target: &CoroutineRef,
    ) -> bool {
        self.counter(unit, |_, timers| timers.contains(position, target))
    }

    pub(super) fn remove(&self, unit: Unit, position: AlarmPosition, target: &CoroutineRef) {
        drop(self.counter(unit, |_, timers| timers.remove(position, target)));
    }

    fn ring_until(&self, unit: Unit, end: Time) {
        while let Some(mut alarms) = self.counter(unit, |_, timers| timers.take_due(end)) {
            ring_all(&mut alarms);
            self.counter(unit, |_, timers| timers.recycle(alarms));
        }
    }

    /// Moves on by `elapsed`. It stops at each deadline on the way, and there calls `run_ready`.
    pub fn tick(&self, elapsed: Duration, run_ready: impl Fn()) {
        self.state.lock().elapsed = elapsed;
        // `Duration::MAX` means for ever, even here.
        let end = nanoseconds(self.time().saturating_add(elapsed)).min(Time::MAX - 1);
        run_ready();
        while let Some(deadline) = self.counter(Unit::Nanoseconds, |now, timers| {
            let due = timers.next_deadline().filter(|&it| it <= end);
            *now = due.unwrap_or(end);
            due
        }) {
            self.ring_until(Unit::Nanoseconds, deadline);
            run_ready();
        }
        // The count rises only now, so that a wait which has begun during this tick ends with it.
        let tick = self.counter(Unit::Ticks, |ticks, _| {
            *ticks += 1;
            *ticks
        });
        self.ring_until(Unit::Ticks, tick);
        run_ready();
    }

    /// Rings all alarms, and any that are set later.
    pub fn stop(&self) {
        self.state.lock().is_stopped = true;
        self.ring_until(Unit::Nanoseconds, Time::MAX);
        self.ring_until(Unit::Ticks, Time::MAX);
    }
}
