//! Lists the slots whose names an unknown macro could take over, so that the shadow can confirm that it does not.

use std::collections::{BTreeMap, HashSet};

use proc_macro2::Ident;

use super::Normaliser;
use crate::analyse::uses_of;
use crate::model::*;
use crate::normal::Slot;
use crate::tokens::{for_each_ident, is_generated, name_of};

fn unknown_macro(expr: &mut Expr) -> Option<&mut Macro> {
    match &mut expr.kind {
        ExprKind::Macro(it) if it.meaning.is_none() && !it.self_contained => Some(it),
        _ => None,
    }
}

fn statement_macro(stmt: &mut Stmt) -> Option<&mut Macro> {
    match stmt {
        Stmt::Expr(it, _) => unknown_macro(it),
        _ => None,
    }
}

impl Normaliser {
    /// Fills in `may_hide` and `may_redeclare`, for a block without a suspension.
    ///
    /// In `{ m!(a); f(a, b) }`, the macro may declare an item of any name, which would hide `a` or `b` in the
    /// whole block. It may declare a local only under a name that it is given, here `a`.
    ///
    /// The slots in `made_native` become locals inside the block of the switch, where no item can hide them. So
    /// none may do that in the shadow either.
    pub fn note_hidden_names(&self, block: &mut Block, made_native: &[Slot]) {
        let has_macro = (block.stmts.iter_mut()).any(|it| statement_macro(it).is_some())
            || !(block.stmts.is_empty() && made_native.is_empty())
                && block.tail.as_deref_mut().and_then(unknown_macro).is_some();
        if !has_macro {
            return;
        }
        let mut used = BTreeMap::new();
        (block.tail.iter()).for_each(|it| self.add_slot_names(Use::Value, it, &mut used));
        for stmt in block.stmts.iter_mut().rev() {
            if let Some(call) = statement_macro(stmt) {
                let mut given = HashSet::new();
                for_each_ident(call.call.tokens.clone(), &mut |it| {
                    if given.insert(name_of(&it)) {
                        call.may_redeclare.extend(used.get(&name_of(&it)).cloned());
                    }
                });
            }
            stmt.for_each_child(&mut |how, it| self.add_slot_names(how, it, &mut used));
        }
        for slot in made_native {
            self.add_name(slot.var, &mut used);
        }
        block.may_hide = used.into_values().collect();
    }

    fn add_slot_names(&self, how: Use, expr: &Expr, names: &mut BTreeMap<String, Ident>) {
        for one in uses_of(expr, how) {
            if self.body.storage.contains_key(&one.var) || self.body.views.contains_key(&one.var) {
                self.add_name(one.var, names);
            }
        }
    }

    fn add_name(&self, var: VarId, names: &mut BTreeMap<String, Ident>) {
        let var = self.var(var);
        if !var.is_self() && !is_generated(&var.ident) {
            names.insert(name_of(&var.ident), var.ident.clone());
        }
    }
}
