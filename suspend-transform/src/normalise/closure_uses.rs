//! How the body of a closure uses a variable from outside, which decides what rustc captures of it.

use std::cell::RefCell;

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
    body.any(&|it| matches!(&it.kind, ExprKind::Call(it) if it.args.iter().any(is_it)))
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
    let mut ignored = 0;
    for_each_test(body, &mut |place, patterns| {
        let is_ignored = place.root_var() == Some(var)
            && !place.is_indexed()
            && matches!(patterns, [only] if !pattern::any(&only.syntax, &reads));
        ignored += usize::from(is_ignored);
    });
    let uses = uses_of(body, Use::Value);
    ignored == uses.iter().filter(|one| one.var == var).count()
}

/// Whether `body` matches `var` against a pattern for which `test` holds.
pub fn is_matched(body: &Expr, var: VarId, test: &dyn Fn(&Pattern) -> bool) -> bool {
    let mut found = false;
    for_each_test(body, &mut |place, patterns| {
        found |= is_place(place, var, &[]) && patterns.iter().any(|it| test(it));
    });
    found
}

/// Calls `visit` with each expression that a `match` or a `let` in `expr` tests, and the patterns.
fn for_each_test(expr: &Expr, visit: &mut impl FnMut(&Expr, &[&Pattern])) {
    let visit = RefCell::new(visit);
    let in_block = |block: &Block| {
        for stmt in &block.stmts {
            if let Stmt::Let(it) = stmt
                && let Some(init) = &it.init
            {
                visit.borrow_mut()(init, &[&it.pattern]);
            }
        }
    };
    expr.any(&|it| {
        match &it.kind {
            ExprKind::Match(it) => {
                let patterns: Vec<_> = it.arms.iter().map(|arm| &arm.pattern).collect();
                visit.borrow_mut()(&it.scrutinee, &patterns);
            }
            ExprKind::Let(pattern, scrutinee) => visit.borrow_mut()(scrutinee, &[pattern]),
            ExprKind::Block(it) => in_block(it),
            ExprKind::If(it) => in_block(&it.then),
            ExprKind::Loop(it) => in_block(&it.body),
            _ => {}
        }
        false
    });
}
