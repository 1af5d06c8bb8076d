//! Questions about a type that method resolution answers for the macro.
//!
//! Each probe dereferences to its fallback, so rustc picks the first method whose bounds hold.

use std::marker::PhantomData;
use std::mem::{ManuallyDrop, MaybeUninit, needs_drop};

use super::closure::{Borrowed, Owned};
use super::place::{Place, read};
use super::route::Boxed;
use super::stand_in::Part;

macro_rules! fallback {
    ($($probe:ident => $fallback:ident;)*) => {$(
        pub struct $probe<T: ?Sized>($fallback<T>);

        impl<T: ?Sized> std::ops::Deref for $probe<T> {
            type Target = $fallback<T>;

            #[inline]
            fn deref(&self) -> &$fallback<T> {
                &self.0
            }
        }
    )*};
}

pub(super) use fallback;

fallback! {
    IfCopy => Otherwise;
    IfReference => Otherwise;
}

pub struct Otherwise<T: ?Sized>(*const T, PhantomData<fn(&T) -> &T>);

impl<T: ?Sized> Otherwise<T> {
    #[inline]
    fn at(value: *const T) -> Self {
        Self(value, PhantomData)
    }

    #[inline]
    fn pointer(&self) -> *const T {
        self.0
    }
}

#[inline]
pub fn if_copy<T: ?Sized>(value: *const T) -> IfCopy<T> {
    IfCopy(Otherwise::at(value))
}

/// What a closure without `move` captures through `.0`.
#[repr(transparent)]
pub struct Captured<T>(pub T);

#[inline]
fn borrow<'a, T>(place: *mut T) -> &'a mut Captured<T> {
    // SAFETY: the place is in a slot, and the closure uses it as the shadow's does.
    unsafe { &mut *place.cast() }
}

/// Where a closure gets a value that it uses.
pub trait Source {
    type Value;
    /// What the closure captures if the value is not `Copy`.
    type Taken<'a>
    where
        Self::Value: 'a;
    const IS_BOX: bool = false;
    fn pointer(&self) -> *mut Self::Value;
    fn take<'a>(self) -> Self::Taken<'a>
    where
        Self::Value: 'a;
}

macro_rules! sources {
    ($($type:ty: $box:literal, $taken:ty, |$it:ident| $pointer:expr, $take:expr;)*) => {$(
        impl<T> Source for $type {
            type Value = T;
            type Taken<'a> = $taken where T: 'a;
            const IS_BOX: bool = $box;

            #[inline]
            fn pointer(&self) -> *mut T {
                let $it = self;
                $pointer
            }

            #[inline]
            fn take<'a>(self) -> Self::Taken<'a> where T: 'a {
                let $it = self;
                $take
            }
        }
    )*};
}

sources! {
    Place<T>: false, Captured<T>, |it| it.value, Captured(it.take());
    Boxed<T>: true, Captured<T>, |it| it.value, Captured(it.0.take());
    Part<T, true>: false, Captured<T>, |it| it.0, Captured(it.1.map_or_else(|| read(it.0), |flag| flag.take_part(it.0)));
    // Nothing can be moved from here, so the value is a `&mut` that is reborrowed.
    Part<T, false>: false, &'a mut Captured<T>, |it| it.0, borrow(it.0);
}

impl<T: Copy> IfCopy<T> {
    /// The left side of a comparison. A primitive is read before the right side runs.
    #[inline]
    pub fn hold(&self) -> ManuallyDrop<T> {
        ManuallyDrop::new(read(self.pointer()))
    }

    /// A closure that uses a `Copy` value only borrows it.
    #[inline]
    pub fn capture<'a, S: Source, Earlier>(
        &self,
        source: S,
        _: PhantomData<Earlier>,
    ) -> &'a Captured<S::Value> {
        // SAFETY: the shadow's closure borrows the same place.
        unsafe { &*source.pointer().cast() }
    }

    /// As `capture`, for a closure that may also change it.
    #[inline]
    pub fn capture_mut<'a, S: Source, Earlier>(
        &self,
        source: S,
        _: PhantomData<Earlier>,
    ) -> &'a mut Captured<S::Value> {
        borrow(source.pointer())
    }

    /// As `capture`, for a suspending closure.
    #[inline]
    pub fn enclose(&self, _: T) -> Borrowed<T> {
        Borrowed::new(self.pointer())
    }
}

