//! Bounded per-thread free lists for frames, and a `Box` and an `Arc` whose memory comes from them.
//!
//! A block comes from the global allocator with the layout of its size class, so it may be freed
//! on any thread. Without `std` there are no lists.

#![allow(unsafe_code)]
#![cfg_attr(not(feature = "std"), allow(dead_code, reason = "there are no lists"))]

use alloc::alloc::{Layout, alloc, dealloc, handle_alloc_error};
use core::cell::Cell;
use core::marker::PhantomData;
use core::mem::ManuallyDrop;
use core::ops::{Deref, DerefMut};
use core::ptr::NonNull;

use crate::sync::atomic::{self, AtomicUsize, Ordering};

/// Small classes grow in steps of this many bytes, up to `SMALL`. Large ones double.
const STEP: usize = 16;
const SMALL: usize = 1024;
const SMALL_CLASSES: usize = SMALL / STEP;
/// Frames above this size bypass the lists.
const LARGEST: usize = 1 << 20;
const CLASSES: usize = SMALL_CLASSES + (LARGEST / SMALL).ilog2() as usize;
const LARGE_ALIGN: usize = 2 * SMALL;
/// Each class keeps at most this many bytes, or two blocks.
const KEPT_BYTES: usize = 256 << 10;

struct List {
    head: Cell<*mut Listed>,
    /// How many blocks the list takes. Zero until `Drain` is registered, and after `Drain` has run. If this
    /// field were as wide as `Listed::room`, the optimiser would read both through one pointer, at a cost.
    capacity: Cell<u32>,
}

/// The start of a block on a list.
struct Listed {
    next: *mut Listed,
    /// How many more blocks the list takes after this one. Kept here, it needs no update when a
    /// block is taken.
    room: usize,
}

/// Returns the listed blocks when the thread ends. The lists have no destructor of their own, so that an
/// access need not check whether they have been destroyed.
struct Drain;

#[cfg(feature = "std")]
std::thread_local! {
    static LISTS: [List; CLASSES] = const {
        [const { List { head: Cell::new(core::ptr::null_mut()), capacity: Cell::new(0) } }; CLASSES]
    };
    static DRAIN: Drain = {
        LISTS.with(|lists| {
            for (class, list) in lists.iter().enumerate() {
                list.capacity.set((KEPT_BYTES / layout_of(class).size()).max(2) as u32);
            }
        });
        Drain
    };
}

#[cfg(feature = "std")]
impl Drop for Drain {
    fn drop(&mut self) {
        LISTS.with(|lists| {
            for (class, list) in lists.iter().enumerate() {
                while let Some(block) = list.pop() {
                    // SAFETY: the block was allocated with the layout of its class.
                    unsafe { dealloc(block.as_ptr(), layout_of(class)) };
                }
                list.capacity.set(0);
            }
        });
    }
}

impl List {
    #[inline(always)]
    fn pop(&self) -> Option<NonNull<u8>> {
        let block = NonNull::new(self.head.get())?;
        // SAFETY: the list owns its blocks.
        self.head.set(unsafe { block.as_ref() }.next);
        Some(block.cast())
    }

    #[inline(always)]
    fn room(&self) -> usize {
        // SAFETY: as in `pop`.
        match unsafe { self.head.get().as_ref() } {
            Some(head) => head.room,
            None => {
                core::hint::cold_path();
                self.capacity.get() as usize
            }
        }
    }
}

#[inline]
const fn class_of(layout: Layout) -> Option<usize> {
    let size = layout.size();
    // A block that is used again would hide a use after free from Miri or a sanitizer.
    if cfg!(any(miri, suspend_no_pool, not(feature = "std"))) {
        None
    } else if size <= SMALL && layout.align() <= STEP {
        Some(size.saturating_sub(1) / STEP)
    } else if size <= LARGEST && layout.align() <= LARGE_ALIGN {
        let doublings = size.next_power_of_two().ilog2();
        Some(SMALL_CLASSES + doublings.saturating_sub(LARGE_ALIGN.ilog2()) as usize)
    } else {
        None
    }
}

#[inline]
const fn layout_of(class: usize) -> Layout {
    if class < SMALL_CLASSES {
        sized((class + 1) * STEP, STEP)
    } else {
        sized(LARGE_ALIGN << (class - SMALL_CLASSES), LARGE_ALIGN)
    }
}

#[inline]
const fn sized(size: usize, align: usize) -> Layout {
    match Layout::from_size_align(size, align) {
        Ok(layout) => layout,
        Err(_) => unreachable!(),
    }
}

/// How the memory for some type is allocated: the layout, and the size class if a free list serves it.
#[derive(Clone, Copy)]
pub(crate) struct BlockLayout {
    layout: Layout,
    class: Option<usize>,
}

impl BlockLayout {
    pub const fn of<T>() -> Self {
        Self::with_layout(Layout::new::<T>())
    }

