//! A `Box` and an `Arc` whose memory comes from the free lists of frames.

use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;

use super::pool;
use crate::sync::{AtomicUsize, Ordering, atomic};

/// An owned `T` on the heap. Unlike with a `Box`, moving the owner leaves pointers to the `T` valid.
pub(crate) struct Pooled<T>(NonNull<T>, PhantomData<T>);

// SAFETY: it owns the `T`, and a block may be freed on any thread.
unsafe impl<T: Send> Send for Pooled<T> {}
// SAFETY: a shared `Pooled` gives only a `&T`.
unsafe impl<T: Sync> Sync for Pooled<T> {}

impl<T> Pooled<T> {
    #[inline(always)]
    pub fn new(value: T) -> Self {
        let block = pool::allocate::<T>();
        // SAFETY: the block has room for a `T`.
        unsafe {
            block.write(value);
            Self::from_raw(block)
        }
    }

    #[inline(always)]
    pub fn as_ptr(this: &Self) -> *mut T {
        this.0.as_ptr()
    }

    #[inline(always)]
    pub fn into_raw(this: Self) -> *mut T {
        Self::as_ptr(&ManuallyDrop::new(this))
    }

    /// # Safety
    ///
    /// `block` came from `into_raw`, and has no other owner.
    #[inline(always)]
    pub unsafe fn from_raw(block: *mut T) -> Self {
        // SAFETY: no block is null.
        Self(unsafe { NonNull::new_unchecked(block) }, PhantomData)
    }
}

impl<T: Default> Default for Pooled<T> {
    fn default() -> Self {
        Self::new(T::default())
    }
}

impl<T> Deref for Pooled<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: the `T` lives as long as its owner.
        unsafe { self.0.as_ref() }
    }
}

impl<T> DerefMut for Pooled<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: as in `deref`, and there is one owner.
        unsafe { self.0.as_mut() }
    }
}

impl<T> Drop for Pooled<T> {
    #[inline]
    fn drop(&mut self) {
        struct Free<T>(*mut T);
        impl<T> Drop for Free<T> {
            #[inline(always)]
            fn drop(&mut self) {
                // SAFETY: the block came from the pool, and its value is gone.
                unsafe { pool::free(self.0) };
            }
        }
        let block = Free(self.0.as_ptr());
        // SAFETY: this is the owner.
        unsafe { block.0.drop_in_place() };
    }
}

/// One of exactly two owners of a `T`.
pub(crate) struct Half<T>(NonNull<(AtomicUsize, T)>, PhantomData<T>);

// SAFETY: as for `Arc`.
unsafe impl<T: Send + Sync> Send for Half<T> {}
// SAFETY: as for `Arc`.
unsafe impl<T: Send + Sync> Sync for Half<T> {}

impl<T> Half<T> {
    #[inline]
    pub fn pair(value: T) -> (Self, Self) {
        let block = ManuallyDrop::new(Pooled::new((AtomicUsize::new(2), value))).0;
        (Self(block, PhantomData), Self(block, PhantomData))
    }
}

impl<T> Deref for Half<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: the block lives as long as either owner.
        unsafe { &self.0.as_ref().1 }
    }
}

impl<T> Drop for Half<T> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the block lives until this owner has been subtracted.
        let owners = unsafe { &(*self.0.as_ptr()).0 };
        if owners.load(Ordering::Relaxed) == 1 || owners.fetch_sub(1, Ordering::Release) == 1 {
            atomic::fence(Ordering::Acquire);
            // SAFETY: the other owner is gone.
            drop(unsafe { Pooled::from_raw(self.0.as_ptr()) });
        }
    }
}
