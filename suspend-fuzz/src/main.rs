//! The command line of the fuzzer.

use std::process::ExitCode;
use std::sync::Mutex;
use std::time::Instant;

use anyhow::Result;
use clap::Parser;
use suspend_fuzz::{Build, Campaign, Subject, Toolchain, Verdict, plain};

/// From this many functions on, the time to optimise the macro is well spent.
const LONG_RUN: u64 = 1000;

/// Compares random #[suspend] functions with the same functions as plain Rust.
#[derive(Parser)]
#[command(mut_arg("mutate", |mutate| mutate.conflicts_with_all(["guess", "miri", "sanitize"])))]
struct Options {
    #[command(flatten)]
    campaign: Campaign,
    #[command(flatten)]
    build: Build,
    /// Fail if more than this share of the functions is refused
    #[arg(long, default_value_t = 100.0, value_name = "PERCENT")]
    max_refused: f64,
    /// Compare plain Rust with itself, to check the generator
    #[arg(long, conflicts_with = "guess")]
    plain: bool,
    /// Print the functions, each as a program, and build nothing
    #[arg(long)]
    print: bool,
}

fn main() -> Result<ExitCode> {
    let options = Options::parse();
    let campaign = &options.campaign;
    if options.print {
        for index in (campaign.first..).take(campaign.count.try_into()?) {
            print!("{}", campaign.program(index));
        }
        return Ok(ExitCode::SUCCESS);
    }

    let subject = match options.plain {
        true => Subject::Rewrite(plain),
        false => Subject::Macro {
            optimised: campaign.count >= LONG_RUN,
        },
    };
    let toolchain = Toolchain::new(subject, campaign.grammar.edition, options.build)?;
    let started = Instant::now();
    let tally = Mutex::new((0, 0));
    let report = campaign.run(&toolchain, |verdicts| {
        let (done, wrong) = &mut *tally.lock().expect("printing does not panic");
        *done += verdicts.len();
        *wrong += verdicts
            .iter()
            .filter(|verdict| matches!(verdict, Verdict::Wrong { .. }))
            .count();
        eprint!(
            "{done} of {}, {wrong} wrong, {:.0?}  \r",
            campaign.count,
            started.elapsed()
        );
    })?;
    eprintln!();
    println!("{report}");
    let passed = report.wrong == 0 && report.refused_percent() <= options.max_refused;
    Ok(if passed {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}
