//! Hot flows, whose values exist whether or not anybody collects them.

mod broadcast;
mod reentry;
mod shared;
mod sharing;
mod state;

pub use shared::{MutableSharedFlow, SharedFlow, Subscription};
pub use sharing::{ShareOps, SharingStarted};
pub use state::{MutableStateFlow, StateFlow};
