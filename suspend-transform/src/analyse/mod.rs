//! Facts about the model that lowering needs.

mod constants;
mod effects;
mod liveness;
mod locks;
mod uses;

pub use constants::{Constant, constant};
pub use effects::{is_trivial, makes_temporary};
pub use liveness::Liveness;
pub use locks::takes_lock;
pub use uses::{PlaceUse, by_variable, patterns_on, splits, uses_of, uses_of_outer};
