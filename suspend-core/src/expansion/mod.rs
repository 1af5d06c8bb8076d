//! What generated code calls, under the name `__rt`. Nothing here is public API.
//!
//! These functions rely on the shadow that the macro emits beside them, and are not sound to call
//! by hand. `docs/safety.md` gives the argument.
//!
//! A trait of the user's cannot take over a call that soundness depends on: each is written as a
//! path, or is an inherent method that takes its receiver by value. The methods that take `&self`
//! only put a question to rustc, and their names end in `_`.

#![allow(clippy::type_complexity)]

mod captures;
mod checks;
mod closure;
mod convert;
mod derefs;
mod driver;
mod enclosed;
mod entry;
mod exit;
mod frame;
#[cfg(not(debug_assertions))]
mod jumps;
mod layout;
mod locks;
mod names;
mod parts;
mod place;
mod shadow;
mod shorthand;
mod stand_in;
mod temporary;
mod type_tests;
mod values;

pub use core::future::ready as ready_future;
pub use core::iter::Iterator;
pub use core::marker::{PhantomData, PhantomPinned};
pub use core::mem::MaybeUninit;
pub use core::option::Option::{None, Some};
pub use core::pin::Pin;
pub use core::result::Result::{self, Err, Ok};

pub use crate::{
    __suspend_copied as copied, __suspend_discarded as discarded, __suspend_hold as hold,
    __suspend_is_variable as is_variable, __suspend_method as method,
    __suspend_moved_again as moved_again, __suspend_never as never,
    __suspend_never_runs as never_runs, __suspend_no_reborrow as no_reborrow,
    __suspend_own_method as own_method, __suspend_past_pointers as past_pointers,
    __suspend_reachable as reachable, __suspend_receiver as receiver,
    __suspend_redeclares_none as redeclares_none, __suspend_stand_ins as stand_ins,
    __suspend_taken as taken, __suspend_unbound as unbound, __suspend_view as view,
};
pub use crate::{
    __suspend_editor_only as editor_only, __suspend_held as held, __suspend_if_guard as if_guard,
};
pub use captures::captured;
pub use checks::{indexed, lasting, primitive, shape, stand_in, standard};
pub use closure::{Closure, Owned, coercion, free, unsize};
pub use convert::convert;
pub use derefs::{PureDeref, derefs, if_primitive, pure_index};
pub use enclosed::{
    arguments, enclosed, ends, hand_in, hand_out, logged, mailbox, needs_arguments, sized,
};
pub use entry::{
    Counts, hidden, immediate, on_heap, on_stack, run, run_unbuilt, unit_on_heap, unit_on_stack,
};
pub use exit::Returns;
pub use layout::{Halves, Hidden};
pub use locks::{Held, OpenInteger, inspected, warned, watched};
pub use names::{LocalThatNoImportOrItemMayHide, LocalThatNoMacroMayDeclareAgain};
pub use parts::{cannot_replay, forget_capture, forget_part, given, read, refill};
pub use place::{defer, peek};
pub use shadow::{
    Anchor, Awaited, anchor, bind, closure_type, future, iterator, pinned, shadow, shadow_follows,
};
pub use temporary::{Temporary, lend, lend_mut, lend_pinned};
pub use type_tests::if_copy;
pub use values::{
    Compared, Never, any, call_once, checked, cloned, drop, fail_attempt, first, forget,
    impossible, inferred_unit, is_next_attempt, like, promoted, start_attempts, type_of, typed,
    unit, unreachable, value,
};

pub use crate::coroutine::enter_span;
pub use crate::{Cont, Outcome};
pub use suspend_macro::suspending;
