use suspend_runtime::prelude::*;

#[suspend]
fn save(_record: &str) {}

#[suspend(blocking)]
fn main() {
    save("first").suspend;
    save("second");
}
