//! A dispatcher that a game or a UI drives from its own loop.

use std::any::Any;
use std::collections::VecDeque;
use std::fmt;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use suspend_core::raw::sync::Mutex;
use suspend_core::raw::{FirstPoll, contain, fail, report, wait};

use super::Dispatcher;
use crate::job::cancellation::check;
use crate::scope::blocking::real_work_in;
use crate::task::thread::here;
use crate::task::{Route, Running, route};
use crate::time::{Alarm, AlarmKey, AnyAlarmKey, RealWork, TickClock, Unit};
use crate::{CompletableJob, Cont, ContinuationInterceptor, CoroutineScope, Outcome, Resumption};

/// How often the queue is run through at one time of the clock. That ends a tick in which coroutines
/// keep each other busy.
const MOST_ROUNDS: usize = 64;
/// How many more ticks the cleanups get when the loop is dropped.
const MOST_FINAL_TICKS: usize = 64;
/// How long the drop waits in all for work on other threads, and how often it looks whether that has ended.
const MOST_FINAL_WAIT: Duration = Duration::from_secs(3);
const LOOK_INTERVAL: Duration = Duration::from_millis(1);

/// Runs coroutines when its owner calls [`tick`](Self::tick), as a game or a UI does once a frame. It never
/// blocks, and starts no thread.
///
/// In its coroutines, [`delay`](crate::delay), timeouts and [`now`](crate::now) follow the sum of its
/// ticks, and so stand still during a pause.
///
/// Dropping it cancels its [`scope`](Self::scope), and gives the cleanups up to 64 ticks that each last
/// until the next alarm. It also waits up to three seconds for their work on other threads, and reports a cleanup
/// that is left. Any coroutine that is dispatched to it after that fails.
///
/// ```
/// # use std::time::Duration;
/// # use suspend_runtime::{TickLoop, prelude::*};
/// let mut game = TickLoop::new();
/// let fuse = game.scope().launch(suspending!(|| delay(Duration::from_secs(1)).suspend));
/// let mut frames = 0;
/// while !fuse.is_completed() {
///     game.tick(Duration::from_millis(20));
///     frames += 1;
/// }
/// assert_eq!(frames, 50);
/// ```
pub struct TickLoop {
    dispatcher: Dispatcher,
    scope: CoroutineScope,
}

struct Ticked {
    clock: Arc<TickClock>,
    /// `None` once the loop is gone.
    ready: Mutex<Option<VecDeque<Resumption>>>,
}

impl TickLoop {
    /// A loop whose time is zero.
    ///
    /// ```
    /// assert!(suspend_runtime::TickLoop::new().time().is_zero());
    /// ```
    #[track_caller]
    pub fn new() -> Self {
        let dispatcher = Dispatcher::new(Ticked {
            clock: Arc::new(TickClock::new()),
            ready: Mutex::new(Some(VecDeque::new())),
        });
        let scope = CoroutineScope::new(dispatcher.clone() + CompletableJob::supervisor());
        Self { dispatcher, scope }
    }

    fn shared(&self) -> &Ticked {
        self.dispatcher.downcast_ref().expect("`new` made it")
    }

    fn waits_for_another_thread(&self) -> bool {
        let is_idle = || {
            self.shared()
                .ready
                .lock()
                .as_ref()
                .is_some_and(VecDeque::is_empty)
        };
        let is_outside = || {
            !self.shared().clock.has_alarms()
                || real_work_in(self.scope.job().coroutine()) != RealWork::Nothing
        };
        !super::IS_IN_JS && !self.scope.job().is_completed() && is_outside() && is_idle()
    }

    /// Launches coroutines on this loop. The failure of one does not cancel the others.
    ///
    /// ```
    /// # use std::{cell::Cell, rc::Rc, time::Duration};
    /// let (mut game, score) = (suspend_runtime::TickLoop::new(), Rc::new(Cell::new(0)));
    /// let shared = score.clone();
    /// game.scope().local().launch(move || shared.set(10));
    /// game.tick(Duration::ZERO);
    /// assert_eq!(score.get(), 10);
    /// ```
    pub fn scope(&self) -> &CoroutineScope {
        &self.scope
    }

    /// The loop's dispatcher, for other scopes and for `with_context`.
    ///
    /// ```
    /// # use suspend_runtime::{TickLoop, prelude::*};
    /// let mut game = TickLoop::new();
    /// let level = CoroutineScope::new(game.dispatcher());
    /// let intro = level.launch(|| ());
    /// game.tick(std::time::Duration::ZERO);
    /// assert!(intro.is_completed());
    /// ```
    pub fn dispatcher(&self) -> Dispatcher {
        self.dispatcher.clone()
    }

    /// The sum of the ticks so far.
    ///
    /// ```
    /// let mut game = suspend_runtime::TickLoop::new();
    /// game.tick(std::time::Duration::from_secs(2));
    /// assert_eq!(game.time().as_secs(), 2);
    /// ```
    pub fn time(&self) -> Duration {
        self.shared().clock.time()
    }

