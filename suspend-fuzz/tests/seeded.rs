//! Small, fixed runs of the fuzzer against the macro.

mod common;

use suspend_fuzz::{Build, Subject, Toolchain};

/// The constructs that often run into a refusal of `docs/refusals.md`.
const OFTEN_REFUSED: &str = "async-block,capturing-macro,closure-argument,closure-queue,held-closure,\
                             macro-exit,packed,plain-function,refill,struct-update,\
                             suspending-closure,user-macro";

/// Of 100 functions, none may be wrong, and `accepted` have to compile.
fn check(name: &str, options: &[&str], accepted: usize) {
    for edition in ["2021", "2024"] {
        let out = format!("{}/{name}-{edition}", env!("CARGO_TARGET_TMPDIR"));
        let common = [
            "--count=100",
            "--shrink=1",
            "--edition",
            edition,
            "--out",
            &out,
        ];
        let campaign = common::campaign(&[&common, options].concat());
        let subject = Subject::Macro { optimised: false };
        let toolchain =
            Toolchain::new(subject, campaign.grammar.edition, Build::default()).unwrap();
        let report = campaign.run(&toolchain, |_| {}).unwrap();
        assert!(
            report.wrong == 0 && report.same >= accepted,
            "edition {edition}:\n{report}"
        );
    }
}

#[test]
fn random_functions_behave_as_plain_rust() {
    check("seeded", &[], 50);
}

#[test]
fn most_functions_of_the_common_constructs_are_accepted() {
    check("seeded-common", &["--without", OFTEN_REFUSED], 90);
}
