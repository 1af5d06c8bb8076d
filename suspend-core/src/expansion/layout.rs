//! The layout of a frame, which rustc infers from the pattern that names its slots.
//!
//! ```text
//! (name_, (left_, right_), moved_)
//!  0       1               2         positions, which lie side by side
//!  1        1      2                 tags of the slots, which share the space of their position
//! ```
//!
//! Each position has a tag byte in the frame. It holds the tag of the slot whose value has yet to be dropped,
//! or zero. A slot itself has no size. It is only a type, so an arm pays nothing for the slots that it does
//! not use.

#![allow(unsafe_code)]

use core::marker::PhantomData;
use core::mem::{ManuallyDrop, needs_drop, offset_of};

use crate::type_probe::is_send;

/// The tags of a suspended frame.
#[derive(Clone, Copy)]
pub struct Tags<'a> {
    pub raised: &'a [u8],
    /// The position whose tag is raised for a result that has yet to come.
    pub awaited: Option<usize>,
}

impl Tags<'_> {
    /// Whether the slot with `tag` at `position` is empty or `Send`. A slot without a destructor never raises
    /// its tag, and so counts as full.
    #[inline]
    fn is_send<T>(self, position: usize, tag: u8) -> bool {
        is_send::<T>()
            || needs_drop::<T>() && (self.raised[position] != tag || self.awaited == Some(position))
    }
}

/// The number of a position, as a type.
pub trait Index {
    const INDEX: usize;
}

pub struct First;
pub struct At<const DISTANCE: usize, Base>(PhantomData<Base>);

impl Index for First {
    const INDEX: usize = 0;
}

impl<const DISTANCE: usize, Base: Index> Index for At<DISTANCE, Base> {
    const INDEX: usize = Base::INDEX + DISTANCE;
}

/// The name of a place for a `T` at position `I`.
pub struct Slot<T, I, const TAG: u8>(PhantomData<fn(T, I) -> (T, I)>);

/// The name of a position that has only its tag byte, which is a [`Flag`](super::parts::Flag).
pub struct Flagged<I>(PhantomData<I>);

impl<T, I, const TAG: u8> Slot<T, I, TAG> {
    /// The same place, for a value that the frame is never to drop.
    #[inline(always)]
    pub(super) fn untagged(self) -> Slot<T, I, 0> {
        Slot(PhantomData)
    }
}

impl<T, I, const TAG: u8> Clone for Slot<T, I, TAG> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T, I, const TAG: u8> Copy for Slot<T, I, TAG> {}

impl<I> Clone for Flagged<I> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<I> Copy for Flagged<I> {}

/// Drops the value of a slot. With `moves`, the value is moved out first, so no destructor gets an address in
/// the frame, and the optimiser can keep the frame in registers.
///
/// # Safety
///
/// The slot is full, and counts as empty afterwards. With `moves`, nothing points into the slot.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) unsafe fn drop_slot<T>(value: *mut T, moves: bool) {
    // SAFETY: the caller's contract.
    unsafe {
        if const { !cfg!(debug_assertions) } && moves {
            drop(value.read());
        } else {
            core::ptr::drop_in_place(value);
        }
    }
}

/// The slots at position `I`.
pub trait Position<I>: Copy {
    type Value;
    const NEEDS_DROP: bool;
    /// Drops the value of the slot with this tag, as [`drop_slot`] does.
    unsafe fn end(value: *mut Self::Value, tag: *mut u8, moves: bool);
    /// Whether the value at this position is `Send`. `index` is the number of the position.
    fn is_send(tags: Tags<'_>, index: usize) -> bool;
}

/// A position, or a row of them, at an offset from the start of the row around it.
pub struct Member {
    offset: usize,
    needs_drop: bool,
    row: Option<&'static [Member]>,
}

/// A row of positions that begins at `Base`.
pub trait Layout<Base>: Copy {
    type Values;
    const NEEDS_DROP: bool;
    const MEMBERS: &'static [Member];
    /// Drops those of the `Values` at position `floor` and above, last first. `tags` points to the frame's
    /// first tag.
    unsafe fn end(values: *mut u8, tags: *mut u8, floor: usize, moves: bool);
    /// Whether all that the row holds is `Send`.
    fn is_send(tags: Tags<'_>) -> bool;
}

/// A tuple of arguments, which are the first slots.
pub trait Params: Sized {
    type Slots: Layout<First, Values = Self>;
    /// The position after the last.
    type End: Index;
}

/// A row that is too long for one tuple. Its first half has `SPLIT` positions.
#[derive(Clone, Copy)]
pub struct Halves<const SPLIT: usize, A, B>(pub A, pub B);

/// The offset of each of the `N` positions of a frame, and their tags when a call begins.
pub struct Table<const N: usize> {
    pub offsets: [u32; N],
    pub tags: [u8; N],
    filled: usize,
}

impl<const N: usize> Table<N> {
    /// From the two rows of a frame, each with its offset.
    pub const fn of(params: (usize, &[Member]), locals: (usize, &[Member])) -> Self {
        let mut table = Self {
            offsets: [0; N],
            tags: [0; N],
            filled: 0,
        };
        table.add(params.0, params.1, true);
        table.add(locals.0, locals.1, false);
        assert!(table.filled == N);
        table
    }

