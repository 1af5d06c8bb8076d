//! Blocks, statements and the items in a body.

use std::collections::{BTreeSet, HashMap};

use proc_macro2::{Delimiter, Ident, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote_spanned};
use syn::UseTree;

use super::pattern::{class_of_type, class_of_value, split_type};
use super::{Parser, Result, cfg, macros, refuse, sugar};
use crate::model::*;
use crate::tokens::{contains_word, for_each_ident, is_punct, is_word, name_of};

/// The names that an item declares. `None` stands for those of a glob import.
fn declared_names(item: &syn::Item) -> Vec<Option<Ident>> {
    fn imports(tree: &UseTree, names: &mut Vec<Option<Ident>>) {
        match tree {
            UseTree::Path(it) => imports(&it.tree, names),
            UseTree::Name(it) => names.push(Some(it.ident.clone())),
            UseTree::Rename(it) => names.push(Some(it.rename.clone())),
            UseTree::Glob(_) => names.push(None),
            UseTree::Group(it) => it.items.iter().for_each(|tree| imports(tree, names)),
        }
    }
    let mut names = Vec::new();
    match item {
        syn::Item::Const(it) => names.push(Some(it.ident.clone())),
        syn::Item::Enum(it) => names.push(Some(it.ident.clone())),
        syn::Item::Fn(it) => names.push(Some(it.sig.ident.clone())),
        syn::Item::Mod(it) => names.push(Some(it.ident.clone())),
        syn::Item::Static(it) => names.push(Some(it.ident.clone())),
        syn::Item::Struct(it) => names.push(Some(it.ident.clone())),
        syn::Item::Trait(it) => names.push(Some(it.ident.clone())),
        syn::Item::Type(it) => names.push(Some(it.ident.clone())),
        syn::Item::Union(it) => names.push(Some(it.ident.clone())),
        syn::Item::Use(it) => imports(&it.tree, &mut names),
        _ => {}
    }
    names
}

/// Whether `value` is a path, or a choice between paths.
fn names_an_item(value: &Expr) -> bool {
    let in_block = |block: &Block| block.tail.as_deref().is_some_and(names_an_item);
    match &value.kind {
        Kind::Atom(_, atom) => *atom == Atom::Item,
        Kind::Block(it) => in_block(&it.block),
        Kind::If(it) => in_block(&it.then),
        Kind::Match(it) => it.arms.iter().any(|arm| names_an_item(&arm.body)),
        _ => false,
    }
}

fn macro_name(item: &syn::Item) -> Option<&Ident> {
    match item {
        syn::Item::Macro(it) => it.ident.as_ref(),
        _ => None,
    }
}

fn is_repeatable(item: &syn::Item) -> bool {
    match item {
        syn::Item::Use(_) | syn::Item::Const(_) | syn::Item::Type(_) => true,
        syn::Item::Fn(it) => {
            let tokens = it.to_token_stream();
            !contains_word(tokens.clone(), "static") && !contains_word(tokens, "impl")
        }
        _ => macro_name(item).is_some(),
    }
}

/// Refuses a `.suspend` in a nested item that is not itself transformed.
fn check_plain(tokens: TokenStream) -> Result<()> {
    let tokens: Vec<_> = tokens.into_iter().collect();
    let mut transformed = false;
    for (index, token) in tokens.iter().enumerate() {
        let before = |distance: usize| index.checked_sub(distance).map(|at| &tokens[at]);
        match token {
            TokenTree::Group(it) if is_punct(before(1), '#') => {
                transformed |= contains_word(it.stream(), "suspend")
            }
            TokenTree::Group(_) if is_punct(before(1), '!') && is_word(before(2), "suspending") => {
            }
            TokenTree::Group(it) if transformed => transformed = it.delimiter() != Delimiter::Brace,
            TokenTree::Group(it) => check_plain(it.stream())?,
            TokenTree::Ident(word)
                if word == "suspend"
                    && is_punct(before(1), '.')
                    && matches!(before(2), Some(TokenTree::Group(_)))
                    && !matches!(tokens.get(index + 1), Some(TokenTree::Group(it)) if it.delimiter() == Delimiter::Parenthesis) =>
            {
                return refuse(
                    word.span(),
                    "a plain function cannot suspend: put `#[suspend]` on the nested function too",
                );
            }
            _ => {}
        }
    }
    Ok(())
}

