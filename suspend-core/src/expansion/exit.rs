//! What the label switch returns.
//!
//! An arm returns a [`Next`]. Where the function's own result supports `?`, the `Next` is wrapped in the same
//! way, so that `?` and a `return Err(..)` hidden in a macro work as written.

use core::cell::Cell;
use core::marker::PhantomData;
use core::mem::ManuallyDrop;
use core::ops::{ControlFlow, Deref};
use core::task::Poll;

use super::frame::Frame;

/// The next label, or one of the reserved values.
#[derive(Clone, Copy, PartialEq)]
pub struct Next(pub(super) i32);

impl Next {
    /// Nothing has been left in `aside`. Every label is less than this.
    pub(super) const NONE: Self = Self(i32::MAX - 4);
    /// The `_` arm, which drops every live slot.
    pub(super) const CLEAN_UP: Self = Self(i32::MAX - 3);
    pub(super) const FINISHED: Self = Self(i32::MAX - 2);
    pub(super) const SUSPENDED: Self = Self(i32::MAX - 1);
    /// Suspended in a call whose result is the function's own.
    pub(super) const SUSPENDED_IN_TAIL: Self = Self(i32::MAX);
}

/// A [`Next`], or an early result `R`. A type without room for a `Next` leaves it in `aside`.
pub trait Exit<R>: Sized {
    fn wrap(next: Next, aside: &Cell<Next>) -> Self;
    /// Unwraps the `Next`. An early result is stored as the result of `frame`, and gives `CLEAN_UP`.
    fn finish(self, frame: &Frame<'_, R, Self>) -> Next;
}

impl<R> Exit<R> for Next {
    #[inline]
    fn wrap(next: Next, _: &Cell<Next>) -> Self {
        next
    }

    #[inline]
    fn finish(self, _: &Frame<'_, R, Self>) -> Next {
        self
    }
}

/// The result type `R` of a function whose switch returns a `W`.
pub struct Returns<R, W = Next>(PhantomData<fn(R, W) -> (R, W)>);

impl<R, W> Returns<R, W> {
    pub const IT: Self = Self(PhantomData);

    /// Ties `R` to an `impl Trait` result before the body is checked against it.
    pub fn outcome_<'c>(&self) -> crate::Outcome<'c, R> {
        unreachable!()
    }
}

/// What method resolution falls back on for a result that does not support `?`.
pub struct NoEarlyExit<R>(PhantomData<fn(R) -> R>);

impl<R> Deref for Returns<R> {
    type Target = NoEarlyExit<R>;

    #[inline]
    fn deref(&self) -> &NoEarlyExit<R> {
        &NoEarlyExit(PhantomData)
    }
}

impl<R> NoEarlyExit<R> {
    #[inline]
    pub fn or_early_(&self) -> Returns<R> {
        Returns::IT
    }
}

/// A result that `?` can return.
#[diagnostic::on_unimplemented(
    message = "`?` needs a closure that returns a `Result` or an `Option`, and this one returns `{Self}`"
)]
pub trait SupportsTry {
    type Exit;
}

impl<R> Returns<R> {
    /// For a closure that has a `?`. Unlike with `or_early_`, its result may be inferred afterwards.
    #[inline]
    pub fn or_try_(self) -> Returns<R, R::Exit>
    where
        R: SupportsTry,
    {
        Returns::IT
    }
}

macro_rules! exits {
    ($(<$($param:ident),*> $result:ty => $exit:ty, $variant:path, $early:pat => $value:expr;)*) => {$(
        impl<$($param),*> Exit<$result> for $exit {
            #[inline]
            fn wrap(next: Next, aside: &Cell<Next>) -> Self {
                if const { !cfg!(debug_assertions) } {
                    aside.set(next);
                }
                $variant(next)
            }

            #[inline]
            fn finish(self, frame: &Frame<'_, $result, Self>) -> Next {
                // Inside `Self` a `Next` shares its bytes with the early result, and the optimiser loses
                // track of it. The copy in `aside` stays a constant.
                if const { !cfg!(debug_assertions) }
                    && let next = frame.0.aside.replace(Next::NONE)
                    && next != Next::NONE
                {
                    let _has_nothing_to_drop = ManuallyDrop::new(self);
                    return next;
                }
                match self {
                    $variant(next) if const { cfg!(debug_assertions) } => next,
                    $variant(_) => unreachable!(),
                    $early => frame.leave_with($value),
                }
            }
        }

        impl<$($param),*> SupportsTry for $result {
            type Exit = $exit;
        }

        impl<$($param),*> Returns<$result> {
            #[inline]
            pub fn or_early_(&self) -> Returns<$result, $exit> {
                Returns::IT
            }
        }
    )*};
}

exits! {
    <T, E> Result<T, E> => Result<Next, E>, Ok, Err(error) => Err(error);
    <T> Option<T> => Option<Next>, Some, None => None;
    <B, C> ControlFlow<B, C> => ControlFlow<B, Next>, ControlFlow::Continue,
        ControlFlow::Break(value) => ControlFlow::Break(value);
    <T, E> Poll<Result<T, E>> => Result<Next, E>, Ok, Err(error) => Poll::Ready(Err(error));
    <T, E> Poll<Option<Result<T, E>>> => Result<Next, E>, Ok,
        Err(error) => Poll::Ready(Some(Err(error)));
}

/// A switch that returns the function's own result type takes any hidden `return`. Each arm then has to
/// return some value, so this is for types whose default is free and has no effect.
pub trait ExitsAsItself: Default {}

/// Each type that is [`ExitsAsItself`], except `()`.
pub trait PrimitiveResult: Default {}

impl ExitsAsItself for () {}
impl<R: PrimitiveResult> ExitsAsItself for R {}

macro_rules! primitives {
    ($($result:ty)*) => { $(impl PrimitiveResult for $result {})* };
}

primitives!(bool char f32 f64 i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize);

impl<R: ExitsAsItself> Exit<R> for R {
    #[inline]
    fn wrap(next: Next, aside: &Cell<Next>) -> Self {
        aside.set(next);
        Self::default()
    }

    #[inline]
    fn finish(self, frame: &Frame<'_, R, Self>) -> Next {
        let next = frame.0.aside.replace(Next::NONE);
        if next.0 != Next::NONE.0 {
            return next;
        }
        frame.leave_with(self)
    }
}

impl<R: PrimitiveResult> Returns<R> {
    #[inline]
    pub fn or_early_(&self) -> Returns<R, R> {
        Returns::IT
    }
}

impl Returns<()> {
    /// Only this `or_early_` takes `self` by value, so method resolution tries it first. That makes `()` the
    /// result of a closure that loops for ever and has no type yet, for which the other impls would be
    /// ambiguous.
    #[inline]
    pub fn or_early_(self) -> Returns<(), ()> {
        Returns::IT
    }
}
