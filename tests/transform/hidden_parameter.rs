//! The misuse of the hidden parameter that no type stops. `tests/conformance/messages` has those that do not
//! compile.

use std::cell::Cell;
use std::process::Command;

use suspend_runtime::prelude::*;
use suspend_runtime::{Cont, Outcome};

use crate::echo;

fn abandon<'c>(text: &'c str, hidden: Cont<'c, (&'c str,)>) -> Outcome<'c, &'c str> {
    let _suspended = echo(text, hidden);
    panic!("unwinding past the callee")
}

#[test]
#[ignore = "aborts its process; another test runs it"]
#[suspend(blocking)]
fn abandons_a_callee() {
    let text = String::from("freed by the unwinding");
    abandon(&text).suspend;
}

/// Uses the hidden parameter of a call that has panicked.
struct Stash<'c>(&'c str, Cell<Option<Cont<'c, (&'c str,)>>>);

impl Drop for Stash<'_> {
    fn drop(&mut self) {
        let _suspended = echo(self.0, self.1.take().unwrap());
        println!("went on to free the text");
    }
}

fn stash<'c>(place: &Stash<'c>, hidden: Cont<'c, (&'c str,)>) -> Outcome<'c, ()> {
    place.1.set(Some(hidden));
    panic!("unwinding with the hidden parameter kept")
}

#[test]
#[ignore = "aborts its process; another test runs it"]
#[suspend(blocking)]
fn suspends_while_unwinding() {
    let text = String::from("freed by the unwinding");
    let place = Stash(&text, Cell::new(None));
    stash(&place).suspend;
}

#[test]
fn unwinding_past_a_suspended_callee_aborts() {
    assert_aborts("abandons_a_callee");
}

#[test]
fn suspending_in_a_destructor_aborts() {
    assert_aborts("suspends_while_unwinding");
}

fn assert_aborts(test: &str) {
    let output = Command::new(std::env::current_exe().unwrap())
        .args(["--ignored", "--nocapture", test])
        .output()
        .unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(
        stderr.contains("a panic unwound past a call that had suspended"),
        "{stderr}"
    );
    let stdout = String::from_utf8_lossy(&output.stdout);
    assert!(!stdout.contains("test result") && !stdout.contains("went on"));
}
