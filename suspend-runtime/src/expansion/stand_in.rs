//! Method calls that move or borrow a slot, as rustc decides.
//!
//! The macro has no types, so it cannot tell whether `x.finish()` consumes `x`. It writes the call
//! in a closure over a stand-in, in code that never runs. That closure captures the stand-in by
//! value or by reference, and nothing else, so it can be built from the slot instead.

use std::convert::Infallible;
use std::marker::PhantomData;
use std::mem::{self, needs_drop};

use super::place::{Flag, Place, read};

/// Has the layout of a `T`, and needs dropping even if a `T` does not.
#[repr(transparent)]
pub struct StandIn<T>(pub T, Owned);

struct Owned;

impl Drop for Owned {
    #[inline]
    fn drop(&mut self) {}
}

/// A call that has its receiver, and waits for its other arguments.
pub struct Bound<F, E>(F, E);

impl<F, E> Bound<F, E> {
    #[inline]
    pub fn with<A, R>(self, args: A) -> R
    where
        F: FnOnce(E, A) -> R,
    {
        (self.0)(self.1, args)
    }
}

/// Builds the closure `F` over `receiver`. If `F` needs dropping, that moves it.
#[inline]
fn rebuild<T, F, Site>(receiver: *mut T) -> F {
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
        read(receiver as *const F)
    } else {
        // SAFETY: `F` is one reference to a `StandIn<T>`, and the shadow borrows the same value.
        unsafe { (&raw const receiver as *const F).read() }
    }
}

impl<T> Place<T> {
    /// `site` never runs. It assigns the closure to its second parameter, which gives `F` its type
    /// and has rustc check its lifetimes. `env` is what else that closure needs.
    #[inline]
    pub fn via<E, A, R, F, Site>(self, env: E, _site: Site) -> Bound<F, E>
    where
        F: FnOnce(E, A) -> R,
        Site: FnOnce(StandIn<T>, F, Infallible) -> Infallible,
    {
        if const { needs_drop::<F>() } {
            self.set_live(false);
        }
        Bound(rebuild::<T, F, Site>(self.value), env)
    }
}

/// A field of a slot as a receiver.
pub struct Part<T, const MOVABLE: bool>(pub(super) *mut T, pub(super) Option<Flag>);

impl<T, const MOVABLE: bool> Part<T, MOVABLE> {
    /// As [`Place::via`].
    #[inline]
    pub fn via<E, A, R, F, Site>(self, env: E, _site: Site) -> Bound<F, E>
    where
        F: FnOnce(E, A) -> R,
        Site: FnOnce(StandIn<T>, F, Infallible) -> Infallible,
    {
        const {
            assert!(
                MOVABLE || !needs_drop::<F>(),
                "this call consumes a field that is behind a `Deref` type, which #[suspend] cannot \
                 follow: bind the field with `let` and call the method on that",
            );
        }
        if const { needs_drop::<F>() }
            && let Some(flag) = self.1
        {
            flag.set(true);
        }
        Bound(rebuild::<T, F, Site>(self.0), env)
    }
}

/// Forgets a part that a replay has moved again. A `&mut` is only reborrowed.
#[inline]
pub fn forget_part<T>(_: PhantomData<T>, part: T) {
    mem::forget(part);
}
