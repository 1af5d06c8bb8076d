//! What gdb shows of the locals in a frame.

use std::process::Command;

use crate::compiler::{Compiler, stdout};

/// For each stop of the program, expressions and how their values end.
const STOPS: &[&[(&str, &str)]] = &[
    &[("$local(total_)", "12"), ("$local(step_)", "2")],
    &[("$local(total_)", "14"), ("$local(step_)", "2")],
    &[("$local(point_).y", "4"), ("$local(named_)", "5")],
    &[("$local(sum_)", "107"), ("$local(extra_)", "7")],
];

#[test]
#[ignore = "needs gdb"]
fn print_shows_a_slot() {
    let compiler = Compiler::new(2024)
        .with_flag("-g")
        .with_flag("-Cstrip=none");
    compiler.build(include_str!("programs/debugged.rs"));

    let mut gdb = Command::new("gdb");
    gdb.current_dir(compiler.folder());
    gdb.args(["-nx", "-batch", "-iex", "add-auto-load-safe-path ./program"]);
    gdb.args(["program", "-ex", "break program::stop", "-ex", "run"]);
    for prints in STOPS {
        gdb.args(["-ex", "up"]);
        for (expression, _) in *prints {
            gdb.args(["-ex", &format!("print {expression}")]);
        }
        gdb.args(["-ex", "info slots", "-ex", "continue"]);
    }
    let output = gdb.output().expect("gdb is installed");
    let errors = String::from_utf8_lossy(&output.stderr).into_owned();
    let output = stdout("gdb", output);

    assert!(output.contains("\ntotal_ = 14\n"), "{output}{errors}");
    let mut values = output.lines().filter(|line| line.starts_with('$'));
    for (expression, expected) in STOPS.concat() {
        let is_right = (values.next()).is_some_and(|it| it.ends_with(&format!(" {expected}")));
        assert!(is_right, "{expression}:\n{output}{errors}");
    }
}
