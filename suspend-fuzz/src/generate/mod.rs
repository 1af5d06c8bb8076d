//! Writes random functions that pass the type and borrow checkers.
//!
//! Code is written in the order in which it runs, by [`Rule`]s that are asked for a given type.
//! A rule returns `None` when it does not fit or would break a rule of the language. Its effects
//! are then undone, and another is tried.

mod assignment;
mod branch;
mod call;
mod capture;
mod closure;
mod constant;
mod dispatch;
mod expr;
mod flow;
mod function;
mod jump;
mod loops;
mod macros;
mod packed;
mod pattern;
mod place;
mod statement;
mod suspending;
mod suspension;
mod types;
mod user_macro;
mod violation;

use std::collections::BTreeSet;

use fastrand::Rng;

use self::call::Signature;
use self::capture::Use;
use self::flow::Flow;
use self::jump::Target;
use self::suspension::Suspensions;
use crate::tree::{Node, Role};
use crate::ty::Ty;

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
    /// Break one rule of ownership in each function, and check that `#[suspend]` rejects it too
    #[arg(long)]
    pub mutate: bool,
}

impl Grammar {
    fn allows(&self, construct: &str) -> bool {
        self.without.iter().all(|name| name != construct)
    }
}

/// The names for `--without` that choose the form of a whole function, and so are in no table.
const FUNCTION_FORMS: [&str; 3] = ["generic", "plain-function", "sparse"];

/// The share of the cases whose bodies have only one or two suspensions.
const SPARSE_PERCENT: u32 = 40;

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
        .filter(|name| !name.is_empty())
        .chain(FUNCTION_FORMS);
    names.collect::<BTreeSet<_>>().into_iter().collect()
}

/// A function under test, perhaps a second that it calls, and a plain `run` that starts it.
pub fn generate(grammar: &Grammar, seed: u64, index: u64) -> Node {
    write_case(grammar, seed, index).0
}

/// The case, and the names of the rules that wrote it.
fn write_case(grammar: &Grammar, seed: u64, index: u64) -> (Node, Vec<&'static str>) {
    let mut rng = Rng::with_seed(Rng::with_seed(seed).u64(..) ^ index);
    let sparse = rng.u32(..100) < SPARSE_PERCENT && grammar.allows("sparse");
    loop {
        let mut generator = Generator {
            grammar,
            rng: rng.fork(),
            patience: 200 * grammar.size,
            sparse,
            callee: None,
            at: State::default(),
        };
        if let Some(case) = generator.case() {
            generator.at.rules.extend(sparse.then_some("sparse"));
            return (case, generator.at.rules);
        }
    }
}

struct Generator<'a> {
    grammar: &'a Grammar,
    rng: Rng,
    /// How many more attempts may be made before the case is started afresh.
    patience: i32,
    /// Whether each body has at most two suspensions.
    sparse: bool,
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
    body: Body,
    /// Whether the function has a type parameter.
    generic: bool,
    /// The macros, constants and statics that go before the functions.
    module_items: Vec<String>,
    /// Those that go at the top of the current function's body.
    local_items: Vec<String>,
    /// Whether the statement that makes the case invalid Rust has been written.
    mutated: bool,
    /// Moving a variable below this index would most likely make an enclosing rule fail.
    floor: usize,
    /// The accesses made inside closures so far.
    captures: Vec<Use>,
    /// How many more compound constructs the current statement may have.
    fuel: i32,
    numbers: u32,
    rules: Vec<&'static str>,
}

/// The innermost function or closure.
#[derive(Clone, Default)]
struct Body {
    /// The type that `return` and `?` give, if they may be written.
    returns: Option<Ty>,
    suspensions: Suspensions,
    is_closure: bool,
    /// It is, or is inside, a plain function or closure, whose locals `suspending!` may not know.
    in_plain_code: bool,
}

/// Items as nodes that the shrinker may delete.
fn item_nodes(items: Vec<String>) -> Vec<Node> {
    let node = |item| Node::text(item).with_role(Role::Optional);
    items.into_iter().map(node).collect()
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

    /// Whether to write `construct` here, unless it is left out.
    fn sometimes(&mut self, construct: &'static str, percent: u32) -> bool {
        let chosen = self.chance(percent) && self.grammar.allows(construct);
        self.at.rules.extend(chosen.then_some(construct));
        chosen
    }

    /// Puts `item` in scope, at the top of the module or of the function.
    fn define(&mut self, item: String) {
        if self.at.module_items.contains(&item) || self.at.local_items.contains(&item) {
            return;
        }
        match self.chance(35) {
            true => self.at.local_items.push(item),
            false => self.at.module_items.push(item),
        }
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
        rules.retain(|rule| self.grammar.allows(rule.0));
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

    fn grammar(without: &[&str]) -> Grammar {
        Grammar {
            edition: Edition::E2024,
            size: 20,
            without: without.iter().map(|&name| name.to_owned()).collect(),
            mutate: false,
        }
    }

    fn rules_used(without: &[&str]) -> BTreeSet<&'static str> {
        let grammar = grammar(without);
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
    fn many_functions_have_only_one_or_two_suspensions() {
        let grammar = grammar(&["suspending-closure", "closure-queue", "async-block"]);
        let is_sparse = |index: &u64| {
            let case = generate(&grammar, 1, *index).to_string();
            let (_, subject) = case.split_once("fn subject").unwrap();
            let (subject, _) = subject.split_once("fn enter").unwrap();
            let markers = subject.matches(".suspend").chain(subject.matches(".await"));
            (1..=2).contains(&markers.count())
        };
        let sparse = (0..100).filter(is_sparse).count();
        assert!((25..=55).contains(&sparse), "{sparse}");
    }

    #[test]
    fn a_seed_and_an_index_name_one_case() {
        let grammar = grammar(&[]);
        let case = |seed, index| generate(&grammar, seed, index).to_string();
        assert_eq!(case(1, 2), case(1, 2));
        assert_ne!(case(1, 2), case(1, 3));
        assert_ne!(case(1, 2), case(2, 1));
    }
}
