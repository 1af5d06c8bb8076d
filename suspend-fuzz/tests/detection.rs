//! The fuzzer itself, tested against stand-ins for the macro that have faults planted in them.

mod common;

use std::fs;
use std::process::Command;

use suspend_fuzz::{
    Build, Edition, Fault, IMPORT, Judge, Report, Subject, Toolchain, Verdict, judge,
    judge_mutants, plain,
};
use tempfile::TempDir;

type Rewrite = fn(&str) -> String;

/// A body that compiles only where the seed of the macro's guesses is 7.
const NEEDS_SEED_7: &str =
    r#"const { assert!(matches!(env!("SUSPEND_GUESS_SEED").as_bytes(), b"7")) }"#;

/// Runs a campaign. The saved cases last as long as the folder.
fn fuzz(rewrite: Rewrite, options: &[&str]) -> (Report, TempDir) {
    let out = TempDir::new().unwrap();
    let mut campaign = common::campaign(options);
    campaign.out = out.path().to_owned();
    let toolchain = Toolchain::new(
        Subject::Rewrite(rewrite),
        campaign.grammar.edition,
        Build::default(),
    )
    .unwrap();
    (campaign.run(&toolchain, |_| {}).unwrap(), out)
}

/// Judges one case for each body, in one batch.
fn verdicts(rewrite: Rewrite, bodies: &[&str]) -> Vec<Verdict> {
    verdicts_with(judge, Build::default(), rewrite, bodies)
}

fn verdicts_with(judge: Judge, build: Build, rewrite: Rewrite, bodies: &[&str]) -> Vec<Verdict> {
    let toolchain = Toolchain::new(Subject::Rewrite(rewrite), Edition::E2024, build).unwrap();
    let case = |body| format!("#[suspend(blocking)]\npub fn run() {{\n{body}\n}}");
    judge(&toolchain, &bodies.iter().map(case).collect::<Vec<_>>()).unwrap()
}

fn names(verdicts: &[Verdict]) -> Vec<&'static str> {
    verdicts.iter().map(Verdict::name).collect()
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
    let lines = program.lines().skip_while(|line| *line != IMPORT);
    lines
        .take_while(|line| !line.starts_with("struct Case"))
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
        program.contains("Upset::PanicBefore(0)") && generated_lines(&program) <= 10,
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
        program.starts_with("//! refused: no loops") && generated_lines(&program) <= 10,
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

#[test]
fn plain_rust_rejects_mutants_for_ownership() {
    let (report, _out) = fuzz(plain, &["--mutate", "--count=100", "--size=8"]);
    assert!(
        report.rejected_for_ownership >= 97 && report.wrong == 0,
        "{report}"
    );
}

#[test]
fn an_accepted_mutant_is_found_among_others_with_errors() {
    let loosens: Rewrite = |source| {
        let fails_late = "fn late<T>() { const { assert!(size_of::<T>() > 0) } } late::<()>();";
        plain(source)
            .replace("/* forget */ drop(a);", "")
            .replace("/* mistype */", "let _: u32 = ();")
            .replace("/* late */ drop(a);", fails_late)
    };
    let bodies = [
        "let a = noisy(1); drop(a); drop(a);",
        "let a = noisy(1); drop(a); /* forget */ drop(a);",
        "let a = noisy(1); drop(a); drop(a); /* mistype */",
        "let a = noisy(1); drop(a); /* late */ drop(a);",
        "let a = noisy(1); drop(a);",
        "let a: u32 = noisy(1);",
    ];
    let found = verdicts_with(judge_mutants, Build::default(), loosens, &bodies);
    assert!(
        matches!(
            found[..],
            [
                Verdict::Rejected { ownership: true },
                Verdict::Wrong {
                    fault: Fault::Compiles(_),
                    ..
                },
                Verdict::Rejected { ownership: false },
                Verdict::Rejected { ownership: false },
                Verdict::Invalid(_),
                Verdict::Invalid(_),
            ]
        ),
        "{found:#?}"
    );
}

#[test]
fn under_random_guesses_only_a_crash_is_a_fault() {
    let misguesses: Rewrite = |source| {
        plain(source)
            .replace("/* differ */", "flip(); panic!();")
            .replace("/* babble */", "loop { flip(); }")
            .replace("/* mistype */", "let _: u32 = ();")
            .replace("/* crash */", "std::process::abort();")
    };
    let bodies = [
        "/* differ */",
        "/* babble */",
        "/* mistype */",
        "/* crash */",
        NEEDS_SEED_7,
    ];
    let build = Build {
        guess: Some(7),
        ..Build::default()
    };
    let found = verdicts_with(judge, build, misguesses, &bodies);
    assert_eq!(
        names(&found),
        ["clean", "endless", "refused", "wrong", "clean"]
    );
}

/// Checks that `build` reports a use after free which changes no trace, with `sign` in its message.
fn assert_finds_use_after_free(build: Build, sign: &str) {
    let dangles: Rewrite = |source| {
        let read = "let freed = Box::into_raw(Box::new(1u64));
            unsafe { drop(Box::from_raw(freed)); freed.read_volatile() };";
        plain(source).replace("/* dangle */", read)
    };
    let fine = "make(1).suspend;";
    let found = verdicts_with(judge, build, dangles, &[fine, "/* dangle */", fine]);
    assert_eq!(names(&found), ["same", "wrong", "same"]);
    assert!(found[1].to_string().contains(sign), "{}", found[1]);
}

#[test]
fn the_sanitizer_finds_a_use_after_free() {
    let build = Build {
        sanitize: true,
        ..Build::default()
    };
    assert_finds_use_after_free(build, "heap-use-after-free");
}

#[test]
#[ignore = "needs `cargo miri`"]
fn miri_finds_a_use_after_free() {
    let build = Build {
        miri: true,
        ..Build::default()
    };
    assert_finds_use_after_free(build, "has been freed");
}

#[test]
#[ignore = "needs `cargo miri`"]
fn miri_compiles_cases_with_the_seed_of_the_guesses() {
    let build = Build {
        miri: true,
        guess: Some(7),
        ..Build::default()
    };
    let found = verdicts_with(judge, build, plain, &[NEEDS_SEED_7]);
    assert_eq!(names(&found), ["clean"]);
}
