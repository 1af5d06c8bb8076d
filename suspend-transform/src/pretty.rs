//! From source text to a formatted expansion.

use std::iter::from_fn;

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::parse::{Parse, ParseStream, Parser};
use syn::visit_mut::{self, VisitMut};
use syn::{Attribute, Expr, Item, Meta};

use crate::{OutputParts, on_large_stack};

/// Expands each `#[suspend]` and `suspending!` in the text of a file, and formats the result.
///
/// No other macro is expanded, and the rules are those of edition 2024. A function that depends on
/// a `cfg` predicate is shown once for each answer, and one that is refused with its
/// `compile_error!`.
///
/// ```
/// let expansion = suspend_transform::expand("#[suspend] fn pause() { yield_now().suspend; }")?;
/// assert!(expansion.contains("match label_"));
/// # Ok::<(), syn::Error>(())
/// ```
///
/// # Errors
///
/// If `source` is not valid Rust syntax.
pub fn expand(source: &str) -> syn::Result<String> {
    expand_parts(source, OutputParts::Compiled)
}

/// As [`expand`], with only the code that runs. The shadow, which rustc checks in its place, is left
/// out, so the result is for reading and must not be compiled.
///
/// ```
/// let source = "#[suspend] fn pause() { yield_now().suspend; }";
/// let expansion = suspend_transform::expand_without_shadow(source)?;
/// assert!(expansion.contains("match label_") && !expansion.contains("shadow"));
/// # Ok::<(), syn::Error>(())
/// ```
///
/// # Errors
///
/// If `source` is not valid Rust syntax.
pub fn expand_without_shadow(source: &str) -> syn::Result<String> {
    expand_parts(source, OutputParts::Switch)
}

fn expand_parts(source: &str, parts: OutputParts) -> syn::Result<String> {
    let (mut file, result) = (syn::parse_file(source)?, Ok(()));
    let mut expander = Expander { parts, result };
    on_large_stack(|| expander.visit_file_mut(&mut file));
    expander.result.map(|()| prettyplease::unparse(&file))
}

struct Expander {
    parts: OutputParts,
    result: syn::Result<()>,
}

/// Removes the attribute, and returns its options.
fn take_options(attrs: &mut Vec<Attribute>) -> Option<TokenStream> {
    let index = attrs.iter().position(|it| ends_in(it.path(), "suspend"))?;
    Some(match attrs.remove(index).meta {
        Meta::List(list) => list.tokens,
        _ => TokenStream::new(),
    })
}

fn ends_in(path: &syn::Path, name: &str) -> bool {
    crate::tokens::last_name(path).is_some_and(|last| last == name)
}

impl Expander {
    /// Replaces each marked function in a list by what it expands to, until none is marked.
    fn members<T: Parse + ToTokens>(&mut self, list: &mut Vec<T>, attrs: fn(&mut T) -> Attrs) {
        let mut index = 0;
        while let Some(member) = list.get_mut(index) {
            let Some(options) = attrs(member).and_then(take_options) else {
                index += 1;
                continue;
            };
            let all = |input: ParseStream| {
                from_fn(|| (!input.is_empty()).then(|| input.parse())).collect()
            };
            match all.parse2(crate::expand_attribute(
                options,
                member.to_token_stream(),
                self.parts,
            )) {
                Ok::<Vec<T>, _>(expansion) => drop(list.splice(index..=index, expansion)),
                Err(error) => return self.result = Err(error),
            }
        }
    }
}

type Attrs<'a> = Option<&'a mut Vec<Attribute>>;

/// A visitor of the nodes that hold a list, with the pattern of a function in that list.
macro_rules! lists {
    ($($visit:ident($node:ident: $type:ident) $list:expr, $function:ident in $pattern:pat,)*) => {$(
        fn $visit(&mut self, $node: &mut syn::$type) {
            for list in $list.into_iter() {
                self.members(list, |member| match member {
                    $pattern => Some(&mut $function.attrs),
                    _ => None,
                });
            }
            visit_mut::$visit(self, $node);
        }
    )*};
}

impl VisitMut for Expander {
    lists! {
        visit_file_mut(it: File) [&mut it.items], f in Item::Fn(f),
        visit_item_mod_mut(it: ItemMod) it.content.as_mut().map(|it| &mut it.1), f in Item::Fn(f),
        visit_item_impl_mut(it: ItemImpl) [&mut it.items], f in syn::ImplItem::Fn(f),
        visit_item_trait_mut(it: ItemTrait) [&mut it.items], f in syn::TraitItem::Fn(f),
        visit_block_mut(it: Block) [&mut it.stmts], f in syn::Stmt::Item(Item::Fn(f)),
    }

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        if let Expr::Macro(it) = expr
            && ends_in(&it.mac.path, "suspending")
        {
            let closure = &it.mac.tokens;
            match syn::parse2(crate::expand_closure(
                quote!(::suspend_runtime; #closure),
                self.parts,
            )) {
                Ok(expansion) => *expr = expansion,
                Err(error) => self.result = Err(error),
            }
        }
        visit_mut::visit_expr_mut(self, expr);
    }
}
