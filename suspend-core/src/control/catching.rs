//! Failures as values, and back.

#![allow(unsafe_code)]

use core::mem::{MaybeUninit, offset_of};
use core::panic::Location;
use core::ptr::{self, NonNull};

use crate::coroutine::{Current, fail};
use crate::frame::{FrameVTable, Header, Pooled, Stack};
use crate::type_probe::is_send;
use crate::{Block, Cont, Failure, Outcome, Suspending};

/// The frame of a call of `catching`. It owns the closure while the closure runs. With `ANY` it returns every
/// failure as a value, and otherwise only the catchable ones.
#[repr(C)]
struct Catcher<S, T, const ANY: bool> {
    header: Header,
    value: MaybeUninit<T>,
    block: Suspending<S>,
}

impl<S: FnOnce() -> T, T, const ANY: bool> Catcher<S, T, ANY> {
    const VTABLE: FrameVTable = FrameVTable {
        // SAFETY: only a `Self` has this vtable, and the frame's callee has left its value.
        resume: |frame, stack| unsafe {
            let value = (*frame.cast::<Self>()).value.assume_init_read();
            Self::finish(frame, stack, Ok(value))
        },
        // SAFETY: only a `Self` has this vtable, and the frame's closure has finished by failing.
        catch: Some(|frame, stack, failure| unsafe { Self::finish(frame, stack, Err(failure)) }),
        discard: |_, _| unreachable!("this frame catches every failure"),
        is_send: |_| is_send::<S>(),
        name: Some(|| "catching"),
        data: ptr::null(),
    };

    /// # Safety
    ///
    /// `frame` is a `Self` on top of `stack`, whose closure has finished.
    unsafe fn finish(
        frame: *mut Header,
        stack: NonNull<Stack>,
        result: Result<T, Failure>,
    ) -> bool {
        // SAFETY: by the contract `frame` is the top frame and a `Self`. Its caller waits for this result.
        unsafe {
            stack.as_ref().set_top((*frame).parent);
            drop(Pooled::from_raw(frame.cast::<Self>()));
            match result {
                Err(failure) if !ANY && !failure.is_catchable() => {
                    Current::of(&Cont::<()>::new(stack)).fail_next(failure);
                    false
                }
                result => {
                    stack.as_ref().deliver(result);
                    true
                }
            }
        }
    }

    #[track_caller]
    #[inline]
    fn call<'c>(block: Suspending<S>, cont: Cont<'c>) -> Outcome<'c, Result<T, Failure>> {
        let header = Header::new(
            &const { Self::VTABLE },
            offset_of!(Self, value),
            Location::caller(),
        );
        let value = MaybeUninit::uninit();
        let frame = Pooled::new(Self {
            header,
            value,
            block,
        });
        let stack = cont.stack();
        // SAFETY: the closure is called once and stays in the frame, which is linked if the call suspends.
        unsafe {
            let call = || {
                frame
                    .block
                    .__call
                    .call((), Cont::<()>::new(stack))
                    .into_value()
            };
            let result = match Failure::catch(call) {
                Ok(Some(value)) => Ok(value),
                Ok(None) => {
                    stack.as_ref().link(Pooled::into_raw(frame).cast());
                    return cont.propagate();
                }
                Err(panic) => {
                    stack.as_ref().check_nothing_is_abandoned();
                    Err(panic)
                }
            };
            drop(frame);
            cont.ready(result)
        }
    }
}

/// Runs `block`, and returns its panic as a value. A cancellation passes through, and so does the
/// failure of a wait whose continuation or resumption was dropped, which ends its coroutine.
///
/// ```
/// # use suspend_runtime::prelude::*;
/// # #[suspend(blocking)] fn main() {
/// let result = catching(|| {
///     yield_now().suspend;
///     "seven".parse::<u32>().expect("not a number")
/// })
/// .suspend;
/// assert!(result.unwrap_err().message().starts_with("not a number"));
/// # }
/// ```
#[suspend_macro::suspends_by_hand]
#[track_caller]
#[inline]
pub fn catching<'c, T>(
    block: impl Block<T> + 'c,
    cont: Cont<'c>,
) -> Outcome<'c, Result<T, Failure>> {
    Catcher::<_, T, false>::call(block.into_suspending(), cont)
}

/// As [`catching`], but returns any failure. A job stays cancelled, so pass the failure
/// on with [`or_fail`].
///
/// ```
/// # use suspend_runtime::{intrinsics::catching_any, prelude::*};
/// # #[suspend(blocking)] fn main() {
/// let stop = Err::<(), _>(Failure::cancellation("enough"));
/// let seen = catching_any(|| or_fail(stop).suspend).suspend;
/// assert!(seen.unwrap_err().is_cancellation());
/// # }
/// ```
#[suspend_macro::suspends_by_hand]
#[track_caller]
#[inline]
pub fn catching_any<'c, T>(
    block: impl Block<T> + 'c,
    cont: Cont<'c>,
) -> Outcome<'c, Result<T, Failure>> {
    Catcher::<_, T, true>::call(block.into_suspending(), cont)
}

/// Returns the value, or sends the failure up the frames. It undoes [`catching`].
///
/// ```
/// # use suspend_runtime::prelude::*;
/// # #[suspend(blocking)] fn main() {
/// let result = catching(|| 3).suspend;
/// assert_eq!(or_fail(result).suspend, 3);
/// # }
/// ```
#[suspend_macro::suspends_by_hand]
#[inline]
pub fn or_fail<'c, T>(result: Result<T, Failure>, cont: Cont<'c>) -> Outcome<'c, T> {
    match result {
        Ok(value) => cont.ready(value),
        Err(failure) => fail(cont, failure),
    }
}
