//! The items in a body: the names that they declare, and whether they stay in their block.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use proc_macro2::{Delimiter, Ident, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::UseTree;

use super::{Parser, Result, macros, refuse};
use crate::model::*;
use crate::tokens::{
    as_generated, before, code, contains_word, for_each_ident, is_group, is_marker, is_one_of,
    is_punct, is_word, located, name_of, replace_tokens,
};

/// The names that an item brings into scope. `None` stands for those of a glob import.
pub fn declared_names(item: &syn::Item) -> Vec<Option<&Ident>> {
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
pub fn declares_values(item: &syn::Item) -> bool {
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

/// The standard macros and attributes that an item may have and still be repeated.
const STATELESS: &str = "allow assert assert_eq assert_ne cfg cold concat debug_assert doc eprintln expect format \
                         inline matches must_use panic print println stringify suspend todo unreachable vec \
                         write writeln";

/// Whether the tokens may declare a static or an `impl`, in plain sight or through a macro or an attribute.
fn may_declare_singular(tokens: TokenStream) -> bool {
    let tokens: Vec<_> = tokens.into_iter().collect();
    let is_unknown = |name: &TokenTree| !is_one_of(STATELESS, &name.to_string());
    tokens.iter().enumerate().any(|(index, token)| {
        let before = |distance| before(&tokens, index, distance);
        match token {
            TokenTree::Ident(it) => it == "impl" || it == "static" && !is_punct(before(1), '\''),
            TokenTree::Group(it) if is_punct(before(1), '#') => it
                .stream()
                .into_iter()
                .next()
                .is_some_and(|name| is_unknown(&name)),
            TokenTree::Group(it) => {
                let is_name = |it: &&TokenTree| syn::parse2::<Ident>(it.to_token_stream()).is_ok();
                let called = before(2)
                    .filter(|_| is_punct(before(1), '!'))
                    .filter(is_name);
                called.is_some_and(is_unknown) || may_declare_singular(it.stream())
            }
            _ => false,
        }
    })
}

fn is_repeatable(item: &syn::Item) -> bool {
    match item {
        syn::Item::Use(_) | syn::Item::Type(_) => true,
        syn::Item::Const(_) | syn::Item::Fn(_) => !may_declare_singular(item.to_token_stream()),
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
    /// Whether an inner block has items that must exist once, and that mean the same outside it.
    pub fn should_hoist(&self, items: &[&syn::Item], stmts: &[syn::Stmt]) -> bool {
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
    pub fn locals_beside_imports(&self, stmts: &[syn::Stmt]) -> Vec<Ident> {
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

    pub fn item(
        &mut self,
        item: &syn::Item,
        hoist: bool,
        locals: &[Ident],
    ) -> Result<Option<Stmt>> {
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
}
