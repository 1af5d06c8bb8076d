//! Which variable or macro a name means.

use std::collections::HashMap;

use proc_macro2::Ident;

use crate::model::VarId;
use crate::tokens::{hygiene_of, name_of};

#[derive(Default)]
pub struct Names {
    /// For each name, what it has been bound to, innermost last. An item hides a local with `None`.
    bound: HashMap<String, Vec<(Ident, Option<VarId>)>>,
    order: Vec<String>,
    /// The `macro_rules!` of the body, with the locals that each names.
    macros: Vec<(String, Vec<VarId>)>,
}

impl Names {
    pub fn bind(&mut self, ident: &Ident, var: Option<VarId>) {
        let name = name_of(ident);
        let all = self.bound.entry(name.clone()).or_default();
        all.push((ident.clone(), var));
        self.order.push(name);
    }

    pub fn bind_macro(&mut self, name: String, vars: Vec<VarId>) {
        self.macros.push((name, vars));
    }

    pub fn local_macro(&self, name: &str) -> Option<&[VarId]> {
        let found = self.macros.iter().rev().find(|(own, _)| own == name);
        found.map(|(_, vars)| &**vars)
    }

    pub fn mark(&self) -> (usize, usize) {
        (self.order.len(), self.macros.len())
    }

    pub fn forget_since(&mut self, mark: (usize, usize)) {
        for name in self.order.drain(mark.0..) {
            self.bound.entry(name).or_default().pop();
        }
        self.macros.truncate(mark.1);
    }

    pub fn is_bound(&self, ident: &Ident) -> bool {
        (self.bound.get(&name_of(ident))).is_some_and(|all| !all.is_empty())
    }

    /// The innermost binding with the same name and hygiene.
    pub fn resolve_exactly(&self, ident: &Ident) -> Option<Option<VarId>> {
        let hygiene = hygiene_of(ident.span());
        let mut all = self.bound.get(&name_of(ident))?.iter().rev();
        let found = all.find(|(own, var)| var.is_none() || hygiene_of(own.span()) == hygiene);
        found.map(|(_, var)| *var)
    }

    pub fn resolve(&self, ident: &Ident) -> Option<VarId> {
        match &**self.bound.get(&name_of(ident))? {
            [] => None,
            [(_, only)] => *only,
            [.., (_, innermost)] => self.resolve_exactly(ident).unwrap_or(*innermost),
        }
    }
}
