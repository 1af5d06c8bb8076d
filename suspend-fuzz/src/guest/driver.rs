//! The `main` of a batch: runs each case through its trials, alone or beside its plain twin.
//!
//! It says what it is about to do before it does it, so that the last lines of its output name the
//! case and the trial that crashed. It exits at the first fault, since memory may be corrupt by
//! then, and is started again on the remaining cases. Its arguments are their positions.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{env, panic, process, thread};

use super::script::{NESTED, Trial, Upset, perform};
use super::trace;

/// The next case starts, with its plain build if it has one.
pub const CASE: &str = "case";
/// The build under test starts the trial that follows, written as a Rust expression.
pub const TRIAL: &str = "trial";
/// The case has passed every trial.
pub const PASSED: &str = "passed";
/// The traces differ, as the rest of the line says.
pub const DIFFERS: &str = "differs";
/// A run does not end.
pub const HANGS: &str = "hangs";

const INPUTS: u32 = 4;
/// A run that reaches more points than this is upset at this many, evenly spread.
const MOST_UPSETS: u32 = 48;
const TIME_PER_CASE: Duration = Duration::from_secs(if cfg!(miri) { 600 } else { 5 });

/// The plain build of a case, and the build under test.
pub type Builds = (fn(), fn());

/// Checks that both builds of each case give the same traces.
pub fn compare(cases: &[Builds], cancels: bool) {
    each_chosen(cases, |&(plain, tested)| {
        for (trial, expected) in expectations(plain) {
            if !cancels && matches!(trial.upset, Upset::Cancel(_)) {
                continue;
            }
            if let Some(difference) = difference(&expected, &announce(trial, tested).0) {
                println!("{DIFFERS} {difference}");
                process::exit(1);
            }
        }
    });
}

/// Runs each case and ignores its traces, so that only a crash, a sanitizer or Miri can object.
pub fn exercise(cases: &[fn()], cancels: bool) {
    each_chosen(cases, |&run| {
        let attempt = |input, suspends, upset| {
            let trial = Trial {
                input,
                suspends,
                upset,
            };
            (cancels || !matches!(upset, Upset::Cancel(_))).then(|| announce(trial, run).1)
        };
        let count_points = |input| attempt(input, u64::MAX, Upset::Nothing).unwrap_or_default();
        if cfg!(miri) {
            let points = count_points(0);
            attempt(1, 0, Upset::Nothing);
            attempt(2, scramble(points.into()), Upset::Nothing);
            attempt(0, u64::MAX, Upset::PanicAfter(points / 3));
            attempt(0, 0, Upset::Cancel(points * 2 / 3));
            return;
        }
        for input in 0..INPUTS {
            let points = count_points(input);
            attempt(input, 0, Upset::Nothing);
            for point in spread(points) {
                let mask = scramble(u64::from(input + INPUTS * point));
                attempt(input, !mask, Upset::PanicBefore(point));
                attempt(input, mask | 1 << (point % 64), Upset::PanicAfter(point));
                attempt(input, mask, Upset::Cancel(point));
            }
        }
    });
}

/// Tests the cases that the program's arguments name, under a watchdog.
fn each_chosen<Case>(cases: &[Case], test: impl Fn(&Case)) {
    panic::set_hook(Box::new(|_| {}));
    let (progress, watched) = mpsc::channel();
    let watchdog = thread::spawn(move || {
        loop {
            match watched.recv_timeout(TIME_PER_CASE) {
                Ok(()) => {}
                Err(RecvTimeoutError::Timeout) => report_hang(),
                Err(RecvTimeoutError::Disconnected) => break,
            }
        }
    });
    for position in env::args().skip(1) {
        progress.send(()).expect("the watchdog outlives the cases");
        println!("{CASE}");
        test(&cases[position.parse::<usize>().expect("a position")]);
        println!("{PASSED}");
    }
    drop(progress);
    watchdog.join().expect("the watchdog does not panic");
}

/// As [`record`], for the build under test.
fn announce(trial: Trial, run: fn()) -> (String, u32) {
    println!("{TRIAL} {trial:?}");
    record(trial, run)
}

pub(super) fn report_hang() -> ! {
    println!("{HANGS}");
    process::exit(1)
}

/// The trace of one run, and how many points it reached.
fn record(trial: Trial, run: fn()) -> (String, u32) {
    let points = perform(trial, run);
    (trace::take(), points)
}

/// Every trial of a case, simplest first, with the trace that the build under test must give.
fn expectations(plain: fn()) -> Vec<(Trial, String)> {
    let (mut calm, mut upset) = (Vec::new(), Vec::new());
    for input in 0..INPUTS {
        let trial = |suspends, upset| Trial {
            input,
            suspends,
            upset,
        };
        let (finished, points) = record(trial(0, Upset::Nothing), plain);
        let mask = |salt: u32| scramble(finished.len() as u64 * 4096 + u64::from(salt));
        for suspends in [u64::MAX, 0, mask(0), !mask(0), mask(1)] {
            calm.push((trial(suspends, Upset::Nothing), finished.clone()));
        }
        for point in spread(points) {
            // Plain Rust does nothing between the two sides of a point, so one trace serves both.
            let (panicked, _) = record(trial(0, Upset::PanicBefore(point)), plain);
            let earlier = [u64::MAX, 0, mask(2 + point), !mask(2 + point)];
            let turn = (input + point) as usize;
            let resumed = earlier[(turn + 1) % earlier.len()] | 1 << (point % 64);
            upset.push((
                trial(earlier[turn % earlier.len()], Upset::PanicBefore(point)),
                panicked.clone(),
            ));
            // A cancellation drops each value once, in the order of the panic, without unwinding.
            let cancelled = panicked
                .replace("unwind", "drop")
                .replace("\"injected", "\"the coroutine was cancelled: injected");
            let is_nested = panicked.contains(&format!("{NESTED}point {point}\n"));
            upset.push((trial(resumed, Upset::PanicAfter(point)), panicked));
            if !is_nested {
                upset.push((trial(resumed, Upset::Cancel(point)), cancelled));
            }
        }
    }
    calm.append(&mut upset);
    calm
}

/// The points at which a run that reaches `points` of them is upset.
fn spread(points: u32) -> impl Iterator<Item = u32> {
    (0..points).step_by(points.div_ceil(MOST_UPSETS).max(1) as usize)
}

fn scramble(seed: u64) -> u64 {
    (0..3).fold(seed, |bits, _| {
        (bits ^ bits >> 29).wrapping_mul(0x9e37_79b9_7f4a_7c15)
    })
}

/// Describes the first line at which two traces differ.
fn difference(expected: &str, actual: &str) -> Option<String> {
    if expected == actual {
        return None;
    }
    let same = expected
        .lines()
        .zip(actual.lines())
        .take_while(|(a, b)| a == b)
        .count();
    let [expected, actual] =
        [expected, actual].map(|trace| trace.lines().nth(same).unwrap_or("the end"));
    Some(format!(
        "line {}: expected {expected:?}, got {actual:?}",
        same + 1
    ))
}
