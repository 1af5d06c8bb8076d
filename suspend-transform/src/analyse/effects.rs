//! What evaluating an expression may do besides giving its value.

use proc_macro2::TokenTree;

use crate::model::*;
use crate::tokens::{is_capitalised, is_one_of};

/// Whether rustc may promote a borrow of an expression to a static.
#[derive(Clone, Copy, PartialEq, PartialOrd, Eq, Ord)]
pub enum Constant {
    /// It is made of literals alone, so it has no destructor.
    Plain,
    /// It is made of constructors and named constants, so promotion depends on their types.
    Named,
    No,
}

fn last_word(expr: &Expr, words: &str) -> bool {
    let ExprKind::Atom(path, _) = &expr.kind else {
        return false;
    };
    let path = path.to_string();
    let name = path.split('<').next().unwrap_or_default();
    (name.rsplit([':', ' ']).find(|word| !word.is_empty()))
        .is_some_and(|word| is_one_of(words, word))
}

fn captures_nothing(closure: &Closure) -> bool {
    let uses = super::uses_of(&closure.body, Use::Value);
    uses.iter().all(|one| one.var >= closure.first_var)
}

pub fn constant(expr: &Expr) -> Constant {
    // The least constant of the operands.
    let operands = || {
        let mut worst = Constant::Plain;
        expr.kind.for_each_child(&mut |_, it| {
            if worst != Constant::No {
                worst = worst.max(constant(it))
            }
        });
        worst
    };
    match &expr.kind {
        ExprKind::Atom(_, Atom::Literal) => Constant::Plain,
        ExprKind::Atom(path, _) if is_one_of("Some None Ok Err", &path.to_string()) => {
            Constant::Plain
        }
        ExprKind::Atom(..) => Constant::Named,
        ExprKind::Paren(inner) => constant(inner),
        ExprKind::Call(it) if matches!(it.callee, Callee::Constructor(_)) => operands(),
        ExprKind::Call(it) if last_word(it.callee.expr(), "align_of size_of") => Constant::Named,
        ExprKind::Closure(it) if captures_nothing(it) => Constant::Named,
        ExprKind::Operation(it)
            if (it.operands.iter()).all(|(how, _)| !matches!(how, Use::Unique | Use::Matched)) =>
        {
            let operands = operands();
            match it.form {
                Form::Aggregate | Form::Wrapper | Form::Repeat | Form::Borrow | Form::Operator => {
                    operands
                }
                Form::Struct(..) => operands.max(Constant::Named),
                _ => Constant::No,
            }
        }
        _ => Constant::No,
    }
}

/// Whether `expr` only moves, copies and borrows, so that it runs no code and cannot panic.
pub fn is_trivial(expr: &Expr) -> bool {
    match &expr.kind {
        ExprKind::Atom(..)
        | ExprKind::Local(..)
        | ExprKind::Closure(_)
        | ExprKind::Suspending(_) => true,
        ExprKind::Op(_) => expr.moved_slot().is_some(),
        ExprKind::Paren(inner) | ExprKind::Field(inner, _) | ExprKind::Deref(inner) => {
            is_trivial(inner)
        }
        ExprKind::Call(it) => {
            matches!(it.callee, Callee::Constructor(_)) && it.args.iter().all(is_trivial)
        }
        ExprKind::Operation(it)
            if let Form::Aggregate | Form::Wrapper | Form::Borrow | Form::Struct(..) = it.form =>
        {
            it.operands.iter().all(|(_, operand)| is_trivial(operand))
        }
        _ => constant(expr) == Constant::Plain,
    }
}

/// Whether `expr` may leave a temporary with a destructor in the scope around it.
pub fn makes_temporary(expr: &Expr) -> bool {
    match &expr.kind {
        ExprKind::Closure(_) | ExprKind::Suspending(_) | ExprKind::Scoped(_) => return false,
        ExprKind::And(..) | ExprKind::Or(..) if !expr.has_let() => return false,
        ExprKind::Loop(_) => return false,
        ExprKind::Macro(it) if it.meaning.is_none() => return !it.self_contained,
        ExprKind::Operation(it) if matches!(it.form, Form::Pin) => return true,
        ExprKind::Block(it) => return it.tail.as_deref().is_some_and(makes_temporary),
        ExprKind::If(it) => return it.condition.has_let() && makes_temporary(&it.condition),
        ExprKind::Match(it) => {
            return is_temporary(&it.scrutinee) || makes_temporary(&it.scrutinee);
        }
        _ => {}
    }
    let mut found = false;
    expr.kind.for_each_child(&mut |how, child| {
        found = found || how != Use::Value && is_temporary(child) || makes_temporary(child);
    });
    found
}

/// Whether an operand of `expr` waits while a later one makes a temporary. If `expr` is left early,
/// the tail of a block of edition 2024 drops that temporary first, and any other expression the operand.
pub fn drops_by_position(expr: &Expr) -> bool {
    let expr = expr.without_parens();
    let (mut waits, mut found) = (false, false);
    if matches!(expr.kind, ExprKind::Call(_) | ExprKind::Operation(_)) {
        expr.kind.for_each_child(&mut |how, child| {
            found |= waits && (how != Use::Value && is_temporary(child) || makes_temporary(child));
            let is_moved = how == Use::Value
                || how == Use::Receiver && !matches!(child.kind, ExprKind::Atom(..));
            waits |= is_moved && !child.is_borrow() && constant(child) != Constant::Plain;
        });
    }
    found
}

/// Whether using `expr` as a place makes a temporary that may have a destructor.
fn is_temporary(expr: &Expr) -> bool {
    let root = expr.root();
    match &root.kind {
        ExprKind::Local(..) => false,
        // Each use of a constant makes a temporary, and by its name a constant cannot be told from a static.
        ExprKind::Atom(path, Atom::Item) => (path.clone().into_iter().last())
            .is_some_and(|last| matches!(last, TokenTree::Ident(it) if is_capitalised(&it))),
        _ => !root.is_borrow() && constant(root) != Constant::Plain,
    }
}
