//! The frame that receives a result which its caller does not use, as in `send(message).suspend;`.

use core::mem::{MaybeUninit, offset_of};
use core::panic::Location;
use core::ptr::{self, NonNull};

use crate::frame::{FrameVTable, Header, Pooled, Stack};

#[repr(C)]
struct Unused<T> {
    header: Header,
    value: MaybeUninit<T>,
}

impl<T> Unused<T> {
    const VTABLE: FrameVTable = FrameVTable {
        resume: Self::resume,
        catch: None,
        discard: Self::discard,
        is_send: |_| true,
        name: None,
        data: ptr::null(),
    };

    unsafe fn resume(frame: *mut Header, stack: NonNull<Stack>) -> bool {
        // SAFETY: this is the top frame, and the callee has left its result. If that panics as it
        // is dropped, the resume loop discards the frame.
        unsafe {
            (*frame.cast::<Self>()).value.assume_init_drop();
            Self::discard(frame, stack);
        }
        true
    }

    unsafe fn discard(frame: *mut Header, stack: NonNull<Stack>) {
        // SAFETY: this is the top frame, which `link` made.
        unsafe {
            stack.as_ref().set_top((*frame).parent);
            drop(Pooled::from_raw(frame.cast::<Self>()));
        }
    }
}

/// Links a frame that drops the callee's `T`, and finishes with `()`.
///
/// # Safety
///
/// As for [`Stack::link`].
pub unsafe fn link<T>(stack: NonNull<Stack>, site: &'static Location<'static>) {
    let header = Header::new(
        &const { Unused::<T>::VTABLE },
        offset_of!(Unused<T>, value),
        site,
    );
    let value = MaybeUninit::<T>::uninit();
    let frame = Pooled::into_raw(Pooled::new(Unused { header, value }));
    // SAFETY: the caller's contract.
    unsafe { stack.as_ref().link(frame.cast()) }
}
