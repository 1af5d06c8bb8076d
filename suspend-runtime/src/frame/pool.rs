//! Bounded per-thread free lists for frames.
//!
//! A block comes from the global allocator with the layout of its size class, so it may be freed
//! on any thread.

use std::alloc::{self, Layout};
use std::cell::Cell;
use std::ptr::{self, NonNull};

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
    /// How many blocks the list takes. Zero until `Drain` is registered, and after it ran. Were it
    /// as wide as `Listed::room`, the optimiser would read both through one pointer, at a cost.
    capacity: Cell<u32>,
}

/// The start of a block on a list.
struct Listed {
    next: *mut Listed,
    /// How many more blocks the list takes after this one. Kept here, it needs no update when a
    /// block is taken.
    room: usize,
}

/// Returns the listed blocks when the thread ends. The lists have no destructor of their own, so
/// that reaching them needs no check.
struct Drain;

thread_local! {
    static LISTS: [List; CLASSES] = const {
        [const { List { head: Cell::new(ptr::null_mut()), capacity: Cell::new(0) } }; CLASSES]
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

impl Drop for Drain {
    fn drop(&mut self) {
        LISTS.with(|lists| {
            for (class, list) in lists.iter().enumerate() {
                while let Some(block) = list.pop() {
                    // SAFETY: the block was allocated with the layout of its class.
                    unsafe { alloc::dealloc(block.as_ptr(), layout_of(class)) };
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
                std::hint::cold_path();
                self.capacity.get() as usize
            }
        }
    }
}

#[inline]
const fn class_of(layout: Layout) -> Option<usize> {
    let size = layout.size();
    // A block that is used again would hide a use after free from Miri or a sanitizer.
    if cfg!(any(miri, suspend_no_pool)) {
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

/// The kind of block that holds some type: its layout, and its list if it has one.
#[derive(Clone, Copy)]
pub(crate) struct Block {
    layout: Layout,
    class: Option<usize>,
}

impl Block {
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
    /// `block` came from `allocate` of the same kind, and is not used again.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub unsafe fn free(self, block: *mut u8) {
        if let Some(class) = self.class
            && let list = list(class)
            && let Some(room) = list.room().checked_sub(1)
        {
            let next = list.head.replace(block.cast());
            // SAFETY: the block is unused, and the smallest class has room for two words.
            unsafe { block.cast::<Listed>().write(Listed { next, room }) };
        } else {
            // SAFETY: `allocate` used this layout.
            unsafe { alloc::dealloc(block, self.layout) };
        }
    }
}

/// This thread's list, for use at once.
#[inline(always)]
fn list<'a>(class: usize) -> &'a List {
    // SAFETY: the lists have no destructor, so they last as long as the thread, and they are not
    // `Sync`.
    unsafe { &(*LISTS.with(ptr::from_ref))[class] }
}

#[cold]
#[inline(never)]
fn allocate_block(layout: Layout) -> *mut u8 {
    // This fails only while the thread is ending, when the lists stay closed.
    let _ = DRAIN.try_with(|_| ());
    // SAFETY: every class has a size, and `Block` gives one to any other layout.
    let block = unsafe { alloc::alloc(layout) };
    if block.is_null() {
        alloc::handle_alloc_error(layout);
    }
    block
}

/// Uninitialised memory for a `T`.
#[inline(always)]
pub(crate) fn allocate<T>() -> *mut T {
    const { Block::of::<T>() }.allocate().cast()
}

/// Frees the memory without dropping the `T`.
///
/// # Safety
///
/// `block` came from `allocate::<T>` and is not used again.
#[inline(always)]
pub(crate) unsafe fn free<T>(block: *mut T) {
    // SAFETY: the caller's contract.
    unsafe { const { Block::of::<T>() }.free(block.cast()) }
}
