//! From ordinary code into coroutines.

use std::collections::HashSet;
use std::task::Waker;

use suspend_core::raw::{Awaited, CoroutineRef, abort};

use super::borrowing::block_on_block;
use crate::event_loop::{EventLoop, Stuck};
use crate::flag;
use crate::job::Listener;
use crate::task::Running;
use crate::task::thread::here;
use crate::time::{RealWork, VirtualTime};
use crate::{Block, Failure, Job, Resumption};

/// Runs `block` as a coroutine, and blocks the thread until it and its children have ended.
///
/// Meanwhile the thread runs an event loop, which is the block's dispatcher. A nested call runs the
/// work of the outer one too, but inherits no context. A panic of the block comes out of this call,
/// and so does its cancellation, as a panic.
///
/// Inside a coroutine, prefer `.suspend`: each such call that is in progress takes some of the thread's
/// stack. Past 256 KiB a call runs only its own work, and panics if that waits for other work of the thread.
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
    block_on_block(block)
}

/// As [`run_blocking`], with virtual time: whenever no coroutine on this thread can run, the clock
/// jumps to the next [`delay`](crate::delay) or timeout.
///
/// Coroutines on other threads keep real time. Before a timeout, the clock waits for what its block is
/// really doing: for one that runs on another thread up to the timeout's length, and for a future or a
/// continuation up to a second, which each wait in vain halves.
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
        here(|here| here.loops()),
        0,
        "`run_test` cannot run inside another event loop"
    );
    VirtualTime::start(real_work_in)
}

/// What a block and all the jobs that it has to wait for are doing, while this thread has nothing to run.
pub(crate) fn real_work_in(block: &CoroutineRef) -> RealWork {
    let (mut pending, mut most) = (vec![Job::from_coroutine(block.clone())], RealWork::Nothing);
    let mut seen = HashSet::new();
    while let Some(job) = pending.pop() {
        let job = job.tethered();
        if !seen.insert(job.coroutine().id()) {
            continue;
        }
        let mut children = job.children_without(0);
        let parked = job.coroutine().inspect(|it| {
            let is_here =
                Running::of(it).is_some_and(|it| here(|here| here.is_home(it.home_address())));
            match it.awaited() {
                Awaited::Outside => RealWork::Unknown,
                // The block of a cleanup is no child of its caller.
                Awaited::Block { block, .. } => {
                    children.push(Job::from_coroutine(block));
                    RealWork::Nothing
                }
                Awaited::Runtime if !is_here && children.is_empty() => RealWork::Unknown,
                Awaited::Runtime => RealWork::Nothing,
            }
        });
        // The job is about to complete, and whoever waits for it may not have been woken yet.
        let is_ending = job.has(flag::BODY_ENDED) && children.is_empty();
        most = most.max(parked.unwrap_or(if job.has_running_body() || is_ending {
            RealWork::Running
        } else {
            RealWork::Nothing
        }));
        pending.extend(children);
    }
    most
}

/// Aborts if it is dropped, where unwinding would free what coroutines borrow.
pub(crate) struct AbortOnUnwind;

impl Drop for AbortOnUnwind {
    fn drop(&mut self) {
        abort("an event loop panicked while coroutines borrow from its caller");
    }
}

/// Runs `root` until it is complete. It neither returns nor unwinds before that.
pub(super) fn drive(event_loop: &EventLoop<'_>, root: &Job, resumption: Option<Resumption>) {
    let guard = AbortOnUnwind;
    // Its last child may complete it on another thread.
    drop(root.listen(Listener::Waker(Waker::from(here(|here| here.mailbox())))));
    resumption
        .into_iter()
        .for_each(|it| here(|here| here.push(it)));
    while !root.is_completed() {
        if !event_loop.turn()
            && !root.is_completed()
            && let Err(Stuck { depth }) = event_loop.sleep(None)
        {
            if root.is_cancelled() {
                // The cleanup is stuck too, so the loop runs the outer loops' work after all.
                event_loop.end_exclusion();
                continue;
            }
            root.fail(Failure::new(format!(
                "{depth} blocking calls are nested in coroutines of this thread, and the last waits \
                 for work that its stack has no room for. Call the function with `.suspend`, or \
                 inside `with_context(Dispatchers::Io, ..)`"
            )));
        }
    }
    std::mem::forget(guard);
}
