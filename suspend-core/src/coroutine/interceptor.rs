//! The hook through which every resume of a coroutine passes.

use core::any::Any;
use core::fmt::Debug;
use core::ptr;

use super::Resumption;
use crate::{CoroutineContext, Element};

/// Decides when and where the coroutines in its context continue. Every dispatcher is one.
///
/// All interceptors are context elements with the key `dyn ContinuationInterceptor`, so one
/// replaces another.
///
/// ```
/// # use std::sync::mpsc;
/// # use suspend_runtime::prelude::*;
/// #[derive(Debug)]
/// struct MainLoop(mpsc::Sender<Resumption>);
///
/// impl ContinuationInterceptor for MainLoop {
///     fn intercept(&self, resumption: Resumption) {
///         let _ = self.0.send(resumption);
///     }
/// }
///
/// let (sender, events) = mpsc::channel();
/// start_coroutine(MainLoop(sender), || 6 * 7, |answer| {
///     assert_eq!(answer.unwrap(), 42);
/// });
/// for resumption in events {
///     resumption.run();
/// }
/// ```
pub trait ContinuationInterceptor: Any + Debug + Send + Sync {
    /// Arranges for [`Resumption::run`] to be called. It may be called from any thread.
    ///
    /// Calling `run` inside this method is allowed, but grows the native stack: queue the resumption if
    /// coroutines yield in a loop. Inside a `Waker`, `run` only queues the coroutine.
    fn intercept(&self, resumption: Resumption);

    /// Called once when a coroutine that was intercepted has ended, before its completion.
    fn release(&self, coroutine: CoroutineId) {
        let _ = coroutine;
    }

    /// Interceptors with the same identity are interchangeable, so moving from one to the other
    /// needs no dispatch. A handle to shared state returns the address of that state.
    fn identity(&self) -> *const () {
        ptr::from_ref(self).cast()
    }

    /// Identifies the runtime's own dispatchers, so that the runtime can skip their `intercept`.
    #[doc(hidden)]
    fn route(&self) -> u8 {
        0
    }
}

impl<I: ContinuationInterceptor> Element for I {
    type Key = dyn ContinuationInterceptor;

    const FOLDS_LAST: bool = true;

    fn as_key(&self) -> &Self::Key {
        self
    }

    fn same_as(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl CoroutineContext {
    /// The interceptor or dispatcher.
    ///
    /// ```
    /// # use suspend_runtime::prelude::*;
    /// assert!(CoroutineContext::from(Dispatchers::Default).interceptor().is_some());
    /// ```
    #[inline]
    pub fn interceptor(&self) -> Option<&dyn ContinuationInterceptor> {
        self.get_by_key()
    }

    /// Whether there is an interceptor. Unlike `interceptor`, this runs no user code.
    #[inline]
    #[doc(hidden)]
    pub fn has_interceptor(&self) -> bool {
        self.has_key::<dyn ContinuationInterceptor>()
    }
}

/// Tells a coroutine from all others that exist at the same time.
///
/// ```
/// # use suspend_runtime::prelude::*;
/// #[derive(Debug)]
/// struct Log;
///
/// impl ContinuationInterceptor for Log {
///     fn intercept(&self, resumption: Resumption) {
///         println!("{:?} continues", resumption.coroutine());
///         resumption.run();
///     }
///
///     fn release(&self, coroutine: suspend_runtime::CoroutineId) {
///         println!("{coroutine:?} has ended");
///     }
/// }
///
/// start_coroutine(Log, || (), drop);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct CoroutineId(pub(super) usize);
