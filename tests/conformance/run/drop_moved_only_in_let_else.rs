//! A variable that only the `else` block of a `let` moves is still dropped with its scope.

use suspend_runtime::{suspend, yield_now};

use crate::{Noisy, echo};

#[suspend]
fn keep(choice: Option<u8>) -> Option<Noisy> {
    {
        let inner = Noisy("inner");
        let Some(_) = echo(choice).suspend else {
            return Some(inner);
        };
        yield_now().suspend;
    }
    println!("after the block");
    None
}

#[suspend(blocking)]
fn main() {
    keep(Some(1)).suspend;
    keep(None).suspend;
}
