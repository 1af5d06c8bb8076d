//! Syntax that stands for other syntax.

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::ToTokens;
use syn::parse::Parser as _;
use syn::spanned::Spanned;
use syn::{Expr as Syn, ExprAssign, ExprClosure, Pat, ReturnType, Type, TypeParamBound};

use super::{Parser, Result, refuse};
use crate::model::pattern::path_expr;
use crate::model::*;
use crate::tokens::{hygienic, is_one_of, is_punct, is_word};

pub fn ungroup(expr: Syn) -> Syn {
    match expr {
        Syn::Group(it) => ungroup(*it.expr),
        expr => expr,
    }
}

/// Whether `tokens` start with the bar or the `move` of a closure.
pub fn starts_as_closure(tokens: &TokenStream) -> bool {
    let first = tokens.clone().into_iter().next();
    is_punct(first.as_ref(), '|') || is_word(first.as_ref(), "move")
}

/// The closure in `suspending!(..)`. `suspending!(f(_))` is short for `|x| f(x).suspend`.
pub fn suspending_closure(tokens: TokenStream, span: Span) -> Result<ExprClosure> {
    let expr = match syn::parse2(tokens.clone()) {
        Err(_) if !starts_as_closure(&tokens) => Syn::Verbatim(tokens),
        parsed => parsed?,
    };
    match ungroup(expr) {
        Syn::Closure(it) if it.asyncness.is_none() && it.lifetimes.is_none() => Ok(it),
        Syn::Call(mut call) if call.args.iter().all(|arg| matches!(arg, Syn::Infer(_))) => {
            let mut closure: ExprClosure = syn::parse_quote_spanned!(span=> || ());
            for (index, arg) in call.args.iter_mut().enumerate() {
                let name = hygienic(&format!("arg{index}"));
                let param = pattern::name(name.clone(), false, None);
                closure.inputs.push(param);
                *arg = Syn::Path(path_expr(name));
            }
            *closure.body = syn::parse_quote_spanned!(span=> #call.suspend);
            Ok(closure)
        }
        other => refuse(
            other.span(),
            "`suspending!` takes a closure, as in `suspending!(|| { .. })`, or a function with `_` for each argument, as in `suspending!(fetch(_))`",
        ),
    }
}

pub fn is_destructuring(left: &Syn) -> bool {
    match left {
        Syn::Paren(it) => is_destructuring(&it.expr),
        Syn::Array(_) | Syn::Call(_) | Syn::Infer(_) | Syn::Struct(_) | Syn::Tuple(_) => true,
        _ => false,
    }
}

impl Parser {
    /// `(a, _) = value` is `{ let (part, _) = value; a = part; }`.
    pub fn destructure(&mut self, assign: ExprAssign) -> Result<Expr> {
        let (span, value) = (assign.eq_token.span, self.expr(*assign.right)?);
        let (mut left, mut parts) = (*assign.left, Vec::new());
        self.cut_places(&mut left, &mut parts);
        // Once its places are names, the left side is written as the pattern is.
        let syntax = Pat::parse_single.parse2(left.into_token_stream())?;
        let bindings = parts.iter().map(|(part, _)| part.clone()).collect();
        let binding = Let::new(Pattern::of(syntax, bindings), value);
        let mut stmts = vec![Stmt::Let(Box::new(binding))];
        for (part, place) in parts {
            let (place, part) = (self.boxed(place)?, Box::new(self.read(&part)));
            stmts.push(Stmt::of(self.assignment(span, place, part)));
        }
        Ok(Expr::block(Block::of(span, stmts, None)))
    }

    /// Replaces each place in the left side of an assignment by a new variable, one of `parts`.
    fn cut_places(&mut self, left: &mut Syn, parts: &mut Vec<(Binding, Syn)>) {
        let inner: Vec<_> = match left {
            Syn::Infer(_) | Syn::Range(_) => Vec::new(),
            Syn::Paren(it) if is_destructuring(&it.expr) => vec![&mut *it.expr],
            Syn::Array(it) => it.elems.iter_mut().collect(),
            Syn::Tuple(it) => it.elems.iter_mut().collect(),
            Syn::Call(it) if matches!(*it.func, Syn::Path(_)) => it.args.iter_mut().collect(),
            Syn::Struct(it) => {
                for field in &mut it.fields {
                    field.colon_token.get_or_insert_default();
                }
                it.fields.iter_mut().map(|field| &mut field.expr).collect()
            }
            place => {
                let part = self.generated("part", place.span());
                let name = Syn::Path(path_expr(part.ident.clone()));
                return parts.push((part, std::mem::replace(place, name)));
            }
        };
        inner.into_iter().for_each(|it| self.cut_places(it, parts));
    }
}

/// Drops an empty statement, and makes an item of a macro that looks as if it declared some.
pub fn statement(stmt: syn::Stmt) -> Option<syn::Stmt> {
    match stmt {
        syn::Stmt::Expr(Syn::Verbatim(tokens), _) if tokens.is_empty() => None,
        syn::Stmt::Macro(it) if declares_items(it.mac.tokens.clone()) => {
            Some(syn::Stmt::Item(syn::Item::Verbatim(it.to_token_stream())))
        }
        stmt => Some(stmt),
    }
}

/// Whether the arguments start like an item, as those of `thread_local!` do.
fn declares_items(tokens: TokenStream) -> bool {
    let first = tokens.into_iter().find_map(|token| match token {
        TokenTree::Ident(word) => Some(Some(word)),
        TokenTree::Punct(it) if it.as_char() == '#' => None,
        TokenTree::Group(it) if it.delimiter() == proc_macro2::Delimiter::Bracket => None,
        _ => Some(None),
    });
    let keywords = "enum impl pub static struct trait";
    (first.flatten()).is_some_and(|word| is_one_of(keywords, &word.to_string()))
}

/// The `S` of `Suspending<S>`.
fn inside_suspending(ty: &Type) -> Option<&Type> {
    let Type::Path(it) = ty else { return None };
    let last = it
        .path
        .segments
        .last()
        .filter(|it| it.ident == "Suspending")?;
    match &last.arguments {
        syn::PathArguments::AngleBracketed(it)
            if let Some(syn::GenericArgument::Type(ty)) = it.args.first() =>
        {
            Some(ty)
        }
        _ => None,
    }
}

/// If a function returns `impl Fn(A) -> R`, alone or in a `Suspending`, writes the parameter types on the
/// closure that ends its body, since neither the switch nor the shadow passes the expected type on to the
/// closure. Returns the bound instead if parameter types cannot express it.
pub fn annotate_returned_closure(
    output: &ReturnType,
    body: &mut syn::Block,
) -> Option<TokenStream> {
    let (ReturnType::Type(_, ty), Some(syn::Stmt::Expr(Syn::Closure(closure), None))) =
        (output, body.stmts.last_mut())
    else {
        return None;
    };
    let suspending = inside_suspending(ty);
    let Type::ImplTrait(opaque) = suspending.unwrap_or(ty) else {
        return None;
    };
    let (bound, signature) = opaque.bounds.iter().find_map(|bound| match bound {
        TypeParamBound::Trait(it) => match &it.path.segments.last()?.arguments {
            syn::PathArguments::Parenthesized(signature) => Some((it, signature)),
            _ => None,
        },
        _ => None,
    })?;
    // Only a bound can tie the lifetime of a closure's result to that of a parameter.
    let result = signature.output.to_token_stream().to_string();
    if bound.lifetimes.is_some() || result.replace("& '", "").contains('&') {
        return suspending.is_none().then(|| bound.to_token_stream());
    }
    for (param, arg) in closure.inputs.iter_mut().zip(&signature.inputs) {
        if !matches!(param, Pat::Type(_)) {
            let (attrs, colon_token) = Default::default();
            *param = Pat::Type(syn::PatType {
                attrs,
                pat: Box::new(param.clone()),
                colon_token,
                ty: Box::new(arg.ty.clone()),
            });
        }
    }
    None
}
