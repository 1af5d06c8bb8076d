//! Moving a part out of a slot, and dropping the rest later.
//!
//! Each part has a flag. At the end of the slot's scope the flagged moves are replayed on a native
//! copy of the value, with each part forgotten, and rustc drops what is left of the copy.

#![allow(unsafe_code)]

use core::marker::{PhantomData, PhantomPinned};
use core::mem::{self, MaybeUninit, needs_drop};

use super::place::{Access, Place, defer};

/// Records that one part of a slot has been moved out, or that a slot outside the layout is full.
#[derive(Clone, Copy)]
pub struct Flag(pub(super) *mut bool);

impl Flag {
    #[inline]
    pub fn is_set(self) -> bool {
        // SAFETY: the flag is in the running frame.
        unsafe { self.0.read() }
    }

    #[inline]
    pub(super) fn set(self, moved: bool) {
        // SAFETY: the flag is in the running frame.
        unsafe { self.0.write(moved) }
    }

    /// The slot of a variable that is stored in the switch itself, under its own name, where macros find it.
    /// `self` is the slot's flag. The switch captures the last argument too, and so is not `Unpin`.
    #[inline]
    pub fn beside<T>(self, variable: *mut T, _: &PhantomPinned) -> Place<T> {
        Place::new(variable, self.0)
    }

    /// Moves or copies the part out.
    #[inline]
    pub fn take_part<P: Pointer>(self, part: P) -> P::Target {
        if const { needs_drop::<P::Target>() } {
            self.set(true);
        }
        read(part)
    }

    /// `Path { fields, ..base }`. The base's own `fields` are not read, since they may be borrowed. For
    /// `S { b: new, ..base }` with the fields `a`, `b` and `c` in that order in memory, this copies the bytes
    /// before `b` from `base`, then `new`, and then the bytes after `b` from `base`.
    #[inline]
    pub fn take_base<P: Pointer, const N: usize>(
        self,
        base: P,
        mut fields: [Given; N],
    ) -> P::Target {
        self.set(true);
        fields.sort_unstable_by_key(|field| field.place);
        let (base, mut value) = (base.get().cast::<u8>(), MaybeUninit::<P::Target>::uninit());
        let (bytes, mut done) = (value.as_mut_ptr().cast::<u8>(), 0);
        // SAFETY: the fields are disjoint parts of the base, and the shadow moves or copies the other fields.
        unsafe {
            for field in fields {
                let offset = field.place.offset_from_unsigned(base);
                if field.size > 0 {
                    bytes
                        .add(done)
                        .copy_from_nonoverlapping(base.add(done), offset - done);
                    bytes
                        .add(offset)
                        .copy_from_nonoverlapping(field.value, field.size);
                    done = offset + field.size;
                }
            }
            let rest = size_of::<P::Target>() - done;
            bytes
                .add(done)
                .copy_from_nonoverlapping(base.add(done), rest);
            value.assume_init()
        }
    }
}

/// A field that a struct literal gives, with the place that it has in the base.
pub struct Given {
    place: *const u8,
    value: *const u8,
    size: usize,
}

#[inline]
pub fn given<T>(place: *const T, value: &MaybeUninit<T>) -> Given {
    Given {
        place: place.cast(),
        value: value.as_ptr().cast(),
        size: size_of::<T>(),
    }
}

/// `place = value`. The flag in `whole`, if there is one, says that all of the place has been moved out, and
/// each flag in `parts` says that one part has. Only what is left of the old value is dropped: after
/// `drop(x.a.left)`, `x.a = value` drops `x.a.right` through `replay`, stores `value` and lowers the flags.
#[inline]
pub fn refill<T, const N: usize>(
    place: impl FnOnce() -> *mut T,
    value: T,
    whole: &[Flag],
    parts: [Flag; N],
    replay: impl FnOnce(T),
) {
    let place = place();
    let _then = defer(move || {
        // SAFETY: the shadow assigns the same place, which may be a packed field.
        unsafe { place.write_unaligned(value) };
        whole.iter().chain(&parts).for_each(|flag| flag.set(false));
    });
    if whole.iter().any(|flag| flag.is_set()) {
    } else if parts.iter().any(|flag| flag.is_set()) {
        replay(read(place.cast_const()));
    } else if place.is_aligned() {
        // SAFETY: nothing of the value has been moved, and it is replaced next.
        unsafe { place.drop_in_place() };
    } else {
        drop(read(place.cast_const()));
    }
}

impl<T, A: Access> Place<T, A> {
    /// Moves or copies a binding out of a pattern that leaves nothing else to drop.
    #[inline]
    pub fn take_part<U>(self, part: *const U) -> U {
        if const { needs_drop::<U>() } {
            self.set_live(false);
        }
        read(part)
    }

    /// Drops a value from which parts may have been moved, and lowers the flags of the parts.
    #[inline]
    pub fn end_rest<const N: usize>(self, parts: [Flag; N], replay: impl FnOnce(T)) {
        if !self.end_if_split(parts, replay) {
            self.end();
        }
    }

    /// As `end_rest`, but a whole value stays. That is for a capture, which outlives the call while
    /// the flags of its parts do not.
    #[inline]
    pub fn end_if_split<const N: usize>(self, parts: [Flag; N], replay: impl FnOnce(T)) -> bool {
        let is_split = parts.iter().any(|part| part.is_set());
        if is_split {
            self.end_split(parts, replay);
        }
        is_split
    }

    /// As `end_rest`, but by the replay even if nothing has been moved.
    #[inline]
    pub fn end_split<const N: usize>(self, parts: [Flag; N], replay: impl FnOnce(T)) {
        // If a destructor panics, an assignment still stores its value, which is whole.
        let _then = defer(move || parts.iter().for_each(|part| part.set(false)));
        if self.release() {
            replay(read(self.value.cast_const()));
        }
    }
}

/// Through this projection, the type that is expected of a value does not reach the pointer to it,
/// and so the value can be coerced.
pub trait Pointer {
    type Target;
    fn get(self) -> *const Self::Target;
}

impl<T> Pointer for *const T {
    type Target = T;

    #[inline]
    fn get(self) -> Self {
        self
    }
}

/// Copies the bits of a value that the shadow moves or copies here.
#[inline]
pub fn read<P: Pointer>(value: P) -> P::Target {
    // SAFETY: the shadow proves that the value is initialised. It may be a packed field.
    unsafe { value.get().read_unaligned() }
}

/// Forgets a part that a replay has moved again. A `&mut` is only reborrowed.
#[inline]
pub fn forget_part<T>(_: PhantomData<T>, part: T) {
    mem::forget(part);
}

/// Forgets a closure that has taken a part of type `T` in a replay.
#[inline]
pub fn forget_capture<T, F: FnOnce()>(_: PhantomData<T>, closure: F) {
    if size_of::<F>() != size_of::<T>() {
        cannot_replay();
    }
    mem::forget(closure);
}

/// Ends a replay that cannot tell which parts are gone. That happens if a struct was mistaken for a variant
/// of an enum, and was changed or taken apart further after a pattern had moved a part of it. It also happens
/// if a field of a packed struct was moved as a receiver.
#[cold]
pub fn cannot_replay() -> ! {
    crate::report::abort(
        "#[suspend] cannot drop the rest of a struct that a pattern has taken apart",
    )
}
