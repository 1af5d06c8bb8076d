//! A scrutinee that fails its test lives as long as the edition says.

use suspend_runtime::{suspend, yield_now};

use crate::{Noisy, echo, note, pause};

#[suspend(blocking)]
fn main() {
    if let None = Some(Noisy("plain")) {
        pause("never").suspend;
    } else {
        note("else", ());
    }
    if let Err(()) = echo(Ok(Noisy("suspending"))).suspend {
        note("never", ());
    } else {
        pause("else").suspend;
    }
    let _ = (
        if let None = Some(Noisy("operand")) { 1 } else { 2 },
        pause("next operand").suspend,
    );
}
