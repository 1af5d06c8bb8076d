//! The scopes that are open, and the slots that each declares.

use proc_macro2::Span;

use super::locks::Source;
use super::{Home, Normaliser, Position, Sink};
use crate::model::{Binding, Expr};
use crate::normal::*;

/// A [`Block`] that is being built. Its temporaries are declared first, so they are dropped last.
#[derive(Default)]
pub struct Scope {
    temps: Vec<Step>,
    /// Values on their way into an operation, which are dropped only if it is never reached.
    pub operands: Vec<Slot>,
    pub steps: Vec<Step>,
    /// The user's variables.
    pub variables: Vec<Slot>,
}

impl Normaliser {
    /// The index that the next scope to be opened gets.
    pub fn depth(&self) -> usize {
        self.body.scopes.len()
    }

    /// The steps of a scope in which `inside` runs.
    pub fn steps_of<T>(&mut self, inside: impl FnOnce(&mut Self) -> T) -> (Vec<Step>, T) {
        self.body.scopes.push(Scope::default());
        let end = inside(self);
        let mut scope = self.body.scopes.pop().unwrap_or_default();
        for slot in &scope.variables {
            self.body.homes.remove(&slot.var);
            self.unwatch(slot.var);
        }
        for step in scope.temps.iter().chain(&scope.steps) {
            if let Step::Declare(slot) | Step::Reserve(slot) = step {
                self.unwatch(slot.var);
            }
        }
        let operands = scope.operands.into_iter().map(Step::Declare);
        scope.temps.extend(operands.chain(scope.steps));
        (scope.temps, end)
    }

    pub fn scope(&mut self, inside: impl FnOnce(&mut Self) -> End) -> Flow {
        let (steps, end) = self.steps_of(inside);
        Flow::sequence(steps, end)
    }

    /// A scope for temporaries.
    pub fn temp_scope(
        &mut self,
        sink: Sink,
        ending: usize,
        inside: impl FnOnce(&mut Self, Position) -> Flow,
    ) -> Flow {
        let at = Position {
            temps: self.depth(),
            keeps: false,
            is_outermost: false,
            ending,
            sink,
        };
        self.scope(|this| End::Flow(inside(this, at)))
    }

    /// A scope for the temporaries of something that has no value.
    pub fn statement_scope(&mut self, inside: impl FnOnce(&mut Self, Position) -> Flow) -> Flow {
        self.temp_scope(Sink::Discard, self.depth(), inside)
    }

    /// An expression whose temporaries end with it.
    pub fn full(&mut self, expr: Expr, sink: Sink, ending: usize) -> Flow {
        self.temp_scope(sink, ending, |this, mut at| {
            at.is_outermost = true;
            this.flow(expr, at)
        })
    }

    pub fn innermost(&mut self) -> &mut Scope {
        self.body.scopes.last_mut().expect("a scope is open")
    }

    pub fn push(&mut self, step: Step) {
        self.innermost().steps.push(step);
    }

    pub fn check(&mut self, check: Check) {
        self.push(Step::Check(self.imports.clone(), check));
    }

    pub fn declare(&mut self, slot: &Slot) {
        self.body.homes.insert(slot.var, Home::Slot(slot.clone()));
        self.innermost().variables.push(slot.clone());
    }

    /// Makes slots of the user's variables.
    pub fn declare_all(&mut self, bindings: &[Binding]) -> Vec<Slot> {
        let declare = |binding: &Binding| {
            let slot = self.slot_for(binding.var);
            self.declare(&slot);
            slot
        };
        bindings.iter().map(declare).collect()
    }

    /// A slot for a temporary that ends with `scope`, or later if a `let` extends `value`.
    pub fn temporary(&mut self, value: &Expr, scope: usize, step: fn(Slot) -> Step) -> Slot {
        let slot = self.generated("temp", value.span);
        match self.body.extended.get(&value.without_parens().id) {
            Some(block) => {
                self.body.scopes[*block].steps.push(step(slot.clone()));
                self.body.extensions.push(step(slot.clone()));
            }
            None => self.body.scopes[scope].temps.push(step(slot.clone())),
        }
        self.body.homes.insert(slot.var, Home::Slot(slot.clone()));
        slot
    }

    /// If `value` is a result that is in a slot of `scope` already, makes that its temporary.
    pub fn adopt(&mut self, value: &Expr, scope: usize) -> Option<Slot> {
        let var = value.moved_slot()?.var;
        if self.body.extended.contains_key(&value.id) {
            return None;
        }
        let scope = &mut self.body.scopes[scope];
        let index = scope.operands.iter().position(|slot| slot.var == var)?;
        let slot = scope.operands.remove(index);
        scope.temps.push(Step::Declare(slot.clone()));
        self.body.homes.insert(var, Home::Slot(slot.clone()));
        self.watch([&slot], Source::Later);
        Some(slot)
    }

    /// Evaluates `flow` now, into a slot. It is an operand of the expression `at`.
    pub fn evaluate(&mut self, stem: &str, span: Span, flow: Flow, at: Position) -> Slot {
        let slot = self.generated(stem, span);
        let temps = &mut self.body.scopes[at.temps].temps;
        match at.is_outermost {
            true => temps.push(Step::Declare(slot.clone())),
            false => self.innermost().operands.push(slot.clone()),
        }
        self.push(Step::Init(slot.clone(), flow));
        slot
    }
}
