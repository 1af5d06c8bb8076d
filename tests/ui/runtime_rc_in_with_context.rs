//! The block of `with_context` may run on another thread.

use std::rc::Rc;

use suspend_runtime::prelude::*;

#[suspend]
fn lent(shared: Rc<u8>) -> u8 {
    with_context(Dispatchers::Default, suspending!(|| *shared.clone())).suspend
}

fn main() {}
