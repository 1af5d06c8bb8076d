//! What travels up the frames in place of a value.

use std::any::Any;
use std::borrow::Cow;
use std::error::Error;
use std::mem::ManuallyDrop;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::{fmt, mem};

use crate::trace::Trace;

type Payload = Box<dyn Any + Send>;

/// A panic or a cancellation. It travels up the frames, dropping their locals.
///
/// Clones are cheap and stand for the same failure. Errors that a caller is meant to handle are
/// ordinary values, not failures.
///
/// Formatting a panic with `{:#}` adds its logical stack: the suspended calls and the coroutines that
/// it has passed. Calls that had not suspended are in the native backtrace instead.
///
/// ```
/// # use suspend_runtime::prelude::*;
/// # #[suspend(blocking)] fn main() {
/// let failure = catching(|| panic!("out of paper")).suspend.err().unwrap();
/// assert!(failure.is_panic());
/// assert_eq!(failure.message(), "out of paper");
/// # }
/// ```
pub struct Failure(ManuallyDrop<Arc<Details>>);

impl Clone for Failure {
    #[inline]
    fn clone(&self) -> Self {
        if !self.0.is_permanent {
            return Self(self.0.clone());
        }
        // SAFETY: the details are never freed, and no copy gives up a count.
        Self(unsafe { std::ptr::read(&self.0) })
    }
}

impl Drop for Failure {
    #[inline]
    fn drop(&mut self) {
        if !self.0.is_permanent {
            // SAFETY: the field is not used again.
            unsafe { ManuallyDrop::drop(&mut self.0) };
        }
    }
}

struct Details {
    kind: Kind,
    /// It lasts for ever, so its clones are not counted.
    is_permanent: bool,
    message: Cow<'static, str>,
    /// What `catch_unwind` returned, until the panic is raised again.
    payload: Mutex<Option<Payload>>,
    suppressed: Mutex<Vec<Failure>>,
    /// Whether it is among those that another has suppressed.
    #[cfg_attr(not(feature = "jobs"), expect(dead_code))]
    is_attached: AtomicBool,
    trace: Mutex<Trace>,
}

