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

/// Whether `expr` names `first` or a variable that is declared after it.
fn names_from(expr: &Expr, first: VarId) -> bool {
    uses_of(expr, Use::Value).iter().any(|one| one.var >= first)
}

/// What a chain of methods, fields and borrows starts from.
fn origin(expr: &Expr) -> &Expr {
    let root = expr.root().0;
    match &root.kind {
        Kind::Call(it) => origin(it.callee.expr()),
        Kind::Operation(it) if matches!(it.form, Form::Borrow | Form::Try) => {
            origin(&it.operands[0].1)
        }
        _ => root,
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
            let Some(first) = uses
                .iter()
                .filter(|one| is_lent(one))
                .map(|one| one.var)
                .min()
            else {
                return true;
            };
            let tail_borrows = block.tail.as_ref().is_some_and(|tail| {
                spills_tail && names_from(tail, first) && makes_temporary(tail)
            });
            // A variable that is in a slot already leaves it only if that is surely safe.
            let may_be_cell = !revived.is_empty();
            let stores = |expr: &Expr| self.may_store(expr, first, may_be_cell);
            !tail_borrows && !exprs.iter().any(|(_, expr)| expr.any(&stores))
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

    /// Whether `expr` is a call or an assignment that may put into an earlier slot something that
    /// it gets from `first` or a later variable. If it `may_be_cell`, that slot need not be `mut`.
    fn may_store(&self, expr: &Expr, first: VarId, may_be_cell: bool) -> bool {
        let can_change = |target: &Expr| {
            let Some((id, _)) = origin(target).local_place().filter(|(var, _)| *var < first) else {
                return false;
            };
            let (var, Some(Access::Slot(slot))) = (self.var(id), self.access.get(&id)) else {
                return false;
            };
            let is_local = self.machine.slots[slot.0].role == Role::Local;
            let is_indirect = may_be_cell || var.class == Class::Reference;
            var.class != Class::Scalar && (var.mutable || is_local && is_indirect)
        };
        match &expr.kind {
            Kind::Assign(place, value) => can_change(place) && names_from(value, first),
            Kind::Call(it) => {
                let mut targets = it
                    .args
                    .iter()
                    .filter(|arg| arg.is_borrow())
                    .chain([it.callee.expr()]);
                targets.any(can_change) && it.args.iter().any(|arg| names_from(arg, first))
            }
            _ => false,
        }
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
