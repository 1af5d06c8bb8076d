//! The misuse of the hidden parameter that no type stops. `tests/ui` has those that do not compile.

use std::process::Command;

use suspend_runtime::prelude::*;
use suspend_runtime::{Cont, Outcome};

use crate::echo;

fn abandon<'c>(text: &'c str, hidden: Cont<'c, (&'c str,)>) -> Outcome<'c, &'c str> {
    let _suspended = echo(text, hidden);
    panic!("unwinding past the callee")
}

#[test]
#[ignore = "aborts its process; the next test runs it"]
#[suspend(blocking)]
fn abandons_a_callee() {
    let text = String::from("freed by the unwinding");
    abandon(&text).suspend;
}

#[test]
fn unwinding_past_a_suspended_callee_aborts() {
    let output = Command::new(std::env::current_exe().unwrap())
        .args(["--ignored", "--nocapture", "abandons_a_callee"])
        .output()
        .unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(
        stderr.contains("a panic unwound past a call that had suspended"),
        "{stderr}"
    );
    assert!(!String::from_utf8_lossy(&output.stdout).contains("test result"));
}
