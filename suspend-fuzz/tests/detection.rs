//! The fuzzer itself, tested against stand-ins for the macro that have faults planted in them.

mod common;

use std::fs;
use std::process::Command;

use suspend_fuzz::{Edition, Fault, Report, Subject, Toolchain, Verdict, judge, plain};
use tempfile::TempDir;

type Rewrite = fn(&str) -> String;

/// Runs a campaign. The saved cases last as long as the folder.
fn fuzz(rewrite: Rewrite, options: &[&str]) -> (Report, TempDir) {
    let out = TempDir::new().unwrap();
    let mut campaign = common::campaign(options);
    campaign.out = out.path().to_owned();
    let toolchain =
        Toolchain::new(Subject::Rewrite(rewrite), campaign.grammar.edition, false).unwrap();
    (campaign.run(&toolchain, |_| {}).unwrap(), out)
}

/// Judges one case for each body, in one batch.
fn verdicts(rewrite: Rewrite, bodies: &[&str]) -> Vec<Verdict> {
    let toolchain = Toolchain::new(Subject::Rewrite(rewrite), Edition::E2024, false).unwrap();
    let case = |body| format!("#[suspend(blocking)]\npub fn run() {{\n{body}\n}}");
    judge(&toolchain, &bodies.iter().map(case).collect::<Vec<_>>()).unwrap()
}

/// What a program that needs no library prints.
fn output(source: &str) -> String {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("case.rs"), source).unwrap();
    let built = Command::new("rustc")
        .args(["--edition=2024", "case.rs"])
        .current_dir(&folder)
        .output()
        .unwrap();
    assert!(
        built.status.success(),
        "{}\n{source}",
        String::from_utf8_lossy(&built.stderr)
    );
    let ran = Command::new(folder.path().join("case")).output().unwrap();
    assert!(ran.status.success(), "{source}");
    String::from_utf8(ran.stdout).unwrap()
}

/// The lines of a saved case that were generated.
fn generated_lines(program: &str) -> usize {
    let lines = program.lines().skip_while(|line| !line.starts_with("use "));
    lines
        .take_while(|line| !line.starts_with("fn main"))
        .filter(|line| !line.is_empty())
        .count()
}

#[test]
fn generated_functions_are_valid_rust() {
    for edition in ["2021", "2024"] {
        let (report, _out) = fuzz(plain, &["--count=100", "--edition", edition]);
        assert!(
            report.same >= 99 && report.refused + report.wrong == 0,
            "{report}"
        );
        assert!(report.trials > 30 * report.same, "{report}");
    }
}

#[test]
fn a_saved_case_is_a_whole_program() {
    let campaign = common::campaign(&[]);
    for index in 0..10 {
        assert!(output(&plain(&campaign.program(index))).contains("new #0"));
    }
}

#[test]
fn a_leak_under_a_panic_is_found_and_shrunk() {
    let leaks_if_it_panics: Rewrite = |source| {
        let wrapped = source.replace(
            "fn consume<T>(_value: T) {\n    pause().suspend;",
            "fn consume<T>(value: T) { let kept = std::mem::ManuallyDrop::new(value); pause();
            std::mem::ManuallyDrop::into_inner(kept);",
        );
        plain(&wrapped)
    };
    let (report, _out) = fuzz(leaks_if_it_panics, &["--count=30", "--shrink=1"]);
    assert!(report.wrong > 0 && report.same > 0, "{report}");
    let program = fs::read_to_string(&report.findings[0].file).unwrap();
    assert!(
        program.contains("Upset::PanicBefore(0)") && generated_lines(&program) <= 14,
        "{program}"
    );
    assert_ne!(
        output(&plain(&program)),
        output(&leaks_if_it_panics(&program))
    );
}

#[test]
fn refusals_are_counted_and_shrunk() {
    let refuses_for: Rewrite = |source| match source.starts_with("pub mod case") {
        true => plain(source).replace("\nfor ", "\ncompile_error!(\"no loops\"); for "),
        false => plain(source),
    };
    let (report, _out) = fuzz(refuses_for, &["--count=30", "--shrink-refused"]);
    let campaign = common::campaign(&[]);
    let with_loops = (0..30)
        .filter(|&index| campaign.source(index).contains("\nfor "))
        .count();
    assert_eq!((report.refused, report.same), (with_loops, 30 - with_loops));
    let [finding] = &report.findings[..] else {
        panic!("{report}")
    };
    assert_eq!(finding.count, with_loops);
    let program = fs::read_to_string(&finding.file).unwrap();
    assert!(
        program.starts_with("//! refused: no loops") && generated_lines(&program) <= 14,
        "{program}"
    );
}

#[test]
fn a_fault_that_needs_a_mixture_of_suspensions_is_found() {
    let counts_suspensions: Rewrite = |source| {
        let counter = "thread_local!(pub static YIELDS: std::cell::Cell<u32> = 0.into());
            fn yield_now() { YIELDS.set(YIELDS.get() + 1) }";
        let source = plain(source).replace("/* start */", "tested_prelude::YIELDS.set(0);");
        let source = source.replace(
            "/* end */",
            "assert!(tested_prelude::YIELDS.get() % 8 == 0);",
        );
        source.replace("fn yield_now() {}", counter)
    };
    let found = verdicts(
        counts_suspensions,
        &["/* start */ for _ in 0..8 { pause().suspend; } /* end */"],
    );
    assert!(
        matches!(&found[0], Verdict::Wrong { trial, .. } if trial.contains("Nothing")),
        "{found:?}"
    );
}

#[test]
fn each_outcome_is_attributed_to_its_case() {
    let sabotages: Rewrite = |source| {
        plain(source)
            .replace("/* crash */", "std::process::abort();")
            .replace("/* spin */", "loop { std::thread::park(); }")
            .replace("/* babble */", "loop { flip(); }")
            .replace("/* mistype */", "let _: u32 = ();")
            .replace(
                "/* unlinkable */",
                "unsafe extern \"C\" { safe fn undefined_symbol(); } undefined_symbol();",
            )
    };
    let fine = "make(1).suspend;";
    let bodies = [
        fine,
        "/* crash */",
        "let a = noisy(1); drop(a); drop(a);",
        "/* spin */",
        "/* babble */",
        "/* mistype */",
        "/* unlinkable */",
        "std::process::abort();",
        fine,
    ];
    let found = verdicts(sabotages, &bodies);
    assert!(
        matches!(
            found[..],
            [
                Verdict::Same { .. },
                Verdict::Wrong {
                    fault: Fault::Crashes(_),
                    ..
                },
                Verdict::Invalid(_),
                Verdict::Wrong {
                    fault: Fault::Hangs,
                    ..
                },
                Verdict::Wrong {
                    fault: Fault::Hangs,
                    ..
                },
                Verdict::Refused(_),
                Verdict::Refused(_),
                Verdict::Invalid(_),
                Verdict::Same { .. },
            ]
        ),
        "{found:#?}"
    );
}
