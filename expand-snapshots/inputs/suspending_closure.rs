//! A suspending closure outside a `#[suspend]` body.

use suspend_runtime::prelude::*;

use super::items::*;

fn fetcher(offset: u32) -> Suspending<impl Fn(u32) -> String> {
    suspending!(move |id: u32| fetch(id + offset).suspend + "!")
}
