//! From ordinary code into coroutines.

use std::panic::Location;
use std::task::Waker;
use std::time::Duration;

use crate::coroutine::{Body, Here};
use crate::dispatch::ThisThread;
use crate::event_loop::{EventLoop, VirtualTime, virtual_now};
use crate::job::spawn::{INHERITED_FLAGS, Plan};
use crate::job::{Listener, flag};
use crate::{Block, Cont, Deferred, Job, Outcome, Resumption};

/// The first call of a coroutine, behind `dyn` so that the code which runs it is compiled once for each `T`.
struct Once<'a, T>(&'a mut dyn for<'c> FnMut(Cont<'c>) -> Outcome<'c, T>);

impl<T> Body for Once<'_, T> {
    type Output = T;

    unsafe fn call<'c>(this: *mut Self, cont: Cont<'c>) -> Outcome<'c, T> {
        // SAFETY: `this` is valid.
        unsafe { (*this).0(cont) }
    }
}

/// Runs `body` in a coroutine on this thread, and returns when that is complete.
#[track_caller]
pub fn block_on<T>(body: impl for<'c> FnOnce(Cont<'c, ()>) -> Outcome<'c, T>) -> T {
    let mut body = Some(body);
    block_on_once(Once(&mut |cont| {
        body.take().expect("it is called once")(cont)
    }))
}

#[track_caller]
fn block_on_once<T>(body: Once<'_, T>) -> T {
    let plan = Plan {
        context: ThisThread::new().into(),
        parent: None,
        flags: flag::SCOPED | flag::DEFERRED | INHERITED_FLAGS,
        site: Location::caller(),
    };
    // SAFETY: it is local, and `drive` neither returns nor unwinds before it is complete.
    let root = EventLoop::run(|event_loop| unsafe {
        let (job, resumption) = plan.create(body, true);
        drive(event_loop, &job, resumption);
        Deferred::new(job)
    });
    match root.into_result() {
        Ok(value) => value,
        Err(failure) => failure.resume_unwind(),
    }
}

fn drive(event_loop: &EventLoop, root: &Job, resumption: Option<Resumption>) {
    struct AbortOnUnwind;
    impl Drop for AbortOnUnwind {
        fn drop(&mut self) {
            eprintln!(
                "the event loop of `run_blocking` panicked while coroutines borrow; aborting"
            );
            std::process::abort();
        }
    }

    let guard = AbortOnUnwind;
    // Its last child may complete it on another thread.
    drop(root.listen(Listener::Waker(Waker::from(Here::get().share()))));
    if let Some(resumption) = resumption {
        resumption.queue_at_home();
    }
    event_loop.run_until(|| root.is_completed());
    std::mem::forget(guard);
}

/// Runs `block` as a coroutine, and blocks the thread until it and its children have ended.
///
/// Meanwhile the thread runs an event loop, which is the block's dispatcher. A nested call runs the
/// work of the outer one too, but inherits no context. A panic of the block comes out of this call,
/// and so does its cancellation, as a panic.
///
/// ```
/// # use suspend_runtime::prelude::*;
/// let mut steps = 0;
/// run_blocking(suspending!(|| {
///     yield_now().suspend;
///     steps += 1;
/// }));
/// assert_eq!(steps, 1);
/// ```
#[track_caller]
pub fn run_blocking<T>(block: impl Block<T>) -> T {
    let block = block.into_suspending();
    // SAFETY: it is called once, and stays here until `block_on` has returned.
    block_on(|cont| unsafe { block.__call.call((), cont) })
}

/// As [`run_blocking`], with virtual time: whenever no coroutine on this thread can run, the clock
/// jumps to the next [`delay`](crate::delay) or timeout.
///
/// Coroutines on other threads keep real time, and the clock does not wait for them.
///
/// ```
/// # use std::time::Duration;
/// # use suspend_runtime::{prelude::*, run_test, virtual_time};
/// run_test(suspending!(|| {
///     delay(Duration::from_secs(3600)).suspend;
///     assert_eq!(virtual_time(), Duration::from_secs(3600));
/// }));
/// ```
#[track_caller]
pub fn run_test<T>(block: impl Block<T>) -> T {
    let _time = start_virtual_time();
    run_blocking(block)
}

#[track_caller]
pub fn start_virtual_time() -> VirtualTime {
    assert_eq!(
        Here::get().loops(),
        0,
        "`run_test` cannot run inside another event loop"
    );
    VirtualTime::start()
}

/// How much virtual time has passed since [`run_test`] began.
///
/// # Panics
///
/// On a thread that is not inside `run_test`.
///
/// ```
/// # use suspend_runtime::prelude::*;
/// assert!(run_test(|| suspend_runtime::virtual_time()).is_zero());
/// ```
#[track_caller]
pub fn virtual_time() -> Duration {
    Duration::from_nanos(virtual_now().expect("time is virtual only inside `run_test`"))
}
