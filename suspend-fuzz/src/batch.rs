//! Judges many cases with one compilation of each side.

use std::collections::BTreeMap;
use std::fmt::{self, Write};
use std::fs::{self, File};
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use crate::guest::driver;
use crate::rustc::CompileError;
use crate::toolchain::{IMPORT, Side, Toolchain};

/// What became of a case.
#[derive(Clone, Debug)]
pub enum Verdict {
    /// Both builds gave the same trace in this many trials.
    Same { trials: usize },
    /// The plain build does not compile or does not finish, so the generator is at fault.
    Invalid(CompileError),
    /// Only the build under test does not compile.
    Refused(CompileError),
    /// The build under test misbehaves in `trial`, which is a Rust expression.
    Wrong { fault: Fault, trial: String },
}

/// How a build misbehaves.
#[derive(Clone, Debug)]
pub enum Fault {
    Differs(String),
    Crashes(String),
    Hangs,
}

impl fmt::Display for Fault {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Fault::Differs(difference) => write!(out, "differs at {difference}"),
            Fault::Crashes(status) => write!(out, "crashes with {status}"),
            Fault::Hangs => write!(out, "hangs"),
        }
    }
}

/// Builds and runs the cases. Each is the source of some items, among them `pub fn run()`.
pub fn judge(toolchain: &Toolchain, cases: &[String]) -> Result<Vec<Verdict>> {
    let mut batch = Batch {
        toolchain,
        cases,
        verdicts: BTreeMap::new(),
    };
    batch.settle((0..cases.len()).collect())?;
    Ok(batch.verdicts.into_values().collect())
}

struct Batch<'a> {
    toolchain: &'a Toolchain,
    cases: &'a [String],
    verdicts: BTreeMap<usize, Verdict>,
}

impl Batch<'_> {
    /// Finds a verdict for each of the cases in `open`.
    fn settle(&mut self, mut open: Vec<usize>) -> Result<()> {
        let folder = tempfile::Builder::new().prefix("suspend-fuzz").tempdir()?;
        for side in [Side::Plain, Side::Tested] {
            while !open.is_empty() {
                let (source, first_lines) = self.source(side, &open);
                let errors = self.toolchain.compile(side, folder.path(), &source)?;
                if errors.is_empty() {
                    break;
                }
                for error in errors {
                    let after = first_lines.partition_point(|&first| Some(first) <= error.line);
                    let culprit = if open.len() == 1 {
                        Some(0)
                    } else {
                        after.checked_sub(1)
                    };
                    if let Some(&case) = culprit.and_then(|position| open.get(position)) {
                        let verdict = if side == Side::Plain {
                            Verdict::Invalid
                        } else {
                            Verdict::Refused
                        };
                        self.verdicts.entry(case).or_insert(verdict(error));
                    }
                }
                let before = open.len();
                open.retain(|case| !self.verdicts.contains_key(case));
                if open.len() == before {
                    // No error points into a case, so the culprit is found by halving.
                    self.settle(open.split_off(before / 2))?;
                    return self.settle(open);
                }
            }
        }
        let mut done = 0;
        while done < open.len() {
            for verdict in run(folder.path(), done)? {
                self.verdicts.insert(open[done], verdict);
                done += 1;
            }
        }
        Ok(())
    }

    /// One module per case. Also returns the line at which each starts, and that after the last.
    fn source(&self, side: Side, open: &[usize]) -> (String, Vec<usize>) {
        let mut source = String::new();
        let mut first_lines = vec![1];
        let mut table = String::new();
        for &case in open {
            let (prelude, items) = (side.name(), &self.cases[case]);
            let module = format!(
                "pub mod case{case} {{\n{IMPORT}\nuse {prelude}_prelude::*;\n{items}\n}}\n"
            );
            let module = self.toolchain.translate(side, &module);
            first_lines.push(first_lines[first_lines.len() - 1] + module.lines().count());
            source += &module;
            write!(table, "(plain::case{case}::run, case{case}::run),")
                .expect("a string takes any text");
        }
        if side == Side::Tested {
            let cancels = self.toolchain.cancels();
            source += &format!("fn main() {{ guest::driver::main(&[{table}], {cancels}) }}\n");
        }
        (source, first_lines)
    }
}

/// Runs the built cases from position `first` on, up to and including the first that fails.
fn run(folder: &Path, first: usize) -> Result<Vec<Verdict>> {
    let report = folder.join("report");
    let ended = Command::new(folder.join(Side::Tested.name()))
        .arg(first.to_string())
        .env_remove("RUST_BACKTRACE")
        .stdout(File::create(&report)?)
        .output()
        .context("cannot start a batch")?;
    let report = fs::read(report)?;
    let report = String::from_utf8_lossy(&report);

    let mut verdicts = Vec::new();
    let mut running: Option<Vec<&str>> = None;
    let complaint = String::from_utf8_lossy(&ended.stderr);
    let complaint = complaint.lines().last().unwrap_or_default();
    let mut fault = Fault::Crashes(format!("{} {complaint}", ended.status).trim().to_owned());
    for line in report.lines() {
        match (line.split_once(' ').unwrap_or((line, "")), &mut running) {
            ((driver::CASE, _), _) => running = Some(Vec::new()),
            ((driver::TRIAL, trial), Some(trials)) => trials.push(trial),
            ((driver::SAME, _), Some(trials)) => {
                verdicts.push(Verdict::Same {
                    trials: trials.len(),
                });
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
        }),
        Some([]) => {
            let summary = format!("the plain build {fault}");
            verdicts.push(Verdict::Invalid(CompileError {
                rendered: summary.clone(),
                summary,
                line: None,
            }));
        }
        None => anyhow::ensure!(
            ended.status.success() && !verdicts.is_empty(),
            "outside any case, a batch {fault}"
        ),
    }
    Ok(verdicts)
}
