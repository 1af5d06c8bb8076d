//! Facts about the model that lowering needs.

mod constants;
mod liveness;
mod uses;

pub use constants::{Constant, constant};
pub use liveness::Liveness;
pub use uses::{PlaceUse, by_variable, uses_of_outer};
