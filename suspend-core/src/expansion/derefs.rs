//! The `Deref` and `Index` implementations that a normal form may call later, or more often, than its
//! source does.

use alloc::borrow::ToOwned;
use alloc::boxed::Box;
use alloc::collections::{BTreeMap, VecDeque};
use alloc::ffi::CString;
use alloc::rc::Rc;
use alloc::string::String;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::cell::{Ref, RefMut};
use core::marker::PhantomData;
use core::mem::ManuallyDrop;
use core::ops::{Deref, DerefMut};
use core::pin::Pin;

use super::checks::Primitive;
use super::type_tests::fallback;

fallback! {
    IfPureDeref => IfDerefMut;
    IfDerefMut => IfDeref;
    IfDeref => Opaque;
    IfPrimitive => Opaque;
    IfReborrowed => Opaque;
}

pub struct Opaque<T: ?Sized>(PhantomData<fn(&T) -> &T>);

/// A standard pointer, whose `deref` may run later than written without anyone seeing.
#[diagnostic::on_unimplemented(
    message = "#[suspend] cannot keep the order of `{Self}::deref` and the arguments of this call",
    label = "dereferenced before the arguments are evaluated",
    note = "bind the arguments with `let` before the call"
)]
pub trait PureDeref: Deref {}

/// A standard collection, whose `index` may run twice without anyone seeing.
#[diagnostic::on_unimplemented(
    message = "#[suspend] cannot hold an element of `{Self}` across a suspension",
    label = "indexed before the suspension",
    note = "bind the element with `let element = &mut ..` first, or the suspending part"
)]
pub trait PureIndex {}

macro_rules! implement {
    ($trait:ident: $([$($generics:tt)*] $type:ty,)*) => {
        $(impl<$($generics)*> $trait for $type {})*
    };
}

implement! { PureDeref:
    [T: ?Sized] &T,
    [T: ?Sized] &mut T,
    [T: ?Sized] Box<T>,
    [T: ?Sized] Rc<T>,
    [T: ?Sized] Arc<T>,
    [T: ?Sized] Ref<'_, T>,
    [T: ?Sized] RefMut<'_, T>,
    [T: ?Sized] ManuallyDrop<T>,
    [T: ?Sized + ToOwned] alloc::borrow::Cow<'_, T>,
    [T] core::panic::AssertUnwindSafe<T>,
    [P: PureDeref] Pin<P>,
    [T] Vec<T>,
    [] String,
    [] CString,
}

#[cfg(feature = "std")]
implement! { PureDeref:
    [T: ?Sized] std::sync::MutexGuard<'_, T>,
    [T: ?Sized] std::sync::RwLockReadGuard<'_, T>,
    [T: ?Sized] std::sync::RwLockWriteGuard<'_, T>,
    [] std::ffi::OsString,
    [] std::path::PathBuf,
}

#[cfg(feature = "tokio")]
implement! { PureDeref:
    [T: ?Sized] tokio::sync::MutexGuard<'_, T>,
    [T: ?Sized] tokio::sync::OwnedMutexGuard<T>,
    [T: ?Sized] tokio::sync::RwLockReadGuard<'_, T>,
    [T: ?Sized] tokio::sync::RwLockWriteGuard<'_, T>,
    [T: ?Sized, U: ?Sized] tokio::sync::OwnedRwLockReadGuard<T, U>,
    [T: ?Sized] tokio::sync::OwnedRwLockWriteGuard<T>,
}

implement! { PureIndex:
    [T] [T],
    [T, const N: usize] [T; N],
    [T] Vec<T>,
    [T] VecDeque<T>,
    [K, V] BTreeMap<K, V>,
    [] str,
    [] String,
    [T: PureIndex + ?Sized] &T,
    [T: PureIndex + ?Sized] &mut T,
    [T: PureIndex + ?Sized] Box<T>,
    [T: PureIndex + ?Sized] Rc<T>,
    [T: PureIndex + ?Sized] Arc<T>,
    [T: PureIndex + ?Sized] Ref<'_, T>,
    [T: PureIndex + ?Sized] RefMut<'_, T>,
}

#[cfg(feature = "std")]
implement! { PureIndex:
    [K, V, S] std::collections::HashMap<K, V, S>,
    [T: PureIndex + ?Sized] std::sync::MutexGuard<'_, T>,
    [T: PureIndex + ?Sized] std::sync::RwLockReadGuard<'_, T>,
    [T: PureIndex + ?Sized] std::sync::RwLockWriteGuard<'_, T>,
}

pub fn pure_index<T: PureIndex + ?Sized>(_: PhantomData<T>) {}

/// Each `.pure_()` or `.same_()` checks one step of auto-dereferencing from `T`.
pub fn derefs<T: ?Sized>(_: PhantomData<T>) -> IfPureDeref<T> {
    unchecked()
}

