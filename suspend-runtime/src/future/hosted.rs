//! The event loop as a future, so that another executor's thread can host it.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use super::CoroutineFuture;
use crate::coroutine::Here;
use crate::dispatch::ThisThread;
use crate::event_loop::{Alarm, Clock, EventLoop, Key};
use crate::job::{Listener, Watch};
use crate::{Block, CompletableJob, CoroutineStart, GlobalScope, Job};

/// What [`to_local_future`] returns.
///
/// ```
/// # use suspend_runtime::prelude::*;
/// let future: suspend_runtime::LocalCoroutineFuture<u8> = to_local_future(|| 1);
/// assert_eq!(futures::executor::block_on(future), 1);
/// ```
#[must_use = "futures do nothing unless they are awaited"]
pub struct LocalCoroutineFuture<T> {
    /// `None` only while it is dropped.
    coroutine: Option<CoroutineFuture<T>>,
    timer: Option<Timer>,
    event_loop: EventLoop,
}

/// As [`to_future`](crate::to_future), but the coroutine runs on this thread, inside the future's
/// polls. It needs no `Send`, and the future has none.
///
/// Dropping the future early cancels the coroutine, and blocks until its cleanup has finished. That
/// cleanup must therefore not wait for other tasks of this thread's executor.
///
/// ```
/// # use std::{rc::Rc, time::Duration};
/// # use suspend_runtime::prelude::*;
/// let shared = Rc::new(41);
/// let future = to_local_future(suspending!(move || {
///     delay(Duration::from_millis(1)).suspend;
///     *shared + 1
/// }));
/// assert_eq!(futures::executor::block_on(future), 42);
/// ```
#[track_caller]
pub fn to_local_future<T: 'static>(body: impl Block<T> + 'static) -> LocalCoroutineFuture<T> {
    let event_loop = EventLoop::hosted();
    let launcher = GlobalScope
        .with(ThisThread::new())
        .start(CoroutineStart::Lazy);
    let coroutine = Some(CoroutineFuture::new(launcher.local().spawn(body)));
    LocalCoroutineFuture {
        coroutine,
        timer: None,
        event_loop,
    }
}

impl<T> Future for LocalCoroutineFuture<T> {
    type Output = T;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<T> {
        let this = self.get_mut();
        let coroutine = this.coroutine.as_mut().expect("it is taken only by `drop`");
        coroutine.job.start();
        let busy = this.event_loop.take_a_few_turns();
        let result = Pin::new(coroutine).poll(context);
        this.timer = None;
        if result.is_pending() {
            if busy || !Here::get().may_sleep(context.waker()) {
                context.waker().wake_by_ref();
            } else if let Some(pause) = this.event_loop.time_to_sleep() {
                this.timer = Some(Timer::new(pause, context.waker()));
            }
        }
        result
    }
}

impl<T> Drop for LocalCoroutineFuture<T> {
    fn drop(&mut self) {
        // The home gives up the host's waker. Another future of that task may rely on it, and is woken.
        Here::get().rouse();
        let Some(coroutine) = self.coroutine.take() else {
            return;
        };
        let job = coroutine.job.clone();
        let _wait = Finish(&job);
        drop(coroutine);
    }
}

struct Finish<'a>(&'a Job);

impl Drop for Finish<'_> {
    fn drop(&mut self) {
        if self
            .0
            .listen(Listener::Waker(Here::get().share().into()))
            .is_ok()
        {
            EventLoop::run(|event_loop| event_loop.run_until(|| self.0.is_completed()));
        }
    }
}

/// Wakes the host when the thread's next alarm is due.
struct Timer(Watch<Job>, Key);

impl Timer {
    fn new(pause: Duration, waker: &Waker) -> Self {
        let mut watch = Watch::new(Job::clone(&CompletableJob::new()));
        let _pending = watch.poll(waker);
        let alarm = Alarm {
            target: watch.job().coroutine().lease(),
            ring: |job| Job::from_coroutine(job.clone()).cancel(),
        };
        Self(watch, Clock::Shared.set(pause, alarm))
    }
}

impl Drop for Timer {
    fn drop(&mut self) {
        self.1.unset(self.0.job().coroutine());
    }
}

impl<T> fmt::Debug for LocalCoroutineFuture<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LocalCoroutineFuture")
            .finish_non_exhaustive()
    }
}
