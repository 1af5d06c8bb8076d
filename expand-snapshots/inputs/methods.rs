//! A declaration, a default method and an implementation.

use suspend_runtime::prelude::*;

use super::items::*;

trait Named {
    #[suspend]
    fn name(&self) -> String;

    #[suspend]
    fn shout(&self) -> String {
        self.name().suspend + "!"
    }
}

impl Named for u32 {
    #[suspend]
    fn name(&self) -> String {
        fetch(*self).suspend
    }
}