    const fn add(&mut self, start: usize, mut members: &[Member], are_full: bool) {
        while let [member, rest @ ..] = members {
            if let Some(row) = member.row {
                self.add(start + member.offset, row, are_full);
            } else {
                self.offsets[self.filled] = (start + member.offset) as u32;
                self.tags[self.filled] = (are_full && member.needs_drop) as u8;
                self.filled += 1;
            }
            members = rest;
        }
    }
}

/// The names of some slots. `L` has no size, and is valid without a value.
pub(super) union Names<L> {
    nothing: (),
    names: ManuallyDrop<L>,
}

impl<L> Names<L> {
    // SAFETY: only `Slot`, `Flagged`, `Untyped`, and tuples and `Halves` of them are made this way, and none
    // of them has any bytes to initialise.
    pub const ALL: L = ManuallyDrop::into_inner(unsafe { Self { nothing: () }.names });
}

/// Carries the type `L` out of a switch. `Hidden { slots, ..outer }` gives `outer` the type of
/// `slots`, but captures nothing of it and relates none of their lifetimes.
pub struct Hidden<L> {
    pub slots: PhantomData<L>,
}

impl<L> Clone for Hidden<L> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<L> Copy for Hidden<L> {}

impl<L> Hidden<L> {
    pub const LAYOUT: Self = Self { slots: PhantomData };
}

/// Stands for slots whose types are no part of the switch's signature. So the lifetimes in those types are
/// local to the switch, and can be as short as the borrows that they hold. Only the shadow checks those
/// borrows.
#[derive(Clone, Copy)]
pub struct Untyped(());

impl Untyped {
    #[inline(always)]
    pub fn typed<L: Copy>(self, _: impl FnOnce(PhantomData<L>) -> Hidden<L> + Copy) -> L {
        Names::ALL
    }
}

impl<I> Position<I> for Flagged<I> {
    type Value = ();
    /// What is left of a capture is dropped by the call that has moved a part of it.
    const NEEDS_DROP: bool = true;

    #[inline(always)]
    unsafe fn end(_: *mut (), _: *mut u8, _: bool) {}

    #[inline(always)]
    fn is_send(_: Tags<'_>, _: usize) -> bool {
        true
    }
}

impl<T, I> Position<I> for Slot<T, I, 1> {
    type Value = T;
    const NEEDS_DROP: bool = needs_drop::<T>();

    #[inline(always)]
    fn is_send(tags: Tags<'_>, index: usize) -> bool {
        tags.is_send::<T>(index, 1)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    unsafe fn end(value: *mut T, tag: *mut u8, moves: bool) {
        // SAFETY: the tag says that the slot is full.
        unsafe {
            if *tag != 0 {
                *tag = 0;
                drop_slot(value, moves);
            }
        }
    }
}

impl<const SPLIT: usize, Base, A, B> Layout<Base> for Halves<SPLIT, A, B>
where
    A: Layout<Base>,
    B: Layout<At<SPLIT, Base>>,
{
    type Values = (A::Values, B::Values);
    const NEEDS_DROP: bool = A::NEEDS_DROP || B::NEEDS_DROP;
    const MEMBERS: &'static [Member] = &[
        Member {
            offset: offset_of!(Self::Values, 0),
            needs_drop: A::NEEDS_DROP,
            row: Some(A::MEMBERS),
        },
        Member {
            offset: offset_of!(Self::Values, 1),
            needs_drop: B::NEEDS_DROP,
            row: Some(B::MEMBERS),
        },
    ];

