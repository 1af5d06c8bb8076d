//! Blocks, statements and the items in a body.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use proc_macro2::{Delimiter, Ident, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::UseTree;

use super::pattern::{class_of_type, class_of_value, split_type};
use super::{Parser, Result, cfg, macros, refuse, sugar};
use crate::model::*;
use crate::tokens::{
    as_generated, before, code, contains_word, for_each_ident, is_group, is_marker, is_punct,
    is_word, located, name_of, replace_tokens,
};

/// The names that an item brings into scope. `None` stands for those of a glob import.
fn declared_names(item: &syn::Item) -> Vec<Option<&Ident>> {
    fn imports(tree: &UseTree) -> Vec<Option<&Ident>> {
        match tree {
            UseTree::Path(it) => imports(&it.tree),
            UseTree::Name(it) => vec![Some(&it.ident)],
            UseTree::Rename(it) => vec![Some(&it.rename)],
            UseTree::Glob(_) => vec![None],
            UseTree::Group(it) => it.items.iter().flat_map(imports).collect(),
        }
    }
    vec![Some(match item {
        syn::Item::Const(it) => &it.ident,
        syn::Item::Enum(it) => &it.ident,
        syn::Item::Fn(it) => &it.sig.ident,
        syn::Item::ForeignMod(it) => {
            let members = it.items.iter().filter_map(|item| match item {
                syn::ForeignItem::Fn(it) => Some(&it.sig.ident),
                syn::ForeignItem::Static(it) => Some(&it.ident),
                _ => None,
            });
            return members.map(Some).collect();
        }
        syn::Item::Mod(it) => &it.ident,
        syn::Item::Static(it) => &it.ident,
        syn::Item::Struct(it) => &it.ident,
        syn::Item::Trait(it) => {
            let members = it.items.iter().filter_map(|item| match item {
                syn::TraitItem::Const(it) => Some(&it.ident),
                syn::TraitItem::Fn(it) => Some(&it.sig.ident),
                _ => None,
            });
            return members.chain([&it.ident]).map(Some).collect();
        }
        syn::Item::Type(it) => &it.ident,
        syn::Item::Union(it) => &it.ident,
        syn::Item::Use(it) => return imports(&it.tree),
        _ => return Vec::new(),
    })]
}

/// Whether the item's names are those of values, and so hide locals.
fn declares_values(item: &syn::Item) -> bool {
    match item {
        syn::Item::Const(_)
        | syn::Item::Fn(_)
        | syn::Item::ForeignMod(_)
        | syn::Item::Static(_) => true,
        syn::Item::Struct(it) => !matches!(it.fields, syn::Fields::Named(_)),
        _ => false,
    }
}

