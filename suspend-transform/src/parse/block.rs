//! Blocks and statements.

use quote::ToTokens;

use super::items::{declared_names, declares_values};
use super::pattern::{class_of_type, class_of_value, split_type};
use super::{Parser, Result, cfg, sugar};
use crate::model::*;
use crate::tokens::contains_word;

/// Whether `value` is a path, or a choice between paths.
fn names_an_item(value: &Expr) -> bool {
    let in_block = |block: &Block| block.tail.as_deref().is_some_and(names_an_item);
    match &value.kind {
        ExprKind::Atom(_, atom) => *atom == Atom::Item,
        ExprKind::Block(it) => in_block(it),
        ExprKind::If(it) => in_block(&it.then),
        ExprKind::Match(it) => it.arms.iter().any(|arm| names_an_item(&arm.body)),
        _ => false,
    }
}

/// Whether `expr` is like `None`, `vec![]` or `Vec::new()`, which do not say all of their type.
fn leaves_type_open(expr: &Expr) -> bool {
    let is_literal = |arg: &Expr| matches!(arg.kind, ExprKind::Atom(..));
    match &expr.kind {
        ExprKind::Atom(_, atom) => *atom == Atom::Constructor,
        ExprKind::Call(it) => {
            matches!(it.callee, Callee::Function(_)) && it.args.iter().all(is_literal)
        }
        ExprKind::Operation(it) => it.operands.is_empty(),
        _ => false,
    }
}

impl Parser {
    /// The items of the outermost block are hoisted, so that they exist once.
    pub fn block(&mut self, block: syn::Block, outermost: bool) -> Result<Block> {
        let braces = block.brace_token.span.join();
        let stmts = cfg::statements(block.stmts)?;
        let stmts: Vec<_> = stmts.into_iter().filter_map(sugar::statement).collect();
        let items = Vec::from_iter(stmts.iter().filter_map(|stmt| match stmt {
            syn::Stmt::Item(item) => Some(item),
            _ => None,
        }));
        let hoist = outermost || self.should_hoist(&items, &stmts);
        let values = items
            .into_iter()
            .filter(|it| declares_values(it))
            .flat_map(declared_names);
        let values: Vec<_> = values.flatten().cloned().collect();
        self.scoped(|this| {
            values.iter().for_each(|name| this.names.bind(name, None));
            let beside_imports = this.locals_beside_imports(&stmts);
            let ends_in_expr = !matches!(stmts.last(), Some(syn::Stmt::Item(_)));
            let mut list = Vec::new();
            for stmt in stmts {
                match stmt {
                    syn::Stmt::Local(it) => list.push(this.local(it)?),
                    syn::Stmt::Item(it) => list.extend(this.item(&it, hoist, &beside_imports)?),
                    syn::Stmt::Macro(it) if let Some(pins) = this.pin_statement(&it.mac)? => {
                        list.extend(pins)
                    }
                    syn::Stmt::Macro(syn::StmtMacro {
                        attrs,
                        mac,
                        semi_token,
                    }) => {
                        let call = this.expr(syn::Expr::Macro(syn::ExprMacro { attrs, mac }))?;
                        list.push(Stmt::Expr(call, semi_token.map(|it| it.span)));
                    }
                    syn::Stmt::Expr(it, semi) => {
                        list.push(Stmt::Expr(this.expr(it)?, semi.map(|it| it.span)))
                    }
                }
            }
            let tail = match list.pop_if(|it| ends_in_expr && matches!(it, Stmt::Expr(_, None))) {
                Some(Stmt::Expr(last, _)) => Some(last),
                _ => None,
            };
            let block = Block::of(braces, list, tail);
            Ok(Block { braces, ..block })
        })
    }

    fn local(&mut self, local: syn::Local) -> Result<Stmt> {
        let (pat, ty) = split_type(local.pat);
        let mut class = match (&ty, &local.init) {
            (Some(ty), _) => class_of_type(ty, &[]),
            (None, Some(init)) => class_of_value(&init.expr),
            (None, None) => Class::Unknown,
        };
        let (mut init, mut otherwise) = (None, None);
        if let Some(given) = local.init {
            init = Some(self.expr(*given.expr)?);
            otherwise = self.optional(given.diverge.map(|(_, block)| *block))?;
        }
        if ty.is_none() && init.as_ref().is_some_and(names_an_item) {
            class = Class::Named;
        }
        let pattern = match otherwise {
            Some(_) => self.pattern(pat)?,
            None => self.irrefutable(pat, class, init.is_none())?,
        };
        if let (None, Some(init)) = (&ty, &init) {
            self.note_closure_local(&pattern, init);
            self.bind_through(&pattern, init);
        }
        let ty = ty.map(ToTokens::into_token_stream);
        let is_open = ty.clone().is_none_or(|ty| contains_word(ty, "_"));
        for binding in &pattern.bindings {
            self.vars[binding.var.0].inferred_late =
                is_open && init.as_ref().is_none_or(|init| init.any(&leaves_type_open));
        }
        Ok(Stmt::Let(Box::new(Let {
            attrs: cfg::outer(&local.attrs),
            span: local.let_token.span,
            semi: local.semi_token.span,
            pattern,
            ty,
            init,
            otherwise,
            is_repeated: false,
        })))
    }
}
