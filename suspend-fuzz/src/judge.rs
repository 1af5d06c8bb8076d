//! Gives each case of a batch its verdict.
//!
//! A case is the source of some items, among them `pub fn run()`.

use std::collections::BTreeMap;

use anyhow::Result;

use crate::batch::{Batch, Errors};
use crate::execute::{Passed, execute};
use crate::rustc::CompileError;
use crate::standalone::ANY_TRIAL;
use crate::toolchain::{Product, Side, Toolchain};
use crate::verdict::{Fault, Verdict};

/// [`judge`] or [`judge_mutants`].
pub type Judge = fn(&Toolchain, &[String]) -> Result<Vec<Verdict>>;

/// Builds and runs cases that are valid Rust.
pub fn judge(toolchain: &Toolchain, cases: &[String]) -> Result<Vec<Verdict>> {
    let batch = Batch::new(toolchain, cases)?;
    let mut open: Vec<_> = (0..cases.len()).collect();
    let mut verdicts = BTreeMap::new();
    let guesses = toolchain.build.guess.is_some();
    let (product, passed): (_, Passed) = if guesses {
        (Product::Exercise, |trials| Verdict::Clean { trials })
    } else {
        let invalid = batch.compile(Side::Plain, Product::Library, &mut open)?;
        verdicts.extend(by_first_error(invalid, Verdict::Invalid));
        (Product::Comparison, |trials| Verdict::Same { trials })
    };
    let refused = batch.compile(Side::Tested, product, &mut open)?;
    verdicts.extend(by_first_error(refused, Verdict::Refused));

    let mut positions: Vec<_> = (0..open.len()).collect();
    let mut ran = execute(|| batch.program(), &positions, passed)?;
    if let Some(miri) = &toolchain.miri {
        positions.retain(|&at| matches!(ran[at], Verdict::Same { .. } | Verdict::Clean { .. }));
        let (source, _) = batch.source(Side::Tested, Product::Exercise, &open);
        let interpreted = execute(miri.program(&source)?, &positions, passed)?;
        for (position, verdict) in positions.into_iter().zip(interpreted) {
            ran[position] = verdict;
        }
    }
    let excuse = |verdict| match verdict {
        Verdict::Wrong {
            fault: Fault::Hangs,
            ..
        } if guesses => Verdict::Endless,
        other => other,
    };
    verdicts.extend(open.into_iter().zip(ran.into_iter().map(excuse)));
    Ok(verdicts.into_values().collect())
}

/// Checks that cases which break a rule of ownership as plain Rust do not compile under test.
pub fn judge_mutants(toolchain: &Toolchain, cases: &[String]) -> Result<Vec<Verdict>> {
    let batch = Batch::new(toolchain, cases)?;
    let mut accepted: Vec<_> = (0..cases.len()).collect();
    let (expected, ill_typed): (Errors, Errors) = batch
        .compile(Side::Plain, Product::Metadata, &mut accepted)?
        .into_iter()
        .partition(|(_, errors)| errors.iter().all(CompileError::is_about_ownership));
    let mut verdicts: BTreeMap<_, _> = by_first_error(ill_typed, Verdict::Invalid).collect();
    for case in accepted {
        let error = CompileError::described("plain Rust accepts the mutant".to_owned());
        verdicts.insert(case, Verdict::Invalid(error));
    }

    let mut open: Vec<_> = expected.keys().copied().collect();
    // The few that pass the check are built, since some errors come only with code generation.
    for product in [Product::Metadata, Product::Exercise] {
        for (case, errors) in batch.compile(Side::Tested, product, &mut open)? {
            let ownership = errors.iter().any(CompileError::is_about_ownership);
            verdicts.insert(case, Verdict::Rejected { ownership });
        }
    }
    for case in open {
        let error = &expected[&case][0];
        let verdict = Verdict::Wrong {
            fault: Fault::Compiles(error.summary.clone()),
            trial: ANY_TRIAL.to_owned(),
            details: error.rendered.clone(),
        };
        verdicts.insert(case, verdict);
    }
    Ok(verdicts.into_values().collect())
}

fn by_first_error(
    errors: Errors,
    verdict: fn(CompileError) -> Verdict,
) -> impl Iterator<Item = (usize, Verdict)> {
    let first = move |(case, mut errors): (usize, Vec<_>)| (case, verdict(errors.remove(0)));
    errors.into_iter().map(first)
}
