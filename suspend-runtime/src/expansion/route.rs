//! Paths of fields, along which parts of a slot may be moved.
//!
//! Nothing can be moved out of a type with `Deref` or `Drop`, so if a path leads through one, the
//! whole value has to stand for the field. Otherwise a mirror does: a struct with just that field.
//! The same expression reaches the field in both. Method resolution picks the case, since each
//! probe dereferences to the next.

use std::marker::PhantomData;
use std::mem::needs_drop;
use std::ops::Deref;

use super::place::{Flag, Place};
use super::stand_in::Part;

/// The way from a `T` to its part `C`. While it is `PLAIN`, it knows the address of that part.
pub struct Route<T, C: ?Sized, const PLAIN: bool> {
    whole: *mut T,
    part: *mut u8,
    _part: PhantomData<fn(&C) -> &C>,
}

pub struct IfDeref<T, C: ?Sized, const PLAIN: bool>(IfDrop<T, C, PLAIN>);
pub struct IfDrop<T, C: ?Sized, const PLAIN: bool>(Route<T, C, PLAIN>);

impl<T, C: ?Sized, const PLAIN: bool> Deref for IfDeref<T, C, PLAIN> {
    type Target = IfDrop<T, C, PLAIN>;

    #[inline]
    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl<T, C: ?Sized, const PLAIN: bool> Deref for IfDrop<T, C, PLAIN> {
    type Target = Route<T, C, PLAIN>;

    #[inline]
    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

#[inline]
fn probe<T, C: ?Sized, const PLAIN: bool>(whole: *mut T, part: *mut u8) -> IfDeref<T, C, PLAIN> {
    IfDeref(IfDrop(Route {
        whole,
        part,
        _part: PhantomData,
    }))
}

/// Starts a route at a slot or at a part of one.
#[inline]
pub fn route<T>(whole: *const T) -> IfDeref<T, T, true> {
    probe(whole.cast_mut(), whole.cast_mut().cast())
}

macro_rules! opaque {
    ($($probe:ident: $bound:path),*) => {$(
        #[allow(drop_bounds)]
        impl<T, C: $bound + ?Sized, const PLAIN: bool> $probe<T, C, PLAIN> {
            #[inline]
            pub fn field<U: ?Sized>(&self, _: impl FnOnce(&C) -> *const U) -> IfDeref<T, U, false> {
                probe(self.whole, self.part)
            }


        }
    )*};
}

opaque!(IfDeref: Deref, IfDrop: Drop);

/// What a `move` closure takes of a value, once `.chosen()` is called.
pub struct Capture<T, F>(*const T, F);

/// The same for a value with a destructor, which stays behind if only `Copy` fields are used.
pub struct IfCopied<T, M, Some, All>(Some, Capture<T, All>, PhantomData<fn() -> M>);

impl<T, M, F: Fn(*const T) -> M> Capture<T, F> {
    #[inline]
    pub fn chosen(&self) -> M {
        (self.1)(self.0)
    }
}

impl<T, M: Copy, Some: Fn(&T) -> M, All> IfCopied<T, M, Some, All> {
    #[inline]
    pub fn chosen(&self) -> M {
        // SAFETY: nothing is moved out of a value with a destructor, so it is whole.
        (self.0)(unsafe { &*self.1.0 })
    }
}

impl<T, M, Some, All> Deref for IfCopied<T, M, Some, All> {
    type Target = Capture<T, All>;

    #[inline]
    fn deref(&self) -> &Self::Target {
        &self.1
    }
}

impl<T: Deref> IfDeref<T, T, true> {
    #[inline]
    pub fn capture<M, All>(&self, all: All, _: impl Fn(&T) -> M) -> Capture<T, All>
    where
        All: Fn(*const T) -> T,
    {
        Capture(self.whole, all)
    }
}

#[allow(drop_bounds)]
impl<T: Drop> IfDrop<T, T, true> {
    #[inline]
    pub fn capture<M, Some, All>(&self, all: All, some: Some) -> IfCopied<T, M, Some, All>
    where
        Some: Fn(&T) -> M,
        All: Fn(*const T) -> T,
    {
        IfCopied(some, Capture(self.whole, all), PhantomData)
    }
}

impl<T, C: ?Sized> Route<T, C, false> {
    #[inline]
    pub fn field<U: ?Sized>(&self, _: impl FnOnce(&C) -> *const U) -> IfDeref<T, U, false> {
        probe(self.whole, self.part)
    }

    #[inline]
    pub fn receiver<M>(&self, _: Flag, _mirror: impl FnOnce(()) -> M) -> Part<T, false> {
        Part(self.whole, None)
    }
}

impl<T, C> Route<T, C, true> {
    #[inline]
    pub fn field<U>(&self, project: impl FnOnce(&C) -> *const U) -> IfDeref<T, U, true> {
        // SAFETY: the part is in a slot that was initialised, and only an address is taken.
        let field = project(unsafe { &*self.part.cast() });
        probe(self.whole, self.whole.with_addr(field.addr()).cast())
    }

    #[inline]
    pub fn receiver<M>(&self, moved: Flag, _mirror: impl FnOnce(C) -> M) -> Part<M, true> {
        const { assert!(size_of::<M>() == size_of::<C>()) };
        Part(self.part.cast(), needs_drop::<C>().then_some(moved))
    }

    /// A `move` closure takes the fields that it uses, which `some` puts in a mirror.
    #[inline]
    pub fn capture<M, All, Some>(
        &self,
        _: All,
        some: Some,
    ) -> Capture<C, impl Fn(*const C) -> M + use<T, C, M, All, Some>>
    where
        All: Fn(*const T) -> T,
        Some: Fn(&C) -> M,
    {
        Capture(self.part.cast_const().cast(), move |part: *const C| {
            // SAFETY: the slot was initialised, and the shadow proves that these fields still are.
            some(unsafe { &*part })
        })
    }
}

impl<T, C: ?Sized, const PLAIN: bool> Route<T, C, PLAIN> {
    /// Confirms that a `move` closure captures just this part.
    #[inline]
    pub fn captured_alone(&self) {
        const {
            assert!(
                PLAIN,
                "#[suspend] cannot tell how much of a local this closure captures: bind the field \
                 with `let` before the closure",
            );
        }
    }
}

impl<T> Place<T> {
    /// Confirms that a `move` closure captures all that was `taken` for it, and no more. `_probe`
    /// captures as that closure does.
    #[inline]
    pub fn captured<M, C>(self, taken: M, _probe: impl FnOnce(T) -> C) -> M {
        const {
            assert!(
                !needs_drop::<T>()
                    || size_of::<M>() == size_of::<C>() && needs_drop::<M>() == needs_drop::<C>(),
                "#[suspend] cannot tell how much of a local this `move` closure captures: bind \
                 the fields with `let` before the closure",
            );
        }
        taken
    }

    /// Prepares to look through a `Box`, out of which fields can be moved.
    #[inline]
    pub fn contents(self) -> IfBox<T> {
        IfBox(Unboxed(self))
    }
}

/// A `Box` that stands for a field of its contents.
pub struct Boxed<T>(pub(super) Place<T>);

impl<T> Deref for Boxed<T> {
    type Target = Place<T>;

    #[inline]
    fn deref(&self) -> &Place<T> {
        &self.0
    }
}

pub struct IfBox<T>(Unboxed<T>);
pub struct Unboxed<T>(Place<T>);

/// A route into a `Box`, which a closure captures whole if it moves any part.
pub struct Whole<T, C: ?Sized>(Place<T>, PhantomData<fn(&C) -> &C>);

impl<T, C: ?Sized> Whole<T, C> {
    #[inline]
    pub fn field<U: ?Sized>(&self, _: impl FnOnce(&C) -> *const U) -> Whole<T, U> {
        Whole(self.0, PhantomData)
    }

    #[inline]
    pub fn receiver<M>(&self, _: Flag, _mirror: impl FnOnce(()) -> M) -> Boxed<T> {
        Boxed(self.0)
    }
}

impl<T> Deref for IfBox<T> {
    type Target = Unboxed<T>;

    #[inline]
    fn deref(&self) -> &Unboxed<T> {
        &self.0
    }
}

impl<T> IfBox<Box<T>> {
    #[inline]
    pub fn route(&self) -> IfDeref<T, T, true> {
        // SAFETY: the slot holds a `Box` of a sized type, which is laid out as a pointer.
        route(unsafe { self.0.0.value.cast::<*const T>().read() })
    }

    #[inline]
    pub fn route_or_whole(&self) -> Whole<Box<T>, T> {
        Whole(self.0.0, PhantomData)
    }

    #[inline]
    #[allow(clippy::boxed_local)]
    pub fn unbox(&self, rest: Box<T>) -> T {
        *rest
    }
}

impl<T> Unboxed<T> {
    #[inline]
    pub fn route(&self) -> IfDeref<T, T, true> {
        route(self.0.value)
    }

    #[inline]
    pub fn route_or_whole(&self) -> IfDeref<T, T, true> {
        self.route()
    }

    #[inline]
    pub fn unbox(&self, rest: T) -> T {
        rest
    }
}
