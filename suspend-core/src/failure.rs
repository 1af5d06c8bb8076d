//! What travels up the frames in place of a value.

use alloc::borrow::{Cow, ToOwned};
use alloc::boxed::Box;
use alloc::string::{String, ToString};
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::any::Any;
use core::error::Error;
use core::fmt;
use core::sync::atomic::{AtomicBool, Ordering};

use spin::mutex::SpinMutex;

use crate::report::report;
use crate::trace::{Trace, TraceEntry};
use crate::unwind::{self, Payload};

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
#[derive(Clone)]
pub struct Failure(Arc<Details>);

struct Details {
    kind: FailureKind,
    message: Cow<'static, str>,
    /// What `catch_unwind` returned, until the panic is raised again.
    payload: SpinMutex<Option<Payload>>,
    suppressed: SpinMutex<Vec<Failure>>,
    /// Whether this failure has ever been passed to `suppress` as the later one.
    is_attached: AtomicBool,
    trace: SpinMutex<Trace>,
}

enum FailureKind {
    /// A panic that the panic hook has printed.
    Caught,
    /// Acts as a panic, but was never raised.
    Made,
    /// As `Made`, for a wait that can never end. `catching` stops it only in another coroutine.
    Abandoned {
        is_catchable: AtomicBool,
    },
    Cancellation {
        cause: Option<Failure>,
    },
    Timeout,
    /// Another branch has decided the outcome.
    Superseded,
}

impl Failure {
    fn of(kind: FailureKind, message: Cow<'static, str>, payload: Option<Payload>) -> Self {
        Self(Arc::new(Details {
            kind,
            message,
            payload: SpinMutex::new(payload),
            suppressed: SpinMutex::default(),
            is_attached: AtomicBool::new(false),
            trace: SpinMutex::default(),
        }))
    }

    pub(crate) fn abandoned(message: impl Into<Cow<'static, str>>) -> Self {
        let is_catchable = AtomicBool::new(false);
        Self::of(
            FailureKind::Abandoned { is_catchable },
            message.into(),
            None,
        )
    }

    /// Whether `catching` turns this failure into a value.
    pub(crate) fn is_catchable(&self) -> bool {
        match &self.0.kind {
            FailureKind::Abandoned { is_catchable } => is_catchable.load(Ordering::Relaxed),
            _ => self.is_panic(),
        }
    }

    /// Notes that the coroutine in which this failure began has ended. In any other coroutine an `Abandoned`
    /// failure is an ordinary panic.
    #[doc(hidden)]
    pub fn leave_coroutine(&self) {
        if let FailureKind::Abandoned { is_catchable } = &self.0.kind {
            is_catchable.store(true, Ordering::Relaxed);
        }
    }

    /// A failure that acts as a panic with this message.
    ///
    /// ```
    /// # use suspend_runtime::Failure;
    /// assert!(Failure::new("the device is gone").is_panic());
    /// ```
    pub fn new(message: impl Into<Cow<'static, str>>) -> Self {
        Self::of(FailureKind::Made, message.into(), None)
    }

    /// A cancellation that gives this reason.
    ///
    /// ```
    /// # use suspend_runtime::Failure;
    /// assert!(Failure::cancellation("shutting down").is_cancellation());
    /// ```
    pub fn cancellation(message: impl Into<Cow<'static, str>>) -> Self {
        Self::of(
            FailureKind::Cancellation { cause: None },
            message.into(),
            None,
        )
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
        Self::of(FailureKind::Caught, message, Some(payload))
    }
    #[doc(hidden)]
    pub fn timeout() -> Self {
        Self::of(FailureKind::Timeout, "timed out".into(), None)
    }

    #[doc(hidden)]
    pub fn superseded() -> Self {
        Self::of(
            FailureKind::Superseded,
            "another branch has finished first".into(),
            None,
        )
    }

    /// Whether this is a cancellation under which a coroutine may still take a value that is ready.
    #[doc(hidden)]
    pub fn keeps_values(&self) -> bool {
        matches!(self.0.kind, FailureKind::Timeout | FailureKind::Superseded)
    }

    /// This failure if it is a cancellation, and otherwise a cancellation caused by it.
    #[doc(hidden)]
    pub fn into_cancellation(self) -> Self {
        if self.is_cancellation() {
            return self;
        }
        let cause = Some(self);
        Self::of(
            FailureKind::Cancellation { cause },
            "cancelled".into(),
            None,
        )
    }

