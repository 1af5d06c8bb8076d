//! Branches, loops, jumps and closures.

use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::{Expr as Syn, Pat};

use super::pattern::class_of_items;
use super::{Parser, Result, Within, cfg};
use crate::model::*;

impl Parser {
    pub fn conditional(&mut self, it: syn::ExprIf) -> Result<Expr> {
        let (condition, then) =
            self.scoped(|this| Ok((this.expr(*it.cond)?, this.block(it.then_branch, false)?)))?;
        let otherwise = self.optional(it.else_branch.map(|(_, branch)| *branch))?;
        let conditional = Expr::conditional(it.if_token.span, condition, then, otherwise);
        Ok(self.identified(conditional))
    }

    pub fn matching(&mut self, it: syn::ExprMatch) -> Result<Expr> {
        let scrutinee = self.expr(*it.expr)?;
        let mut arms = Vec::new();
        for arm in cfg::enabled(it.arms, |arm| Some(&mut arm.attrs))? {
            let (pat, guard) = match arm.pat {
                Pat::Guard(it) => (*it.pat, Some(*it.guard)),
                pat => (pat, None),
            };
            let parsed = self.arm(&scrutinee, pat, guard, |this| this.expr(*arm.body))?;
            let attrs = cfg::outer(&arm.attrs);
            arms.push(Arm { attrs, ..parsed });
        }
        let (span, braces) = (it.match_token.span, it.brace_token.span.join());
        let it = Match {
            scrutinee,
            braces,
            arms,
        };
        Ok(self.node(span, ExprKind::Match(Box::new(it))))
    }

    pub fn arm(
        &mut self,
        scrutinee: &Expr,
        pat: Pat,
        guard: Option<Syn>,
        body: impl FnOnce(&mut Self) -> Result<Expr>,
    ) -> Result<Arm> {
        self.scoped(|this| {
            let pattern = this.pattern(pat)?;
            this.bind_through(&pattern, scrutinee);
            let guard = this.optional(guard)?;
            let arm = Arm::new(pattern, body(this)?);
            Ok(Arm { guard, ..arm })
        })
    }

    pub fn block_like(&mut self, expr: Syn) -> Result<Expr> {
        let (span, label, is_unsafe, block) = match expr {
            Syn::Block(it) => (it.block.brace_token.span.join(), it.label, false, it.block),
            Syn::Unsafe(it) => (it.unsafe_token.span, None, true, it.block),
            Syn::Loop(it) => {
                return self.looping(it.loop_token.span, it.label, it.body, |_| {
                    Ok(LoopHead::Forever)
                });
            }
            Syn::While(it) => {
                return self.looping(it.while_token.span, it.label, it.body, |this| {
                    Ok(LoopHead::While(this.expr(*it.cond)?))
                });
            }
            Syn::ForLoop(it) => {
                let class = class_of_items(&it.expr);
                let iterable = self.expr(*it.expr)?;
                return self.looping(it.for_token.span, it.label, it.body, |this| {
                    let pattern = this.irrefutable(*it.pat, class, false)?;
                    Ok(LoopHead::For(pattern, iterable))
                });
            }
            other => return self.expr(other),
        };
        let label = label.map(|label| label.name);
        let (target, mut block) =
            self.with_target(label.clone(), false, |this| this.block(block, false))?;
        (block.label, block.is_unsafe) = (label.map(|label| (label, target)), is_unsafe);
        Ok(self.node(span, ExprKind::Block(Box::new(block))))
    }

    pub fn looping(
        &mut self,
        span: Span,
        label: Option<syn::Label>,
        body: syn::Block,
        head: impl FnOnce(&mut Self) -> Result<LoopHead>,
    ) -> Result<Expr> {
        let (label, first_var) = (label.map(|label| label.name), self.next_var());
        let (target, (head, body)) = self.with_target(label.clone(), true, |this| {
            this.scoped(|this| Ok((head(this)?, this.block(body, false)?)))
        })?;
        let it = Loop {
            target,
            label,
            head,
            body,
            first_var,
        };
        Ok(self.node(span, ExprKind::Loop(Box::new(it))))
    }

    pub fn jump(&mut self, expr: Syn) -> Result<Expr> {
        let (span, kind, label, value) = match expr {
            Syn::Break(it) => {
                let (span, label) = (it.break_token.span, it.label);
                let target = self.target(label.as_ref(), span)?;
                (span, JumpKind::Break(target), label, it.expr)
            }
            Syn::Continue(it) => {
                let (span, label) = (it.continue_token.span, it.label);
                let target = self.target(label.as_ref(), span)?;
                (span, JumpKind::Continue(target), label, None)
            }
            Syn::Return(it) => (it.return_token.span, JumpKind::Return, None, it.expr),
            other => return self.expr(other),
        };
        let value = value.map(|value| self.boxed(*value)).transpose()?;
        Ok(self.node(span, ExprKind::Jump(Jump { kind, label, value })))
    }

    pub fn closure(&mut self, expr: Syn) -> Result<Expr> {
        let first_var = self.next_var();
        let runs_once = matches!(expr, Syn::Async(_));
        let is_untyped = |pat: &Pat| !matches!(pat, Pat::Type(_));
        let has_untyped_params =
            matches!(&expr, Syn::Closure(it) if it.inputs.iter().any(is_untyped));
        let (span, head, capture, body) = match expr {
            Syn::Async(it) => {
                let (keyword, capture) = (it.async_token, it.capture);
                let block = self.inside(Within::Async, |this| this.block(it.block, false))?;
                let head = quote!(#keyword #capture);
                (keyword.span, head, capture, Expr::block(block))
            }
            Syn::Closure(mut it) => {
                let body = std::mem::replace(&mut *it.body, Syn::Verbatim(TokenStream::new()));
                // After a result type, syn would print braces for the missing body.
                let output = std::mem::replace(&mut it.output, syn::ReturnType::Default);
                let head = quote!(#it #output);
                let within = it.asyncness.map_or(Within::Closure, |_| Within::Async);
                let body = self.inside(within, |this| {
                    this.closure_params(it.inputs)?;
                    this.expr(body)
                })?;
                (it.inputs_begin.span, head, it.capture, body)
            }
            other => return self.expr(other),
        };
        let it = Closure {
            head: Some(head),
            has_untyped_params,
            runs_once,
            is_move: capture.is_some(),
            body,
            first_var,
        };
        Ok(self.node(span, ExprKind::Closure(Box::new(it))))
    }
}
