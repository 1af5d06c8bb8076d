//! What the operations in a leaf mean for the machine. These are facts, not guesses.

use super::Lowerer;
use crate::model::*;
use crate::normal::{Access, Capture, Op};

/// Where in a leaf an expression is.
#[derive(Clone, Copy, Default)]
pub struct Nesting {
    /// The leaf can complete without evaluating the expression.
    pub is_optional: bool,
    pub in_closure: bool,
    pub in_loop: bool,
}

#[derive(Default)]
pub struct Effects {
    /// The jumps in the leaf, each with the slots that are empty by the time it is taken.
    pub jumps: Vec<(JumpKind, Vec<VarId>)>,
    /// A macro may hide a `break` or a `continue` of the innermost loop around the leaf.
    pub hides_jump: bool,
    /// The slots that are empty once the leaf has completed.
    pub emptied: Vec<VarId>,
    /// The slots that are the conditions of the `if`s whose branches are being scanned.
    tested: Vec<VarId>,
}

impl<'a> Lowerer<'a, '_> {
    pub fn scan(&mut self, expr: &'a Expr, mut nesting: Nesting, effects: &mut Effects) {
        // The nesting of the first child, if it is a condition.
        let mut head = None;
        match &expr.kind {
            ExprKind::Op(op) => return self.scan_op(op, nesting, effects),
            ExprKind::Jump(it) => effects.jumps.push((it.kind, effects.tested.clone())),
            ExprKind::Macro(it) if !nesting.in_closure => {
                self.machine.exits_early |= it.may_return;
                effects.hides_jump |= !it.self_contained && !nesting.in_loop;
            }
            ExprKind::Operation(it) => {
                self.machine.has_try |= !nesting.in_closure && matches!(it.form, Form::Try);
                self.machine.exits_early |=
                    !nesting.in_closure && matches!(it.form, Form::Try | Form::Bail);
                // A macro may leave an argument out.
                nesting.is_optional |=
                    matches!(it.form, Form::Plain | Form::AssertCompare | Form::Panic)
                        && matches!(it.template, Template::Written(_) | Template::Macro(_));
            }
            ExprKind::Closure(_) => (nesting.in_closure, nesting.is_optional) = (true, true),
            ExprKind::Loop(_) => (nesting.in_loop, nesting.is_optional) = (true, true),
            ExprKind::Block(it) => nesting.is_optional |= it.label.is_some() || it.has_let_else(),
            ExprKind::If(_) | ExprKind::Match(_) | ExprKind::And(..) | ExprKind::Or(..) => {
                (head, nesting.is_optional) = (Some(nesting), true)
            }
            _ => {}
        }
        let tested = effects.tested.len();
        if let ExprKind::If(it) = &expr.kind {
            effects
                .tested
                .extend(it.condition.moved_slot().map(|slot| slot.var));
        }
        let mut scan = |_, child| self.scan(child, head.take().unwrap_or(nesting), effects);
        expr.kind.for_each_child(&mut scan);
        effects.tested.truncate(tested);
    }

    fn scan_op(&mut self, op: &'a Op, mut nesting: Nesting, effects: &mut Effects) {
        // rustc checks these two kinds of access in a function that is not pinned, but cannot in a closure.
        let is_checked = |access| {
            self.machine.is_function
                && matches!(access, Access::LikelyTransient | Access::Reference)
        };
        let lends = match op {
            Op::InPlace(_, access) => *access != Access::Transient && !is_checked(*access),
            Op::Named(_, keeps_address, _) => *keeps_address,
            Op::Keep(..) | Op::Pinned(_) | Op::Consume(..) | Op::Receiver(_) => true,
            Op::Closure(captures, _) => captures.iter().any(|it| matches!(it, Capture::Lent(..))),
            _ => false,
        };
        self.is_exposed |= lends;
        self.machine.lends |= lends;
        match op {
            Op::Move(slot) if !nesting.is_optional => effects.emptied.push(slot.var),
            Op::Extract(_) | Op::View(_) => nesting.is_optional = true,
            Op::Suspending(_) => super::closure(op, self.closures),
            _ => {}
        }
        for child in op.children() {
            self.scan(child, nesting, effects);
        }
    }
}