    /// Whether this is a panic, under which destructors see `thread::panicking()`.
    ///
    /// ```
    /// # use suspend_runtime::Failure;
    /// assert!(!Failure::cancellation("enough").is_panic());
    /// ```
    #[inline]
    pub fn is_panic(&self) -> bool {
        matches!(
            self.0.kind,
            FailureKind::Caught | FailureKind::Made | FailureKind::Abandoned { .. }
        )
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

    /// Whether this is the cancellation with which `with_timeout` stops its
    /// block.
    ///
    /// ```
    /// # use suspend_runtime::Failure;
    /// assert!(!Failure::cancellation("by hand").is_timeout());
    /// ```
    pub fn is_timeout(&self) -> bool {
        matches!(self.0.kind, FailureKind::Timeout)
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
            FailureKind::Cancellation { cause } => cause.as_ref(),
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
        self.0.suppressed.lock().clone()
    }

    /// Attaches a later panic, unless that would repeat it or close a cycle.
    #[doc(hidden)]
    pub fn suppress(&self, later: Failure) {
        // Only one thread attaches at a time, or two threads could each add half of a cycle.
        static ATTACHING: SpinMutex<()> = SpinMutex::new(());
        let _attaching = ATTACHING.lock();
        let was_attached = later.0.is_attached.swap(true, Ordering::Relaxed);
        if !(later.includes(self) || was_attached && self.includes(&later)) {
            self.0.suppressed.lock().push(later);
        }
    }

    /// Whether one is a clone of the other.
    #[doc(hidden)]
    pub fn is(&self, other: &Failure) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
    fn includes(&self, other: &Failure) -> bool {
        self.is(other) || (self.0.suppressed.lock().iter()).any(|later| later.includes(other))
    }

    /// The payload of the panic. If there is none, or a clone has taken it, the message.
    ///
    /// ```
    /// # use suspend_runtime::Failure;
    /// let failure = Failure::from_panic(Box::new(7_u8));
    /// assert_eq!(failure.into_payload().downcast_ref(), Some(&7_u8));
    /// ```
    pub fn into_payload(self) -> Box<dyn Any + Send> {
        let payload = self.0.payload.lock().take();
        payload.unwrap_or_else(|| Box::new(self.message().to_owned()))
    }

    /// Raises the failure as a panic of the calling thread. A panic that was caught keeps its
    /// payload, and the panic hook does not run again. Its suspended callers are
    /// [reported](crate::set_report_hook).
    ///
    /// ```should_panic
    /// # use suspend_runtime::Failure;
    /// Failure::new("the device is gone").resume_unwind();
    /// ```
    #[cold]
    #[track_caller]
    pub fn resume_unwind(self) -> ! {
        for later in self.suppressed() {
            if !matches!(later.0.kind, FailureKind::Caught) {
                report(format_args!("a coroutine also failed: {later}"));
            }
        }
        if self.0.trace.lock().has_callers() {
            report(format_args!("a coroutine failed: {self:#}"));
        }
        match self.0.kind {
            #[cfg(feature = "std")]
            FailureKind::Caught => unwind::resume_unwind(self.into_payload()),
            _ if self.is_panic() => panic!("{}", self.message()),
            _ => panic!("the coroutine was cancelled: {self}"),
        }
    }

    /// Records the frames or the coroutine that a panic has passed.
    #[doc(hidden)]
    pub fn extend_trace(&self, entries: impl Iterator<Item = TraceEntry>) {
        let entries: Vec<_> = entries.collect();
        self.0.trace.lock().extend(entries);
    }

    /// Runs `code` and returns its panic, if any.
    #[inline]
    #[doc(hidden)]
    pub fn catch<T>(code: impl FnOnce() -> T) -> Result<T, Failure> {
        unwind::catch(code).map_err(Self::from_panic)
    }
}

impl Drop for Details {
    /// The last clone may be dropped anywhere in the runtime, so the payload's destructor must not unwind.
    fn drop(&mut self) {
        if let Some(payload) = self.payload.get_mut().take() {
            unwind::discard_payload(payload);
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
            let trace = self.0.trace.lock().to_string();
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

impl Error for Failure {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        Some(self.cause()?)
    }
}
