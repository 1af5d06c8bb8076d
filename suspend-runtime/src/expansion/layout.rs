//! The layout of a frame, inferred from the pattern that names its slots.
//!
//! In `(Slot(a), OneOf((Slot(b), Slot(c))), Flagged(d))`, the members of a tuple lie side by side and
//! those of a `OneOf` share their space. Every slot has a flag of its own.

use std::marker::PhantomData;
use std::mem::{ManuallyDrop, MaybeUninit, needs_drop};

use super::parts::Flag;
use super::place::Place;

/// A tree of slots. Being `Copy`, it gives the code that holds it nothing to do on unwinding.
pub trait Layout: Copy {
    type Values;
    /// One `bool` for each slot.
    type Flags: Copy;
    const NEEDS_DROP: bool;
    fn at(values: *mut Self::Values, flags: *mut bool) -> Self;
}

/// Layouts of which at most one is in use at a time.
pub trait Alternatives: Layout {
    type Shared;
    fn all_at(values: *mut u8, flags: *mut bool) -> Self;
}

/// A tuple of arguments, which are the first slots.
pub trait Params {
    type Places: Copy;
    type Flags: Copy;
    /// The flags at the start of a call.
    const LIVE: Self::Flags;
    fn at(values: *mut Self, flags: *mut bool) -> Self::Places;
}

/// What a switch is given for the slots of a layout `L`.
pub trait Input<L: Layout> {
    fn at(values: *mut L::Values, flags: *mut bool) -> Self;
}

impl<L: Layout> Input<L> for L {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn at(values: *mut L::Values, flags: *mut bool) -> L {
        <L as Layout>::at(values, flags)
    }
}

/// Slots whose types are no part of the switch's signature. So the lifetimes in them are the switch's
/// own, and can be as short as the borrows that they hold. Only the shadow checks those.
#[derive(Clone, Copy)]
pub struct Untyped(*mut u8, *mut bool);

/// Carries the type `L` out of a switch. `Hidden { slots, ..outer }` gives `outer` the type of
/// `slots`, but captures nothing of it and relates none of their lifetimes.
pub struct Hidden<L> {
    pub slots: PhantomData<L>,
}

impl<L> Hidden<L> {
    pub const LAYOUT: Self = Self { slots: PhantomData };
}

impl<L: Layout> Input<L> for Untyped {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn at(values: *mut L::Values, flags: *mut bool) -> Self {
        Self(values.cast(), flags)
    }
}

impl Untyped {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn typed<L: Layout>(self, _: impl FnOnce(PhantomData<L>) -> Hidden<L>) -> L {
        <L as Layout>::at(self.0.cast(), self.1)
    }
}

pub struct Slot<T>(pub Place<T>);
#[derive(Clone, Copy)]
pub struct Flagged(pub Flag);
#[derive(Clone, Copy)]
pub struct OneOf<L>(pub L);

impl<T> Clone for Slot<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Slot<T> {}

#[repr(C)]
pub union Overlap<A, B> {
    _first: ManuallyDrop<A>,
    _second: ManuallyDrop<B>,
}

impl<T> Layout for Slot<T> {
    type Values = MaybeUninit<T>;
    type Flags = bool;
    const NEEDS_DROP: bool = needs_drop::<T>();

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn at(values: *mut Self::Values, flags: *mut bool) -> Self {
        Self(Place::new(values as *mut T, flags))
    }
}

impl Layout for Flagged {
    type Values = ();
    type Flags = bool;
    /// What is left of a capture is dropped by the call that has moved a part of it.
    const NEEDS_DROP: bool = true;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn at(_: *mut (), flags: *mut bool) -> Self {
        Self(Flag(flags))
    }
}

impl<L: Alternatives> Layout for OneOf<L> {
    type Values = L::Shared;
    type Flags = L::Flags;
    const NEEDS_DROP: bool = L::NEEDS_DROP;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn at(values: *mut Self::Values, flags: *mut bool) -> Self {
        Self(L::all_at(values as *mut u8, flags))
    }
}

macro_rules! overlap {
    () => { () };
    ($first:ty $(, $rest:ty)*) => { Overlap<$first, overlap!($($rest),*)> };
}

macro_rules! tuple {
    ($($name:ident $index:tt)*) => {
        #[allow(unused, clippy::unused_unit)]
        impl<$($name: Layout),*> Layout for ($($name,)*) {
            type Values = ($($name::Values,)*);
            type Flags = ($($name::Flags,)*);
            const NEEDS_DROP: bool = false $(|| $name::NEEDS_DROP)*;

            #[cfg_attr(not(debug_assertions), inline(always))]
            fn at(values: *mut Self::Values, flags: *mut bool) -> Self {
                let flags = flags as *mut Self::Flags;
                // SAFETY: both pointers are to tuples in one frame; only addresses are computed.
                unsafe {
                    ($(<$name as Layout>::at(
                        &raw mut (*values).$index,
                        &raw mut (*flags).$index as *mut bool,
                    ),)*)
                }
            }
        }

        #[allow(unused, clippy::unused_unit)]
        impl<$($name: Layout),*> Alternatives for ($($name,)*) {
            type Shared = overlap!($($name::Values),*);

            #[cfg_attr(not(debug_assertions), inline(always))]
            fn all_at(values: *mut u8, flags: *mut bool) -> Self {
                let flags = flags as *mut Self::Flags;
                // SAFETY: as above. The union is large and aligned enough for each member.
                unsafe {
                    ($(<$name as Layout>::at(
                        values as *mut $name::Values,
                        &raw mut (*flags).$index as *mut bool,
                    ),)*)
                }
            }
        }

        #[allow(unused, clippy::unused_unit)]
        impl<$($name),*> Params for ($($name,)*) {
            type Places = ($(Place<$name>,)*);
            type Flags = [bool; <[u8]>::len(&[$($index),*])];
            const LIVE: Self::Flags = [$(needs_drop::<$name>()),*];

            #[cfg_attr(not(debug_assertions), inline(always))]
            fn at(values: *mut Self, flags: *mut bool) -> Self::Places {
                // SAFETY: both pointers are into one frame; only addresses are computed.
                unsafe { ($(Place::new(&raw mut (*values).$index, flags.add($index)),)*) }
            }
        }
    };
}

/// Calls `$each!` with every prefix of a list of type parameters and their indices.
macro_rules! for_tuples {
    ($each:ident) => {
        for_tuples!($each [] A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8 J 9 K 10 L 11
            M 12 N 13 O 14 P 15 Q 16 R 17 S 18 T 19 U 20 V 21 W 22 X 23);
    };
    ($each:ident [$($done:tt)*]) => {
        $each!($($done)*);
    };
    ($each:ident [$($done:tt)*] $name:ident $index:tt $($rest:tt)*) => {
        $each!($($done)*);
        for_tuples!($each [$($done)* $name $index] $($rest)*);
    };
}
pub(super) use for_tuples;

for_tuples!(tuple);
