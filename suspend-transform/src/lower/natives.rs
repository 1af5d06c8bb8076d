//! Which variables at the end of a block, after its last suspension, are native.
//!
//! A native needs no machinery. But the lifetimes in a slot's type outlast the switch, so no slot
//! can borrow it. A wrong guess here is a compile error.

use std::collections::HashSet;

use proc_macro2::TokenStream;

use super::{Access, Lowerer};
use crate::analyse::{PlaceUse, makes_temporary, uses_of};
use crate::machine::*;
use crate::model::*;
use crate::tokens::code;

/// The end of a block, which becomes one native block.
pub struct Natives<'e> {
    /// Variables that the last suspension declares. Nothing borrows them yet, so they can leave
    /// their slots.
    pub revived: &'e [Binding],
    pub stmts: &'e [Stmt],
}

fn bindings(stmt: &Stmt) -> &[Binding] {
    match stmt {
        Stmt::Let(it) => &it.pattern.bindings,
        _ => &[],
    }
}

impl Lowerer<'_, '_> {
    /// The statements of `block` up to `done` have been lowered, and hold all of its suspensions.
    /// `spills_tail` if the temporaries of its tail go to slots.
    pub(super) fn natives<'e>(
        &self,
        block: &'e Block,
        done: usize,
        spills_tail: bool,
    ) -> Option<Natives<'e>> {
        let (before, after) = block.stmts.split_at(done);
        let mut exprs = Vec::new();
        after
            .iter()
            .for_each(|stmt| stmt.for_each_child(&mut |how, expr| exprs.push((how, expr))));
        exprs.extend(block.tail.as_deref().map(|tail| (Use::Value, tail)));
        let uses: Vec<_> = exprs
            .iter()
            .flat_map(|(how, expr)| uses_of(expr, *how))
            .collect();

        let can_be_native = |revived: &[Binding]| {
            let declared = after.iter().flat_map(bindings).chain(revived);
            let own: HashSet<_> = declared.map(|binding| binding.var).collect();
            let is_lent = |one: &PlaceUse| {
                own.contains(&one.var) && !matches!(one.how, Use::Value | Use::Write)
            };
            let tail_borrows = block.tail.as_ref().is_some_and(|tail| {
                let names_own = uses_of(tail, Use::Value)
                    .iter()
                    .any(|one| own.contains(&one.var));
                spills_tail && names_own && makes_temporary(tail)
            });
            let slot_borrows = exprs.iter().any(|(_, expr)| self.may_store(expr, &own));
            !(uses.iter().any(is_lent) && (tail_borrows || slot_borrows))
        };
        let is_ambiguous = |binding: &Binding| {
            let needs_types = |one: &PlaceUse| {
                one.var == binding.var
                    && (one.expr.is_none() || matches!(one.how, Use::Receiver | Use::Matched))
            };
            !self.var(binding.var).owns_nothing() && uses.iter().any(needs_types)
        };

        let revived = before.last().map_or(&[][..], bindings);
        if revived.iter().any(is_ambiguous) && !self.around.has_macros() && can_be_native(revived) {
            return Some(Natives {
                revived,
                stmts: after,
            });
        }
        let declares = |stmt: &Stmt| !matches!(stmt, Stmt::Expr(expr, _) if !matches!(expr.kind, Kind::Macro(_)));
        let stmts = &after[after.iter().position(declares)?..];
        can_be_native(&[]).then_some(Natives {
            revived: &[],
            stmts,
        })
    }

    /// Whether a call or an assignment in `expr` names one of `own`, and may change a slot.
    fn may_store(&self, expr: &Expr, own: &HashSet<VarId>) -> bool {
        if !matches!(expr.kind, Kind::Call(_) | Kind::Assign(..)) {
            let mut found = false;
            (expr.kind).for_each_child(&mut |_, child| found = found || self.may_store(child, own));
            return found;
        }
        let changes_slot = |one: &PlaceUse| {
            let Some(Access::Slot(slot)) = self.access.get(&one.var) else {
                return false;
            };
            let (var, role) = (self.var(one.var), self.machine.slots[slot.0].role);
            let may_change = var.mutable || var.class == Class::Reference && role == Role::Local;
            matches!(one.how, Use::Write | Use::Unique | Use::Receiver)
                && may_change
                && var.class != Class::Scalar
                && !own.contains(&one.var)
        };
        let uses = uses_of(expr, Use::Value);
        uses.iter().any(|one| own.contains(&one.var)) && uses.iter().any(changes_slot)
    }

    /// Statements that move variables out of their slots.
    pub(super) fn revive(&mut self, bindings: &[Binding]) -> TokenStream {
        let declare = |Binding { var, ident, .. }: &Binding| {
            let (value, keyword) = (
                self.take_var(*var),
                self.var(*var).mutable.then(|| code!(mut)),
            );
            self.access.remove(var);
            code!(let #keyword #ident = #value;)
        };
        bindings.iter().map(declare).collect()
    }
}
