//! Whether code may never complete. rustc would then call the generated code after it unreachable,
//! and no attribute can silence that in a crate which forbids the lint. A wrong answer changes
//! nothing but that lint.

use crate::model::*;
use crate::normal::{End, Flow, Op, Step};
use crate::tokens::{last_name, name_of, split_at};

/// Whether the name of a function, a method or a macro suggests that it does not return.
fn is_final(name: &str) -> bool {
    let words =
        "abort bail die exit fail fatal forever halt panic quit terminate unreachable unwind";
    let words: Vec<_> = words.split(' ').collect();
    (name.split(|it: char| !it.is_alphanumeric())).any(|word| words.contains(&word))
}

impl Expr {
    /// As a branch, any function may be there to give up. Elsewhere its name has to say so.
    pub fn may_diverge(&self, is_branch: bool) -> bool {
        match &self.kind {
            Kind::Paren(inner) | Kind::Scoped(inner) => inner.may_diverge(is_branch),
            Kind::Jump(_) => true,
            Kind::Loop(it) => matches!(it.head, Head::Forever),
            Kind::Operation(it) if matches!(it.form, Form::Panic | Form::Bail) => true,
            Kind::Operation(it) if let Template::Macro(call) = &it.template => {
                is_final(&split_at(call.clone(), '!').0.to_string())
            }
            Kind::Macro(it) => {
                let name = last_name(&it.call.path).map(name_of).unwrap_or_default();
                it.diverges || !it.self_contained || is_final(&name)
            }
            Kind::Call(it) => match &it.callee {
                Callee::Function(it) if let Kind::Atom(path, _) = &it.kind => {
                    is_branch || is_final(&path.to_string())
                }
                Callee::Method(_, method) => is_final(&name_of(&method.name)),
                Callee::Bound(it) if let Some(Op::Receiver(it)) = it.op() => {
                    (it.method.iter()).any(|method| is_final(&name_of(&method.name)))
                }
                _ => false,
            },
            Kind::Block(it) => it.may_diverge(is_branch),
            Kind::If(it) => {
                it.then.may_diverge(is_branch)
                    && it.otherwise.iter().any(|it| it.may_diverge(is_branch))
            }
            Kind::Match(it) => it.arms.iter().all(|arm| arm.body.may_diverge(is_branch)),
            Kind::Op(op)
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

impl Flow {
    pub fn may_diverge(&self, is_branch: bool) -> bool {
        match self {
            Self::Leaf(leaf) => leaf.may_diverge(is_branch),
            Self::Call(..) => is_branch,
            Self::Block(it) => match (&it.end, it.steps.last()) {
                (End::Flow(flow), _) => flow.may_diverge(is_branch),
                (End::Native(it), Some(Step::Run(flow))) if it.code.is_empty() => {
                    flow.may_diverge(is_branch)
                }
                (End::Native(it), _) => it.code.may_diverge(is_branch),
            },
            Self::If(_, branches, _) => branches.iter().all(|it| it.may_diverge(true)),
            Self::Match(_, arms) => arms.iter().all(|it| it.flow.may_diverge(true)),
            Self::Typed(both, _) => both[1].may_diverge(is_branch),
            Self::Loop(..) | Self::Labelled(..) | Self::Jump(..) => true,
        }
    }
}
