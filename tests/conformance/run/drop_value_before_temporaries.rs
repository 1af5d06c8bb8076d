//! The value of a `match` or a block is used, or dropped, while its temporaries live.

use suspend_runtime::{suspend, yield_now};

use crate::{Noisy, echo, note, pause};

fn renamed(_: &Noisy, name: &'static str) -> Noisy {
    Noisy(name)
}

#[suspend(blocking)]
fn main() {
    match &mut echo(Noisy("scrutinee")).suspend {
        Noisy(_) => Noisy("value of the match"),
    };
    {
        pause("statement").suspend;
        renamed(&Noisy("tail of the statement"), "value of the block")
    };
    note("call", {
        pause("operand").suspend;
        renamed(&Noisy("tail of the operand"), "operand")
    });
    note("call", 'found: {
        pause("labelled").suspend;
        if note("test", false) {
            break 'found Noisy("never");
        }
        match &echo(Noisy("labelled scrutinee")).suspend {
            it => renamed(it, "labelled operand"),
        }
    });
}