    /// Runs the coroutines that are ready, moves the clock on by `elapsed`, and then ends each wait in
    /// [`next_tick`].
    ///
    /// The clock stops at each deadline on the way, so the order of events does not depend on the frame
    /// rate. The queue gets 64 turns at each stop, so coroutines that keep yielding cannot hold up the caller.
    ///
    /// ```
    /// # use std::time::Duration;
    /// # use suspend_runtime::{TickLoop, prelude::*};
    /// let mut game = TickLoop::new();
    /// let countdown = game.scope().launch(suspending!(|| for _ in 0..3 {
    ///     delay(Duration::from_secs(1)).suspend;
    /// }));
    /// game.tick(Duration::from_secs(3));
    /// assert!(countdown.is_completed());
    /// ```
    pub fn tick(&mut self, elapsed: Duration) {
        reclaim_from_mailbox();
        let shared = self.shared();
        shared.clock.tick(elapsed, || shared.run_ready());
    }
}

/// Dispatches the ticked coroutines that another thread has sent back to this one, because it could not run them.
fn reclaim_from_mailbox() {
    if here(|here| here.loops() > 0 || !here.has_mail()) {
        return;
    }
    here(|here| here.collect_mail());
    for mut resumption in here(|here| here.take_ready()) {
        match Running::behind(&mut resumption).map(|it| it.task().route) {
            Some(Route::Ticked) => resumption.intercept(),
            _ => here(|here| here.push(resumption)),
        }
    }
}

impl Ticked {
    fn run_ready(&self) {
        for _ in 0..MOST_ROUNDS {
            let count = self.ready.lock().as_ref().map_or(0, VecDeque::len);
            if count == 0 {
                return;
            }
            let pop = || self.ready.lock().as_mut()?.pop_front();
            for resumption in std::iter::from_fn(pop).take(count) {
                here(|here| here.refill_budget());
                contain(|| resumption.run());
            }
        }
    }
}

impl ContinuationInterceptor for Ticked {
    fn intercept(&self, resumption: Resumption) {
        // If the loop is gone, the resumption is dropped after the lock, which fails its coroutine.
        if let Some(ready) = &mut *self.ready.lock() {
            ready.push_back(resumption);
        }
    }

    fn route(&self) -> u8 {
        Route::Ticked as u8
    }
}

impl Default for TickLoop {
    #[track_caller]
    fn default() -> Self {
        Self::new()
    }
}

impl Drop for TickLoop {
    fn drop(&mut self) {
        self.scope.cancel();
        let (mut elapsed, mut ticks, mut waited) = (Duration::ZERO, 0, Duration::ZERO);
        while !self.scope.job().is_completed() && ticks <= MOST_FINAL_TICKS {
            self.tick(elapsed);
            if waited < MOST_FINAL_WAIT && self.waits_for_another_thread() {
                std::thread::sleep(LOOK_INTERVAL);
                (elapsed, waited) = (Duration::ZERO, waited + LOOK_INTERVAL);
            } else {
                (elapsed, ticks) = (self.shared().clock.time_to_next_alarm(), ticks + 1);
            }
        }
        if !self.scope.job().is_completed() {
            let site = self.scope.job().coroutine().site;
            report(format_args!(
                "the `TickLoop` from {site} was dropped, and a cleanup has not finished in time"
            ));
        }
        let left = self.shared().ready.lock().take();
        drop(left);
        self.shared().clock.stop();
    }
}

impl fmt::Debug for TickLoop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("TickLoop").field(&self.time()).finish()
    }
}

impl fmt::Debug for Ticked {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("TickLoop")
    }
}

/// The clock of the coroutine's dispatcher, if that is a tick loop's.
#[inline(always)]
pub(crate) fn tick_clock_of(this: Running<'_>) -> Option<Arc<TickClock>> {
    if this.task().route != Route::Ticked {
        return None;
    }
    let dispatcher: &dyn Any = super::underlying(this.coroutine.context.interceptor()?);
    Some(dispatcher.downcast_ref::<Ticked>()?.clock.clone())
}

/// Suspends until a [`TickLoop::tick`] next reaches the end of its time, and returns that time. A loop around it
/// returns once in each tick. It is cancellable.
///
/// # Panics
///
/// If the coroutine's dispatcher is not that of a [`TickLoop`].
///
/// ```
/// # use std::time::Duration;
/// # use suspend_runtime::{TickLoop, next_tick, prelude::*};
/// let mut game = TickLoop::new();
/// let fade = game.scope().launch(suspending!(|| {
///     let mut opacity = 1.0;
///     while opacity > 0.0 {
///         opacity -= next_tick().suspend.as_secs_f32();
///     }
/// }));
/// (0..3).for_each(|_| game.tick(Duration::from_millis(500)));
/// assert!(fade.is_completed());
/// ```
#[suspend_macro::suspends_by_hand]
#[track_caller]
pub fn next_tick<'c>(cont: Cont<'c>) -> Outcome<'c, Duration> {
    let this = Running::calling(&cont);
    let clock = tick_clock_of(this).expect(
        "`next_tick` needs the dispatcher of a `TickLoop`: launch the coroutine in that loop's scope",
    );
    if let Err(cancellation) = check(this.coroutine) {
        return fail(cont, cancellation);
    }
    let (target, ring) = (this.coroutine.reference().clone(), route::wake);
    let position = clock.insert(Unit::Ticks, 1, Alarm { target, ring });
    let key = AnyAlarmKey::Ticked(clock.clone(), Unit::Ticks, position);
    wait(cont, FirstPoll::WhenWoken, move |this| {
        check(this).inspect_err(|_| key.unset(&this.reference()))?;
        match key.is_set(&this.reference()) {
            true => Poll::Pending,
            false => Poll::Ready(Ok(clock.last_tick())),
        }
    })
}
