//! A `cfg` in the body is left to rustc, with one expansion for each answer.

use suspend_runtime::prelude::*;

use super::items::*;

#[suspend]
fn settle() {
    #[cfg(debug_assertions)]
    pause().suspend;
}
