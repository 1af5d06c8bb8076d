//! A coroutine: a stack of frames, a context, and the state that says who may run it.
//!
//! ```text
//! Allocation: [ Coroutine: stack | root frame | context | state | home | gate ][ role ][ value ][ body ]
//! ```
//!
//! **One runner.** The right to run a coroutine is a [`Resumption`], and there is at most one. When
//! the coroutine parks, that right goes into the state word, from which the first waker takes it.
//! Only its holder touches the stack and the `Cell`s, through a [`Current`]. Anyone may hold a
//! [`CoroutineRef`], which gives the context, the state word and the right to wake.
//!
//! **One thread.** A coroutine settles on a [`Home`] thread when it first suspends, or when it is
//! made if its body is not `Send`. A resumption that is run anywhere else is posted there.
//!
//! **Waits are polled.** A suspending primitive leaves a *gate*: a closure that the runner asks,
//! before it enters a frame, whether the wait is over and how it ended. Nobody else writes to a
//! frame, so a wake carries no data, and a stale one is harmless.

mod allocation;
mod gate;
mod heirloom;
mod home;
mod interceptor;
pub(crate) mod probe;
mod reference;
mod restricted;
mod resumption;
mod spans;
pub(crate) mod state;
mod strays;

use std::cell::Cell;
use std::marker::PhantomData;
use std::mem::offset_of;
use std::ops::Deref;
use std::panic::Location;
use std::ptr::NonNull;

pub(crate) use allocation::{Body, Call, Role, allocate};
#[cfg(feature = "jobs")]
pub(crate) use gate::{Pause, pause, wait_for_borrowers};
pub(crate) use gate::{call_from_runner, fail, park, wait};
#[cfg(feature = "jobs")]
pub(crate) use heirloom::hand_back;
#[cfg(feature = "jobs")]
pub(crate) use home::{Here, Home};
pub use interceptor::{ContinuationInterceptor, CoroutineId};
pub(crate) use reference::{CoroutineRef, Lease};
pub(crate) use restricted::Restricted;
pub use resumption::Resumption;
pub use spans::enter_span;

use crate::frame::{Header, Stack};
use crate::sync::{AtomicU32, BriefLock};
use crate::trace::StackFrame;
use crate::{Cont, CoroutineContext, Element, Outcome};

#[repr(C)]
pub(crate) struct Coroutine {
    stack: Stack,
    /// With `result`, the outermost frame: all of a [`Header`] that is read of one that has no caller.
    kind: &'static allocation::Kind,
    result: u32,
    stop: Cell<Stop>,
    /// By how much the allocation is shorter than its type.
    unused_words: u8,
    /// One of `references` belongs to no reference. See [`Lease`].
    has_spare_count: Cell<bool>,
    /// For the role, which has no room for a single byte.
    pub lock: BriefLock<()>,
    /// The call that made the coroutine.
    pub site: &'static Location<'static>,
    /// The context, without the coroutine's own job.
    pub context: CoroutineContext,
    pub state: state::State,
    references: AtomicU32,
    /// Null while the coroutine may still run anywhere, and after its end.
    home: home::Address,
    gate: Cell<Option<gate::Gate>>,
    /// The state of the gate or, at the end, the failure.
    word: Cell<gate::Word>,
}

impl Coroutine {
    #[inline(always)]
    pub fn id(&self) -> CoroutineId {
        CoroutineId(std::ptr::from_ref(self).addr())
    }

    #[inline(always)]
    fn root(this: NonNull<Self>) -> *mut Header {
        this.as_ptr()
            .wrapping_byte_add(offset_of!(Self, kind))
            .cast()
    }
}

/// Why the stack returned to its runner.
#[derive(Clone, Copy, PartialEq)]
enum Stop {
    /// It waits for a wake.
    Parked,
    /// It goes to the back of its dispatcher's queue.
    #[cfg_attr(not(feature = "jobs"), expect(dead_code))]
    Yielded,
    /// It continues at once, from the runner's native stack.
    Bounced,
    Returned,
    Failed,
}

/// A coroutine, as seen by the thread that holds the right to run it.
#[derive(Clone, Copy)]
pub(crate) struct Current<'a>(NonNull<Coroutine>, PhantomData<&'a Coroutine>);

impl<'a> Current<'a> {
    /// # Safety
    ///
    /// This thread holds the right to run the coroutine while the result is in use, and the pointer
    /// has the provenance of the whole allocation.
    #[inline(always)]
    unsafe fn new(coroutine: NonNull<Coroutine>) -> Self {
        Self(coroutine, PhantomData)
    }

