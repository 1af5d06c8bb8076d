//! A fixed number of branches of different types: what `select!`, `join!` and `try_join!` expand to.

use std::cell::Cell;
use std::panic::Location;

use suspend_core::raw::{is_send, report};

use super::driver::{BranchStart, Branches, Ending, Owner};
use crate::job::spawn::Started;
use crate::scope::borrowing::{BranchLifetime, run_branches};
use crate::{Block, Cont, Deferred, Failure, Job, Outcome};

enum Stage<B, T> {
    Waiting(B),
    Running(Deferred<T>),
    Finished(T),
    /// It is disabled, was cancelled, or has had its value taken.
    Empty,
}

pub struct Branch<B, T> {
    stage: Stage<B, T>,
    /// In a `select!`, whether a value matches the pattern. In a join, whether it is an error.
    test: fn(&T) -> bool,
    /// It only waits for a time, so nothing is lost if its handler does not run.
    is_timer: bool,
}

/// One branch of a `select!`.
#[inline(always)]
pub fn branch<B: Block<T>, T>(is_enabled: bool, block: B, matches: fn(&T) -> bool) -> Branch<B, T> {
    let stage = if is_enabled {
        Stage::Waiting(block)
    } else {
        Stage::Empty
    };
    Branch {
        stage,
        test: matches,
        is_timer: false,
    }
}

/// A branch of a `select!` that gives way to any other which finishes too.
#[inline(always)]
pub fn timer_branch<B: Block<T>, T>(
    is_enabled: bool,
    block: B,
    matches: fn(&T) -> bool,
) -> Branch<B, T> {
    Branch {
        is_timer: size_of::<T>() == 0,
        ..branch(is_enabled, block, matches)
    }
}

/// A branch, without its types. What it borrows outlives `'c`.
pub trait AnyBranch<'c> {
    fn start(
        &mut self,
        lifetime: BranchLifetime<'c>,
        owner: &Owner<'_>,
        number: u32,
        keeps_others: bool,
    ) -> Option<BranchStart>;
    fn job(&self) -> Option<&Job>;
    /// Takes the result. A value that passes the test decides, and another is kept if `keeps_others`.
    fn collect(&mut self, keeps_others: bool) -> Result<bool, Failure>;
    fn is_send(&self) -> bool;
}

impl<'c, B: Block<T> + 'c, T: 'c> AnyBranch<'c> for Branch<B, T> {
    fn start(
        &mut self,
        lifetime: BranchLifetime<'c>,
        owner: &Owner<'_>,
        number: u32,
        keeps_others: bool,
    ) -> Option<BranchStart> {
        let Stage::Waiting(block) = std::mem::replace(&mut self.stage, Stage::Empty) else {
            return None;
        };
        Some(match lifetime.branch(owner, number, block) {
            Started::Finished(result) => {
                BranchStart::Collected(result.map(|it| self.keep(it, keeps_others)))
            }
            Started::AsJob(job, after) => {
                self.stage = Stage::Running(job);
                BranchStart::AsJob(after)
            }
        })
    }

    fn job(&self) -> Option<&Job> {
        match &self.stage {
            Stage::Running(job) => Some(job),
            _ => None,
        }
    }

    fn collect(&mut self, keeps_others: bool) -> Result<bool, Failure> {
        let Stage::Running(job) = std::mem::replace(&mut self.stage, Stage::Empty) else {
            unreachable!("only a branch that is running is collected")
        };
        Ok(self.keep(job.into_finished_work()?, keeps_others))
    }

    fn is_send(&self) -> bool {
        match &self.stage {
            Stage::Waiting(_) => is_send::<B>(),
            Stage::Running(job) => is_send::<T>() || !job.has(crate::flag::RETURNED),
            Stage::Finished(_) => is_send::<T>(),
            Stage::Empty => true,
        }
    }
}

impl<B, T> Branch<B, T> {
    /// Returns whether the value decides.
    #[inline(always)]
    fn keep(&mut self, value: T, keeps_others: bool) -> bool {
        let decides = (self.test)(&value);
        if decides || keeps_others {
            self.stage = Stage::Finished(value);
        }
        decides
    }

    fn has_real_value(&self) -> bool {
        !self.is_timer && matches!(self.stage, Stage::Finished(_))
    }

    fn take(&mut self) -> Option<T> {
        match std::mem::replace(&mut self.stage, Stage::Empty) {
            Stage::Finished(value) => Some(value),
            _ => None,
        }
    }
}