enum Kind {
    /// A panic that the panic hook has printed.
    Caught,
    /// Acts as a panic, but was never raised.
    Made,
    Cancellation {
        cause: Option<Failure>,
    },
    #[cfg(feature = "jobs")]
    Timeout,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Failure {
    fn of(kind: Kind, message: Cow<'static, str>, payload: Option<Payload>) -> Self {
        Self(ManuallyDrop::new(Arc::new(Details {
            kind,
            is_permanent: false,
            message,
            payload: Mutex::new(payload),
            suppressed: Mutex::default(),
            is_attached: AtomicBool::new(false),
            trace: Mutex::default(),
        })))
    }

    /// The cancellation without a reason. A tree of jobs makes several clones of it for each job.
    #[cfg(feature = "jobs")]
    pub(crate) fn cancelled() -> Self {
        static CANCELLED: std::sync::LazyLock<Failure> = std::sync::LazyLock::new(|| {
            let mut failure = Failure::cancellation("cancelled");
            Arc::get_mut(&mut failure.0)
                .expect("it is new")
                .is_permanent = true;
            failure
        });
        CANCELLED.clone()
    }

    /// Whether this is [`cancelled`](Self::cancelled).
    #[cfg(feature = "jobs")]
    #[inline]
    pub(crate) fn is_plain(&self) -> bool {
        self.0.is_permanent
    }

    /// A failure that acts as a panic with this message.
    ///
    /// ```
    /// # use suspend_runtime::Failure;
    /// assert!(Failure::new("the device is gone").is_panic());
    /// ```
    pub fn new(message: impl Into<Cow<'static, str>>) -> Self {
        Self::of(Kind::Made, message.into(), None)
    }

    /// A cancellation that gives this reason.
    ///
    /// ```
    /// # use suspend_runtime::Failure;
    /// assert!(Failure::cancellation("shutting down").is_cancellation());
    /// ```
    pub fn cancellation(message: impl Into<Cow<'static, str>>) -> Self {
        Self::of(Kind::Cancellation { cause: None }, message.into(), None)
    }

    /// Wraps the payload of a caught panic.
    ///
    /// ```
    /// # use suspend_runtime::Failure;
    /// let payload = std::panic::catch_unwind(|| panic!("no ink")).unwrap_err();
    /// assert_eq!(Failure::from_panic(payload).message(), "no ink");
    /// ```
    #[cold]
    pub fn from_panic(payload: Box<dyn Any + Send>) -> Self {
        let message = match (
            payload.downcast_ref::<&str>(),
            payload.downcast_ref::<String>(),
        ) {
            (Some(text), _) => Cow::Borrowed(*text),
            (_, Some(text)) => Cow::Owned(text.clone()),
            _ => Cow::Borrowed("a panic whose payload is not a string"),
        };
        Self::of(Kind::Caught, message, Some(payload))
    }

    #[cfg(feature = "jobs")]
    pub(crate) fn timeout() -> Self {
        Self::of(Kind::Timeout, "timed out".into(), None)
    }

    /// This failure if it is a cancellation, and otherwise a cancellation caused by it.
    #[cfg(feature = "jobs")]
    pub(crate) fn into_cancellation(self) -> Self {
        if self.is_cancellation() {
            return self;
        }
        let cause = Some(self);
        Self::of(Kind::Cancellation { cause }, "cancelled".into(), None)
    }

    /// Whether this is a panic, under which destructors see `thread::panicking()`.
    ///
    /// ```
    /// # use suspend_runtime::Failure;
    /// assert!(!Failure::cancellation("enough").is_panic());
    /// ```
    #[inline]
    pub fn is_panic(&self) -> bool {
        matches!(self.0.kind, Kind::Caught | Kind::Made)
    }

    /// Whether this is a cancellation. Every failure that is not a panic is one.
    ///
    /// ```
    /// # use suspend_runtime::Failure;
    /// assert!(!Failure::new("broken").is_cancellation());
    /// ```
    #[inline]
    pub fn is_cancellation(&self) -> bool {
        !self.is_panic()
    }

    /// Whether this is the cancellation with which [`with_timeout`](crate::with_timeout) stops its
    /// block.
    ///
    /// ```
    /// # use suspend_runtime::Failure;
    /// assert!(!Failure::cancellation("by hand").is_timeout());
    /// ```
    #[cfg(feature = "jobs")]
    pub fn is_timeout(&self) -> bool {
        matches!(self.0.kind, Kind::Timeout)
    }

    /// The panic's message, or the reason for the cancellation.
    ///
    /// ```
    /// # use suspend_runtime::Failure;
    /// assert_eq!(Failure::cancellation("enough").message(), "enough");
    /// ```
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The panic that led to this cancellation, such as that of a sibling.
    ///
    /// ```
    /// # use suspend_runtime::Failure;
    /// assert!(Failure::cancellation("enough").cause().is_none());
    /// ```
    pub fn cause(&self) -> Option<&Failure> {
        match &self.0.kind {
            Kind::Cancellation { cause } => cause.as_ref(),
            _ => None,
        }
    }

    /// The panics that happened while this one was being handled, oldest first.
    ///
    /// ```
    /// # use suspend_runtime::Failure;
    /// assert!(Failure::new("alone").suppressed().is_empty());
    /// ```
    pub fn suppressed(&self) -> Vec<Failure> {
        lock(&self.0.suppressed).clone()
    }

    /// Attaches a later panic, unless that would repeat it or close a cycle.
    #[cfg(feature = "jobs")]
    pub(crate) fn suppress(&self, later: Failure) {
        // One at a time, or two threads could each add half of a cycle.
        static ATTACHING: Mutex<()> = Mutex::new(());
        let _attaching = lock(&ATTACHING);
        let was_attached = later
            .0
            .is_attached
            .swap(true, std::sync::atomic::Ordering::Relaxed);
        if !(later.includes(self) || was_attached && self.includes(&later)) {
            lock(&self.0.suppressed).push(later);
        }
    }

    /// Whether one is a clone of the other.
    #[cfg(feature = "jobs")]
    pub(crate) fn is(&self, other: &Failure) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    #[cfg(feature = "jobs")]
    fn includes(&self, other: &Failure) -> bool {
        self.is(other) || (lock(&self.0.suppressed).iter()).any(|later| later.includes(other))
    }

    /// The payload of the panic. If there is none, or a clone has taken it, the message.
    ///
    /// ```
    /// # use suspend_runtime::Failure;
    /// let failure = Failure::from_panic(Box::new(7_u8));
    /// assert_eq!(failure.into_payload().downcast_ref(), Some(&7_u8));
    /// ```
    pub fn into_payload(self) -> Box<dyn Any + Send> {
        let payload = lock(&self.0.payload).take();
        payload.unwrap_or_else(|| Box::new(self.message().to_owned()))
    }

    /// Raises the failure as a panic of the calling thread. A panic that was caught keeps its
    /// payload, and the panic hook does not run again. Its suspended callers go to stderr.
    ///
    /// ```should_panic
    /// # use suspend_runtime::Failure;
    /// Failure::new("the device is gone").resume_unwind();
    /// ```
    #[cold]
    #[track_caller]
    pub fn resume_unwind(self) -> ! {
        for later in self.suppressed() {
            if !matches!(later.0.kind, Kind::Caught) {
                eprintln!("a coroutine also failed: {later}");
            }
        }
        if self.trace().has_callers() {
            eprintln!("a coroutine failed: {self:#}");
        }
        match self.0.kind {
            Kind::Caught => panic::resume_unwind(self.into_payload()),
            Kind::Made => panic!("{}", self.message()),
            _ => panic!("the coroutine was cancelled: {self}"),
        }
    }

    /// The frames and coroutines that a panic has passed.
    pub(crate) fn trace(&self) -> MutexGuard<'_, Trace> {
        lock(&self.0.trace)
    }

