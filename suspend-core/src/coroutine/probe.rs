//! Observers of every coroutine's life.

use alloc::boxed::Box;
use core::fmt;
use core::panic::Location;

use spin::Once;

use super::{CoroutineId, CoroutineRef, Current, state};
use crate::CoroutineContext;
use crate::unwind::contain;

/// Is told what each coroutine does, once [installed](install_probe). Its methods are called on the thread
/// where the event happens, and do nothing by default.
///
/// ```
/// # use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
/// # use suspend_runtime::{debug::*, prelude::*};
/// static RUNS: AtomicUsize = AtomicUsize::new(0);
///
/// struct CountRuns;
/// impl Probe for CountRuns {
///     fn resumed(&self, coroutine: Probed<'_>) {
///         println!("{:?} from {} in {:?}", coroutine.id(), coroutine.site(), coroutine.context());
///         RUNS.fetch_add(1, Relaxed);
///     }
/// }
///
/// install_probe(CountRuns);
/// run_blocking(suspending!(|| yield_now().suspend));
/// assert_eq!(RUNS.load(Relaxed), 2);
/// ```
#[allow(unused_variables)]
pub trait Probe: Send + Sync + 'static {
    /// The coroutine has been made.
    fn created(&self, coroutine: Probed<'_>) {}
    /// It is about to start or to continue.
    fn resumed(&self, coroutine: Probed<'_>) {}
    /// It has given up its thread.
    fn suspended(&self, coroutine: Probed<'_>) {}
    /// Its body has ended. Its children may still run.
    fn ended(&self, coroutine: Probed<'_>) {}
}

/// The coroutine that a [`Probe`] is told about.
///
/// ```
/// # use suspend_runtime::{debug::*, prelude::*};
/// struct Births;
/// impl Probe for Births {
///     fn created(&self, coroutine: Probed<'_>) {
///         println!("{coroutine:?} is born");
///     }
/// }
/// ```
#[derive(Clone, Copy)]
pub struct Probed<'a>(#[doc(hidden)] pub &'a CoroutineRef);

impl Probed<'_> {
    /// Which coroutine it is.
    ///
    /// ```
    /// # use suspend_runtime::{debug::*, prelude::*};
    /// fn is_same(first: Probed<'_>, second: Probed<'_>) -> bool {
    ///     first.id() == second.id()
    /// }
    /// # static SEEN: std::sync::Mutex<Vec<bool>> = std::sync::Mutex::new(Vec::new());
    /// # struct Watch;
    /// # impl Probe for Watch {
    /// #     fn created(&self, it: Probed<'_>) { SEEN.lock().unwrap().push(is_same(it, it)) }
    /// # }
    /// # install_probe(Watch);
    /// # start_coroutine(CoroutineName::new("one"), || (), drop);
    /// # assert_eq!(*SEEN.lock().unwrap(), [true]);
    /// ```
    pub fn id(self) -> CoroutineId {
        self.0.id()
    }

    /// Its context.
    ///
    /// ```
    /// # use suspend_runtime::{debug::*, prelude::*};
    /// fn name_of(coroutine: Probed<'_>) -> Option<CoroutineName> {
    ///     coroutine.context().get().cloned()
    /// }
    /// # static SEEN: std::sync::Mutex<Vec<Option<CoroutineName>>> = std::sync::Mutex::new(Vec::new());
    /// # struct Watch;
    /// # impl Probe for Watch {
    /// #     fn created(&self, it: Probed<'_>) { SEEN.lock().unwrap().push(name_of(it)) }
    /// # }
    /// # install_probe(Watch);
    /// # start_coroutine(CoroutineName::new("one"), || (), drop);
    /// # assert_eq!(*SEEN.lock().unwrap(), [Some(CoroutineName::new("one"))]);
    /// ```
    pub fn context(self) -> CoroutineContext {
        self.0.full_context()
    }

    /// The call that made it.
    ///
    /// ```
    /// # use suspend_runtime::{debug::*, prelude::*};
    /// fn is_from_a_test(coroutine: Probed<'_>) -> bool {
    ///     coroutine.site().file().starts_with("tests")
    /// }
    /// # static SEEN: std::sync::Mutex<Vec<bool>> = std::sync::Mutex::new(Vec::new());
    /// # struct Watch;
    /// # impl Probe for Watch {
    /// #     fn created(&self, it: Probed<'_>) { SEEN.lock().unwrap().push(is_from_a_test(it)) }
    /// # }
    /// # install_probe(Watch);
    /// # start_coroutine(CoroutineName::new("one"), || (), drop);
    /// # assert_eq!(*SEEN.lock().unwrap(), [false]);
    /// ```
    pub fn site(self) -> &'static Location<'static> {
        self.0.site
    }
}

impl fmt::Debug for Probed<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.id().fmt(f)
    }
}

/// A list that only grows, and so is read without a lock.
struct Installed {
    probe: Box<dyn Probe>,
    next: Once<Box<Installed>>,
}

static PROBES: Once<Box<Installed>> = Once::new();

/// Adds a [`Probe`] for the rest of the process. Coroutines that were made before the first probe
/// stay unobserved, and so do sequences.
///
/// ```
/// # use suspend_runtime::{debug::*, prelude::*};
/// struct Endings;
/// impl Probe for Endings {
///     fn ended(&self, coroutine: Probed<'_>) {
///         println!("the coroutine from {} has ended", coroutine.site());
///     }
/// }
/// install_probe(Endings);
/// run_blocking(|| ());
/// ```
pub fn install_probe(probe: impl Probe) {
    let (probe, next) = (Box::new(probe), Once::new());
    let mut new = Some(Box::new(Installed { probe, next }));
    let mut end = &PROBES;
    while new.is_some() {
        end = &end
            .call_once(|| new.take().expect("it was just checked"))
            .next;
    }
}

/// The flag for a new coroutine with this context.
#[inline]
pub(super) fn flag_for(context: &CoroutineContext) -> u32 {
    if PROBES.get().is_some() || context.follows_thread() {
        state::OBSERVED
    } else {
        0
    }
}

#[derive(Clone, Copy)]
pub enum Event {
    Created,
    Resumed,
    Suspended,
    Ended,
}

impl Current<'_> {
    /// Tells the probes, and the elements that follow the thread. It never unwinds.
    #[inline(always)]
    pub fn announce(self, event: Event) {
        if self.state.has(state::OBSERVED) {
            announce(self, event);
        }
    }
}

#[cold]
fn announce(this: Current<'_>, event: Event) {
    match event {
        Event::Created => {}
        Event::Resumed => this.enter_elements(),
        Event::Suspended | Event::Ended => this.exit_elements(),
    }
    let coroutine = &*this.reference();
    for Installed { probe, .. } in
        core::iter::successors(PROBES.get(), |last| last.next.get()).map(Box::as_ref)
    {
        contain(|| match event {
            Event::Created => probe.created(Probed(coroutine)),
            Event::Resumed => probe.resumed(Probed(coroutine)),
            Event::Suspended => probe.suspended(Probed(coroutine)),
            Event::Ended => probe.ended(Probed(coroutine)),
        });
    }
}
