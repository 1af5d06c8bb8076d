//! What travels up the frames in place of a value.

use std::any::Any;

/// A panic or a cancellation. It travels up the frames, dropping their locals.
#[derive(Debug)]
pub struct Failure(pub(crate) Box<dyn Any + Send>);

impl Failure {
    /// Wraps the payload of a caught panic.
    pub fn from_panic(payload: Box<dyn Any + Send>) -> Self {
        Self(payload)
    }

    /// Whether this is a panic, under which destructors must see `thread::panicking()`.
    pub fn is_panic(&self) -> bool {
        true
    }
}
