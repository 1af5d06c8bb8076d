//! The interceptors that come with the runtime. Each decides only where a coroutine starts.

mod elastic;
mod limited;
mod pool;

use std::num::NonZero;
use std::sync::{Arc, LazyLock};
use std::{fmt, ptr, thread};

use crate::coroutine::{Here, Home};
use crate::event_loop::trampoline;
use crate::{ContinuationInterceptor, CoroutineId, Resumption};
use elastic::Elastic;
use limited::Limited;
use pool::Pool;

/// The most threads that [`Dispatchers::Io`] has.
const IO_THREADS: usize = 512;

static DEFAULT: LazyLock<Pool> = LazyLock::new(|| {
    let cores = thread::available_parallelism().map_or(1, NonZero::get);
    Pool::start(cores, |index| format!("suspend-default-{index}"))
});
static IO: LazyLock<Arc<Elastic>> = LazyLock::new(|| Elastic::new("suspend-io".into(), IO_THREADS));

/// The dispatchers that every program has. Their threads start on first use.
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
pub enum Dispatchers {
    /// A thread for each core, for computation.
    Default,
    /// A thread for each coroutine, for blocking calls. Beyond 512 threads, coroutines wait for one
    /// that is not running. A thread ends after ten seconds without work.
    Io,
    /// No thread: a coroutine starts inside whoever launches it, and continues inside whoever
    /// resumes it on that thread. A resume from another thread is posted to the event loop.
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
            _ if resumption.has_home() => resumption.queue_at_home(),
            Self::Default => DEFAULT.submit(resumption),
            Self::Io => IO.submit(resumption),
        }
    }

    fn identity(&self) -> *const () {
        static IDENTITIES: [u8; 3] = [0; 3];
        ptr::from_ref(&IDENTITIES[*self as usize]).cast()
    }

    fn queues_at_home(&self) -> bool {
        *self != Self::Unconfined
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
            source: Source::Fixed(pool),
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
            source: Source::Fixed(pool),
        })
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
        let source = Source::Elastic(Elastic::new(name.clone(), limit));
        Self::new(Threads { name, source })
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

    fn queues_at_home(&self) -> bool {
        self.0.queues_at_home()
    }
}

impl fmt::Debug for Dispatcher {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

crate::__element_plus!(Dispatchers);
crate::__element_plus!(Dispatcher);

struct Threads {
    name: String,
    source: Source,
}

enum Source {
    Fixed(Pool),
    Elastic(Arc<Elastic>),
}

impl ContinuationInterceptor for Threads {
    fn intercept(&self, resumption: Resumption) {
        match &self.source {
            _ if resumption.has_home() => resumption.queue_at_home(),
            Source::Fixed(pool) => pool.submit(resumption),
            Source::Elastic(pool) => pool.submit(resumption),
        }
    }

    fn queues_at_home(&self) -> bool {
        true
    }
}

impl fmt::Debug for Threads {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Dispatcher").field(&self.name).finish()
    }
}

/// The dispatcher of `run_blocking`: the event loop of one thread. Once that has ended, a coroutine
/// that is sent there fails.
pub(crate) struct ThisThread(Arc<Home>);

impl ThisThread {
    pub fn new() -> Self {
        Self(Here::get().share())
    }
}

impl ContinuationInterceptor for ThisThread {
    #[inline]
    fn intercept(&self, resumption: Resumption) {
        if resumption.has_home() || Home::is_here(Arc::as_ptr(&self.0)) && Here::get().loops() > 0 {
            resumption.queue_at_home();
        } else {
            drop(self.0.offer(resumption));
        }
    }

    fn identity(&self) -> *const () {
        Arc::as_ptr(&self.0).cast()
    }

    fn queues_at_home(&self) -> bool {
        true
    }
}

impl fmt::Debug for ThisThread {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("EventLoop")
    }
}
