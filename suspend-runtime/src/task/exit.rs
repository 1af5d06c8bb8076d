//! What becomes of coroutines when their thread ends, and of cleanups when the program does.

#![allow(unsafe_code)]

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use suspend_core::raw::{CoroutineRef, contain, report, state};

use super::thread::here;
use super::{Mark, Route, Running, route, with_running};
use crate::dispatch::outlasts_this_thread;
use crate::{Resumption, tokio_runtime};

/// Cleanups may suspend this often without any coroutine ending, before their thread gives up.
const MOST_IDLE_ROUNDS: usize = 64;
/// How long the end of the program waits for cleanups.
const EXIT_GRACE: Duration = Duration::from_secs(5);

static CLEANUPS: AtomicUsize = AtomicUsize::new(0);
static IS_EXITING: AtomicBool = AtomicBool::new(false);

/// A cleanup that nobody else waits for. The end of the program waits until this is dropped.
pub(crate) struct Cleanup(());

impl Cleanup {
    pub fn begin() -> Self {
        watch_the_program();
        CLEANUPS.fetch_add(1, Ordering::Relaxed);
        Self(())
    }

    /// Begins a cleanup of the running coroutine, if it is on a dispatcher's thread. Any other thread waits for
    /// its coroutines, or reports them.
    pub fn begin_here() -> Option<Self> {
        let is_awaited = with_running(|this: Running<'_>| this.task().has(Mark::Awaited))?;
        (!is_awaited && here(|here| here.is_worker())).then(Self::begin)
    }
}

impl Drop for Cleanup {
    fn drop(&mut self) {
        CLEANUPS.fetch_sub(1, Ordering::Release);
    }
}

/// Stops a dispatcher's thread for good once tokio is shutting down, which would fail its coroutines.
#[inline]
pub(crate) fn stop_if_exiting() {
    while IS_EXITING.load(Ordering::Relaxed) {
        std::thread::park();
    }
}

/// Has `end_thread` called when this thread ends, but not when it calls `process::exit`. The
/// destructor of a `thread_local!` would run then too, where `exit` promises to run none.
#[cfg(all(unix, not(suspend_loom)))]
pub(super) fn watch_this_thread() {
    extern "C" fn destructor(_: *mut libc::c_void) {
        contain(end_thread);
    }
    static KEY: std::sync::LazyLock<libc::pthread_key_t> = std::sync::LazyLock::new(|| {
        let mut key = 0;
        // SAFETY: `key` has room for the result, and the destructor does not unwind.
        let error = unsafe { libc::pthread_key_create(&mut key, Some(destructor)) };
        assert_eq!(error, 0, "cannot make a key for threads");
        key
    });
    watch_the_program();
    // SAFETY: the key exists, and the value is never read. It only has to differ from null.
    unsafe { libc::pthread_setspecific(*KEY, std::ptr::dangling()) };
}

#[cfg(not(all(unix, not(suspend_loom))))]
pub(super) fn watch_this_thread() {
    struct EndOfThread;
    impl Drop for EndOfThread {
        fn drop(&mut self) {
            // The main thread ends with the process, and may hold locks that a destructor would take.
            let is_main = std::thread::current().name() == Some("main");
            if cfg!(not(suspend_loom)) && !is_main && here(|here| here.loops()) == 0 {
                contain(end_thread);
            }
        }
    }
    thread_local!(static END_OF_THREAD: EndOfThread = const { EndOfThread });
    watch_the_program();
    let _ = END_OF_THREAD.try_with(|_| ());
}

/// Has `end_program` called when `main` returns or the process exits.
#[cfg_attr(
    not(any(unix, windows)),
    allow(dead_code, reason = "there is no `atexit`")
)]
pub(crate) fn watch_the_program() {
    extern "C" fn handler() {
        contain(end_program);
    }
    static REGISTERED: std::sync::Once = std::sync::Once::new();
    #[cfg(any(unix, windows))]
    if cfg!(not(any(miri, suspend_loom))) {
        // SAFETY: the handler does not unwind.
        REGISTERED.call_once(|| _ = unsafe { libc::atexit(handler) });
    }
}

/// Sees to each coroutine that is left. One stays if its resumption is kept elsewhere, or if it lends to code on
/// another thread.
fn end_thread() {
    let mut idle_rounds = 0;
    while let residents @ 1.. = here(|here| here.residents())
        && idle_rounds < MOST_IDLE_ROUNDS
    {
        detached_here().iter().for_each(release_or_fail);
        here(|here| here.collect_mail());
        for _ in 0..here(|here| here.ready_count()) {
            contain(|| _ = here(|here| here.pop()).map(route::run_in_place));
        }
        let has_progressed = here(|here| here.residents()) < residents;
        idle_rounds = if has_progressed { 0 } else { idle_rounds + 1 };
    }
    if here(|here| here.residents()) > 0 {
        let may_go_on =
            |it: &CoroutineRef| !it.state.has(state::ORPHANED) && outlasts_this_thread(&it.context);
        report_residents(detached_here().into_iter().filter(may_go_on).count());
    }
    here(|here| here.release());
}

fn detached_here() -> Vec<CoroutineRef> {
    let home = here(|here| here.home());
    home.detached.lock().iter().cloned().collect()
}

/// Leaves a coroutine to its dispatcher if it can go on without this thread. Otherwise has its wait fail, so that it
/// drops its locals and ends.
fn release_or_fail(coroutine: &CoroutineRef) {
    let may_go_on = outlasts_this_thread(&coroutine.context);
    let Some(mut resumption) = coroutine.unpark() else {
        // If its dispatcher has queued it, whoever runs it finds out whether it may leave.
        if !may_go_on {
            coroutine.state.set(state::ORPHANED);
        }
        return;
    };
    let this = Running::expect(resumption.current());
    if may_go_on && this.task().route != Route::Home && this.leave_home() {
        let woken = resumption.park();
        contain(|| _ = woken.map(Resumption::dispatch));
    } else {
        coroutine.state.set(state::ORPHANED);
        here(|here| here.push(resumption));
    }
}

/// Reports the coroutines that are left on this thread, but for those that are `queued_elsewhere`. They are leaked,
/// because children on other threads may borrow from their frames.
fn report_residents(queued_elsewhere: usize) {
    if let left @ 1.. = here(|here| here.residents()).saturating_sub(queued_elsewhere) {
        report(format_args!(
            "a thread ended with {left} suspended coroutine(s), which cannot continue"
        ));
    }
}

fn end_program() {
    // A coroutine has called `process::exit`, which waits for nothing.
    if here(|here| here.loops()) > 0 || with_running(|_| ()).is_some() {
        return;
    }
    report_residents(0);
    let start = Instant::now();
    while let left @ 1.. = CLEANUPS.load(Ordering::Acquire) {
        if start.elapsed() > EXIT_GRACE {
            report(format_args!(
                "the program ended with {left} cleanup(s) unfinished after {EXIT_GRACE:?}"
            ));
            break;
        }
        std::thread::sleep(Duration::from_millis(1));
    }
    tokio_runtime::shut_down(|| IS_EXITING.store(true, Ordering::Relaxed));
}
