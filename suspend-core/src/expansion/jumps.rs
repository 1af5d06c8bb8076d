//! Lays out the arms of a switch so that the optimiser turns each `goto` into a plain jump.
//!
//! ```text
//! 'again: loop {
//!     'arm2: {
//!         'arm1: {
//!             'arm0: { break to the arm of `next` }
//!             next = switch(label of arm 0); break to a later arm, or continue 'again
//!         }
//!         next = switch(label of arm 1); break to a later arm, or continue 'again
//!     }
//!     next = switch(label of arm 2); continue 'again
//! }
//! ```
//!
//! Each label is a constant, so only one arm is left of each call of the switch. Each arm has a dispatch of
//! its own, which sees only the few values of `Next` that the arm can give.

use super::exit::Next;

/// The label of the arm that is `index`th in the source. Joins count down from -1, and the other arms up from
/// 0. With `joins = 0b0110`, the first four arms have the labels 0, -1, -2 and 1.
const fn label_of(index: u32, joins: u32) -> i32 {
    let earlier_joins = (joins & ((1 << index) - 1)).count_ones() as i32;
    match joins >> index & 1 {
        1 => -1 - earlier_joins,
        _ => index as i32 - earlier_joins,
    }
}

/// Runs arms, starting at `next`, until one gives a `Next` that is not a label. There are at most 32 arms.
#[inline(always)]
pub fn run_arms<const ARMS: u32, const JOINS: u32>(
    switch: impl Fn(Next) -> Next,
    mut next: Next,
) -> Next {
    macro_rules! dispatch {
        ($($arm:lifetime $index:literal)*) => {
            $(if const { $index < ARMS } && next.0 == const { label_of($index, JOINS) } {
                break $arm;
            })*
        };
    }
    macro_rules! nest {
        ($again:lifetime $earlier:block) => { $earlier };
        ($again:lifetime $earlier:block $arm:lifetime $index:literal $($later:tt)*) => {
            nest!($again {
                $arm: { $earlier }
                next = switch(Next(const { label_of($index, JOINS) }));
                dispatch!($($later)*);
                if next.0 < Next::NONE.0 {
                    continue $again;
                }
                return next;
            } $($later)*)
        };
    }
    macro_rules! arms {
        ($($all:tt)*) => {
            'again: loop {
                nest!('again {
                    dispatch!($($all)*);
                    return next;
                } $($all)*)
            }
        };
    }
    arms! {
            'arm0 0 'arm1 1 'arm2 2 'arm3 3 'arm4 4 'arm5 5 'arm6 6 'arm7 7 'arm8 8
            'arm9 9 'arm10 10 'arm11 11 'arm12 12 'arm13 13 'arm14 14 'arm15 15
            'arm16 16 'arm17 17 'arm18 18 'arm19 19 'arm20 20 'arm21 21 'arm22 22
            'arm23 23 'arm24 24 'arm25 25 'arm26 26 'arm27 27 'arm28 28 'arm29 29
            'arm30 30 'arm31 31
    }
}
