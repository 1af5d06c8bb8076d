//! Writes random functions that pass the type and borrow checkers.
//!
//! Code is written in the order in which it runs, by [`Rule`]s that are asked for a given type.
//! A rule returns `None` when it does not fit or would break a rule of the language. Its effects
//! are then undone, and another is tried.

mod assignment;
mod branch;
mod call;
mod closure;
mod expr;
mod flow;
mod function;
mod jump;
mod loops;
mod macros;
mod pattern;
mod place;
mod statement;
mod types;

use std::collections::BTreeSet;

use fastrand::Rng;

use self::call::Signature;
use self::flow::Flow;
use self::jump::Target;
use self::place::Place;
use crate::tree::Node;
use crate::ty::{Access, Ty};

/// The Rust edition of the generated code.
#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Edition {
    #[value(name = "2021")]
    E2021 = 2021,
    #[value(name = "2024")]
    E2024 = 2024,
}

/// What the generator may write.
#[derive(Clone, Debug, clap::Args)]
pub struct Grammar {
    /// The edition of the generated code
    #[arg(long, default_value = "2024")]
    pub edition: Edition,
    /// Roughly how many statements and compound expressions a function has
    #[arg(long, default_value_t = 20, value_parser = clap::value_parser!(i32).range(1..=200))]
    pub size: i32,
    /// Constructs to leave out, separated by commas
    #[arg(long, value_delimiter = ',', value_name = "CONSTRUCTS", value_parser = constructs())]
    pub without: Vec<String>,
}

/// A name for `--without` (empty if the generator cannot do without it), a weight, and the code.
type Rule = (
    &'static str,
    u32,
    fn(&mut Generator<'_>, &Ty) -> Option<Node>,
);

/// The names that [`Grammar::without`] accepts.
pub fn constructs() -> Vec<&'static str> {
    let tables = [
        expr::PLACES,
        expr::VALUES,
        expr::OPERANDS,
        expr::CONTROL,
        statement::STATEMENTS,
    ];
    let names = tables
        .into_iter()
        .flatten()
        .map(|rule| rule.0)
        .filter(|name| !name.is_empty());
    names.collect::<BTreeSet<_>>().into_iter().collect()
}

/// A function under test, perhaps a second that it calls, and a blocking `run` that starts it.
pub fn generate(grammar: &Grammar, seed: u64, index: u64) -> Node {
    write_case(grammar, seed, index).0
}

/// The case, and the names of the rules that wrote it.
fn write_case(grammar: &Grammar, seed: u64, index: u64) -> (Node, Vec<&'static str>) {
    let mut rng = Rng::with_seed(Rng::with_seed(seed).u64(..) ^ index);
    loop {
        let mut generator = Generator {
            grammar,
            rng: rng.fork(),
            patience: 200 * grammar.size,
            callee: None,
            at: State::default(),
        };
        if let Some(case) = generator.case() {
            return (case, generator.at.rules);
        }
    }
}

struct Generator<'a> {
    grammar: &'a Grammar,
    rng: Rng,
    /// How many more attempts may be made before the case is started afresh.
    patience: i32,
    /// The other generated function of this case.
    callee: Option<Signature>,
    at: State,
}

/// All that is undone when a rule fails.
#[derive(Clone, Default)]
struct State {
    flow: Flow,
    /// The enclosing loops and labelled blocks, innermost last.
    targets: Vec<Target>,
    /// The function's return type. It is `None` in a closure, which neither returns nor suspends.
    returns: Option<Ty>,
    /// Moving a variable below this index would most likely make an enclosing rule fail.
    floor: usize,
    /// The accesses made inside closures so far.
    captures: Vec<(Place, Access)>,
    /// How many more compound constructs the current statement may have.
    fuel: i32,
    numbers: u32,
    rules: Vec<&'static str>,
}

impl Generator<'_> {
    fn chance(&mut self, percent: u32) -> bool {
        self.rng.u32(..100) < percent
    }

    fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.rng.usize(..items.len())].clone()
    }

    /// A number that this case has not used, for a name or a value.
    fn number(&mut self) -> u32 {
        self.at.numbers += 1;
        self.at.numbers
    }

    fn may_suspend(&self) -> bool {
        self.at.returns.is_some()
    }

    fn suspends_here(&mut self, percent: u32) -> bool {
        self.may_suspend() && self.chance(percent)
    }

    /// Runs `write`, and undoes its effects if it fails.
    fn attempt<T>(&mut self, write: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        self.patience -= 1;
        (self.patience > 0).then_some(())?;
        let before = self.at.clone();
        let written = write(self);
        if written.is_none() {
            self.at = before;
        }
        written
    }

    /// Tries the rules in a random, weighted order until one succeeds.
    fn choose(&mut self, rules: &[Rule], ty: &Ty) -> Option<Node> {
        let mut rules = rules.to_vec();
        rules.retain(|rule| !self.grammar.without.iter().any(|name| name == rule.0));
        while !rules.is_empty() {
            let mut ticket = self.rng.u32(..rules.iter().map(|rule| rule.1).sum::<u32>());
            let mut index = 0;
            while ticket >= rules[index].1 {
                ticket -= rules[index].1;
                index += 1;
            }
            let (name, _, write) = rules.swap_remove(index);
            if let Some(node) = self.attempt(|this| write(this, ty)) {
                self.at.rules.push(name);
                return Some(node);
            }
        }
        None
    }

    /// Writes code that may or may not run.
    fn maybe_run(&mut self, write: impl FnOnce(&mut Self) -> Option<Node>) -> Option<Node> {
        let skipped = self.at.flow.clone();
        let node = write(self)?;
        self.at.flow.merge(&skipped);
        Some(node)
    }

    /// Writes code that seldom moves the variables below `floor`.
    fn above<T>(&mut self, floor: usize, write: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let outer = std::mem::replace(&mut self.at.floor, floor);
        let written = write(self);
        self.at.floor = outer;
        written
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rules_used(without: &[&str]) -> BTreeSet<&'static str> {
        let without = without.iter().map(|&name| name.to_owned()).collect();
        let grammar = Grammar {
            edition: Edition::E2024,
            size: 20,
            without,
        };
        (0..200)
            .flat_map(|index| write_case(&grammar, 1, index).1)
            .collect()
    }

    #[test]
    fn every_construct_is_written() {
        let used = rules_used(&[]);
        let mut missing = constructs();
        missing.retain(|name| !used.contains(name));
        assert_eq!(missing, [""; 0]);
    }

    #[test]
    fn every_construct_can_be_left_out() {
        assert_eq!(rules_used(&constructs()), BTreeSet::from([""]));
    }

    #[test]
    fn a_seed_and_an_index_name_one_case() {
        let grammar = Grammar {
            edition: Edition::E2024,
            size: 20,
            without: Vec::new(),
        };
        let case = |seed, index| generate(&grammar, seed, index).to_string();
        assert_eq!(case(1, 2), case(1, 2));
        assert_ne!(case(1, 2), case(1, 3));
        assert_ne!(case(1, 2), case(2, 1));
    }
}
