//! From source text to a formatted expansion.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::visit_mut::{self, VisitMut};
use syn::{Attribute, Expr, Meta};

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
    let mut file = syn::parse_file(source)?;
    let mut expander = Expander(Ok(()));
    expander.visit_file_mut(&mut file);
    expander.0.map(|()| prettyplease::unparse(&file))
}

struct Expander(syn::Result<()>);

/// Removes the attribute, and returns its options.
fn take_options(attrs: &mut Vec<Attribute>) -> Option<TokenStream> {
    let is_suspend = |attr: &Attribute| {
        attr.path()
            .segments
            .last()
            .is_some_and(|last| last.ident == "suspend")
    };
    Some(
        match attrs.remove(attrs.iter().position(is_suspend)?).meta {
            Meta::List(list) => list.tokens,
            _ => TokenStream::new(),
        },
    )
}

impl Expander {
    /// Replaces each marked member of a list by what it expands to, until none is marked.
    fn members<T: syn::parse::Parse + ToTokens>(
        &mut self,
        list: &mut Vec<T>,
        attrs: fn(&mut T) -> Option<&mut Vec<Attribute>>,
    ) {
        let mut index = 0;
        while let Some(member) = list.get_mut(index) {
            let Some(options) = attrs(member).and_then(take_options) else {
                index += 1;
                continue;
            };
            let all = |input: syn::parse::ParseStream| {
                std::iter::from_fn(|| (!input.is_empty()).then(|| input.parse())).collect()
            };
            match syn::parse::Parser::parse2(
                all,
                crate::attribute(options, member.to_token_stream()),
            ) {
                Ok::<Vec<T>, _>(expansion) => drop(list.splice(index..=index, expansion)),
                Err(error) => return self.0 = Err(error),
            }
        }
    }

    fn items(&mut self, items: &mut Vec<syn::Item>) {
        self.members(items, item_attrs);
    }
}

fn item_attrs(item: &mut syn::Item) -> Option<&mut Vec<Attribute>> {
    match item {
        syn::Item::Fn(it) => Some(&mut it.attrs),
        _ => None,
    }
}

impl VisitMut for Expander {
    fn visit_file_mut(&mut self, it: &mut syn::File) {
        self.items(&mut it.items);
        visit_mut::visit_file_mut(self, it);
    }

    fn visit_item_mod_mut(&mut self, it: &mut syn::ItemMod) {
        it.content
            .iter_mut()
            .for_each(|(_, items)| self.items(items));
        visit_mut::visit_item_mod_mut(self, it);
    }

    fn visit_item_impl_mut(&mut self, it: &mut syn::ItemImpl) {
        self.members(&mut it.items, |item| match item {
            syn::ImplItem::Fn(it) => Some(&mut it.attrs),
            _ => None,
        });
        visit_mut::visit_item_impl_mut(self, it);
    }

    fn visit_item_trait_mut(&mut self, it: &mut syn::ItemTrait) {
        self.members(&mut it.items, |item| match item {
            syn::TraitItem::Fn(it) => Some(&mut it.attrs),
            _ => None,
        });
        visit_mut::visit_item_trait_mut(self, it);
    }

    fn visit_block_mut(&mut self, it: &mut syn::Block) {
        self.members(&mut it.stmts, |stmt| match stmt {
            syn::Stmt::Item(item) => item_attrs(item),
            _ => None,
        });
        visit_mut::visit_block_mut(self, it);
    }

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        if let Expr::Macro(it) = expr
            && it
                .mac
                .path
                .segments
                .last()
                .is_some_and(|last| last.ident == "suspending")
        {
            let closure = &it.mac.tokens;
            match syn::parse2(crate::closure(quote!(::suspend_runtime; #closure))) {
                Ok(expansion) => *expr = expansion,
                Err(error) => self.0 = Err(error),
            }
        }
        visit_mut::visit_expr_mut(self, expr);
    }
}
