//! Facts about the model, and guesses, for the normaliser to go by.

mod divergence;
mod effects;
mod liveness;
pub mod locks;
pub mod methods;
mod uses;

pub use effects::{Constant, constant, drops_by_position, is_trivial, makes_temporary};
pub use liveness::{Later, Liveness};
pub use uses::{PlaceUse, by_variable, mentions, uses_of};