/// An item that compiles only if `item`, should it be an import, hides none of the `locals`. Only rustc knows what
/// a glob imports, and whether a name is that of a value.
fn hides_none(item: &syn::Item, locals: &[Ident]) -> Option<TokenStream> {
    let syn::Item::Use(syn::ItemUse {
        leading_colon,
        tree,
        ..
    }) = item
    else {
        return None;
    };
    let imported = declared_names(item);
    let may_hide = |local: &&Ident| {
        imported
            .iter()
            .any(|it| it.is_none_or(|it| name_of(it) == name_of(local)))
    };
    let names: Vec<_> = locals.iter().filter(may_hide).map(as_generated).collect();
    // With these spans rustc does not call the copy unused.
    let copy = replace_tokens(quote!(#leading_colon #tree), &mut |token| match token {
        TokenTree::Ident(it) if it != "$crate" => Some(as_generated(it).into_token_stream()),
        TokenTree::Punct(it) if it.as_char() == '*' => Some(code!(*)),
        _ => None,
    });
    Some(located(names.first()?.span(), || {
        code! {
            const _: () = { __rt::stand_ins!(declare #(#names)*); { use #copy; __rt::stand_ins!(find #(#names)*); } };
        }
    }))
}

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

fn is_repeatable(item: &syn::Item) -> bool {
    match item {
        syn::Item::Use(_) | syn::Item::Const(_) | syn::Item::Type(_) => true,
        syn::Item::Fn(it) => {
            let tokens = it.to_token_stream();
            !contains_word(tokens.clone(), "static") && !contains_word(tokens, "impl")
        }
        _ => matches!(item, syn::Item::Macro(it) if it.ident.is_some()),
    }
}

/// Refuses a `.suspend` in a nested item that is not itself transformed.
fn check_plain(tokens: TokenStream) -> Result<()> {
    let tokens: Vec<_> = tokens.into_iter().collect();
    let mut transformed = false;
    for (index, token) in tokens.iter().enumerate() {
        let before = |distance| before(&tokens, index, distance);
        let follows_call = is_group(before(2), Delimiter::Parenthesis);
        match token {
            TokenTree::Group(it) if is_punct(before(1), '#') => {
                transformed |= contains_word(it.stream(), "suspend")
            }
            TokenTree::Group(_) if is_word(before(2), "suspending") => {}
            TokenTree::Group(it) if transformed => transformed = it.delimiter() != Delimiter::Brace,
            TokenTree::Group(it) => check_plain(it.stream())?,
            _ if follows_call && is_marker(&tokens, index, "suspend") => {
                let message =
                    "a plain function cannot suspend: put `#[suspend]` on the nested function too";
                return refuse(token.span(), message);
            }
            _ => {}
        }
    }
    Ok(())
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

    /// Whether an inner block has items that must exist once, and that mean the same outside it.
    fn should_hoist(&self, items: &[&syn::Item], stmts: &[syn::Stmt]) -> bool {
        if items.iter().all(|it| is_repeatable(it)) {
            return false;
        }
        let mut inside = HashMap::<_, usize>::new();
        for stmt in stmts {
            for_each_ident(stmt.to_token_stream(), &mut |ident| {
                *inside.entry(name_of(&ident)).or_default() += 1
            });
        }
        let is_private = |name: String| inside.get(&name) == self.occurrences.get(&name);
        let mut names = items.iter().flat_map(|it| declared_names(it));
        names.all(|name| name.map(name_of).is_some_and(is_private))
    }

    /// The outer locals that a block names, if it has an import, which could hide them.
    fn locals_beside_imports(&self, stmts: &[syn::Stmt]) -> Vec<Ident> {
        let is_import = |it: &&syn::Stmt| matches!(it, syn::Stmt::Item(syn::Item::Use(_)));
        if !stmts.iter().any(|it| is_import(&it)) {
            return Vec::new();
        }
        let mut locals = BTreeMap::new();
        for stmt in stmts.iter().filter(|it| !is_import(it)) {
            for_each_ident(stmt.to_token_stream(), &mut |name| {
                if name != "self" && self.names.resolve(&name).is_some() {
                    locals.insert(name_of(&name), name);
                }
            });
        }
        locals.into_values().collect()
    }

    fn item(&mut self, item: &syn::Item, hoist: bool, locals: &[Ident]) -> Result<Option<Stmt>> {
        let mut tokens = item.to_token_stream();
        tokens.extend(hides_none(item, locals));
        let mut stays = !hoist;
        let kind = match item {
            syn::Item::Macro(it) if let Some(name) = &it.ident => {
                if let Some(marker) = macros::find_suspension(it.mac.tokens.clone()) {
                    let message = "#[suspend] cannot see where this macro is expanded: write the suspension in the body, or in a function";
                    return refuse(marker, message);
                }
                let opaque = self.opaque(it.mac.clone());
                let named: BTreeSet<_> = opaque.mentions.iter().map(|it| it.var).collect();
                let vars: Vec<_> = named.into_iter().chain(opaque.hidden).collect();
                // If hoisted, this macro would replace an outer macro of the same name in the code before it.
                let name = name_of(name);
                let reaches_back = self.macros_called.contains(&name);
                stays |=
                    !vars.is_empty() || reaches_back || self.names.local_macro(&name).is_some();
                self.names.bind_macro(name, vars.clone());
                ItemKind::Macro(vars)
            }
            _ => {
                check_plain(tokens.clone())?;
                match is_repeatable(item) {
                    true => ItemKind::Repeatable,
                    false => ItemKind::Singular,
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
