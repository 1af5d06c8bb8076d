//! A static that is named like a unit struct is not copied in order to be lent.
//! error: E0507

use suspend_runtime::{suspend, yield_now};

#[suspend]
fn echo<T>(value: T) -> T {
    yield_now().suspend;
    value
}

static Names: std::sync::Mutex<Vec<String>> = std::sync::Mutex::new(Vec::new());

#[suspend(blocking)]
fn main() {
    for name in ["a", "b"] {
        echo(&Names).suspend.lock().unwrap().push(String::from(name));
        yield_now().suspend;
    }
    println!("{}", Names.lock().unwrap().len());
}
