//! The interceptors that come with the runtime.

mod elastic;
#[cfg(all(target_arch = "wasm32", target_os = "unknown"))]
mod js_queue;
mod lent_permits;
mod limited;
mod pool;
mod queues;
mod tick_loop;

use std::any::Any;
use std::num::NonZero;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::{fmt, ptr, thread};

use elastic::Elastic;
pub(crate) use lent_permits::LentPermits;
use limited::Limited;
use pool::Pool;
pub(crate) use tick_loop::tick_clock_of;
pub use tick_loop::{TickLoop, next_tick};

use crate::task::thread::here;
use crate::task::{Mailbox, Route, Running, Urgency, route, trampoline};
use crate::{ContinuationInterceptor, CoroutineContext, CoroutineId, Resumption};

/// There are no threads, and JavaScript's event loop runs the coroutines of `Default` and `Io`.
pub(crate) const IS_IN_JS: bool = cfg!(all(target_arch = "wasm32", target_os = "unknown"));
/// The most threads that [`Dispatchers::Io`] has.
const IO_THREADS: usize = 512;

/// If its threads cannot be started it panics, and the next use tries again.
fn default_pool() -> &'static Pool {
    static DEFAULT: OnceLock<Pool> = OnceLock::new();
    let cores = || thread::available_parallelism().map_or(1, NonZero::get);
    DEFAULT.get_or_init(|| Pool::start(cores(), |index| format!("suspend-default-{index}")))
}

fn io_pool() -> &'static Arc<Elastic> {
    static IO: OnceLock<Arc<Elastic>> = OnceLock::new();
    IO.get_or_init(|| Elastic::new("suspend-io".into(), IO_THREADS))
}

/// The interceptor that runs the coroutines of `interceptor`, which may be a handle or a limited view.
fn underlying(interceptor: &dyn ContinuationInterceptor) -> &dyn ContinuationInterceptor {
    let any: &dyn Any = interceptor;
    match (
        any.downcast_ref::<Dispatcher>(),
        any.downcast_ref::<Limited>(),
    ) {
        (Some(handle), _) => underlying(&*handle.0),
        (_, Some(view)) => underlying(view.inner()),
        _ => interceptor,
    }
}

/// Whether the dispatcher in `context` can run a coroutine after this thread has ended.
pub(crate) fn outlasts_this_thread(context: &CoroutineContext) -> bool {
    let identity = context.interceptor().map(|it| underlying(it).identity());
    identity.is_some_and(|it| {
        it != Dispatchers::Unconfined.identity() && !here(|here| here.owns(it.cast()))
    })
}

/// Whether the dispatcher in `context` leaves a coroutine that cannot move to the event loop of its thread.
pub(crate) fn needs_event_loop(context: &CoroutineContext) -> bool {
    context.interceptor().is_some_and(|it| {
        let any: &dyn Any = underlying(it);
        let is_pool = |it: &Dispatchers| *it != Dispatchers::Unconfined;
        any.is::<Threads>()
            || any.is::<ThisThread>()
            || !IS_IN_JS && any.downcast_ref().is_some_and(is_pool)
    })
}

/// Runs a coroutine that has no home on a thread of `Default`, whatever its dispatcher.
pub(crate) fn run_on_default(resumption: Resumption) {
    cfg_select! {
        all(target_arch = "wasm32", target_os = "unknown") => js_queue::submit(resumption),
        _ => default_pool().submit(resumption),
    }
}

/// Runs user code that must not hold up the calling thread, even while `Io` is at its limit.
pub(crate) fn run_aside(code: impl FnOnce() + Send + 'static) {
    if IS_IN_JS {
        return crate::start_coroutine(Dispatchers::Default, code, drop);
    }
    static THREADS: OnceLock<Dispatcher> = OnceLock::new();
    let threads = THREADS.get_or_init(|| Dispatcher::elastic("suspend-hooks", IO_THREADS));
    crate::start_coroutine(threads.clone(), code, drop);
}

/// The dispatchers that every program has. Their threads start on first use. On
/// `wasm32-unknown-unknown`, `Default` and `Io` are JavaScript's event loop.
///
/// ```
/// # use suspend_runtime::prelude::*;
/// # #[suspend(blocking)] fn main() {
/// let numbers = [1, 2, 3];
/// let sum = with_context(Dispatchers::Default, || numbers.iter().sum::<i32>()).suspend;
/// assert_eq!(sum, 6);
/// # }
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Dispatchers {
    /// A thread for each core, for computation. One that is idle takes a coroutine from another, if all
    /// that the coroutine holds is `Send`.
    Default,
    /// A thread for each coroutine, for blocking calls. Beyond 512 threads, coroutines wait for one
    /// that is not running. A thread ends after ten seconds without work.
    Io,
    /// No thread: a coroutine starts inside whoever launches it, and continues inside whoever
    /// resumes it on that thread. A resume from another thread or from a `Waker` goes to the event loop.
    Unconfined,
}

