//! Runs a built batch, and reads what its driver reports.

use std::process::{Command, Output};

use anyhow::{Context, Result, ensure};

use crate::guest::driver;
use crate::rustc::CompileError;
use crate::verdict::{Fault, Verdict};

/// The verdict of a case that passes this many trials.
pub type Passed = fn(usize) -> Verdict;

/// Runs the cases at `positions` of a batch. `program` starts it, again after each failure.
pub fn execute(
    program: impl Fn() -> Command,
    positions: &[usize],
    passed: Passed,
) -> Result<Vec<Verdict>> {
    let mut verdicts = Vec::new();
    while verdicts.len() < positions.len() {
        let ended = program()
            .args(positions[verdicts.len()..].iter().map(usize::to_string))
            .env_remove("RUST_BACKTRACE")
            .output()
            .context("cannot start a batch")?;
        verdicts.extend(read(&ended, passed)?);
    }
    Ok(verdicts)
}

/// The verdicts of one run, up to and including the first case that failed.
fn read(ended: &Output, passed: Passed) -> Result<Vec<Verdict>> {
    let report = String::from_utf8_lossy(&ended.stdout);
    let details = String::from_utf8_lossy(&ended.stderr).into_owned();
    let crash = format!("{} {}", ended.status, complaint(&details));
    let mut fault = Fault::Crashes(crash.trim().to_owned());
    let mut verdicts = Vec::new();
    let mut running: Option<Vec<&str>> = None;
    for line in report.lines() {
        match (line.split_once(' ').unwrap_or((line, "")), &mut running) {
            ((driver::CASE, _), _) => running = Some(Vec::new()),
            ((driver::TRIAL, trial), Some(trials)) => trials.push(trial),
            ((driver::PASSED, _), Some(trials)) => {
                verdicts.push(passed(trials.len()));
                running = None;
            }
            ((driver::DIFFERS, difference), _) => fault = Fault::Differs(difference.to_owned()),
            ((driver::HANGS, _), _) => fault = Fault::Hangs,
            _ => {}
        }
    }
    match running.as_deref() {
        Some([.., trial]) => verdicts.push(Verdict::Wrong {
            fault,
            trial: (*trial).to_owned(),
            details,
        }),
        Some([]) => {
            let error = CompileError::described(format!("the plain build {fault}"));
            verdicts.push(Verdict::Invalid(error));
        }
        None => ensure!(
            ended.status.success() && !verdicts.is_empty(),
            "outside any case, a batch {fault}\n{details}"
        ),
    }
    Ok(verdicts)
}

/// The line of a program's error output that says most: a sanitizer's summary, Miri's error, or the last.
fn complaint(errors: &str) -> &str {
    let is_headline = |line: &&str| line.starts_with("SUMMARY: ") || line.starts_with("error: ");
    let headline = errors.lines().find(is_headline);
    headline.or(errors.lines().last()).unwrap_or_default()
}
