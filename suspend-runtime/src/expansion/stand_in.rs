//! Method calls that move or borrow a slot, as rustc decides.
//!
//! The macro has no types, so it cannot tell whether `x.finish()` consumes `x`. It writes the call
//! in a closure over a stand-in, in code that never runs. That closure captures the stand-in by
//! value or by reference, and nothing else, so it can be built from the slot instead.

use std::convert::Infallible;
use std::marker::PhantomData;
use std::mem::{self, needs_drop};
use std::ops::Deref;

use super::place::{Flag, Place, read};

/// Has the layout of a `T`, and needs dropping even if a `T` does not.
#[repr(transparent)]
pub struct StandIn<T>(pub T, Owned);

struct Owned;

impl Drop for Owned {
    #[inline(always)]
    fn drop(&mut self) {}
}

/// A call that has its receiver, and waits for its other arguments.
pub struct Bound<F, E>(F, E);

impl<F, E> Bound<F, E> {
    #[inline(always)]
    pub fn with<A, R>(self, args: A) -> R
    where
        F: FnOnce(E, A) -> R,
    {
        (self.0)(self.1, args)
    }
}

/// Builds the closure `F` over `receiver`, and says whether that moved it.
#[inline(always)]
fn rebuild<T, F, Site>(receiver: *mut T) -> (F, bool) {
    const {
        assert!(
            size_of::<Site>() == 0 && !needs_drop::<Site>(),
            "an argument of this call names a local that #[suspend] cannot see: \
             bind the argument with `let` before the call",
        );
        let captured = if needs_drop::<F>() {
            size_of::<T>()
        } else {
            size_of::<*mut T>()
        };
        assert!(
            size_of::<F>() == captured,
            "closures no longer have the layout of their capture"
        );
    }
    if const { needs_drop::<F>() } {
        (read(receiver as *const F), true)
    } else {
        // SAFETY: `F` is one reference to a `StandIn<T>`, and the shadow borrows the same value.
        (unsafe { mem::transmute_copy(&receiver) }, false)
    }
}

impl<T> Place<T> {
    /// `site` never runs. It assigns the closure to its second parameter, which gives `F` its type
    /// and has rustc check its lifetimes. `env` is what else that closure needs.
    #[inline(always)]
    pub fn via<E, A, R, F, Site>(self, env: E, _site: Site) -> Bound<F, E>
    where
        F: FnOnce(E, A) -> R,
        Site: FnOnce(StandIn<T>, F, Infallible) -> Infallible,
    {
        let (call, moved) = rebuild::<T, F, Site>(self.value);
        if moved {
            self.set_live(false);
        }
        Bound(call, env)
    }

    /// Prepares to reach fields, by what kind of type `T` is.
    #[inline(always)]
    pub fn fields(self) -> BehindPointer<T> {
        BehindPointer(BehindDrop(Plain(self)))
    }
}

/// Method resolution picks the first of these three whose bound holds. Nothing can be moved out of
/// the first two, so the slot stands for its fields. Out of a plain value it can, so a mirror, a
/// struct with just those fields, stands for it.
pub struct BehindPointer<T>(BehindDrop<T>);
pub struct BehindDrop<T>(Plain<T>);
pub struct Plain<T>(Place<T>);

impl<T> Deref for BehindPointer<T> {
    type Target = BehindDrop<T>;

    #[inline(always)]
    fn deref(&self) -> &BehindDrop<T> {
        &self.0
    }
}

impl<T> Deref for BehindDrop<T> {
    type Target = Plain<T>;

    #[inline(always)]
    fn deref(&self) -> &Plain<T> {
        &self.0
    }
}

macro_rules! whole {
    ($($kind:ident: $bound:path, $($place:tt).*;)*) => {$(
        #[allow(drop_bounds)]
        impl<T: $bound> $kind<T> {
            #[inline(always)]
            pub fn receiver<U, M>(&self, _: Flag, _: impl FnOnce(&T) -> *const U, _: impl FnOnce(U) -> M) -> Part<T, false> {
                Part(self.$($place).*.value, None)
            }

            #[inline(always)]
            pub fn capture<M, C>(&self, _: impl FnOnce(&T) -> M, _: impl FnOnce(T) -> C) -> T {
                check_capture::<T, T, C>();
                self.$($place).*.take()
            }
        }
    )*};
}

whole! {
    BehindPointer: Deref, 0 .0 .0;
    BehindDrop: Drop, 0 .0;
}

impl<T> Plain<T> {
    /// The field that `project` finds, as the receiver of a call.
    #[inline(always)]
    pub fn receiver<U, M>(
        &self,
        moved: Flag,
        project: impl FnOnce(&T) -> *const U,
        _mirror: impl FnOnce(U) -> M,
    ) -> Part<M, true> {
        const { assert!(size_of::<M>() == size_of::<U>()) };
        let whole = self.0.value;
        // SAFETY: the field is within the slot, which was initialised.
        let field = unsafe { whole.with_addr(project(&*whole).addr()) };
        Part(field as *mut M, needs_drop::<U>().then_some(moved))
    }

    /// The fields that a `move` closure uses. `_probe` captures as that closure does.
    #[inline(always)]
    pub fn capture<M, C>(&self, take: impl FnOnce(&T) -> M, _probe: impl FnOnce(T) -> C) -> M {
        check_capture::<T, M, C>();
        // SAFETY: the slot was initialised, and the shadow proves that these fields still are.
        take(unsafe { &*self.0.value })
    }
}

#[inline(always)]
fn check_capture<T, Taken, Captured>() {
    const {
        assert!(
            !needs_drop::<T>() || size_of::<Taken>() == size_of::<Captured>(),
            "#[suspend] cannot tell which parts of a local this `move` closure captures: \
             bind them with `let` before the closure",
        );
    }
}

/// A field of a slot as a receiver.
pub struct Part<T, const MOVABLE: bool>(*mut T, Option<Flag>);

impl<T, const MOVABLE: bool> Part<T, MOVABLE> {
    /// As [`Place::via`].
    #[inline(always)]
    pub fn via<E, A, R, F, Site>(self, env: E, _site: Site) -> Bound<F, E>
    where
        F: FnOnce(E, A) -> R,
        Site: FnOnce(StandIn<T>, F, Infallible) -> Infallible,
    {
        const {
            assert!(
                MOVABLE || !needs_drop::<F>(),
                "this call consumes a field of a `Box` or another `Deref` type, which #[suspend] \
                 cannot follow: bind the field with `let` and call the method on that",
            );
        }
        let (call, moved) = rebuild::<T, F, Site>(self.0);
        if moved && let Some(flag) = self.1 {
            flag.set(true);
        }
        Bound(call, env)
    }
}

/// Forgets a part that a replay has moved again. A `&mut` is only reborrowed.
#[inline(always)]
pub fn forget_part<T>(_: PhantomData<T>, part: T) {
    mem::forget(part);
}
