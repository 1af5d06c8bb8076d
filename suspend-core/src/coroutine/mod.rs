//! A coroutine: a stack of frames, a context, and the state that says who may run it.
//!
//! ```text
//! Allocation: [ Coroutine: stack | root frame | context | state | wait ][ scheduler ][ role ][ value ][ body ]
//! ```
//!
//! **One runner.** The right to run a coroutine is a [`Resumption`], and there is at most one. When the
//! coroutine parks, that right goes into the state word, from which the first waker takes it. Only the holder
//! of that right, the *runner*, touches the stack and the `Cell`s, through a [`Current`]. Anyone may hold a
//! [`CoroutineRef`], which gives the context, the state word and the right to wake.
//!
//! **Threads are the scheduler's business.** A coroutine may change thread only while all that it holds is
//! `Send`. This module can tell whether that is so, and a [`Scheduler`] enforces the rule.
//!
//! **Waits are polled.** A suspending primitive leaves a [`Wait`]. Before the runner enters a frame, it asks
//! whether the wait is over and how it ended. Nobody else writes to a frame, so a wake carries no data, and a
//! stale wake is harmless.

mod allocation;
mod interceptor;
pub(crate) mod probe;
mod reference;
mod resumption;
mod spans;
pub mod state;
mod stepping;
mod wait;
mod yield_rule;

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::cell::Cell;
use core::mem::offset_of;
use core::panic::Location;
use core::ptr::NonNull;

pub(crate) use allocation::allocate_owned;
pub use allocation::{
    Body, ClosureBody, FirstRun, FunctionBody, InPlace, Inherited, Role, allocate,
};
pub use interceptor::{ContinuationInterceptor, CoroutineId};
pub use reference::{CoroutineRef, Current, NotSendHolder};
pub use resumption::{Ended, Progress, Resumption, Scheduler, WithoutLoop};
pub use spans::enter_span;
pub(crate) use stepping::{InThisCrate, Loan, Stepper, Transfer};
pub(crate) use wait::call_from_runner;
pub use wait::{Awaited, FirstPoll, Wait, fail, suspend_on, wait, wait_outside};

use crate::frame::{Header, Stack};
use crate::sync::Exclusive;
use crate::sync::atomic::AtomicU32;
use crate::trace::StackFrame;
use crate::{Cont, CoroutineContext, Element, Outcome};

#[repr(C)]
pub struct Coroutine {
    stack: Stack,
    /// This field and `result` are the root frame. They match the first two fields of a [`Header`], which are
    /// the only ones that are read of a frame without a caller.
    vtable: &'static allocation::CoroutineVTable,
    result: u32,
    stop: Cell<Stop>,
    /// The call that made the coroutine.
    pub site: &'static Location<'static>,
    /// The context, without what the coroutine's role adds.
    pub context: CoroutineContext,
    pub state: state::State,
    references: AtomicU32,
    wait: Cell<Option<&'static wait::WaitVTable>>,
    /// The state of the wait or, at the end, the failure.
    word: Cell<wait::Word>,
    attachments: Cell<Option<Box<Attachments>>>,
    cells: Exclusive,
}

/// Data that few coroutines have, boxed so that the others stay small.
#[derive(Default)]
struct Attachments {
    spans: Option<spans::Spans>,
    /// Dropped when the next run has stopped.
    permit: Option<resumption::Permit>,
}

impl Current<'_> {
    /// Runs `change` on the attachments. They are out of their cell meanwhile, so it must run no user code.
    #[cold]
    fn with_attachments<R>(self, change: impl FnOnce(&mut Attachments) -> R) -> R {
        let mut attachments = self.attachments.take().unwrap_or_default();
        let result = change(&mut attachments);
        self.attachments.set(Some(attachments));
        result
    }
}

impl Coroutine {
    #[inline(always)]
    pub fn id(&self) -> CoroutineId {
        CoroutineId(core::ptr::from_ref(self).addr())
    }

    #[inline(always)]
    fn root(this: NonNull<Self>) -> *mut Header {
        this.as_ptr()
            .wrapping_byte_add(offset_of!(Self, vtable))
            .cast()
    }
}

/// Why the stack returned to its runner.
#[derive(Clone, Copy, PartialEq)]
enum Stop {
    /// The coroutine waits for a wake.
    Parked,
    /// It goes to the back of its dispatcher's queue.
    Yielded,
    /// It continues at once, from the runner's native stack.
    Continuing,
    /// It is stepped by hand, and has yielded to its owner.
    Stepping,
    Returned,
    Failed,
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

/// Tells the calling coroutine from all others that exist. The block of a scope or a timeout is a coroutine of
/// its own. It never suspends.
///
/// ```
/// # use suspend_runtime::{intrinsics::coroutine_id, prelude::*};
/// # #[suspend(blocking)] fn main() {
/// let outer = coroutine_id().suspend;
/// assert_ne!(coroutine_scope(|_| coroutine_id().suspend).suspend, outer);
/// # }
/// ```
#[suspend_macro::suspends_by_hand]
#[inline]
pub fn coroutine_id<'c>(cont: Cont<'c>) -> Outcome<'c, CoroutineId> {
    let id = Current::of(&cont).id();
    cont.ready(id)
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
    wait::with_frames(cont)
}
