//! A macro that is defined after the last suspension reaches `self`, while another names a local.

use suspend_runtime::{suspend, yield_now};

use crate::Noisy;

macro_rules! show {
    ($it:expr) => {
        println!("{}", $it.0)
    };
}

struct Counter(Noisy, u32);

impl Counter {
    #[suspend]
    fn finish(mut self, other: Noisy) {
        show!(other);
        yield_now().suspend;
        macro_rules! step {
            () => {{
                self.1 += 1;
                println!("{} {}", self.0.0, self.1)
            }};
        }
        step!();
    }
}

#[suspend(blocking)]
fn main() {
    Counter(Noisy("counter"), 1).finish(Noisy("other")).suspend;
}
