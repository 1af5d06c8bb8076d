//! `#[cfg]` in a body.
//!
//! A macro cannot evaluate a predicate, so it expands to itself twice, with the predicate replaced
//! by `true` and by `false`, and rustc keeps one of the two.

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use quote::quote;
use syn::{AttrStyle, Attribute, Expr};

use super::{Result, Stop};
use crate::tokens::{group, replace_tokens};

/// Whether the thing with these attributes exists. Removes those that say so.
pub fn is_enabled(attrs: &mut Vec<Attribute>) -> Result<bool> {
    for attr in attrs.extract_if(.., |attr| attr.path().is_ident("cfg")) {
        let predicate = &attr.meta.require_list()?.tokens;
        match &*predicate.to_string() {
            "true" => {}
            "false" => return Ok(false),
            _ => return Err(Stop::Undecided(predicate.clone())),
        }
    }
    Ok(true)
}

/// Keeps the members of a list that exist.
pub fn enabled<T>(
    list: impl IntoIterator<Item = T>,
    attrs: impl Fn(&mut T) -> Option<&mut Vec<Attribute>>,
) -> Result<Vec<T>> {
    let mut kept = Vec::new();
    for mut member in list {
        if attrs(&mut member).map_or(Ok(true), is_enabled)? {
            kept.push(member);
        }
    }
    Ok(kept)
}

/// Both versions of `input`, each under its condition and wrapped by `invoke`.
pub fn split(
    predicate: &TokenStream,
    input: &TokenStream,
    invoke: impl Fn(TokenStream) -> TokenStream,
) -> TokenStream {
    let wanted = quote!(cfg(#predicate)).to_string();
    let decide = |answer: bool| {
        invoke(replace_tokens(input.clone(), &mut |token| match token {
            TokenTree::Group(attr) if attr.delimiter() == Delimiter::Bracket => {
                let list = syn::parse2::<syn::MetaList>(attr.stream()).ok()?;
                let (path, tokens) = (list.path, list.tokens);
                (quote!(#path(#tokens)).to_string() == wanted)
                    .then(|| group(Delimiter::Bracket, attr.span(), quote!(cfg(#answer))))
            }
            _ => None,
        }))
    };
    let (yes, no) = (decide(true), decide(false));
    quote!(#[cfg(#predicate)] #yes #[cfg(not(#predicate))] #no)
}

pub fn outer(attrs: &[Attribute]) -> TokenStream {
    let attrs = attrs
        .iter()
        .filter(|attr| matches!(attr.style, AttrStyle::Outer));
    quote!(#(#attrs)*)
}

/// The attributes in front of an expression, which syn gives to its leftmost operand.
pub fn leading_attrs(expr: &mut Expr) -> Option<&mut Vec<Attribute>> {
    macro_rules! attrs {
        ($($variant:ident)*) => {
            match expr {
                Expr::Assign(it) => leading_attrs(&mut it.left),
                Expr::Binary(it) => leading_attrs(&mut it.left),
                Expr::Cast(it) => leading_attrs(&mut it.expr),
                $(Expr::$variant(it) => Some(&mut it.attrs),)*
                _ => None,
            }
        };
    }
    attrs!(
        Array Async Await Block Break Call Closure Const Continue Field ForLoop Group If Index Let
        Lit Loop Macro Match MethodCall Paren Path Range RawAddr Reference Repeat Return Struct Try
        Tuple Unary Unsafe While
    )
}
