//! What evaluating an expression may do besides giving its value.

use super::{Constant, constant};
use crate::model::*;

/// Whether `expr` only moves, copies and borrows, so that it runs no code and cannot panic.
pub fn is_trivial(expr: &Expr) -> bool {
    match &expr.kind {
        Kind::Atom(..) | Kind::Local(..) | Kind::Closure(_) | Kind::Suspending(_) => true,
        Kind::Paren(inner) | Kind::Field(inner, _) | Kind::Deref(inner) => is_trivial(inner),
        Kind::Call(it) => {
            matches!(it.callee, Callee::Constructor(_)) && it.args.iter().all(is_trivial)
        }
        Kind::Operation(it) => {
            matches!(
                it.form,
                Form::Aggregate | Form::Array | Form::Borrow | Form::Repeat | Form::Struct(..)
            ) && it.operands.iter().all(|(_, operand)| is_trivial(operand))
        }
        _ => constant(expr) == Constant::Plain,
    }
}

/// Whether `expr` may leave a temporary with a destructor in the scope around it.
pub fn makes_temporary(expr: &Expr) -> bool {
    if expr.is_closure()
        || matches!(
            expr.kind,
            Kind::Scoped(_) | Kind::And(..) | Kind::Or(..) | Kind::Loop(_)
        )
    {
        return false;
    }
    let mut found = false;
    expr.kind.for_each_child(&mut |how, child| {
        let root = child.root().0;
        let is_value = !matches!(root.kind, Kind::Local(..) | Kind::Atom(..)) && !root.is_borrow();
        found = found
            || how != Use::Value && is_value && constant(root) != Constant::Plain
            || makes_temporary(child);
    });
    found
}
