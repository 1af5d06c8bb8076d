//! A small, fixed run of the fuzzer against the macro.

mod common;

use suspend_fuzz::{Subject, Toolchain};

#[test]
fn random_functions_behave_as_plain_rust() {
    for edition in ["2021", "2024"] {
        let out = format!("{}/seeded-{edition}", env!("CARGO_TARGET_TMPDIR"));
        let campaign = common::campaign(&[
            "--count=100",
            "--shrink=1",
            "--edition",
            edition,
            "--out",
            &out,
        ]);
        let subject = Subject::Macro { optimised: false };
        let toolchain = Toolchain::new(subject, campaign.grammar.edition, false).unwrap();
        let report = campaign.run(&toolchain, |_| {}).unwrap();
        assert!(
            report.wrong == 0 && report.same >= 90,
            "edition {edition}:\n{report}"
        );
    }
}