impl Dispatchers {
    /// See [`Dispatcher::limited_parallelism`].
    ///
    /// ```
    /// # use suspend_runtime::prelude::*;
    /// # #[suspend(blocking)] fn main() {
    /// let one_at_a_time = Dispatchers::Default.limited_parallelism(1);
    /// assert_eq!(with_context(one_at_a_time, || 1).suspend, 1);
    /// # }
    /// ```
    #[track_caller]
    pub fn limited_parallelism(self, limit: usize) -> Dispatcher {
        Dispatcher::new(self).limited_parallelism(limit)
    }
}

impl ContinuationInterceptor for Dispatchers {
    #[inline]
    fn intercept(&self, resumption: Resumption) {
        match self {
            Self::Unconfined => trampoline::run(resumption),
            _ if IS_IN_JS => run_on_default(resumption),
            Self::Default => send_to_pool(resumption, default_pool),
            Self::Io => io_pool().intercept(resumption),
        }
    }

    fn identity(&self) -> *const () {
        static IDENTITIES: [u8; 3] = [0; 3];
        ptr::from_ref(&IDENTITIES[*self as usize]).cast()
    }

    fn route(&self) -> u8 {
        match self {
            Self::Default if !IS_IN_JS => Route::Pool as u8,
            _ => Route::Intercept as u8,
        }
    }
}

#[inline]
fn send_to_pool<'a>(resumption: Resumption, pool: impl FnOnce() -> &'a Pool) {
    if let Some(new) = route::to_own_thread_or_pool(resumption, Urgency::Wake) {
        pool().submit(new);
    }
}

/// A shared handle to any dispatcher.
///
/// ```
/// # use suspend_runtime::prelude::*;
/// # #[suspend(blocking)] fn main() {
/// let database = Dispatcher::thread("database");
/// let name = || std::thread::current().name().map(String::from);
/// assert_eq!(with_context(database, name).suspend.as_deref(), Some("database"));
/// # }
/// ```
#[derive(Clone)]
pub struct Dispatcher(Arc<dyn ContinuationInterceptor>);

impl Dispatcher {
    /// Wraps an interceptor of your own, such as the event loop of a GUI.
    ///
    /// ```
    /// # use suspend_runtime::prelude::*;
    /// let context = Dispatcher::new(Dispatchers::Io) + CoroutineName::new("upload");
    /// assert_eq!(context.iter().len(), 2);
    /// ```
    pub fn new(interceptor: impl ContinuationInterceptor) -> Self {
        Self(Arc::new(interceptor))
    }

    fn downcast_ref<T: Any>(&self) -> Option<&T> {
        (&*self.0 as &dyn Any).downcast_ref()
    }

    /// Starts a dedicated thread. It ends when the last handle and the last coroutine are gone.
    ///
    /// ```
    /// # use suspend_runtime::prelude::*;
    /// # #[suspend(blocking)] fn main() {
    /// assert_eq!(with_context(Dispatcher::thread("audio"), || 1).suspend, 1);
    /// # }
    /// ```
    pub fn thread(name: impl Into<String>) -> Self {
        let name = name.into();
        let pool = Pool::start(1, |_| name.clone());
        Self::new(Threads {
            name,
            kind: PoolKind::Fixed(pool),
        })
    }

    /// Starts `threads` threads that work as those of [`Dispatchers::Default`] do.
    ///
    /// # Panics
    ///
    /// If `threads` is zero.
    ///
    /// ```
    /// # use suspend_runtime::prelude::*;
    /// # #[suspend(blocking)] fn main() {
    /// assert_eq!(with_context(Dispatcher::pool("render", 4), || 1).suspend, 1);
    /// # }
    /// ```
    #[track_caller]
    pub fn pool(name: impl Into<String>, threads: usize) -> Self {
        assert!(threads > 0, "a pool needs at least one thread");
        let name = name.into();
        let pool = Pool::start(threads, |index| format!("{name}-{index}"));
        Self::new(Threads {
            name,
            kind: PoolKind::Fixed(pool),
        })
    }

    /// Starts `threads` threads that take new coroutines in turn, and never move one. It is for code that
    /// relies on a thread-local across a suspension.
    ///
    /// # Panics
    ///
    /// If `threads` is zero.
    ///
    /// ```
    /// # use suspend_runtime::prelude::*;
    /// # #[suspend(blocking)] fn main() {
    /// with_context(Dispatcher::pinned_pool("render", 4), || {
    ///     let thread = std::thread::current().id();
    ///     yield_now().suspend;
    ///     assert_eq!(std::thread::current().id(), thread);
    /// })
    /// .suspend;
    /// # }
    /// ```
    #[track_caller]
    pub fn pinned_pool(name: impl Into<String>, threads: usize) -> Self {
        assert!(threads > 0, "a pool needs at least one thread");
        let name = name.into();
        let pools = (0..threads).map(|index| Pool::start(1, |_| format!("{name}-{index}")));
        let kind = PoolKind::Pinned(pools.collect(), AtomicUsize::new(0));
        Self::new(Threads { name, kind })
    }

