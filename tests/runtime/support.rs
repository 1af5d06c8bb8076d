//! Tools that several families of tests use.

use std::collections::VecDeque;
use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use suspend_runtime::prelude::*;

pub fn ms(milliseconds: u64) -> Duration {
    Duration::from_millis(milliseconds)
}

/// Runs `block` in a scope under virtual time.
pub fn in_scope<'env, T>(
    block: Suspending<impl for<'scope> FnOnce(&'scope Scope<'scope, 'env>) -> T>,
) -> T {
    run_test(suspending!(move || coroutine_scope(block).suspend))
}

pub fn on_small_stack<T: Send>(code: impl FnOnce() -> T + Send) -> T {
    std::thread::scope(|threads| {
        let thread = std::thread::Builder::new().stack_size(256 << 10);
        thread.spawn_scoped(threads, code).unwrap().join().unwrap()
    })
}

/// Panics without printing.
pub fn quiet_panic(message: &'static str) {
    std::panic::resume_unwind(Box::new(message));
}

/// Panics with "destructor" when it is dropped.
#[derive(Debug)]
pub struct Bomb;

impl Drop for Bomb {
    fn drop(&mut self) {
        quiet_panic("destructor");
    }
}

pub fn panic_of<T>(code: impl FnOnce() -> T) -> String {
    let payload = std::panic::catch_unwind(std::panic::AssertUnwindSafe(code)).err();
    Failure::from_panic(payload.expect("it did not panic"))
        .message()
        .into()
}

/// A first-in, first-out dispatcher that runs nothing until it is drained.
#[derive(Clone)]
pub struct Pump {
    queue: Arc<Mutex<VecDeque<Resumption>>>,
    observer: Arc<dyn Fn() + Send + Sync>,
}

impl Pump {
    pub fn new() -> Self {
        Self::observed(|| ())
    }

    pub fn observed(observer: impl Fn() + Send + Sync + 'static) -> Self {
        Self {
            queue: Arc::default(),
            observer: Arc::new(observer),
        }
    }

    pub fn context(&self) -> CoroutineContext {
        self.clone().into()
    }

    pub fn pending(&self) -> usize {
        self.queue.lock().unwrap().len()
    }

    pub fn pop(&self) -> Option<Resumption> {
        self.queue.lock().unwrap().pop_front()
    }

    pub fn drain(&self) {
        while let Some(resumption) = self.pop() {
            resumption.run();
        }
    }
}

impl ContinuationInterceptor for Pump {
    fn intercept(&self, resumption: Resumption) {
        (self.observer)();
        self.queue.lock().unwrap().push_back(resumption);
    }

    fn identity(&self) -> *const () {
        Arc::as_ptr(&self.queue).cast()
    }
}

impl fmt::Debug for Pump {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Pump")
    }
}

/// A list of events that any thread may add to. Clones share it.
#[derive(Clone, Default)]
pub struct Log(Arc<Mutex<Vec<String>>>);

impl Log {
    pub fn add(&self, event: impl fmt::Display) {
        self.0.lock().unwrap().push(event.to_string());
    }

    pub fn take(&self) -> Vec<String> {
        std::mem::take(&mut self.0.lock().unwrap())
    }

    /// A value that adds `event` when it is dropped.
    pub fn on_drop(&self, event: &'static str) -> OnDrop {
        OnDrop(self.clone(), event)
    }

    pub fn handler(&self) -> CoroutineExceptionHandler {
        let log = self.clone();
        CoroutineExceptionHandler::new(move |_, failure| log.add(failure.message()))
    }
}

pub struct OnDrop(Log, &'static str);

impl Drop for OnDrop {
    fn drop(&mut self) {
        self.0.add(self.1);
    }
}

/// Leaves a mark that no test expects.
pub fn must_not_run(guard: OnDrop) {
    guard.0.add("this must not run");
}

/// Counts the values that it has made and that are still alive.
#[derive(Clone, Default)]
pub struct Census(Arc<AtomicUsize>);

impl Census {
    pub fn value(&self) -> Counted {
        self.0.fetch_add(1, SeqCst);
        Counted(self.clone())
    }

    pub fn alive(&self) -> usize {
        self.0.load(SeqCst)
    }
}

pub struct Counted(Census);

impl Drop for Counted {
    fn drop(&mut self) {
        self.0.0.fetch_sub(1, SeqCst);
    }
}

/// Runs the calling test alone in a new process, checks that it passes, and returns its stderr.
/// In that process it returns `None`, and may leak. So it does under Miri, which cannot start one.
pub fn in_own_process() -> Option<String> {
    const MARKER: &str = "SUSPEND_TEST_IN_OWN_PROCESS";
    if cfg!(miri) || std::env::var_os(MARKER).is_some() {
        return None;
    }
    // The harness names each thread after its test.
    let thread = std::thread::current();
    let mut command = std::process::Command::new(std::env::current_exe().unwrap());
    let output = command
        .args(["--exact", thread.name().unwrap(), "--nocapture"])
        .env(MARKER, "1")
        .env("ASAN_OPTIONS", "detect_leaks=0")
        .output()
        .unwrap();
    let (stdout, stderr) = (
        String::from_utf8_lossy(&output.stdout),
        String::from_utf8_lossy(&output.stderr),
    );
    assert!(
        output.status.success() && stdout.contains("1 passed"),
        "{stdout}{stderr}"
    );
    Some(stderr.into())
}

/// `count`, or as much of it as Miri has time for.
pub const fn many(count: u32) -> u32 {
    if cfg!(miri) { 8 } else { count }
}
