//! How the body of a closure uses a variable from outside, which decides what rustc captures of it.

use std::cell::Cell;

use syn::Pat;

use super::patterns::is_variant;
use crate::analyse::{PlaceUse, uses_of};
use crate::model::*;

pub fn uses_all(one: &PlaceUse) -> bool {
    one.fields.is_empty() && one.how != Use::Matched
}

/// Whether each use is of a field, and is written where a variable could stand for it.
pub fn has_only_fields(uses: &[PlaceUse]) -> bool {
    uses.iter().all(|one| {
        !one.fields.is_empty()
            && one.how != Use::Matched
            && one.id.is_some_and(|id| id != ExprId::default())
    })
}

pub fn has_unbound_part(pat: &Pat) -> bool {
    pattern::any(pat, &|it| match it {
        Pat::Struct(it) => it.rest.is_some(),
        it => matches!(it, Pat::Wild(_) | Pat::Rest(_)),
    })
}

pub fn is_place(expr: &Expr, var: VarId, path: &[Projection]) -> bool {
    expr.is_place() && expr.root_var() == Some(var) && expr.path() == path
}

/// Whether `body` gives this place in `var` to a call.
pub fn is_passed(body: &Expr, var: VarId, path: &[Projection]) -> bool {
    let is_it = |it: &Expr| is_place(it, var, path);
    body.any(&|it| matches!(&it.kind, Kind::Call(it) if it.args.iter().any(is_it)))
}

/// Whether each use of `var` is against a pattern that reads nothing, so that a closure does not capture it.
pub fn is_only_ignored(body: &Expr, var: VarId) -> bool {
    let reads = |it: &Pat| {
        let is_shape = matches!(
            it,
            Pat::Wild(_)
                | Pat::Rest(_)
                | Pat::Tuple(_)
                | Pat::Paren(_)
                | Pat::Reference(_)
                | Pat::Struct(_)
                | Pat::TupleStruct(_)
        );
        !is_shape || is_variant(it)
    };
    let ignored = Cell::new(0);
    let count = |place: &Expr, pattern: &Pattern| {
        let is_ignored = place.root_var() == Some(var)
            && !place.is_indexed()
            && !pattern::any(&pattern.syntax, &reads);
        ignored.set(ignored.get() + usize::from(is_ignored));
    };
    let in_block = |block: &Block| {
        for stmt in &block.stmts {
            if let Stmt::Let(it) = stmt
                && let Some(init) = &it.init
            {
                count(init, &it.pattern);
            }
        }
    };
    body.any(&|it| {
        match &it.kind {
            Kind::Match(it) if let [only] = &*it.arms => count(&it.scrutinee, &only.pattern),
            Kind::Let(pattern, scrutinee) => count(scrutinee, pattern),
            Kind::Block(it) => in_block(it),
            Kind::If(it) => in_block(&it.then),
            Kind::Loop(it) => in_block(&it.body),
            _ => {}
        }
        false
    });
    let uses = uses_of(body, Use::Value);
    ignored.get() == uses.iter().filter(|one| one.var == var).count()
}

/// Whether `body` matches `var` against a pattern for which `test` holds.
pub fn is_matched(body: &Expr, var: VarId, test: &dyn Fn(&Pattern) -> bool) -> bool {
    let is_var = |it: &Expr| is_place(it, var, &[]);
    let in_let = |stmt: &Stmt| matches!(stmt, Stmt::Let(it) if it.init.iter().any(is_var) && test(&it.pattern));
    body.any(&|it| match &it.kind {
        Kind::Match(it) => is_var(&it.scrutinee) && it.arms.iter().any(|arm| test(&arm.pattern)),
        Kind::Let(pattern, scrutinee) => is_var(scrutinee) && test(pattern),
        Kind::Block(it) => it.stmts.iter().any(in_let),
        _ => false,
    })
}