/// Confirms that a method is found with no `deref` but the standard ones. If the standard pointers
/// lead to a type with another `Deref`, that type gets a last candidate for the method, which refuses.
/// The call is otherwise made on `Fallback_`.
#[doc(hidden)]
#[macro_export]
macro_rules! __suspend_own_method {
    ($ty:expr, $method:ident($($arg:ident),*), |$it:ident| $call:expr) => {
        #[allow(warnings)]
        match $crate::expansion::past_pointers!($ty) {
            target => {
                struct Fallback_;
                impl Fallback_ {
                    fn $method(self $(, $arg: ())*) {}
                }
                trait Dereferenced {
                    fn $method(&mut self $(, $arg: ())*) where Self: $crate::expansion::PureDeref {}
                }
                impl<T: ::core::ops::Deref + ?Sized> Dereferenced for T {}
                let $it = target.or_(Fallback_);
                $(let $arg = $crate::expansion::any();)*
                let _ = $call;
            }
        }
    };
}

/// The probe for the type to which standard pointers lead from this one.
#[doc(hidden)]
#[macro_export]
macro_rules! __suspend_past_pointers {
    ($ty:expr) => {
        $crate::expansion::derefs($ty)
            .past_()
            .past_()
            .past_()
            .past_()
    };
}

/// `.derefs_(..)` is [`derefs`], but checks nothing if `T` is a primitive.
pub fn if_primitive<T: ?Sized>(_: PhantomData<T>) -> IfPrimitive<T> {
    IfPrimitive(Opaque(PhantomData))
}

impl<T: Primitive> IfPrimitive<T> {
    pub fn derefs_<U: ?Sized>(&self, _: PhantomData<U>) -> IfPureDeref<()> {
        unchecked()
    }
}

fn unchecked<T: ?Sized>() -> IfPureDeref<T> {
    IfPureDeref(IfDerefMut(IfDeref(Opaque(PhantomData))))
}

impl<T: PureDeref + ?Sized> IfPureDeref<T> {
    pub fn pure_(&self) -> IfPureDeref<T::Target> {
        unchecked()
    }

    pub fn past_(&self) -> IfPureDeref<T::Target> {
        unchecked()
    }

    pub fn same_(&self) -> IfPureDeref<T::Target> {
        unchecked()
    }

    pub fn reborrow_<Part: ?Sized>(&self, _: PhantomData<Part>) -> Opaque<Part> {
        Opaque(PhantomData)
    }
}

impl<T: DerefMut + ?Sized> IfDerefMut<T> {
    /// `.is_exact_()` refuses a part that is a `&mut`. The switch would reach that part by `deref`.
    pub fn reborrow_<Part: ?Sized>(&self, _: PhantomData<Part>) -> IfReborrowed<Part> {
        IfReborrowed(Opaque(PhantomData))
    }

    pub fn same_(&self) -> IfPureDeref<()>
    where
        T: OneTarget,
    {
        unchecked()
    }
}

impl<T: Deref + ?Sized> IfDeref<T> {
    pub fn pure_(&self) -> IfPureDeref<()>
    where
        T: PureDeref,
    {
        unchecked()
    }

    pub fn same_(&self) -> IfPureDeref<T::Target> {
        unchecked()
    }

    pub fn or_<'a, Fallback>(&self, _: Fallback) -> &'a mut T {
        unreachable!()
    }

    /// Refuses a chain that is longer than the steps that were checked.
    pub fn end_(&self)
    where
        T: OneTarget,
    {
    }
}

impl<T: ?Sized> Opaque<T> {
    pub fn derefs_<U: ?Sized>(&self, _: PhantomData<U>) -> IfPureDeref<U> {
        unchecked()
    }

    pub fn pure_(&self) -> IfPureDeref<()> {
        unchecked()
    }

    pub fn same_(&self) -> IfPureDeref<()> {
        unchecked()
    }

    pub fn past_(&self) -> IfPureDeref<T> {
        unchecked()
    }

    pub fn boxed_(&self, _: impl FnOnce(Box<T>)) {}

    pub fn or_<'a, Fallback>(&self, _: Fallback) -> &'a mut Fallback {
        unreachable!()
    }

    pub fn end_(&self) {}

    pub fn reborrow_<Part: ?Sized>(&self, _: PhantomData<Part>) -> Opaque<Part> {
        Opaque(PhantomData)
    }

    pub fn is_exact_(&self) {}
}

impl<'a, T: ?Sized> IfReborrowed<&'a mut T> {
    pub fn is_exact_(&self)
    where
        &'a mut T: Reborrowed,
    {
    }
}

/// No type implements this trait. A bound on it only produces the error message.
#[diagnostic::on_unimplemented(
    message = "#[suspend] cannot tell whether this `{Self}` is moved or reborrowed through `deref_mut`",
    label = "the last use of a variable that lives across a suspension",
    note = "write `&mut *` before it"
)]
pub trait Reborrowed {}

/// A pointer whose `deref` and `deref_mut` are known to agree. No type implements it: a bound on it only
/// produces the error message.
#[diagnostic::on_unimplemented(
    message = "#[suspend] cannot call a suspending closure through `{Self}`",
    label = "may be dereferenced by `deref` or by `deref_mut`",
    note = "bind the closure with `let op = &..` or `let op = &mut ..`, and call that"
)]
pub trait OneTarget {}
