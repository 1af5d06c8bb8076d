//! Branches, loops, jumps and closures.

use super::pattern::class_of_items;
use super::{Parser, Result, Within, cfg};
use crate::model::*;
use proc_macro2::Span;
use quote::{ToTokens, quote};
use syn::{Expr as Syn, Pat};

impl Parser {
    pub(super) fn conditional(&mut self, it: syn::ExprIf) -> Result<Expr> {
        let (condition, then) =
            self.scoped(|this| Ok((this.expr(*it.cond)?, this.block(it.then_branch, false)?)))?;
        let otherwise = it
            .else_branch
            .map(|(_, branch)| self.expr(*branch))
            .transpose()?;
        Ok(self.node(
            it.if_token.span,
            Kind::If(Box::new(If {
                condition,
                then,
                otherwise,
            })),
        ))
    }

    pub(super) fn matching(&mut self, it: syn::ExprMatch) -> Result<Expr> {
        let scrutinee = self.expr(*it.expr)?;
        let mut arms = Vec::new();
        for arm in cfg::enabled(it.arms, |arm| Some(&mut arm.attrs))? {
            let (pat, guard) = match arm.pat {
                Pat::Guard(it) => (*it.pat, Some(*it.guard)),
                pat => (pat, None),
            };
            arms.push(self.scoped(|this| {
                let pattern = this.pattern(pat)?;
                let guard = guard.map(|guard| this.expr(guard)).transpose()?;
                Ok(Arm {
                    attrs: cfg::outer(&arm.attrs),
                    pattern,
                    guard,
                    body: this.expr(*arm.body)?,
                })
            })?);
        }
        let braces = it.brace_token.span.join();
        Ok(self.node(
            it.match_token.span,
            Kind::Match(Box::new(Match {
                scrutinee,
                braces,
                arms,
            })),
        ))
    }

    pub(super) fn block_like(&mut self, expr: Syn) -> Result<Expr> {
        let (span, label, is_unsafe, block) = match expr {
            Syn::Block(it) => (it.block.brace_token.span.join(), it.label, false, it.block),
            Syn::Unsafe(it) => (it.unsafe_token.span, None, true, it.block),
            Syn::Loop(it) => {
                return self.looping(it.loop_token.span, it.label, it.body, |_| Ok(Head::Forever));
            }
            Syn::While(it) => {
                return self.looping(it.while_token.span, it.label, it.body, |this| {
                    Ok(Head::While(this.expr(*it.cond)?))
                });
            }
            Syn::ForLoop(it) => {
                let class = class_of_items(&it.expr);
                let iterable = self.expr(*it.expr)?;
                let head = |this: &mut Self| {
                    Ok(Head::For(
                        this.irrefutable(*it.pat, class, false)?,
                        iterable,
                    ))
                };
                return self.looping(it.for_token.span, it.label, it.body, head);
            }
            other => return self.expr(other),
        };
        let label = label.map(|label| label.name);
        let (target, block) =
            self.with_target(label.clone(), false, |this| this.block(block, false))?;
        let label = label.map(|label| (label, target));
        Ok(self.node(
            span,
            Kind::Block(Box::new(BlockExpr {
                label,
                is_unsafe,
                block,
            })),
        ))
    }

    pub(super) fn looping(
        &mut self,
        span: Span,
        label: Option<syn::Label>,
        body: syn::Block,
        head: impl FnOnce(&mut Self) -> Result<Head>,
    ) -> Result<Expr> {
        let (label, first_var) = (label.map(|label| label.name), self.next_var());
        let (target, (head, body)) = self.with_target(label.clone(), true, |this| {
            this.scoped(|this| Ok((head(this)?, this.block(body, false)?)))
        })?;
        Ok(self.node(
            span,
            Kind::Loop(Box::new(Loop {
                target,
                label,
                head,
                body,
                first_var,
            })),
        ))
    }

    pub(super) fn jump(&mut self, mut expr: Syn) -> Result<Expr> {
        let (span, kind, value) = match &mut expr {
            Syn::Break(it) => {
                let span = it.break_token.span;
                (
                    span,
                    JumpKind::Break(self.target(it.label.as_ref(), span)?),
                    it.expr.take(),
                )
            }
            Syn::Continue(it) => {
                let span = it.continue_token.span;
                (
                    span,
                    JumpKind::Continue(self.target(it.label.as_ref(), span)?),
                    None,
                )
            }
            Syn::Return(it) => (it.return_token.span, JumpKind::Return, it.expr.take()),
            _ => return self.expr(expr),
        };
        let value = value.map(|value| self.boxed(*value)).transpose()?;
        Ok(self.node(
            span,
            Kind::Jump(Jump {
                kind,
                tokens: expr.to_token_stream(),
                value,
            }),
        ))
    }

    pub(super) fn closure(&mut self, expr: Syn) -> Result<Expr> {
        let first_var = self.next_var();
        let has_params = matches!(&expr, Syn::Closure(it) if !it.inputs.is_empty());
        let (span, head, is_move, body) = match expr {
            Syn::Async(it) => {
                let (keyword, capture) = (it.async_token, it.capture);
                let braces = it.block.brace_token.span.join();
                let block = self.inside(Within::Async, |this| this.block(it.block, false))?;
                (
                    keyword.span,
                    quote!(#keyword #capture),
                    capture.is_some(),
                    self.block_expr(braces, block),
                )
            }
            Syn::Closure(it) => {
                let syn::ExprClosure {
                    lifetimes,
                    asyncness,
                    capture,
                    inputs_begin,
                    inputs,
                    inputs_end,
                    output,
                    ..
                } = &it;
                let head = quote!(#lifetimes #asyncness #capture #inputs_begin #inputs #inputs_end #output);
                let within = if asyncness.is_some() {
                    Within::Async
                } else {
                    Within::Closure
                };
                let (span, is_move) = (inputs_begin.span, capture.is_some());
                let body = self.inside(within, |this| {
                    this.closure_params(it.inputs)?;
                    this.expr(*it.body)
                })?;
                (span, head, is_move, body)
            }
            other => return self.expr(other),
        };
        Ok(self.node(
            span,
            Kind::Closure(Box::new(Closure {
                head,
                has_params,
                is_move,
                body,
                first_var,
            })),
        ))
    }
}