    fn is_send(tags: Tags<'_>) -> bool {
        A::is_send(tags) && B::is_send(tags)
    }

    unsafe fn end(values: *mut u8, tags: *mut u8, floor: usize, moves: bool) {
        let values = values as *mut Self::Values;
        // SAFETY: the caller's contract holds of each half.
        unsafe {
            B::end((&raw mut (*values).1).cast(), tags, floor, moves);
            A::end((&raw mut (*values).0).cast(), tags, floor, moves);
        }
    }
}

/// The statements in reverse order.
macro_rules! reversed {
    () => {};
    ($first:block $($rest:block)*) => { reversed!($($rest)*); $first };
}

macro_rules! row {
    ($($name:ident $index:tt $tag:tt)*) => {
        #[allow(unused)]
        impl<Base: Index, $($name: Position<At<$index, Base>>),*> Layout<Base> for ($($name,)*) {
            type Values = ($($name::Value,)*);
            const NEEDS_DROP: bool = false $(|| $name::NEEDS_DROP)*;
            const MEMBERS: &'static [Member] = &[$(Member {
                offset: offset_of!(Self::Values, $index),
                needs_drop: $name::NEEDS_DROP,
                row: None,
            }),*];

            fn is_send(tags: Tags<'_>) -> bool {
                true $(&& $name::is_send(tags, At::<$index, Base>::INDEX))*
            }

            #[cfg_attr(not(debug_assertions), inline(always))]
            unsafe fn end(values: *mut u8, tags: *mut u8, floor: usize, moves: bool) {
                let values = values as *mut Self::Values;
                reversed!($({
                    let index = At::<$index, Base>::INDEX;
                    if const { $name::NEEDS_DROP } && index >= floor {
                        // SAFETY: the value and the tag are those of this position.
                        unsafe { $name::end(&raw mut (*values).$index, tags.wrapping_add(index), moves) }
                    }
                })*);
            }
        }

        impl<$($name),*> Params for ($($name,)*) {
            type Slots = ($(Slot<$name, At<$index, First>, 1>,)*);
            type End = At<{ <[u8]>::len(&[$($index),*]) }, First>;
        }
    };
}

macro_rules! shared_position {
    () => {};
    ($($name:ident $index:tt $tag:tt)*) => {
        impl<Number, $($name),*> Position<Number> for ($(Slot<$name, Number, $tag>,)*) {
            type Value = Overlap<$($name),*>;
            const NEEDS_DROP: bool = false $(|| needs_drop::<$name>())*;

            #[inline(always)]
            fn is_send(tags: Tags<'_>, index: usize) -> bool {
                true $(&& tags.is_send::<$name>(index, $tag))*
            }

            #[cfg_attr(not(debug_assertions), inline(always))]
            unsafe fn end(value: *mut Self::Value, tag: *mut u8, moves: bool) {
                // SAFETY: the tag says which slot is full, and each is at the start of the union.
                unsafe {
                    let full = *tag;
                    *tag = 0;
                    match full {
                        $($tag => if const { needs_drop::<$name>() } {
                            drop_slot(value as *mut $name, moves)
                        })*
                        _ => {}
                    }
                }
            }
        }
    };
}

macro_rules! overlap {
    ($($name:ident)*) => {
        #[repr(C)]
        #[allow(non_snake_case, dead_code)]
        pub union Overlap<$($name = ()),*> {
            $($name: ManuallyDrop<$name>,)*
        }
    };
}
overlap!(A B C D E F G H I J K L M N O P Q R S T U V W X);

/// Calls `$each!` with every prefix of a list of type parameters, counted from zero and from one.
macro_rules! for_tuples {
    ($each:ident) => {
        for_tuples!($each [] A 0 1 B 1 2 C 2 3 D 3 4 E 4 5 F 5 6 G 6 7 H 7 8 I 8 9 J 9 10 K 10 11
            L 11 12 M 12 13 N 13 14 O 14 15 P 15 16 Q 16 17 R 17 18 S 18 19 T 19 20 U 20 21
            V 21 22 W 22 23 X 23 24);
    };
    ($each:ident [$($done:tt)*]) => {
        $each!($($done)*);
    };
    ($each:ident [$($done:tt)*] $name:ident $index:tt $count:tt $($rest:tt)*) => {
        $each!($($done)*);
        for_tuples!($each [$($done)* $name $index $count] $($rest)*);
    };
}
pub(super) use for_tuples;

for_tuples!(row);
for_tuples!(shared_position);
