//! Closures in a guard that suspends use its bindings, also through `format!`.

use suspend_runtime::{suspend, yield_now};
use suspend_runtime::{Suspending, suspending};

use crate::echo;

#[suspend]
fn test(op: Suspending<impl Fn() -> bool>) -> bool {
    op().suspend
}

#[suspend]
fn classify(entry: Option<(String, usize)>) {
    match entry {
        Some((name, size)) if test(suspending!(|| echo(name.len()).suspend == size)).suspend => println!("exact {name}"),
        Some((name, size)) if test(suspending!(|| echo(format!("{name}{size}")).suspend == "b2")).suspend => println!("formatted {name}"),
        Some((name, size)) if echo([3, 4]).suspend.iter().any(|n| n * name.len() == size) => println!("multiple {name}"),
        Some((name, size)) if echo(["d5"]).suspend.iter().any(|it| *it == format!("{name}{}", size)) => println!("listed {name}"),
        other => println!("other {other:?}"),
    }
}

#[suspend(blocking)]
fn main() {
    for (name, size) in [("a", 1), ("b", 2), ("c", 3), ("d", 5), ("e", 6)] {
        classify(Some((name.into(), size))).suspend;
    }
    yield_now().suspend;
}
