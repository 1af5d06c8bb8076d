//! What the macro assumes about types and names, written so that rustc confirms each assumption.
//!
//! Only a shadow calls these. Each refusal is an unmet bound, which `cargo check` reports.

use alloc::boxed::Box;
use core::marker::PhantomData;
use core::ops::{Deref, DerefMut};

use super::derefs::PureDeref;
use super::type_tests::fallback;

/// Compiles only for a static, or for a constant that has no destructor.
pub fn lasting<T: ?Sized>(_: &'static T) {}

/// Has rustc check `code` on a value of type `T`.
pub fn stand_in<T>(_: PhantomData<T>, _code: impl FnOnce(T)) {}

/// A type for which `place += value` evaluates the value first.
#[diagnostic::on_unimplemented(
    message = "#[suspend] cannot tell which side of this assignment is evaluated first",
    label = "`{Self}` is not a primitive",
    note = "bind the suspending side with `let` first"
)]
pub trait Primitive {}

macro_rules! primitives {
    ($($type:ty)*) => { $(impl Primitive for $type {})* };
}
primitives!(bool f32 f64 i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize);

pub fn primitive<T: Primitive>(_: PhantomData<T>) {}

fallback! {
    IfArray => Plain;
    IfBox => IfStandardPointer;
    IfStandardPointer => IfPointer;
    IfPointer => IfDrop;
    IfDrop => IfCopy;
    IfCopy => Plain;
}

pub struct Plain<T: ?Sized>(PhantomData<fn(&T) -> &T>);

/// Each method of the result confirms one thing about how fields are moved out of a `T`.
pub fn shape<T: ?Sized>(_: PhantomData<T>) -> IfBox<T> {
    IfBox(IfStandardPointer(IfPointer(IfDrop(IfCopy(Plain(
        PhantomData,
    ))))))
}

/// `.frozen_(&base)` keeps the base of an index borrowed, unless it is an array. rustc reaches an array only after
/// it has evaluated the index.
pub fn indexed<T: ?Sized>(_: PhantomData<T>) -> IfArray<T> {
    IfArray(Plain(PhantomData))
}

impl<T, const N: usize> IfArray<[T; N]> {
    pub fn frozen_(&self, _: &[T; N]) {}
}

impl<T: ?Sized> Plain<T> {
    pub fn frozen_<'a>(&self, base: &'a T) -> &'a T {
        base
    }
}

#[diagnostic::on_unimplemented(
    message = "#[suspend] cannot tell how much of a `{Self}` this `move` closure captures",
    label = "only some of its fields are used",
    note = "bind the fields with `let` before the closure, or write `let _ = &variable;` in it"
)]
pub trait CaptureIsKnown {}

#[diagnostic::on_unimplemented(
    message = "#[suspend] cannot take the other fields from a `{Self}`, which has a destructor",
    note = "write `..*&base`, which only copies"
)]
pub trait UpdateIsKnown {}

#[diagnostic::on_unimplemented(
    message = "#[suspend] cannot hold a receiver that is inside a `{Self}` while an argument suspends",
    note = "bind the arguments with `let` before the call"
)]
pub trait ReceiverIsKnown {}

#[diagnostic::on_unimplemented(
    message = "#[suspend] cannot tell whether this `{Self}` is copied before the arguments, which may change it",
    note = "bind the receiver or the arguments with `let` before the call"
)]
pub trait CopyIsKnown {}

macro_rules! answers {
    ($(impl[$($generics:tt)*] $probe:ty { $($method:ident $(where $type:ty: $refusal:ident)?;)* })*) => {$(
        #[allow(drop_bounds)]
        impl<$($generics)*> $probe {
            $(pub fn $method(&self) $(where $type: $refusal)? {})*
        }
    )*};
}

answers! {
    impl[T: ?Sized] IfBox<Box<T>> {
        not_boxed_ where Box<T>: ReceiverIsKnown;
    }
    impl[T: ?Sized] IfBox<&T> {
        copied_by_field_;
    }
    impl[T: ?Sized] IfBox<&mut T> {
        copied_by_field_;
    }
    impl[T: Deref + ?Sized] IfPointer<T> {
        captured_whole_;
        copied_by_field_ where T: CaptureIsKnown;
        captured_by_field_ where T: CaptureIsKnown;
    }
    impl[T: Drop + ?Sized] IfDrop<T> {
        no_destructor_ where T: UpdateIsKnown;
    }
    impl[T: Copy] IfCopy<T> {
        not_copied_ where T: CopyIsKnown;
        captured_whole_;
    }
    impl[T: ?Sized] Plain<T> {
        captured_whole_ where T: CaptureIsKnown;
        captured_by_field_;
        copied_by_field_;
        no_destructor_;
        not_boxed_;
        not_copied_;
    }
}

/// Stands for a `T` in a replay that never runs, since no field can be moved out of a `T`.
pub struct Unsplittable<T>(PhantomData<T>);

impl<T> Clone for Unsplittable<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Unsplittable<T> {}

impl<T> Deref for Unsplittable<T> {
    type Target = T;

    fn deref(&self) -> &T {
        unreachable!()
    }
}

impl<T> DerefMut for Unsplittable<T> {
    fn deref_mut(&mut self) -> &mut T {
        unreachable!()
    }
}

/// Each `opened_` gives a value of which a `move` closure takes single fields, or nothing.
macro_rules! opened {
    ($(impl[$($generics:tt)*] $probe:ident<$from:ty> => $to:ty, |$it:ident| $body:expr;)*) => {$(
        #[allow(drop_bounds, clippy::boxed_local)]
        impl<$($generics)*> $probe<$from> {
            #[inline]
            pub fn opened_(&self, $it: $from) -> $to {
                $body
            }
        }
    )*};
}

opened! {
    impl[T] IfBox<Box<T>> => T, |it| *it;
    impl[T: PureDeref] IfStandardPointer<T> => Unsplittable<T>, |_it| super::parts::cannot_replay();
    impl[T: Drop] IfDrop<T> => Unsplittable<T>, |_it| super::parts::cannot_replay();
    impl[T] Plain<T> => T, |it| it;
}

/// A module for each standard macro that `#[suspend]` may replace by its meaning. Each module exports one
/// name. A glob import of the module makes that name ambiguous with an outer import under the same name,
/// unless both are the same macro.
pub mod standard {
    macro_rules! modules {
        ($($(#[$cfg:meta])? $name:ident = $($path:ident)::+;)*) => {$(
            $(#[$cfg])?
            pub mod $name {
                pub use $($path)::+ as suspend_needs_the_standard_macro_here;
            }
        )*};
    }

    modules! {
        addr_of = core::ptr::addr_of;
        addr_of_mut = core::ptr::addr_of_mut;
        assert = core::assert;
        cfg_select = core::cfg_select;
        #[cfg(feature = "std")]
        dbg = std::dbg;
        debug_assert = core::debug_assert;
        debug_assert_eq = core::debug_assert_eq;
        debug_assert_ne = core::debug_assert_ne;
        matches = core::matches;
        pin = core::pin::pin;
        vec = alloc::vec;
    }
}