    /// The coroutine that makes a call.
    #[inline(always)]
    pub fn of<X>(cont: &Cont<'a, X>) -> Self {
        // SAFETY: every stack starts a coroutine, and `cont` proves that it runs here.
        unsafe { Self::new(cont.stack().cast()) }
    }

    #[inline(always)]
    pub fn stack(self) -> NonNull<Stack> {
        self.0.cast()
    }

    /// A counted reference that costs nothing until it is cloned.
    #[inline(always)]
    pub fn reference(self) -> impl Deref<Target = CoroutineRef> + 'a {
        // SAFETY: a coroutine that has not ended holds a reference to itself.
        std::mem::ManuallyDrop::new(unsafe { CoroutineRef::from_raw(self.0) })
    }

    /// Refuses, by a panic, to wait for anything inside a sequence or a deep recursion. Those
    /// borrow and can be abandoned, so nothing else may learn of them.
    #[inline(always)]
    #[track_caller]
    pub fn unrestricted(self) -> Self {
        #[cold]
        #[track_caller]
        fn refuse() -> ! {
            panic!(
                "this call could suspend, but the block of `sequence` may suspend only in its own \
                 `yield_value` and `yield_all`, and that of `deep_recursive` only in `call`"
            )
        }
        if self.state.has(state::RESTRICTED) {
            refuse();
        }
        self
    }
}

impl Deref for Current<'_> {
    type Target = Coroutine;

    #[inline(always)]
    fn deref(&self) -> &Coroutine {
        // SAFETY: a coroutine that can run is alive.
        unsafe { self.0.as_ref() }
    }
}

/// The context of the calling coroutine. It never suspends.
///
/// ```
/// # use suspend_runtime::prelude::*;
/// #[suspend]
/// fn who() -> Option<CoroutineName> {
///     coroutine_context().suspend.get().cloned()
/// }
///
/// # #[suspend(blocking)] fn main() {
/// let name = CoroutineName::new("importer");
/// assert_eq!(with_context(name.clone(), || who().suspend).suspend, Some(name));
/// # }
/// ```
#[suspend_macro::suspends_by_hand]
#[inline]
pub fn coroutine_context<'c>(cont: Cont<'c>) -> Outcome<'c, CoroutineContext> {
    let this = Current::of(&cont);
    cont.ready(this.with_span(this.reference().full_context()))
}

/// A clone of the element of type `E` in the calling coroutine's context. It never suspends.
///
/// It is faster than [`coroutine_context`], which has to count a reference to the context.
///
/// ```
/// # use suspend_runtime::prelude::*;
/// #[derive(Clone, Debug, PartialEq)]
/// struct RequestId(u64);
/// context_element!(RequestId);
///
/// # #[suspend(blocking)] fn main() {
/// let block = || coroutine_element::<RequestId>().suspend;
/// assert_eq!(with_context(RequestId(7), block).suspend, Some(RequestId(7)));
/// assert_eq!(coroutine_element::<RequestId>().suspend, None);
/// assert!(coroutine_element::<Job>().suspend.is_some());
/// # }
/// ```
#[suspend_macro::suspends_by_hand]
#[inline]
pub fn coroutine_element<'c, E: Element + Clone>(cont: Cont<'c>) -> Outcome<'c, Option<E>> {
    let this = Current::of(&cont);
    let element = this.context.get().cloned();
    // Only the full context has the coroutine's own job.
    cont.ready(element.or_else(|| this.reference().full_context().get().cloned()))
}

/// The suspending calls that led here, innermost first, up to the start of the calling coroutine or
/// of the block of a scope. It lets no other coroutine run. See [`StackFrame`].
///
/// ```
/// # use suspend_runtime::{debug::*, prelude::*};
/// # #[suspend(blocking)] fn main() {
/// for frame in logical_stack().suspend {
///     println!("at {frame}");
/// }
/// # }
/// ```
#[suspend_macro::suspends_by_hand]
pub fn logical_stack<'c>(cont: Cont<'c>) -> Outcome<'c, Vec<StackFrame>> {
    // Only a suspension links the frames.
    call_from_runner(cont, |cont| {
        let this = Current::of(&cont);
        // SAFETY: every frame is linked, and none runs before this returns.
        cont.ready(unsafe { this.stack.frames(Coroutine::root(this.0)) }.collect())
    })
}