impl Parser {
    /// The items of the outermost block are hoisted, so that they exist once.
    pub(super) fn block(&mut self, block: syn::Block, outermost: bool) -> Result<Block> {
        let braces = block.brace_token.span.join();
        let stmts = cfg::enabled(block.stmts, |stmt| match stmt {
            syn::Stmt::Local(it) => Some(&mut it.attrs),
            syn::Stmt::Macro(it) => Some(&mut it.attrs),
            syn::Stmt::Expr(it, _) => cfg::leading_attrs(it),
            syn::Stmt::Item(_) => None,
        })?;
        let stmts = sugar::statements(stmts)?;
        let hoist = outermost || self.should_hoist(&stmts);
        self.scoped(|this| {
            for stmt in &stmts {
                if let syn::Stmt::Item(
                    item @ (syn::Item::Fn(_) | syn::Item::Const(_) | syn::Item::Static(_)),
                ) = stmt
                {
                    declared_names(item)
                        .iter()
                        .flatten()
                        .for_each(|name| this.names.bind(name, None));
                }
            }
            let mut block = Block {
                braces,
                stmts: Vec::new(),
                tail: None,
            };
            let mut stmts = stmts.into_iter().peekable();
            while let Some(stmt) = stmts.next() {
                let (expr, semi) = match stmt {
                    syn::Stmt::Local(it) => {
                        block.stmts.push(this.local(it)?);
                        continue;
                    }
                    syn::Stmt::Item(it) => {
                        block.stmts.extend(this.item(&it, hoist)?);
                        continue;
                    }
                    syn::Stmt::Expr(expr, semi) => (expr, semi),
                    syn::Stmt::Macro(it) => (
                        syn::Expr::Macro(syn::ExprMacro {
                            attrs: it.attrs,
                            mac: it.mac,
                        }),
                        it.semi_token,
                    ),
                };
                let expr = this.expr(expr)?;
                if semi.is_none() && stmts.peek().is_none() {
                    block.tail = Some(Box::new(expr));
                } else {
                    block
                        .stmts
                        .push(Stmt::Expr(expr, semi.map(|semi| semi.span)));
                }
            }
            Ok(block)
        })
    }

    /// Whether an inner block has items that must exist once, and whose names nothing else uses.
    fn should_hoist(&self, stmts: &[syn::Stmt]) -> bool {
        let items = stmts.iter().filter_map(|stmt| match stmt {
            syn::Stmt::Item(item) => Some(item),
            _ => None,
        });
        if items.clone().all(is_repeatable) {
            return false;
        }
        let mut inside = HashMap::<_, usize>::new();
        for stmt in stmts {
            for_each_ident(stmt.to_token_stream(), &mut |ident| {
                *inside.entry(name_of(&ident)).or_default() += 1
            });
        }
        items.flat_map(declared_names).all(|name| {
            name.map(|name| name_of(&name))
                .is_some_and(|name| inside.get(&name) == self.occurrences.get(&name))
        })
    }

    fn item(&mut self, item: &syn::Item, hoist: bool) -> Result<Option<Stmt>> {
        let mut tokens = item.to_token_stream();
        let mut stays = !hoist;
        let kind = match (macro_name(item), item) {
            (Some(name), syn::Item::Macro(it)) => {
                if let Some(marker) = macros::find_suspension(it.mac.tokens.clone()) {
                    return refuse(
                        marker,
                        "#[suspend] cannot see where this macro is expanded: write the suspension in the body, or in a function",
                    );
                }
                let opaque = self.opaque(&it.mac, false);
                let named: BTreeSet<_> = opaque.mentions.iter().map(|it| it.var).collect();
                for var in named.iter().filter(|var| self.vars[var.0].is_replaceable()) {
                    let (helper, name) = (var.borrowing_macro(), &self.vars[var.0].ident);
                    let span = Span::mixed_site().located_at(it.mac.bang_token.span);
                    tokens.extend(quote_spanned!(span=> #[allow(unused_macros)] macro_rules! #helper { () => { let _ = &#name; } }));
                }
                let vars: Vec<_> = named.into_iter().chain(opaque.hidden).collect();
                stays |= !vars.is_empty() || self.names.local_macro(name).is_some();
                self.names.bind_macro(name.clone(), vars.clone());
                ItemKind::Macro(vars)
            }
            _ => {
                check_plain(tokens.clone())?;
                if is_repeatable(item) {
                    ItemKind::Repeatable
                } else {
                    ItemKind::Singular
                }
            }
        };
        if stays {
            return Ok(Some(Stmt::Item(Item { tokens, kind })));
        }
        self.hoisted.extend(tokens);
        Ok(None)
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
            otherwise = given
                .diverge
                .map(|(_, block)| self.expr(*block))
                .transpose()?;
        }
        if ty.is_none() && init.as_ref().is_some_and(names_an_item) {
            class = Class::Named;
        }
        let pattern = match otherwise {
            Some(_) => self.pattern(pat)?,
            None => self.irrefutable(pat, class, init.is_none())?,
        };
        Ok(Stmt::Let(Box::new(Let {
            attrs: cfg::outer(&local.attrs),
            span: local.let_token.span,
            semi: local.semi_token.span,
            pattern,
            ty: ty.map(ToTokens::into_token_stream),
            init,
            otherwise,
        })))
    }
}
