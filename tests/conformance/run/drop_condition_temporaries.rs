//! Temporaries die before an if body or an else block, but last through an if-let body.
//! edition: 2024

use suspend_runtime::{suspend, yield_now};

use crate::{Noisy, echo, pause};

#[suspend(blocking)]
fn main() {
    if Noisy("if").0.len() == 2 {
        pause("if body").suspend;
    }
    for wanted in ['i', 'z'] {
        if let Some(at) = Noisy("if let").0.find(wanted) {
            pause("then").suspend;
            println!("{at}");
        } else {
            pause("else").suspend;
        }
    }
    let mut n = 0;
    while let 0..2 = Noisy("while let").0.len().min(n) {
        pause("while body").suspend;
        n += 1;
    }
    let both = Noisy("lhs").0.len() == 3 && echo(Noisy("rhs")).suspend.0.is_empty();
    println!("{both}");
}
