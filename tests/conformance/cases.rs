//! A case in `run/` prints what it prints once its attributes and markers are deleted. A case in
//! `reject/` fails to compile, with the text that follows its `//! error:`.

use std::fs;
use std::path::Path;

use suspend_fuzz::{IMPORT, plain};

use crate::compiler::{Compiler, Program, rendered};

const NEVER_SUSPENDS: &str = "use suspend_runtime::suspend; #[suspend] fn yield_now() {}";

/// Marks a case that is not valid Rust in earlier editions.
const NEEDS_2024: &str = "//! edition: 2024";

fn cases(folder: &str) -> Vec<Program> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/conformance")
        .join(folder);
    let files = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let cases: Vec<_> = files
        .map(|file| Program {
            name: file.file_stem().unwrap().to_str().unwrap().into(),
            source: fs::read_to_string(file).unwrap(),
        })
        .collect();
    assert!(!cases.is_empty());
    cases
}

fn compare_with_plain_rust(edition: u32, cases: &[Program]) {
    let compiler = Compiler::new(edition);
    let outputs = |rewrite: fn(&str) -> String| {
        let mut cases = cases.to_vec();
        cases
            .iter_mut()
            .for_each(|case| case.source = rewrite(&case.source));
        compiler.outputs(&rewrite(include_str!("programs/shared.rs")), &cases)
    };
    let expected = outputs(plain);
    let mut differences = String::new();
    for (mode, actual) in [
        ("suspending", outputs(str::to_owned)),
        (
            "fast path",
            outputs(|source| source.replace(IMPORT, NEVER_SUSPENDS)),
        ),
    ] {
        for ((Program { name, source }, expected), actual) in
            cases.iter().zip(&expected).zip(&actual)
        {
            assert!(source.contains(IMPORT), "{name} lacks `{IMPORT}`");
            assert!(!expected.is_empty(), "{name} prints nothing");
            if expected != actual {
                differences += &format!("== {name}, {mode}\n{actual}-- as plain Rust\n{expected}");
            }
        }
    }
    assert!(differences.is_empty(), "{differences}");
}

#[test]
fn programs_behave_as_plain_rust_2024() {
    compare_with_plain_rust(2024, &cases("run"));
}

#[test]
#[ignore = "takes long, so only CI runs it"]
fn programs_behave_as_plain_rust_2021() {
    let mut cases = cases("run");
    cases.retain(|case| !case.source.contains(NEEDS_2024));
    compare_with_plain_rust(2021, &cases);
}

#[test]
fn wrong_programs_do_not_compile() {
    let compiler = Compiler::new(2024);
    let mut surprises = String::new();
    for Program { name, source } in cases("reject") {
        let expected = source
            .lines()
            .find_map(|line| line.strip_prefix("//! error: "));
        let expected = expected.expect("no `//! error:` line");
        let errors = rendered(&compiler.errors(&source));
        if !errors.contains(expected) {
            surprises += &format!("== {name}: expected `{expected}`\n{errors}");
        }
    }
    assert!(surprises.is_empty(), "{surprises}");
}
