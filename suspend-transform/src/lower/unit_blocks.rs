//! The type of a block that ends in a suspension and a semicolon, as `{ call().suspend; }`.
//!
//! Such a block gives `()`, unless the call never returns, and then it takes the type of the other
//! branches. The switch lets rustc infer which. If no other branch has a type, there is nothing to infer
//! from.

use std::collections::HashSet;

use crate::machine::{Dest, Evaluation, Line, Machine, Value};
use crate::model::{Callee, Expr, ExprKind, VarId};
use crate::tokens::contains_word;

/// Has each block of that form give `()` if nothing else gives its slot a type.
pub fn resolve_types(machine: &mut Machine<'_>) {
    let typed_by = |line: &Line<'_>| match line {
        Line::Evaluate(it) if gives_a_type(&it.value) => slot_of(it.dest),
        Line::Typed(dest, _) => slot_of(*dest),
        _ => None,
    };
    let lines = machine.sequences.iter().flatten();
    let by_breaks = machine.targets.values().map(|it| slot_of(it.dest));
    let typed: HashSet<_> = (lines.map(|(_, line)| typed_by(line)).chain(by_breaks))
        .flatten()
        .collect();
    for (_, line) in machine.sequences.iter_mut().flatten() {
        if let Line::Evaluate(Evaluation {
            dest,
            value: Value::Native(tail),
            ..
        }) = line
            && slot_of(*dest).is_some_and(|slot| !typed.contains(&slot))
        {
            tail.is_open = false;
        }
    }
}

fn slot_of(dest: Dest<'_>) -> Option<VarId> {
    match dest {
        Dest::Slot(slot) => Some(slot.var),
        _ => None,
    }
}

fn gives_a_type(value: &Value<'_>) -> bool {
    match value {
        Value::Result(_) => true,
        Value::Leaf(leaf) => !fits_any_type(leaf),
        Value::Native(it) => {
            !it.is_open && !it.code.code.tail.as_deref().is_some_and(fits_any_type)
        }
    }
}

/// Whether `expr` diverges by its syntax, or is the placeholder that `select!` puts beside a handler.
fn fits_any_type(expr: &Expr) -> bool {
    match &expr.kind {
        ExprKind::Block(block) => block.tail.as_deref().is_some_and(fits_any_type),
        ExprKind::Scoped(inner) => fits_any_type(inner),
        ExprKind::Call(call) => matches!(
            &call.callee,
            Callee::Function(Expr { kind: ExprKind::Atom(path, _), .. })
                if ["__rt", "any"].iter().all(|word| contains_word(path.clone(), word))
        ),
        _ => expr.diverges(),
    }
}
