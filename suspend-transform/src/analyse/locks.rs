//! Expressions that look as if they gave the guard of a lock.

use crate::model::*;
use crate::tokens::is_one_of;

/// Whether `expr` is `x.lock()` or one of its kin, perhaps unwrapped. With `unwrapped`, it must be.
pub fn takes_lock(expr: &Expr, unwrapped: bool) -> bool {
    match &expr.without_parens().kind {
        Kind::Operation(it) if matches!(it.form, Form::Try) => takes_lock(&it.operands[0].1, false),
        Kind::Call(call)
            if let (Callee::Method(receiver, name), None) = (&call.callee, call.marker) =>
        {
            let name = name
                .clone()
                .into_iter()
                .nth(1)
                .map(|name| name.to_string())
                .unwrap_or_default();
            if is_one_of("expect map_err unwrap unwrap_or_else", &name) {
                return takes_lock(receiver, false);
            }
            !unwrapped
                && call.args.is_empty()
                && is_one_of("lock read write try_lock try_read try_write", &name)
        }
        _ => false,
    }
}