    /// Up to `limit` threads that work as those of [`Dispatchers::Io`] do.
    ///
    /// # Panics
    ///
    /// If `limit` is zero.
    ///
    /// ```
    /// # use suspend_runtime::prelude::*;
    /// # #[suspend(blocking)] fn main() {
    /// assert_eq!(with_context(Dispatcher::elastic("disk", 8), || 1).suspend, 1);
    /// # }
    /// ```
    #[track_caller]
    pub fn elastic(name: impl Into<String>, limit: usize) -> Self {
        assert!(limit > 0, "a pool needs at least one thread");
        let name = name.into();
        let kind = PoolKind::Elastic(Elastic::new(name.clone(), limit));
        Self::new(Threads { name, kind })
    }

    /// A view on which at most `limit` coroutines run at once. Suspended ones do not count, so it
    /// is not a lock.
    ///
    /// # Panics
    ///
    /// If `limit` is zero.
    ///
    /// ```
    /// # use suspend_runtime::prelude::*;
    /// # #[suspend(blocking)] fn main() {
    /// let two_at_a_time = Dispatchers::Io.limited_parallelism(2);
    /// coroutine_scope(|scope| {
    ///     for _ in 0..10 {
    ///         scope.with(two_at_a_time.clone()).launch(|| std::thread::yield_now());
    ///     }
    /// })
    /// .suspend;
    /// # }
    /// ```
    #[track_caller]
    pub fn limited_parallelism(&self, limit: usize) -> Self {
        assert!(limit > 0, "the limit must be at least one");
        Self::new(Limited::new(self.clone(), limit))
    }
}

impl ContinuationInterceptor for Dispatcher {
    fn intercept(&self, resumption: Resumption) {
        self.0.intercept(resumption);
    }

    fn release(&self, coroutine: CoroutineId) {
        self.0.release(coroutine);
    }

    fn identity(&self) -> *const () {
        self.0.identity()
    }

    fn route(&self) -> u8 {
        self.0.route()
    }
}

impl fmt::Debug for Dispatcher {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

suspend_core::__element_plus!(Dispatchers);
suspend_core::__element_plus!(Dispatcher);

struct Threads {
    name: String,
    kind: PoolKind,
}

enum PoolKind {
    Fixed(Pool),
    /// Pools of one thread, and how many coroutines they have been given.
    Pinned(Vec<Pool>, AtomicUsize),
    Elastic(Arc<Elastic>),
}

impl ContinuationInterceptor for Threads {
    fn intercept(&self, resumption: Resumption) {
        match &self.kind {
            PoolKind::Fixed(pool) => send_to_pool(resumption, || pool),
            PoolKind::Pinned(pools, given) => send_to_pool(resumption, || {
                &pools[given.fetch_add(1, Ordering::Relaxed) % pools.len()]
            }),
            PoolKind::Elastic(pool) => pool.intercept(resumption),
        }
    }

    fn route(&self) -> u8 {
        match &self.kind {
            PoolKind::Fixed(pool) if pool.threads() > 1 => Route::Pool as u8,
            PoolKind::Fixed(_) | PoolKind::Pinned(..) => Route::Home as u8,
            PoolKind::Elastic(_) => Route::Intercept as u8,
        }
    }
}

impl fmt::Debug for Threads {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Dispatcher").field(&self.name).finish()
    }
}

/// The dispatcher of `run_blocking`: the event loop of one thread. Once that has ended, a coroutine
/// that is sent there fails.
pub(crate) struct ThisThread(Arc<Mailbox>);

impl ThisThread {
    pub fn new() -> Self {
        Self(here(|here| here.mailbox()))
    }
}

impl ContinuationInterceptor for ThisThread {
    #[inline]
    fn intercept(&self, mut resumption: Resumption) {
        let has_home = Running::behind(&mut resumption).is_some_and(|it| it.home_address() != 0);
        if has_home || here(|here| here.loops() > 0 && here.owns(&*self.0)) {
            route::to_own_thread(resumption);
        } else {
            drop(self.0.offer(resumption));
        }
    }

    fn identity(&self) -> *const () {
        Arc::as_ptr(&self.0).cast()
    }

    fn route(&self) -> u8 {
        Route::Home as u8
    }
}

impl fmt::Debug for ThisThread {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("EventLoop")
    }
}
