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
    head: Cell<*mut u8>,
    /// How many more blocks the list takes. Zero until `Drain` is registered, and after it ran.
    room: Cell<usize>,
}

/// Returns the listed blocks when the thread ends. The lists have no destructor of their own, so
/// that reaching them needs no check.
struct Drain;

thread_local! {
    static LISTS: [List; CLASSES] = const {
        [const { List { head: Cell::new(ptr::null_mut()), room: Cell::new(0) } }; CLASSES]
    };
    static DRAIN: Drain = {
        LISTS.with(|lists| {
            for (class, list) in lists.iter().enumerate() {
                list.room.set((KEPT_BYTES / layout_of(class).size()).max(2));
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
                list.room.set(0);
            }
        });
    }
}

impl List {
    #[inline(always)]
    fn pop(&self) -> Option<NonNull<u8>> {
        let block = NonNull::new(self.head.get())?;
        // SAFETY: a listed block starts with the pointer to the next.
        self.head.set(unsafe { block.cast().read() });
        self.room.set(self.room.get() + 1);
        Some(block)
    }
}

const fn class_of(layout: Layout) -> Option<usize> {
    let size = layout.size();
    if size <= SMALL && layout.align() <= STEP {
        Some(size.saturating_sub(1) / STEP)
    } else if size <= LARGEST && layout.align() <= LARGE_ALIGN {
        let doublings = size.next_power_of_two().ilog2();
        Some(SMALL_CLASSES + doublings.saturating_sub(LARGE_ALIGN.ilog2()) as usize)
    } else {
        None
    }
}

const fn layout_of(class: usize) -> Layout {
    let layout = if class < SMALL_CLASSES {
        Layout::from_size_align((class + 1) * STEP, STEP)
    } else {
        Layout::from_size_align(LARGE_ALIGN << (class - SMALL_CLASSES), LARGE_ALIGN)
    };
    match layout {
        Ok(layout) => layout,
        Err(_) => unreachable!(),
    }
}

const fn block_for<T>() -> Layout {
    match class_of(Layout::new::<T>()) {
        Some(class) => layout_of(class),
        None => Layout::new::<T>(),
    }
}

/// Uninitialised memory for a `T`.
#[inline(always)]
pub(crate) fn allocate<T>() -> *mut T {
    if let Some(class) = const { class_of(Layout::new::<T>()) }
        && let Some(block) = LISTS.with(|lists| lists[class].pop())
    {
        return block.as_ptr().cast();
    }
    allocate_block(const { block_for::<T>() }).cast()
}

#[cold]
#[inline(never)]
fn allocate_block(layout: Layout) -> *mut u8 {
    // This fails only while the thread is ending, when the lists stay closed.
    let _ = DRAIN.try_with(|_| ());
    // SAFETY: every class has a size, and so has a type that is too large for the classes.
    let block = unsafe { alloc::alloc(layout) };
    if block.is_null() {
        alloc::handle_alloc_error(layout);
    }
    block
}

/// Frees the memory without dropping the `T`.
///
/// # Safety
///
/// `block` came from `allocate::<T>` and is not used again.
#[inline(always)]
pub(crate) unsafe fn free<T>(block: *mut T) {
    let listed = const { class_of(Layout::new::<T>()) }.is_some_and(|class| {
        LISTS.with(|lists| {
            let list = &lists[class];
            let Some(room) = list.room.get().checked_sub(1) else {
                return false;
            };
            list.room.set(room);
            // SAFETY: the block is unused, and large and aligned enough for a pointer.
            unsafe {
                block
                    .cast::<*mut u8>()
                    .write(list.head.replace(block.cast()))
            };
            true
        })
    });
    if !listed {
        // SAFETY: `allocate` used this layout.
        unsafe { alloc::dealloc(block.cast(), const { block_for::<T>() }) };
    }
}
