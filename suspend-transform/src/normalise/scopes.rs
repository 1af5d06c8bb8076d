//! The scopes that are open, and the slots that each declares.

use proc_macro2::Span;

use super::locks::GuardOrigin;
use super::{Normaliser, Sink, Storage, Surroundings};
use crate::model::{Binding, Expr};
use crate::normal::*;

/// A [`Block`] that is being built. Its temporaries are declared first, so they are dropped last.
#[derive(Default)]
pub struct OpenScope {
    temps: Vec<Action>,
    /// Operands that wait for their operation. They are dropped only if the operation is never reached.
    pub operands: Vec<Slot>,
    pub actions: Vec<Action>,
    /// The user's variables.
    pub variables: Vec<Slot>,
}

impl Normaliser {
    /// The index that the next scope to be opened gets.
    pub fn depth(&self) -> usize {
        self.body.scopes.len()
    }

    /// The actions of a scope in which `inside` runs.
    pub fn actions_of<T>(&mut self, inside: impl FnOnce(&mut Self) -> T) -> (Vec<Action>, T) {
        self.body.scopes.push(OpenScope::default());
        let end = inside(self);
        let mut scope = self.body.scopes.pop().unwrap_or_default();
        for slot in &scope.variables {
            self.body.storage.remove(&slot.var);
            self.unwatch(slot.var);
        }
        for action in scope.temps.iter().chain(&scope.actions) {
            if let Action::Declare(slot) | Action::Reserve(slot) = action {
                self.unwatch(slot.var);
            }
        }
        let operands = scope.operands.into_iter().map(Action::Declare);
        scope.temps.extend(operands.chain(scope.actions));
        (scope.temps, end)
    }

    pub fn scope(&mut self, inside: impl FnOnce(&mut Self) -> End) -> Term {
        let (actions, end) = self.actions_of(inside);
        Term::sequence(actions, end)
    }

    /// A scope for temporaries.
    pub fn temp_scope(
        &mut self,
        sink: Sink,
        ending: usize,
        inside: impl FnOnce(&mut Self, Surroundings) -> Term,
    ) -> Term {
        let at = Surroundings {
            temps: self.depth(),
            keeps: false,
            is_outermost: false,
            ending,
            sink,
        };
        self.scope(|this| End::Term(inside(this, at)))
    }

    /// A scope for the temporaries of something that has no value.
    pub fn statement_scope(
        &mut self,
        inside: impl FnOnce(&mut Self, Surroundings) -> Term,
    ) -> Term {
        self.temp_scope(Sink::Discard, self.depth(), inside)
    }

    /// An expression whose temporaries end with it.
    pub fn full(&mut self, expr: Expr, sink: Sink, ending: usize) -> Term {
        self.temp_scope(sink, ending, |this, mut at| {
            at.is_outermost = true;
            this.term(expr, at)
        })
    }

    pub fn innermost(&mut self) -> &mut OpenScope {
        self.body.scopes.last_mut().expect("a scope is open")
    }

    pub fn push(&mut self, action: Action) {
        self.innermost().actions.push(action);
    }

    pub fn check(&mut self, check: Check) {
        self.push(Action::Check(self.imports.clone(), check));
    }

    pub fn declare(&mut self, slot: &Slot) {
        self.body
            .storage
            .insert(slot.var, Storage::Slot(slot.clone()));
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
    pub fn temporary(&mut self, value: &Expr, scope: usize, action: fn(Slot) -> Action) -> Slot {
        let slot = self.generated("temp", value.span);
        match self.body.extended.get(&value.without_parens().id) {
            Some(block) => {
                self.body.scopes[*block].actions.push(action(slot.clone()));
                self.body.extensions.push(action(slot.clone()));
            }
            None => self.body.scopes[scope].temps.push(action(slot.clone())),
        }
        self.body
            .storage
            .insert(slot.var, Storage::Slot(slot.clone()));
        slot
    }

    /// If `value` moves a slot that waits as an operand in `scope`, makes that slot a temporary of `scope`.
    pub fn adopt(&mut self, value: &Expr, scope: usize) -> Option<Slot> {
        let var = value.moved_slot()?.var;
        if self.body.extended.contains_key(&value.id) {
            return None;
        }
        let scope = &mut self.body.scopes[scope];
        let index = scope.operands.iter().position(|slot| slot.var == var)?;
        let slot = scope.operands.remove(index);
        scope.temps.push(Action::Declare(slot.clone()));
        self.body.storage.insert(var, Storage::Slot(slot.clone()));
        self.watch([&slot], GuardOrigin::Later);
        Some(slot)
    }

    /// Evaluates `term` now, into a slot. It is an operand of the expression `at`.
    pub fn evaluate(&mut self, stem: &str, span: Span, term: Term, at: Surroundings) -> Slot {
        let slot = self.generated(stem, span);
        let temps = &mut self.body.scopes[at.temps].temps;
        match at.is_outermost {
            true => temps.push(Action::Declare(slot.clone())),
            false => self.innermost().operands.push(slot.clone()),
        }
        self.push(Action::Init(slot.clone(), term));
        slot
    }
}
