//! The `main` of a batch: runs both builds of each case through the same trials.
//!
//! It says what it is about to do before it does it, so that the last lines of its output name the
//! case and the trial that crashed. It exits at the first fault, since memory may be corrupt by
//! then, and is started again with the position of the next case as its argument.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{env, panic, process, thread};

use super::script::{Trial, Upset, perform};
use super::trace;

/// The plain build of the next case starts.
pub const CASE: &str = "case";
/// The build under test starts the trial that follows, written as a Rust expression.
pub const TRIAL: &str = "trial";
/// The case has passed every trial.
pub const SAME: &str = "same";
/// The traces differ, as the rest of the line says.
pub const DIFFERS: &str = "differs";
/// A run does not end.
pub const HANGS: &str = "hangs";

const INPUTS: u32 = 4;
/// A run that reaches more points than this is upset at this many, evenly spread.
const MOST_UPSETS: u32 = 48;
const TIME_PER_CASE: Duration = Duration::from_secs(5);

/// The plain build of a case, and the build under test.
pub type Builds = (fn(), fn());

pub fn main(cases: &[Builds], cancels: bool) {
    let first = env::args()
        .nth(1)
        .map_or(0, |text| text.parse().expect("a position"));
    panic::set_hook(Box::new(|_| {}));
    let (progress, watched) = mpsc::channel();
    thread::spawn(move || {
        loop {
            match watched.recv_timeout(TIME_PER_CASE) {
                Ok(()) => {}
                Err(RecvTimeoutError::Timeout) => report_hang(),
                Err(RecvTimeoutError::Disconnected) => break,
            }
        }
    });
    for &(plain, tested) in &cases[first..] {
        progress.send(()).expect("the watchdog outlives the cases");
        println!("{CASE}");
        for (trial, expected) in expectations(plain) {
            if !cancels && matches!(trial.upset, Upset::Cancel(_)) {
                continue;
            }
            println!("{TRIAL} {trial:?}");
            if let Some(difference) = difference(&expected, &record(trial, tested).0) {
                println!("{DIFFERS} {difference}");
                process::exit(1);
            }
        }
        println!("{SAME}");
    }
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
        for point in (0..points).step_by(points.div_ceil(MOST_UPSETS).max(1) as usize) {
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
            upset.push((trial(resumed, Upset::PanicAfter(point)), panicked));
            upset.push((trial(resumed, Upset::Cancel(point)), cancelled));
        }
    }
    calm.append(&mut upset);
    calm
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
