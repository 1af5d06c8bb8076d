//! Whether code may never complete. rustc would then call the generated code after it unreachable,
//! and no attribute can silence that in a crate which forbids the lint. A wrong answer changes
//! nothing but that lint.

use crate::model::*;
use crate::normal::{Action, End, Op, Term};
use crate::tokens::{last_name, name_of, split_at};

/// Whether the name of a function, a method or a macro suggests that it does not return.
fn suggests_divergence(name: &str) -> bool {
    let words =
        "abort bail die exit fail fatal forever halt panic quit terminate unreachable unwind";
    let words: Vec<_> = words.split(' ').collect();
    (name.split(|it: char| !it.is_alphanumeric())).any(|word| words.contains(&word))
}

impl Expr {
    /// In a branch (`is_branch`), a call of any function may diverge. Elsewhere the name has to suggest it.
    pub fn may_diverge(&self, is_branch: bool) -> bool {
        match &self.kind {
            ExprKind::Paren(inner) | ExprKind::Scoped(inner) => inner.may_diverge(is_branch),
            ExprKind::Jump(_) => true,
            ExprKind::Loop(it) => matches!(it.head, LoopHead::Forever),
            ExprKind::Operation(it) if matches!(it.form, Form::Panic | Form::Bail) => true,
            ExprKind::Operation(it) if let Template::Macro(call) = &it.template => {
                suggests_divergence(&split_at(call.clone(), '!').0.to_string())
            }
            ExprKind::Macro(it) => {
                let name = last_name(&it.call.path).map(name_of).unwrap_or_default();
                it.diverges || !it.self_contained || suggests_divergence(&name)
            }
            ExprKind::Call(it) => match &it.callee {
                Callee::Function(it) if let ExprKind::Atom(path, _) = &it.kind => {
                    is_branch || suggests_divergence(&path.to_string())
                }
                Callee::Method(_, method) => suggests_divergence(&name_of(&method.name)),
                Callee::Bound(it) if let Some(Op::Receiver(it)) = it.op() => {
                    (it.method.iter()).any(|method| suggests_divergence(&name_of(&method.name)))
                }
                _ => false,
            },
            ExprKind::Block(it) => it.may_diverge(is_branch),
            ExprKind::If(it) => {
                it.then.may_diverge(is_branch)
                    && it.otherwise.iter().any(|it| it.may_diverge(is_branch))
            }
            ExprKind::Match(it) => it.arms.iter().all(|arm| arm.body.may_diverge(is_branch)),
            ExprKind::Op(op)
                if let Op::Named(.., it) | Op::Alias(_, it) | Op::Copied(_, it) = &**op =>
            {
                it.may_diverge(is_branch)
            }
            _ => false,
        }
    }
}

impl Block {
    pub fn may_diverge(&self, is_branch: bool) -> bool {
        match (self.tail.as_deref(), self.stmts.last()) {
            (Some(last), _) | (None, Some(Stmt::Expr(last, _))) => last.may_diverge(is_branch),
            _ => false,
        }
    }
}

impl Term {
    pub fn may_diverge(&self, is_branch: bool) -> bool {
        match self {
            Self::Leaf(leaf) => leaf.may_diverge(is_branch),
            Self::Call(..) => is_branch,
            Self::Block(it) => match (&it.end, it.actions.last()) {
                (End::Term(term), _) => term.may_diverge(is_branch),
                (End::Native(it), Some(Action::Run(term))) if it.code.is_empty() => {
                    term.may_diverge(is_branch)
                }
                (End::Native(it), _) => it.code.may_diverge(is_branch),
            },
            Self::If(_, branches, _) => branches.iter().all(|it| it.may_diverge(true)),
            Self::Match(_, arms) => arms.iter().all(|it| it.term.may_diverge(true)),
            Self::Typed(both, _) => both[1].may_diverge(is_branch),
            Self::Loop(..) | Self::Labelled(..) | Self::Jump(..) => true,
        }
    }
}