    #[inline]
    pub const fn with_layout(layout: Layout) -> Self {
        let class = class_of(layout);
        let layout = match class {
            Some(class) => layout_of(class),
            None if layout.size() == 0 => sized(layout.align(), layout.align()),
            None => layout,
        };
        Self { layout, class }
    }

    /// Uninitialised memory.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn allocate(self) -> *mut u8 {
        #[cfg(feature = "std")]
        if let Some(class) = self.class
            && let Some(block) = list(class).pop()
        {
            return block.as_ptr();
        }
        allocate_block(self.layout)
    }

    /// Frees the memory without dropping what is in it.
    ///
    /// # Safety
    ///
    /// `block` came from `allocate` of an equal `BlockLayout`, and is not used again.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub unsafe fn free(self, block: *mut u8) {
        #[cfg(feature = "std")]
        if let Some(class) = self.class
            && let list = list(class)
            && let Some(room) = list.room().checked_sub(1)
        {
            let next = list.head.replace(block.cast());
            // SAFETY: the block is unused, and the smallest class has room for two words.
            return unsafe { block.cast::<Listed>().write(Listed { next, room }) };
        }
        // SAFETY: `allocate` used this layout.
        unsafe { dealloc(block, self.layout) };
    }
}

/// This thread's list for `class`. The caller must not keep the reference.
#[cfg(feature = "std")]
#[inline(always)]
fn list<'a>(class: usize) -> &'a List {
    // SAFETY: the lists have no destructor, so they last as long as the thread, and they are not
    // `Sync`.
    unsafe { &(*LISTS.with(core::ptr::from_ref))[class] }
}

#[cold]
#[inline(never)]
fn allocate_block(layout: Layout) -> *mut u8 {
    #[cfg(feature = "std")]
    // Registers `Drain`, which gives the lists their capacity. This fails only while the thread is ending,
    // and then the capacity stays zero.
    let _ = DRAIN.try_with(|_| ());
    // SAFETY: the size is not zero: no class is empty, and `BlockLayout` pads any other layout.
    let block = unsafe { alloc(layout) };
    if block.is_null() {
        handle_alloc_error(layout);
    }
    block
}

/// Uninitialised memory for a `T`.
#[inline(always)]
pub(crate) fn allocate<T>() -> *mut T {
    const { BlockLayout::of::<T>() }.allocate().cast()
}

/// Frees the memory without dropping the `T`.
///
/// # Safety
///
/// `block` came from `allocate::<T>` and is not used again.
#[inline(always)]
pub(crate) unsafe fn free<T>(block: *mut T) {
    // SAFETY: the caller's contract.
    unsafe { const { BlockLayout::of::<T>() }.free(block.cast()) }
}

/// An owned `T` on the heap. Unlike with a `Box`, moving the owner leaves pointers to the `T` valid.
pub struct Pooled<T>(NonNull<T>, PhantomData<T>);

// SAFETY: it owns the `T`, and a block may be freed on any thread.
unsafe impl<T: Send> Send for Pooled<T> {}
// SAFETY: a shared `Pooled` gives only a `&T`.
unsafe impl<T: Sync> Sync for Pooled<T> {}

impl<T> Pooled<T> {
    #[inline(always)]
    pub fn new(value: T) -> Self {
        let block = allocate::<T>();
        // SAFETY: the block has room for a `T`.
        unsafe {
            block.write(value);
            Self::from_raw(block)
        }
    }

    /// Makes the value in place, where `new` may copy it. If `make` panics, the block is leaked.
    #[inline(always)]
    pub fn new_with(make: impl FnOnce() -> T) -> Self {
        let block = allocate::<T>();
        // SAFETY: the block has room for a `T`.
        unsafe {
            block.write(make());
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
        Self::new_with(T::default)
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
        struct FreeOnDrop<T>(*mut T);
        impl<T> Drop for FreeOnDrop<T> {
            #[inline(always)]
            fn drop(&mut self) {
                // SAFETY: the block came from the pool, and its value is gone.
                unsafe { free(self.0) };
            }
        }
        let block = FreeOnDrop(self.0.as_ptr());
        // SAFETY: this is the owner.
        unsafe { block.0.drop_in_place() };
    }
}

/// One of exactly two owners of a `T`.
pub(crate) struct SharedByTwo<T>(NonNull<(AtomicUsize, T)>, PhantomData<T>);

// SAFETY: as for `Arc`.
unsafe impl<T: Send + Sync> Send for SharedByTwo<T> {}
// SAFETY: as for `Arc`.
unsafe impl<T: Send + Sync> Sync for SharedByTwo<T> {}

impl<T> SharedByTwo<T> {
    #[inline]
    pub fn pair(value: T) -> (Self, Self) {
        let block = ManuallyDrop::new(Pooled::new((AtomicUsize::new(2), value))).0;
        (Self(block, PhantomData), Self(block, PhantomData))
    }
}

impl<T> Deref for SharedByTwo<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: the block lives as long as either owner.
        unsafe { &self.0.as_ref().1 }
    }
}

impl<T> Drop for SharedByTwo<T> {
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
