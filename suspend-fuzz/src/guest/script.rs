//! What one run of a function is told to do: which way it branches, and where it suspends, panics
//! or is cancelled.

use std::cell::Cell;

use super::trace::log;

/// One run. Suspension points are numbered in the order in which the run reaches them.
#[derive(Clone, Copy, Debug)]
pub struct Trial {
    /// Seeds the branches.
    pub input: u32,
    /// Bit `n % 64` says whether point `n` really suspends.
    pub suspends: u64,
    pub upset: Upset,
}

/// What ends a run early.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Upset {
    Nothing,
    PanicBefore(u32),
    PanicAfter(u32),
    /// The coroutine is cancelled at this point, and then suspends.
    Cancel(u32),
}

thread_local! {
    static TRIAL: Cell<Option<Trial>> = const { Cell::new(None) };
    static CANCEL: Cell<Option<Box<dyn FnOnce()>>> = const { Cell::new(None) };
    static POINTS: Cell<u32> = const { Cell::new(0) };
    static ROLLS: Cell<u32> = const { Cell::new(0) };
    static BLOCKING_CALLS: Cell<u32> = const { Cell::new(0) };
    static SERIALS: Cell<u32> = const { Cell::new(0) };
}

/// A number that no other value of this run has.
pub fn serial() -> u32 {
    SERIALS.replace(SERIALS.get() + 1)
}

/// A number below `sides`, which depends on the input and on how many were asked for before.
pub fn roll(sides: u32) -> u32 {
    let turn = ROLLS.replace(ROLLS.get() + 1) + 1000 * TRIAL.get().unwrap().input;
    let mixed = (turn + 1).wrapping_mul(0x9e37_79b9);
    let rolled = ((mixed ^ mixed >> 15).wrapping_mul(0x85eb_ca6b) >> 16) % sides;
    log(format_args!("roll {rolled}"));
    rolled
}

/// Whether a loop should go on. The answer is no from some time on, so every loop ends.
pub fn again() -> bool {
    roll(3) > 0 && ROLLS.get() < 24
}

/// Arrives at a suspension point. Returns its number, and whether to suspend.
pub fn reach_point() -> (u32, bool) {
    let point = POINTS.replace(POINTS.get() + 1);
    let nested = if BLOCKING_CALLS.get() > 0 { NESTED } else { "" };
    log(format_args!("{nested}point {point}"));
    panic_if(Upset::PanicBefore(point));
    if TRIAL.get().unwrap().upset == Upset::Cancel(point) {
        CANCEL.take().unwrap()();
        return (point, true);
    }
    (
        point,
        TRIAL.get().unwrap().suspends >> (point % 64) & 1 == 1,
    )
}

/// Goes before the trace line of a point in a nested coroutine, which a cancellation does not reach.
pub const NESTED: &str = "nested ";

/// While it exists, the run is inside a blocking call, which has a coroutine of its own.
pub struct Blocking;

pub fn start_blocking() -> Blocking {
    BLOCKING_CALLS.set(BLOCKING_CALLS.get() + 1);
    Blocking
}

impl Drop for Blocking {
    fn drop(&mut self) {
        BLOCKING_CALLS.set(BLOCKING_CALLS.get() - 1);
    }
}

/// Says how to cancel the coroutine of this run.
pub fn on_cancel(cancel: impl FnOnce() + 'static) {
    CANCEL.set(Some(Box::new(cancel)));
}

pub fn leave_point(point: u32) {
    panic_if(Upset::PanicAfter(point));
}

fn panic_if(upset: Upset) {
    if TRIAL.get().unwrap().upset == upset {
        std::panic::resume_unwind(Box::new(String::from("injected")));
    }
}

/// Runs `run` as `trial` says, and logs how it ended. Returns how many points it reached.
pub fn perform(trial: Trial, run: fn()) -> u32 {
    TRIAL.set(Some(trial));
    for counter in [&POINTS, &ROLLS, &SERIALS, &BLOCKING_CALLS] {
        counter.set(0);
    }
    if let Err(payload) = std::panic::catch_unwind(run) {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        let text = text.or(payload.downcast_ref::<&str>().copied());
        log(format_args!("panicked: {text:?}"));
    }
    POINTS.get()
}
