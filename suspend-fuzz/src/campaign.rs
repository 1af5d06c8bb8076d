//! A whole run: generates cases, judges them in parallel, and saves those worth reading.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Mutex;
use std::{fs, thread};

use anyhow::{Context, Result};

use crate::generate::{Grammar, generate};
use crate::judge::{Judge, judge, judge_mutants};
use crate::plain::plain;
use crate::report::{Finding, Report};
use crate::shrink::shrink;
use crate::standalone;
use crate::toolchain::Toolchain;
use crate::verdict::Verdict;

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
            self.judge()(toolchain, &sources).inspect(|verdicts| progress(verdicts))
        })?;

        let mut report = Report::default();
        let mut wrong = Vec::new();
        let mut errors: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (index, verdict) in indices.iter().copied().zip(verdicts.into_iter().flatten()) {
            report.count(&verdict);
            match &verdict {
                Verdict::Wrong { .. } => {
                    wrong.push(Example {
                        index,
                        verdict,
                        count: 1,
                        shrinks: wrong.len() < self.shrink,
                    });
                }
                Verdict::Refused(error) | Verdict::Invalid(error) => {
                    let refused = matches!(verdict, Verdict::Refused(_));
                    errors
                        .entry((refused, error.summary.clone()))
                        .or_default()
                        .push((index, verdict));
                }
                _ => {}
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
        examples.sort_by_key(|example| (example.verdict.name(), std::cmp::Reverse(example.count)));
        examples.append(&mut wrong);
        report.findings = self.in_parallel(examples.into_iter(), |example| {
            self.save(toolchain, example)
        })?;
        Ok(report)
    }

    fn judge(&self) -> Judge {
        if self.grammar.mutate {
            judge_mutants
        } else {
            judge
        }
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
            mutate,
        } = &self.grammar;
        let without: String = without
            .iter()
            .map(|name| format!(" --without {name}"))
            .collect();
        let mutate = if *mutate { " --mutate" } else { "" };
        let (seed, edition) = (self.seed, *edition as u32);
        format!(
            "From suspend-fuzz --seed {seed} --first {index} --count 1 --edition {edition} --size {size}{without}{mutate}"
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
            (case, verdict) = shrink(&|sources| self.judge()(toolchain, sources), case, verdict)?;
        }
        let folder = self.out.join(verdict.name());
        fs::create_dir_all(&folder)
            .with_context(|| format!("cannot create {}", folder.display()))?;
        let file = folder.join(format!("seed{}_{index}.rs", self.seed));
        let trial = match &verdict {
            Verdict::Wrong { trial, .. } => trial,
            _ => standalone::ANY_TRIAL,
        };
        let comment = format!(
            "{verdict}\n{}{}",
            self.origin(index),
            toolchain.build.options()
        );
        let program = standalone::program(&comment, &case.to_string(), trial, self.grammar.edition);
        match &verdict {
            Verdict::Refused(error) | Verdict::Invalid(error) => {
                fs::write(file.with_extension("txt"), &error.rendered)?
            }
            Verdict::Wrong { details, .. } if !details.is_empty() => {
                fs::write(file.with_extension("txt"), details)?
            }
            _ => {}
        }
        if matches!(verdict, Verdict::Wrong { .. }) {
            fs::write(file.with_extension("plain"), plain(&program))?;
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