impl<T: ?Sized> Otherwise<T> {
    #[inline]
    pub fn hold<'a>(&self) -> &'a T {
        // SAFETY: the shadow borrows the same place until the comparison.
        unsafe { &*self.pointer() }
    }
}

impl<T> Otherwise<T> {
    /// `Earlier` are the other parts of the same variable that the closure has captured.
    #[inline]
    pub fn capture<'a, S: Source, Earlier>(
        &self,
        source: S,
        _: PhantomData<Earlier>,
    ) -> S::Taken<'a>
    where
        S::Value: 'a,
    {
        const {
            assert!(
                !S::IS_BOX || !needs_drop::<Earlier>(),
                "#[suspend] cannot let this closure take several fields out of a `Box`: write `move`",
            );
        }
        source.take()
    }

    #[inline]
    pub fn capture_mut<'a, S: Source, Earlier>(
        &self,
        source: S,
        earlier: PhantomData<Earlier>,
    ) -> S::Taken<'a>
    where
        S::Value: 'a,
    {
        self.capture(source, earlier)
    }

    #[inline]
    pub fn enclose(&self, value: T) -> Owned<T> {
        Owned::new(value)
    }

    #[inline]
    pub fn guard_binding(&self) -> GuardBinding<T> {
        GuardBinding(self.pointer(), MaybeUninit::uninit())
    }

    /// What a binding moves out of the place that it matches.
    pub fn moved(&self) -> *const T {
        self.pointer()
    }
}

#[inline]
pub fn if_reference<T>(binding: *const T) -> IfReference<T> {
    IfReference(Otherwise::at(binding))
}

/// A binding as a guard that suspends sees it. A binding by value is the matched place itself. One
/// by reference exists only while the pattern is tested, so it is copied.
pub struct GuardBinding<T>(*const T, MaybeUninit<T>);

pub trait Reference {}
impl<T: ?Sized> Reference for &T {}
impl<T: ?Sized> Reference for &mut T {}

impl<T: Reference> IfReference<T> {
    #[inline]
    pub fn guard_binding(&self) -> GuardBinding<T> {
        GuardBinding(std::ptr::null(), MaybeUninit::new(read(self.pointer())))
    }

    /// A reference is taken to borrow. If it moves a `&mut` instead, the closure does not compile.
    pub fn moved(&self) -> *const () {
        std::ptr::null()
    }
}

impl<T> Place<GuardBinding<T>> {
    #[inline]
    pub fn target(self) -> Place<T> {
        // SAFETY: the slot was set when the pattern matched.
        unsafe {
            match (*self.value).0 {
                place if place.is_null() => Place::borrowed((*self.value).1.as_ptr()),
                place => Place::borrowed(place),
            }
        }
    }
}

/// Refuses to assign a part that needs dropping, where it may have been moved in a way that cannot
/// be replayed for that part alone.
#[inline]
pub fn never_moved<T>(_: &T) {
    const {
        assert!(
            !needs_drop::<T>(),
            "#[suspend] cannot assign this field of a local that a pattern or `..base` takes \
             apart: move the fields out one by one instead",
        );
    }
}

/// Copies an element out of an array, and refuses one that needs dropping.
pub struct Element;

impl Element {
    #[inline]
    pub fn take_part<T>(self, element: *const T) -> T {
        const {
            assert!(
                !needs_drop::<T>(),
                "#[suspend] cannot keep the order in which an array is dropped if elements may or \
                 may not have been moved out: take it apart with a plain `let [..] = {{ array }};`",
            );
        }
        read(element)
    }
}

/// Refuses a value that needs dropping, where a `move` closure may capture only some of it.
#[inline]
pub fn never_split<T: ?Sized>(_: *const T) {
    const {
        assert!(
            !needs_drop::<T>(),
            "#[suspend] cannot tell how much of a local this `move` closure captures through a \
             pattern: take the local apart with `let` before the closure",
        );
    }
}

#[inline]
pub fn and<T, Rest>(_: &T, _: PhantomData<Rest>) -> PhantomData<(T, Rest)> {
    PhantomData
}

pub fn both<A, B>(_: *const A, _: *const B) -> *const (A, B) {
    std::ptr::null()
}