/// A tuple of branches.
pub trait List<'c> {
    const COUNT: u32;
    fn at(&self, number: u32) -> &dyn AnyBranch<'c>;
    fn at_mut(&mut self, number: u32) -> &mut dyn AnyBranch<'c>;
}

struct Fixed<'c, L, F> {
    list: L,
    lifetime: BranchLifetime<'c>,
    /// The branch that starts first.
    first: u32,
    started: u32,
    is_select: bool,
    finish: F,
}

impl<'c, L: List<'c>, O, F: Fn(&mut L, Ending) -> Option<O>> Branches for Fixed<'c, L, F> {
    type Output = O;

    fn may_start(&self) -> bool {
        self.started < L::COUNT
    }

    fn start_next(&mut self, owner: &Owner<'_>) -> Option<(u32, BranchStart)> {
        while self.started < L::COUNT {
            let number = (self.first + self.started) % L::COUNT;
            self.started += 1;
            let branch = self.list.at_mut(number);
            if let Some(start) = branch.start(self.lifetime, owner, number, !self.is_select) {
                return Some((number, start));
            }
        }
        None
    }

    fn job(&self, number: u32) -> Option<&Job> {
        self.list.at(number).job()
    }

    fn for_each_job(&self, visit: &mut dyn FnMut(&Job)) {
        (0..L::COUNT)
            .filter_map(|number| self.job(number))
            .for_each(visit);
    }

    fn collect(&mut self, number: u32) -> Result<bool, Failure> {
        self.list.at_mut(number).collect(!self.is_select)
    }

    fn finish(&mut self, ending: Ending) -> Option<O> {
        (self.finish)(&mut self.list, ending)
    }

    fn is_send(&self) -> bool {
        (0..L::COUNT).all(|number| self.list.at(number).is_send())
    }
}

/// The value of a branch of a `select!`, until its handler takes it.
pub struct Finished<T>(Option<T>, &'static Location<'static>);

impl<T> Finished<T> {
    /// The value, if the branch has finished.
    #[inline(always)]
    pub fn take(&mut self) -> Option<T> {
        self.0.take()
    }
}

impl<T> Drop for Finished<T> {
    #[inline(always)]
    fn drop(&mut self) {
        if self.0.is_some() && !std::thread::panicking() {
            report(format_args!(
                "two branches of the `select!` at {} finished, and the handler of one left before the other's ran",
                self.1
            ));
        }
    }
}

/// The value of a handler of a `select!`, while the handler of another branch that has finished may still run.
pub struct Handled<T>(Option<T>, &'static Location<'static>);

impl<T> Handled<T> {
    /// `None` before any handler has run.
    #[inline(always)]
    #[track_caller]
    pub fn new(value: Option<T>) -> Self {
        Self(value, Location::caller())
    }

    /// The value of the `select!`.
    #[inline(always)]
    pub fn into_value(mut self) -> Option<T> {
        self.0.take()
    }
}

impl<T> Drop for Handled<T> {
    #[inline(always)]
    fn drop(&mut self) {
        if size_of::<T>() > 0 && self.0.is_some() && !std::thread::panicking() {
            report(format_args!(
                "two branches of the `select!` at {} finished, and the value of the first handler was dropped",
                self.1
            ));
        }
    }
}

/// A number below `count`, from a sequence that is the same in each run of a thread.
fn pick(count: u32) -> u32 {
    thread_local!(static STATE: Cell<u32> = const { Cell::new(0) });
    STATE.set(
        STATE
            .get()
            .wrapping_mul(1_664_525)
            .wrapping_add(1_013_904_223),
    );
    ((u64::from(STATE.get()) * u64::from(count)) >> u32::BITS) as u32
}

pub trait Selects<'c>: List<'c> {
    type Values;
    fn values(&mut self, site: &'static Location<'static>) -> Self::Values;
}

/// A tuple of blocks with the values `T`.
pub trait Joins<'c, T> {
    type List: List<'c> + 'c;
    fn into_list(self) -> Self::List;
    fn values(list: &mut Self::List) -> Option<T>;
}

/// A tuple of blocks with the values `T` or the error `E`.
pub trait TryJoins<'c, T, E> {
    type List: List<'c> + 'c;
    fn into_list(self) -> Self::List;
    fn values(list: &mut Self::List, first_error: Option<u32>) -> Option<Result<T, E>>;
}

#[inline(always)]
#[track_caller]
fn run<'c, L: List<'c> + 'c, O>(
    list: L,
    first: u32,
    is_select: bool,
    finish: impl Fn(&mut L, Ending) -> Option<O> + 'c,
    cont: Cont<'c>,
) -> Outcome<'c, O> {
    run_branches(cont, |lifetime| Fixed {
        list,
        lifetime,
        first,
        started: 0,
        is_select,
        finish,
    })
}

