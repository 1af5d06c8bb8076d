//! Method calls that move or borrow a slot, as rustc decides.
//!
//! The macro has no types, so it cannot tell whether `x.finish()` consumes `x`. It writes the call
//! in a closure over a stand-in, in code that never runs. That closure captures the stand-in by
//! value or by unique reference, and nothing else, so it can be built from the slot instead.

use core::convert::Infallible;
use core::marker::PhantomPinned;
use core::mem::needs_drop;

use super::parts::{Flag, read};
use super::place::Place;

/// Has the layout of a `T`, and needs dropping even if a `T` does not. Like an `Aliased`, it can
/// be borrowed while parts of the `T` are.
#[repr(transparent)]
pub struct StandIn<T>(pub T, NeedsDrop);

struct NeedsDrop(PhantomPinned);

impl Drop for NeedsDrop {
    #[inline]
    fn drop(&mut self) {}
}

/// The code that never runs. It assigns the closure to its second parameter, which gives the closure
/// a type outside and has rustc check its lifetimes. Being a `fn`, it captures nothing.
type Site<T, F> = fn(StandIn<T>, F, Infallible) -> Infallible;

/// Writes a [`Site`].
#[doc(hidden)]
#[macro_export]
macro_rules! __suspend_receiver {
    (|$this:ident, $args:pat_param| $call:expr) => {
        |mut $this, mut _call, never| {
            _call = |$args| {
                let _ = &mut $this;
                $call
            };
            match never {}
        }
    };
}

/// Calls a method without arguments on a `Place`.
#[doc(hidden)]
#[macro_export]
macro_rules! __suspend_method {
    ($place:expr, $($call:tt)*) => {
        $place.bind($crate::expansion::receiver!(|this, ()| this.0.$($call)*)).with(())
    };
}

/// A call that has its receiver, and waits for its other arguments.
#[repr(transparent)]
pub struct Bound<F>(pub(super) F);

impl<F> Bound<F> {
    #[inline]
    pub fn with<A, R>(self, args: A) -> R
    where
        F: FnOnce(A) -> R,
    {
        (self.0)(args)
    }

    /// Builds the closure over `receiver`. An `F` that needs dropping captures by value, so the receiver is
    /// moved into it. Any other `F` borrows the receiver.
    #[inline]
    fn over<T>(receiver: *mut T) -> Self {
        const {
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
            read(receiver as *const Self)
        } else {
            // `F` is one reference to a `StandIn<T>`, and the shadow borrows the same value.
            read(&raw const receiver as *const Self)
        }
    }
}

/// A call on a part of a slot, which borrows through the whole or has moved the part.
pub enum BoundToPart<Whole, Part> {
    Borrowed(Bound<Whole>),
    Moved(Bound<Part>),
}

impl<Whole, Part> BoundToPart<Whole, Part> {
    #[inline]
    pub fn with<A, R>(self, args: A) -> R
    where
        Whole: FnOnce(A) -> R,
        Part: FnOnce(A) -> R,
    {
        match self {
            Self::Borrowed(call) => call.with(args),
            Self::Moved(call) => call.with(args),
        }
    }
}

impl<T> Place<T> {
    /// Makes the slot the receiver of a call.
    #[inline]
    pub fn bind<A, R, F: FnOnce(A) -> R>(self, _: Site<T, F>) -> Bound<F> {
        if const { needs_drop::<F>() } {
            self.set_live(false);
        }
        Bound::over(self.value)
    }

    /// Makes a part of the slot the receiver of a call, which is written twice: as reached from the
    /// whole, and on the part alone. `part` runs only if the call moves it.
    #[inline]
    pub fn bind_part<U, A, R, Whole: FnOnce(A) -> R, Part: FnOnce(A) -> R>(
        self,
        moved: Flag,
        part: impl FnOnce() -> *const U,
        _: Site<T, Whole>,
        _: Site<U, Part>,
    ) -> BoundToPart<Whole, Part> {
        if const { !needs_drop::<Whole>() } {
            return BoundToPart::Borrowed(Bound::over(self.value));
        }
        // The same method is found on the same type, so both closures move the receiver or neither does.
        assert!(needs_drop::<Part>());
        if const { needs_drop::<U>() } {
            moved.set(true);
        }
        BoundToPart::Moved(Bound::over(part().cast_mut()))
    }
}
