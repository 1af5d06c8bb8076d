//! `#[cfg]` in a body.
//!
//! A macro cannot evaluate a predicate, so it expands to itself twice, with the predicate replaced
//! by `true` and by `false`, and rustc keeps one of the two.

use proc_macro2::{TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::parse::{ParseStream, Parser as _};
use syn::punctuated::Punctuated;
use syn::{AttrStyle, Attribute, Expr, Macro, Meta, Stmt, Token};

use super::macros::{find_suspension, name_and_span};
use super::{ParseError, Result};
use crate::tokens::{contains_word, group, is_punct, is_word, split_at};

fn decided(predicate: TokenStream) -> Result<bool> {
    match &*predicate.to_string() {
        "true" => Ok(true),
        "false" => Ok(false),
        _ => Err(ParseError::Undecided(predicate)),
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

/// Keeps the members of a list that `cfg` enables, and removes their conditional attributes.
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

/// The predicate and the contents of each arm of a `cfg_select!`.
fn arms(input: ParseStream) -> syn::Result<Vec<(TokenStream, TokenStream)>> {
    let mut arms = Vec::new();
    while !input.is_empty() {
        let mut predicate = TokenStream::new();
        while input.parse::<Option<Token![=>]>>()?.is_none() {
            predicate.extend([input.parse::<TokenTree>()?]);
        }
        let contents = if input.peek(syn::token::Brace) {
            input.parse::<proc_macro2::Group>()?.stream()
        } else {
            Expr::parse_with_earlier_boundary_rule(input)?.into_token_stream()
        };
        input.parse::<Option<Token![,]>>()?;
        arms.push((predicate, contents));
    }
    Ok(arms)
}

/// The contents of the arm that a `cfg_select!` expands to, if one of its arms suspends or it has
/// only `_`. Any other is left to rustc.
pub fn selected(mac: &Macro) -> Result<Option<TokenStream>> {
    let is_wild = |predicate: &TokenStream| predicate.to_string() == "_";
    let arms = arms.parse2(mac.tokens.clone()).unwrap_or_default();
    if find_suspension(mac.tokens.clone()).is_some() || arms.iter().all(|it| is_wild(&it.0)) {
        for (predicate, contents) in arms {
            if is_wild(&predicate) || decided(predicate)? {
                return Ok(Some(contents));
            }
        }
    }
    Ok(None)
}

/// The statements that `cfg` enables. A `cfg_select!` that suspends is replaced by the statements of its
/// chosen arm. An empty call stays before them, for rustc to confirm which macro it is.
pub fn statements(stmts: Vec<Stmt>) -> Result<Vec<Stmt>> {
    let stmts = enabled(stmts, |stmt| match stmt {
        Stmt::Local(it) => Some(&mut it.attrs),
        Stmt::Macro(it) => Some(&mut it.attrs),
        Stmt::Expr(it, _) => leading_attrs(it),
        Stmt::Item(_) => None,
    })?;
    let mut all = Vec::new();
    for stmt in stmts {
        if let Stmt::Macro(it) = &stmt
            && name_and_span(&it.mac).0 == "cfg_select"
            && find_suspension(it.mac.tokens.clone()).is_some()
            && let Some(arm) = selected(&it.mac)?
        {
            let (path, semi) = (&it.mac.path, it.semi_token);
            let parse = |tokens| syn::Block::parse_within.parse2(tokens);
            all.extend(parse(quote!(#path! { _ => {} };))?);
            all.extend(statements(parse(quote!(#arm #semi))?)?);
        } else {
            all.push(stmt);
        }
    }
    Ok(all)
}

/// `tokens` with `answer` in place of `predicate`, in each `cfg`, `cfg_attr` and `cfg_select!`.
fn answered(tokens: TokenStream, predicate: &str, answer: bool) -> TokenStream {
    let (mut follows_cfg, mut follows_select) = (false, false);
    let rewrite = |token: TokenTree| {
        let is_cfg = is_word(Some(&token), "cfg") || is_word(Some(&token), "cfg_attr");
        let is_arguments = std::mem::replace(&mut follows_cfg, is_cfg);
        let is_select =
            is_word(Some(&token), "cfg_select") || follows_select && is_punct(Some(&token), '!');
        let is_arms = std::mem::replace(&mut follows_select, is_select);
        let TokenTree::Group(it) = token else {
            return token.into();
        };
        let (first, rest) = split_at(it.stream(), ',');
        let mut inner = it.stream();
        if is_arguments && first.to_string() == predicate {
            let comma = (!rest.is_empty()).then(|| quote!(,));
            inner = quote!(#answer #comma #rest);
        }
        if is_arms
            && find_suspension(it.stream()).is_some()
            && let Ok(arms) = arms.parse2(it.stream())
        {
            let arm = |(own, contents): (TokenStream, _)| match own.to_string() == predicate {
                true => quote!(#answer => { #contents }),
                false => quote!(#own => { #contents }),
            };
            inner = arms.into_iter().map(arm).collect();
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
