//! Syntax that stands for other syntax.

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use syn::parse::Parser as _;
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{
    Block, Expr, ExprAssign, ExprClosure, Item, Pat, PathArguments, ReturnType, Stmt, Token, Type,
    TypeParamBound, parse2,
};

use super::{Result, refuse};
use crate::tokens::{code, hygienic};

pub fn tuple(elems: impl IntoIterator<Item = Expr>) -> Expr {
    let (attrs, paren_token) = Default::default();
    Expr::Tuple(syn::ExprTuple {
        attrs,
        paren_token,
        elems: elems.into_iter().collect(),
    })
}

/// The closure in `suspending!(..)`. `suspending!(f(_))` is short for `|x| f(x).suspend`.
pub fn suspending_closure(tokens: TokenStream, span: Span) -> Result<ExprClosure> {
    let mut expr = parse2(tokens)?;
    while let Expr::Group(it) = expr {
        expr = *it.expr;
    }
    match expr {
        Expr::Closure(it) if it.asyncness.is_none() && it.lifetimes.is_none() => Ok(it),
        Expr::Call(mut call) if call.args.iter().all(|arg| matches!(arg, Expr::Infer(_))) => {
            for (index, arg) in call.args.iter_mut().enumerate() {
                *arg = Expr::Verbatim(hygienic(&format!("arg{index}")).into_token_stream());
            }
            let (params, marker) = (&call.args, quote_spanned!(span=> .suspend));
            Ok(parse2(quote!(|#params| #call #marker))?)
        }
        other => refuse(
            other.span(),
            "`suspending!` takes a closure, or a function with `_` for each argument: `suspending!(fetch(_))`",
        ),
    }
}

pub fn is_destructuring(left: &Expr) -> bool {
    match left {
        Expr::Paren(it) => is_destructuring(&it.expr),
        Expr::Array(_) | Expr::Call(_) | Expr::Infer(_) | Expr::Struct(_) | Expr::Tuple(_) => true,
        _ => false,
    }
}

/// `(a, _) = value` is `{ let (part, _) = value; a = part; }`.
pub fn destructure(mut assign: ExprAssign) -> syn::Result<Expr> {
    fn replace(left: &mut Expr, assignments: &mut Vec<TokenStream>) {
        let parts: Vec<&mut Expr> = match left {
            Expr::Infer(_) | Expr::Range(_) => Vec::new(),
            Expr::Paren(it) if is_destructuring(&it.expr) => vec![&mut it.expr],
            Expr::Array(it) => it.elems.iter_mut().collect(),
            Expr::Tuple(it) => it.elems.iter_mut().collect(),
            Expr::Call(it) => it.args.iter_mut().collect(),
            Expr::Struct(it) => (it.fields.iter_mut())
                .map(|field| {
                    field.colon_token.get_or_insert_default();
                    &mut field.expr
                })
                .collect(),
            place => {
                let part = hygienic(&format!("part{}", assignments.len()));
                assignments.push(quote!(#place = #part;));
                return *place = Expr::Verbatim(part.into_token_stream());
            }
        };
        parts
            .into_iter()
            .for_each(|part| replace(part, assignments));
    }
    let mut assignments = Vec::new();
    replace(&mut assign.left, &mut assignments);
    let (pattern, value) = (assign.left, assign.right);
    parse2(code!({ let #pattern = #value; #(#assignments)* }))
}

/// Rewrites the statement macros that are known to declare something.
pub fn statements(stmts: Vec<Stmt>) -> syn::Result<Vec<Stmt>> {
    let mut out = Vec::new();
    for stmt in stmts {
        let Stmt::Macro(it) = &stmt else {
            out.push(stmt);
            continue;
        };
        let name = it
            .mac
            .path
            .segments
            .last()
            .map(|last| last.ident.to_string());
        match name.as_deref() {
            Some("pin" | "pin_mut") if let Some(pinned) = pin_statement(it.mac.tokens.clone()) => {
                let path = &it.mac.path;
                out.extend(Block::parse_within.parse2(quote!(use #path as _; #pinned))?);
            }
            _ if declares_items(it.mac.tokens.clone()) => {
                out.push(Stmt::Item(Item::Verbatim(it.to_token_stream())))
            }
            _ => out.push(stmt),
        }
    }
    Ok(out)
}

/// `tokio::pin!(a)`, `tokio::pin! { let a = ..; }` and `futures::pin_mut!(a)`.
fn pin_statement(tokens: TokenStream) -> Option<TokenStream> {
    let pin = |name: &dyn ToTokens, value: &dyn ToTokens| code!(#[allow(unused_mut)] let mut #name = ::core::pin::pin!(#value););
    if let Ok(names) = Punctuated::<syn::Ident, Token![,]>::parse_terminated.parse2(tokens.clone())
    {
        return Some(names.iter().map(|name| pin(name, name)).collect());
    }
    let stmts = Block::parse_within.parse2(tokens).ok()?;
    let pinned = stmts.iter().map(|stmt| match stmt {
        Stmt::Local(it) => Some(pin(&it.pat, &it.init.as_ref()?.expr)),
        _ => None,
    });
    pinned.collect()
}

/// Whether the arguments start like an item, as those of `thread_local!` do.
fn declares_items(tokens: TokenStream) -> bool {
    let first = tokens.into_iter().find_map(|token| match token {
        TokenTree::Ident(word) => Some(Some(word)),
        TokenTree::Punct(it) if it.as_char() == '#' => None,
        TokenTree::Group(it) if it.delimiter() == proc_macro2::Delimiter::Bracket => None,
        _ => Some(None),
    });
    first.flatten().is_some_and(|word| {
        ["enum", "impl", "pub", "static", "struct", "trait"]
            .iter()
            .any(|keyword| word == keyword)
    })
}

/// Where a function returns `impl Fn(A) -> R`, tells that to the closure at the end of its body.
/// The switch does not pass on what is expected of it.
pub fn annotate_returned_closure(output: &ReturnType, body: &mut Block) -> syn::Result<()> {
    let (ReturnType::Type(_, ty), Some(Stmt::Expr(tail @ Expr::Closure(_), None))) =
        (output, body.stmts.last_mut())
    else {
        return Ok(());
    };
    let Type::ImplTrait(opaque) = &**ty else {
        return Ok(());
    };
    let Some((bound, signature)) = opaque.bounds.iter().find_map(|bound| match bound {
        TypeParamBound::Trait(it) => match &it.path.segments.last()?.arguments {
            PathArguments::Parenthesized(signature) => Some((it, signature)),
            _ => None,
        },
        _ => None,
    }) else {
        return Ok(());
    };
    // Only a bound can tie the lifetime of a closure's result to that of a parameter.
    let borrows = |tokens: &dyn ToTokens| {
        tokens
            .to_token_stream()
            .to_string()
            .replace("& '", "")
            .contains('&')
    };
    if bound.lifetimes.is_some() || borrows(&signature.output) {
        *tail = parse2(code!({
            fn with_signature<F: #bound>(closure: F) -> F { closure }
            with_signature(#tail)
        }))?;
    } else if let Expr::Closure(closure) = tail {
        for (param, arg) in closure
            .inputs
            .iter_mut()
            .zip(&signature.inputs)
            .filter(|(param, _)| !matches!(param, Pat::Type(_)))
        {
            let (attrs, colon_token) = Default::default();
            *param = Pat::Type(syn::PatType {
                attrs,
                pat: Box::new(param.clone()),
                colon_token,
                ty: Box::new(arg.ty.clone()),
            });
        }
    }
    Ok(())
}
