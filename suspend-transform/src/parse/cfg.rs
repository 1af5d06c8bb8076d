//! `#[cfg]` in a body.
//!
//! A macro cannot evaluate a predicate, so it expands to itself twice, with the predicate replaced
//! by `true` and by `false`, and rustc keeps one of the two.

use proc_macro2::{TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::parse::Parser as _;
use syn::punctuated::Punctuated;
use syn::{AttrStyle, Attribute, Expr, Meta, Token};

use super::{Result, Stop};
use crate::tokens::{contains_word, group, is_word, split_at};

fn decided(predicate: TokenStream) -> Result<bool> {
    match &*predicate.to_string() {
        "true" => Ok(true),
        "false" => Ok(false),
        _ => Err(Stop::Undecided(predicate)),
    }
}

/// Whether an attribute leaves the thing that it is on in the program.
fn keeps(meta: &Meta) -> Result<bool> {
    if !is_conditional(meta) {
        return Ok(true);
    }
    let (predicate, rest) = split_at(meta.require_list()?.tokens.clone(), ',');
    let holds = decided(predicate)?;
    if meta.path().is_ident("cfg") || !holds {
        return Ok(holds || !meta.path().is_ident("cfg"));
    }
    let inner = Punctuated::<Meta, Token![,]>::parse_terminated.parse2(rest)?;
    all_keep(inner)
}

fn all_keep(metas: impl IntoIterator<Item = Meta>) -> Result<bool> {
    let and = |kept, meta| Ok(kept && keeps(&meta)?);
    metas.into_iter().try_fold(true, and)
}

/// Whether this is a `cfg`, or a `cfg_attr` that may give one.
fn is_conditional(meta: &Meta) -> bool {
    meta.path().is_ident("cfg")
        || meta.path().is_ident("cfg_attr") && contains_word(meta.to_token_stream(), "cfg")
}

/// Keeps the members of a list that exist, without the attributes that say so.
pub fn enabled<T, List: FromIterator<T> + IntoIterator<Item = T>>(
    list: List,
    attrs: impl Fn(&mut T) -> Option<&mut Vec<Attribute>>,
) -> Result<List> {
    let mut kept = Vec::new();
    for mut member in list {
        let all = attrs(&mut member).into_iter();
        let conditions = all.flat_map(|all| all.extract_if(.., |it| is_conditional(&it.meta)));
        if all_keep(conditions.map(|it| it.meta))? {
            kept.push(member);
        }
    }
    Ok(List::from_iter(kept))
}

/// `tokens` with `answer` in place of `predicate`, in each `cfg` and `cfg_attr`.
fn answered(tokens: TokenStream, predicate: &str, answer: bool) -> TokenStream {
    let mut follows_cfg = false;
    let rewrite = |token: TokenTree| {
        let is_cfg = is_word(Some(&token), "cfg") || is_word(Some(&token), "cfg_attr");
        let is_arguments = std::mem::replace(&mut follows_cfg, is_cfg);
        let TokenTree::Group(it) = token else {
            return token.into();
        };
        let (first, rest) = split_at(it.stream(), ',');
        let mut inner = it.stream();
        if is_arguments && first.to_string() == predicate {
            let comma = (!rest.is_empty()).then(|| quote!(,));
            inner = quote!(#answer #comma #rest);
        }
        let inner = answered(inner, predicate, answer);
        group(it.delimiter(), it.span(), inner)
    };
    tokens.into_iter().map::<TokenStream, _>(rewrite).collect()
}

/// Both versions of `input`, each under its condition and wrapped by `invoke`.
pub fn split(
    predicate: &TokenStream,
    input: &TokenStream,
    invoke: impl Fn(TokenStream) -> TokenStream,
) -> TokenStream {
    let decide = |answer| invoke(answered(input.clone(), &predicate.to_string(), answer));
    let (yes, no) = (decide(true), decide(false));
    quote!(#[cfg(#predicate)] #yes #[cfg(not(#predicate))] #no)
}

pub fn outer(attrs: &[Attribute]) -> TokenStream {
    let is_outer = |attr: &&Attribute| matches!(attr.style, AttrStyle::Outer);
    let attrs = attrs.iter().filter(is_outer);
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