/// Waits for the first branch whose value matches. The others have ended by then.
#[inline]
#[track_caller]
pub fn select<'c, L: Selects<'c> + 'c>(
    is_biased: bool,
    list: L,
    cont: Cont<'c>,
) -> Outcome<'c, L::Values> {
    let (first, site) = (
        if is_biased { 0 } else { pick(L::COUNT) },
        Location::caller(),
    );
    let finish = move |list: &mut L, ending: Ending| {
        (ending.decisive.is_some() || !ending.has_failed).then(|| list.values(site))
    };
    run(list, first, true, finish, cont)
}

/// Waits for all the blocks.
#[inline]
#[track_caller]
pub fn join<'c, T: 'c, J: Joins<'c, T>>(blocks: J, cont: Cont<'c>) -> Outcome<'c, T> {
    let values: fn(&mut J::List, Ending) -> _ = |list, _| J::values(list);
    run(blocks.into_list(), 0, false, values, cont)
}

/// Waits for all the blocks, or the first error.
#[inline]
#[track_caller]
pub fn try_join<'c, T: 'c, E: 'c, J: TryJoins<'c, T, E>>(
    blocks: J,
    cont: Cont<'c>,
) -> Outcome<'c, Result<T, E>> {
    let values: fn(&mut J::List, Ending) -> _ = |list, ending| J::values(list, ending.decisive);
    run(blocks.into_list(), 0, false, values, cont)
}

macro_rules! tuples {
    ([$($done:tt)*]) => {};
    ([$($done:tt)*] $next:tt $($rest:tt)*) => {
        tuples!(@one $($done)* $next);
        tuples!([$($done)* $next] $($rest)*);
    };
    (@one $(($index:tt $B:ident $T:ident))*) => {
        impl<'c, $($B: Block<$T> + 'c, $T: 'c),*> List<'c> for ($(Branch<$B, $T>,)*) {
            const COUNT: u32 = [$($index),*].len() as u32;

            fn at(&self, number: u32) -> &dyn AnyBranch<'c> {
                [$(&self.$index as &dyn AnyBranch<'c>),*][number as usize]
            }

            fn at_mut(&mut self, number: u32) -> &mut dyn AnyBranch<'c> {
                match number {
                    $($index => &mut self.$index,)*
                    _ => unreachable!("there is no such branch"),
                }
            }
        }

        impl<'c, $($B: Block<$T> + 'c, $T: 'c),*> Selects<'c> for ($(Branch<$B, $T>,)*) {
            type Values = ($(Finished<$T>,)*);

            fn values(&mut self, site: &'static Location<'static>) -> Self::Values {
                let timers_lose = $(self.$index.has_real_value())||*;
                ($(Finished(self.$index.take().filter(|_| !(timers_lose && self.$index.is_timer)), site),)*)
            }
        }

        impl<'c, $($B: Block<$T> + 'c, $T: 'c),*> Joins<'c, ($($T,)*)> for ($($B,)*) {
            type List = ($(Branch<$B, $T>,)*);

            fn into_list(self) -> Self::List {
                ($(branch(true, self.$index, |_| false),)*)
            }

            fn values(list: &mut Self::List) -> Option<($($T,)*)> {
                Some(($(list.$index.take()?,)*))
            }
        }

        impl<'c, E: 'c, $($B: Block<Result<$T, E>> + 'c, $T: 'c),*> TryJoins<'c, ($($T,)*), E> for ($($B,)*) {
            type List = ($(Branch<$B, Result<$T, E>>,)*);

            fn into_list(self) -> Self::List {
                ($(branch(true, self.$index, Result::is_err),)*)
            }

            fn values(list: &mut Self::List, first_error: Option<u32>) -> Option<Result<($($T,)*), E>> {
                match first_error {
                    $(Some($index) => list.$index.take()?.err().map(Err),)*
                    _ => Some(Ok(($(list.$index.take()?.ok()?,)*))),
                }
            }
        }
    };
}

tuples!([] (0 B0 T0) (1 B1 T1) (2 B2 T2) (3 B3 T3) (4 B4 T4) (5 B5 T5) (6 B6 T6) (7 B7 T7) (8 B8 T8)
    (9 B9 T9) (10 B10 T10) (11 B11 T11) (12 B12 T12) (13 B13 T13) (14 B14 T14) (15 B15 T15));
