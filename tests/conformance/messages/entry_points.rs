use suspend_runtime::prelude::*;

#[suspend]
#[test]
fn a_test() {
    yield_now().suspend;
}

#[suspend]
fn main() -> Result<(), std::fmt::Error> {
    yield_now().suspend;
    Ok(())
}
