//! A constant with a lower-case name is not captured as if it were a variable.
//! error: is interpreted as a constant

use suspend_runtime::{suspend, yield_now};
use suspend_runtime::{Suspending, suspending};

const blank: String = String::new();

fn main() {
    suspending!(move || {
        String::push(&mut blank, 'a');
        yield_now().suspend;
        blank
    });
}
