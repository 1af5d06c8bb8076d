//! A whole run: generates cases, judges them in parallel, and saves those worth reading.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Mutex;
use std::{fmt, fs, thread};

use anyhow::{Context, Result};

use crate::batch::{Verdict, judge};
use crate::generate::{Grammar, generate};
use crate::shrink::shrink;
use crate::standalone;
use crate::toolchain::{Toolchain, plain};

/// Which cases to run, and what to keep of them.
#[derive(Clone, Debug, clap::Args)]
pub struct Campaign {
    /// Selects the series of functions
    #[arg(long, default_value_t = 0)]
    pub seed: u64,
    /// The index of the first function in that series
    #[arg(long, default_value_t = 0)]
    pub first: u64,
    /// How many functions to test
    #[arg(long, default_value_t = 200)]
    pub count: u64,
    /// How many functions share a compilation
    #[arg(long, default_value_t = 50, value_parser = clap::value_parser!(u16).range(1..))]
    pub batch: u16,
    /// How many compilations run at once [default: one per core]
    #[arg(long, value_parser = clap::value_parser!(u16).range(1..))]
    pub jobs: Option<u16>,
    /// The folder for saved cases
    #[arg(long, default_value = "target/fuzz")]
    pub out: PathBuf,
    /// How many wrong functions to shrink. The others are saved as they are
    #[arg(long, default_value_t = 4, value_name = "COUNT")]
    pub shrink: usize,
    /// Also shrink the example of each kind of refusal
    #[arg(long)]
    pub shrink_refused: bool,
    #[command(flatten)]
    pub grammar: Grammar,
}

/// A case that was saved.
#[derive(Debug)]
pub struct Finding {
    pub verdict: Verdict,
    /// How many cases it stands for: one if it is wrong, or else all with its error message.
    pub count: usize,
    pub file: PathBuf,
}

/// The results of a [`Campaign`].
#[derive(Debug, Default)]
pub struct Report {
    pub same: usize,
    pub refused: usize,
    pub wrong: usize,
    /// Cases that are not valid as plain Rust.
    pub invalid: usize,
    /// The trials of the cases that were the same.
    pub trials: usize,
    pub findings: Vec<Finding>,
}

impl Report {
    /// The share of the valid cases that was refused.
    pub fn refused_percent(&self) -> f64 {
        100.0 * self.refused as f64 / (self.same + self.refused + self.wrong).max(1) as f64
    }
}

/// A case that is to be saved.
struct Example {
    index: u64,
    verdict: Verdict,
    count: usize,
    shrinks: bool,
}

impl Campaign {
    /// Runs every case. `progress` is given the verdicts of each batch as it ends.
    pub fn run(
        &self,
        toolchain: &Toolchain,
        progress: impl Fn(&[Verdict]) + Sync,
    ) -> Result<Report> {
        let end = self
            .first
            .checked_add(self.count)
            .context("the last index is too large")?;
        let indices: Vec<_> = (self.first..end).collect();
        let verdicts = self.in_parallel(indices.chunks(self.batch.into()), |batch| {
            let sources: Vec<_> = batch.iter().map(|&index| self.source(index)).collect();
            judge(toolchain, &sources).inspect(|verdicts| progress(verdicts))
        })?;

        let mut report = Report::default();
        let mut wrong = Vec::new();
        let mut errors: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (index, verdict) in indices.iter().copied().zip(verdicts.into_iter().flatten()) {
            match &verdict {
                Verdict::Same { trials } => {
                    report.same += 1;
                    report.trials += trials;
                }
                Verdict::Wrong { .. } => {
                    report.wrong += 1;
                    wrong.push(Example {
                        index,
                        verdict,
                        count: 1,
                        shrinks: wrong.len() < self.shrink,
                    });
                }
                Verdict::Refused(error) | Verdict::Invalid(error) => {
                    let refused = matches!(verdict, Verdict::Refused(_));
                    *(if refused {
                        &mut report.refused
                    } else {
                        &mut report.invalid
                    }) += 1;
                    errors
                        .entry((refused, error.summary.clone()))
                        .or_default()
                        .push((index, verdict));
                }
            }
        }
        let mut examples = Vec::new();
        for ((refused, _), cases) in errors {
            let count = cases.len();
            let shortest = cases
                .into_iter()
                .take(20)
                .min_by_key(|(index, _)| self.source(*index).len());
            let shrinks = refused && self.shrink_refused;
            examples.extend(shortest.map(|(index, verdict)| Example {
                index,
                verdict,
                count,
                shrinks,
            }));
        }
        examples.sort_by_key(|example| (kind(&example.verdict), std::cmp::Reverse(example.count)));
        examples.append(&mut wrong);
        report.findings = self.in_parallel(examples.into_iter(), |example| {
            self.save(toolchain, example)
        })?;
        Ok(report)
    }

