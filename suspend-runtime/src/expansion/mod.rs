//! What generated code calls, under the name `__rt`. Nothing here is public API.
//!
//! These functions rely on the shadow that the macro emits beside them, and are not sound to call
//! by hand. `docs/architecture.md` gives the argument.

#![allow(
    clippy::missing_safety_doc,
    clippy::not_unsafe_ptr_arg_deref,
    clippy::type_complexity
)]

mod closure;
mod convert;
mod derefs;
mod driver;
mod exit;
mod layout;
mod locks;
mod machine;
mod place;
mod probe;
mod route;
mod shadow;
mod stand_in;
mod values;

pub use std::boxed::Box;
pub use std::iter::Iterator;
pub use std::marker::{Copy, PhantomData, PhantomPinned};
pub use std::mem::forget;
pub use std::option::Option::{None, Some};
pub use std::panic::resume_unwind;
pub use std::ptr::null;
pub use std::result::Result::{Err, Ok};
pub use std::{clone::Clone, convert::identity};

pub use closure::{Borrowed, Closure, Owned, coercion, unsize};
pub use convert::convert;
pub use derefs::{derefs, quiet_index};
pub use exit::Returns;
pub use layout::{Moved, OneOf, Slot};
pub use locks::inspected;
pub use machine::{Labels, blocking_call, call, ready};
pub use place::{assign_part, detach, read, type_of, typed, view};
pub use probe::{Element, and, both, if_copy, if_reference, never_moved, never_split};
pub use route::route;
pub use shadow::{Anchor, Awaited, Unique, assigned, awaited, shadow, while_borrowed};
pub use stand_in::forget_part;
pub use values::{Compared, Never, any, lasting, unit, unreachable, write_back};

pub use crate::{Cont, Outcome};
#[cfg(feature = "jobs")]
pub use crate::{job::cancellation::await_future, scope::block_on};
#[cfg(feature = "jobs")]
pub(crate) use derefs::QuietDeref;
pub use suspend_macro::suspending;
