//! What must not compile. Each line that ends in `// error: text` has to give an error with that
//! text, and no other line may give one. Unlike a snapshot, that names nothing private.

use crate::compiler::{Compiler, rendered};

fn check(source: &str) {
    let lines = source
        .lines()
        .map(|line| match line.split_once("// error: ") {
            Some((code, text)) => (code, Some(text)),
            None => (line, None),
        });
    // Without the comments, since rustc quotes the line.
    let (code, expected): (Vec<_>, Vec<_>) = lines.unzip();
    let errors = Compiler::new(2024)
        .with_flag("--crate-type=lib")
        .with_flag("--emit=metadata")
        .errors(&code.join("\n"));
    assert!(errors.iter().all(|error| error.line.is_some()));
    for (line, text) in (1..).zip(expected) {
        let mut here = errors.iter().filter(|error| error.line == Some(line));
        let is_as_marked = match text {
            Some(text) => here.any(|error| error.rendered.contains(text)),
            None => here.next().is_none(),
        };
        assert!(is_as_marked, "line {line}: {text:?}\n{}", rendered(&errors));
    }
}

#[test]
fn nothing_outlives_what_it_borrows() {
    check(include_str!("lifetimes.rs"));
}

#[test]
fn an_async_fn_keeps_to_its_signature() {
    check(include_str!("async_fn.rs"));
}

#[test]
fn an_rc_cannot_reach_another_thread() {
    check(include_str!("threads.rs"));
}

#[test]
fn the_input_of_a_step_cannot_be_kept() {
    check(include_str!("steps.rs"));
}