    /// The items of the case at `index`.
    pub fn source(&self, index: u64) -> String {
        generate(&self.grammar, self.seed, index).to_string()
    }

    /// The case at `index` as a program of its own, in which every point suspends.
    pub fn program(&self, index: u64) -> String {
        standalone::program(
            &self.origin(index),
            &self.source(index),
            standalone::ANY_TRIAL,
            self.grammar.edition,
        )
    }

    /// The options that generate the case at `index` again.
    fn origin(&self, index: u64) -> String {
        let Grammar {
            edition,
            size,
            without,
        } = &self.grammar;
        let without: String = without
            .iter()
            .map(|name| format!(" --without {name}"))
            .collect();
        let (seed, edition) = (self.seed, *edition as u32);
        format!(
            "From suspend-fuzz --seed {seed} --first {index} --count 1 --edition {edition} --size {size}{without}"
        )
    }

    fn save(&self, toolchain: &Toolchain, example: Example) -> Result<Finding> {
        let Example {
            index,
            mut verdict,
            count,
            shrinks,
        } = example;
        let mut case = generate(&self.grammar, self.seed, index);
        if shrinks {
            (case, verdict) = shrink(toolchain, case, verdict)?;
        }
        let folder = self.out.join(kind(&verdict));
        fs::create_dir_all(&folder)
            .with_context(|| format!("cannot create {}", folder.display()))?;
        let file = folder.join(format!("seed{}_{index}.rs", self.seed));
        let trial = match &verdict {
            Verdict::Wrong { trial, .. } => trial,
            _ => standalone::ANY_TRIAL,
        };
        let comment = format!("{}\n{}", headline(&verdict), self.origin(index));
        let program = standalone::program(&comment, &case.to_string(), trial, self.grammar.edition);
        match &verdict {
            Verdict::Refused(error) | Verdict::Invalid(error) => {
                fs::write(file.with_extension("txt"), &error.rendered)?
            }
            _ => fs::write(file.with_extension("plain"), plain(&program))?,
        }
        fs::write(&file, program)?;
        Ok(Finding {
            verdict,
            count,
            file,
        })
    }

    /// Maps `work` over `tasks` on several threads, keeping their order. An error stops the rest.
    fn in_parallel<T, R: Send>(
        &self,
        tasks: impl Iterator<Item = T> + Send,
        work: impl Fn(T) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        let cores = thread::available_parallelism().map_or(1, usize::from);
        let tasks = Mutex::new(tasks.enumerate());
        let next = || {
            tasks
                .lock()
                .expect("no worker panics under the lock")
                .next()
        };
        let worker = || {
            let mut results = Vec::new();
            while let Some((position, task)) = next() {
                let result = work(task);
                while result.is_err() && next().is_some() {}
                results.push((position, result));
            }
            results
        };
        let results: BTreeMap<_, _> = thread::scope(|scope| {
            let workers: Vec<_> = (0..self.jobs.map_or(cores, usize::from))
                .map(|_| scope.spawn(worker))
                .collect();
            workers
                .into_iter()
                .flat_map(|worker| worker.join().expect("a worker panicked"))
                .collect()
        });
        results.into_values().collect()
    }
}

fn kind(verdict: &Verdict) -> &'static str {
    match verdict {
        Verdict::Same { .. } => "same",
        Verdict::Invalid(_) => "invalid",
        Verdict::Refused(_) => "refused",
        Verdict::Wrong { .. } => "wrong",
    }
}

fn headline(verdict: &Verdict) -> String {
    match verdict {
        Verdict::Same { .. } => kind(verdict).to_owned(),
        Verdict::Invalid(error) | Verdict::Refused(error) => {
            format!("{}: {}", kind(verdict), error.summary)
        }
        Verdict::Wrong { fault, .. } => format!("WRONG: {fault}"),
    }
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for Finding {
            verdict,
            count,
            file,
        } in &self.findings
        {
            writeln!(
                out,
                "{count:6}  {}\n        {}",
                headline(verdict),
                file.display()
            )?;
        }
        let Self {
            same,
            refused,
            wrong,
            invalid,
            trials,
            ..
        } = self;
        let share = self.refused_percent();
        write!(
            out,
            "{same} same in {trials} trials, {refused} refused ({share:.1}%), {wrong} WRONG, {invalid} invalid"
        )
    }
}
