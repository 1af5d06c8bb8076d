//! The value of the last suspension is an ordinary local, also if it has a `Deref` of its own.

use std::ops::Deref;

use suspend_runtime::{suspend, yield_now};

use crate::{Noisy, echo, note};

struct Guard(String, Noisy);

impl Deref for Guard {
    type Target = str;

    fn deref(&self) -> &str {
        note("deref", &self.0)
    }
}

#[suspend(blocking)]
fn main() {
    let _earlier = Noisy("earlier");
    let (guard, _beside) = echo((Guard("ab".into(), Noisy("guard")), Noisy("beside"))).suspend;
    let (times, _later) = (2, Noisy("later"));
    println!("{}", guard.repeat(note("argument", times)));
}
