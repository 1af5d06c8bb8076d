//! rustc drops an array in another order if a pattern on another path moves its elements.

use suspend_runtime::{suspend, yield_now};

use crate::Noisy;

#[suspend(blocking)]
fn main() {
    for takes in [false, true] {
        let all = [Noisy("1"), Noisy("2"), Noisy("3")];
        if takes {
            let [_a, _b, _c] = all;
        }
        yield_now().suspend;
    }
}
