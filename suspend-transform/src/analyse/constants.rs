//! Which temporaries rustc may promote to statics.

use crate::model::*;

#[derive(Clone, Copy, PartialEq, PartialOrd, Eq, Ord)]
pub enum Constant {
    /// Made of literals alone, so it has no destructor.
    Plain,
    /// Made of constructors and named constants. Whether it is promoted depends on their types.
    Named,
    No,
}

pub fn constant(expr: &Expr) -> Constant {
    let is_std = |path: &proc_macro2::TokenStream| {
        matches!(&*path.to_string(), "Some" | "None" | "Ok" | "Err")
    };
    let all = |exprs: &mut dyn Iterator<Item = &Expr>| {
        let mut worst = Constant::Plain;
        while worst != Constant::No
            && let Some(expr) = exprs.next()
        {
            worst = worst.max(constant(expr));
        }
        worst
    };
    match &expr.kind {
        Kind::Atom(_, Atom::Literal) => Constant::Plain,
        Kind::Atom(path, _) if is_std(path) => Constant::Plain,
        Kind::Atom(..) => Constant::Named,
        Kind::Paren(inner) => constant(inner),
        Kind::Call(it) if matches!(it.callee, Callee::Constructor(_)) => {
            all(&mut [it.callee.expr()].into_iter().chain(&it.args))
        }
        Kind::Operation(it)
            if it
                .operands
                .iter()
                .all(|(how, _)| !matches!(how, Use::Unique | Use::Matched)) =>
        {
            let operands = all(&mut it.operands.iter().map(|(_, operand)| operand));
            match it.form {
                Form::Aggregate | Form::Array | Form::Repeat | Form::Borrow => operands,
                Form::Struct(..) => operands.max(Constant::Named),
                Form::Operator if operands == Constant::Plain => operands,
                _ => Constant::No,
            }
        }
        _ => Constant::No,
    }
}