    /// Runs `code` and returns its panic, if any.
    #[inline]
    pub(crate) fn catch<T>(code: impl FnOnce() -> T) -> Result<T, Failure> {
        panic::catch_unwind(AssertUnwindSafe(code)).map_err(Self::from_panic)
    }
}

/// Runs user code from a place that must not unwind. The panic hook has printed its panic.
#[inline]
pub(crate) fn contain(code: impl FnOnce()) {
    if let Err(payload) = panic::catch_unwind(AssertUnwindSafe(code)) {
        discard_payload(payload);
    }
}

#[cold]
fn discard_payload(payload: Payload) {
    if let Err(another) = panic::catch_unwind(AssertUnwindSafe(|| drop(payload))) {
        mem::forget(another);
    }
}

impl Drop for Details {
    /// The last clone may die anywhere in the runtime, so the payload's destructor must not unwind.
    fn drop(&mut self) {
        let payload = self
            .payload
            .get_mut()
            .unwrap_or_else(PoisonError::into_inner);
        if let Some(payload) = payload.take() {
            discard_payload(payload);
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.message())?;
        if let Some(cause) = self.cause() {
            write!(f, " (caused by: {cause})")?;
        }
        for later in self.suppressed() {
            write!(f, " (followed by: {later})")?;
        }
        if f.alternate() {
            let trace = self.trace().to_string();
            f.write_str(&trace)?;
        }
        Ok(())
    }
}

impl fmt::Debug for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = if self.is_panic() {
            "Panic"
        } else {
            "Cancellation"
        };
        f.debug_tuple(name).field(&self.to_string()).finish()
    }
}

impl Error for Failure {}
