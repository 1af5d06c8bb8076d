//! Macros that await by themselves. Each is a future, so it is wrapped as one and awaited.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::parse::{Parse, ParseStream, Parser as _};
use syn::{Expr as Syn, Macro, Pat, Token, parse2};

use super::macros::{arguments, with_arguments};
use super::{Parser, Result, Within};
use crate::model::*;
use crate::tokens::{code, either, hygienic, is_capitalised, replace_tokens};

struct Select {
    biased: Option<TokenStream>,
    branches: Vec<Branch>,
}

struct Branch {
    /// The pattern, or `else`, `default` or `complete`.
    head: TokenStream,
    names: Vec<syn::PatIdent>,
    future: Option<Syn>,
    condition: Option<Syn>,
    handler: Syn,
}

fn biased(input: ParseStream) -> syn::Result<Option<TokenStream>> {
    if !input.peek2(Token![;]) {
        return Ok(None);
    }
    let (word, semi): (syn::Ident, Token![;]) = (input.parse()?, input.parse()?);
    Ok(Some(quote!(#word #semi)))
}

impl Parse for Select {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        let mut select = Self {
            biased: biased(input)?,
            branches: Vec::new(),
        };
        while !input.is_empty() {
            let (mut names, mut future, mut condition) = (Vec::new(), None, None);
            let head = if input.peek2(Token![=>]) {
                input.parse::<proc_macro2::TokenTree>()?.into()
            } else {
                let pat = Pat::parse_multi_with_leading_vert(input)?;
                Pattern::for_each_name(&pat, true, &mut |name, first| {
                    names.extend((first && !is_capitalised(&name.ident)).then(|| name.clone()));
                });
                input.parse::<Token![=]>()?;
                future = Some(input.parse()?);
                if input.parse::<Option<Token![,]>>()?.is_some() {
                    input.parse::<Token![if]>()?;
                    condition = Some(input.parse()?);
                }
                pat.into_token_stream()
            };
            input.parse::<Token![=>]>()?;
            let handler = Syn::parse_with_earlier_boundary_rule(input)?;
            input.parse::<Option<Token![,]>>()?;
            select.branches.push(Branch {
                head,
                names,
                future,
                condition,
                handler,
            });
        }
        Ok(select)
    }
}

impl Parser {
    pub(super) fn awaiting_macro(
        &mut self,
        mac: &Macro,
        name: &str,
        span: Span,
    ) -> Result<Option<Expr>> {
        match name {
            "__suspend_select" => self.choice(parse2(mac.tokens.clone())?, span).map(Some),
            "select" | "select_biased" => self.select(mac, span),
            _ => self.join(mac, span),
        }
    }

    /// `join!(a, b)` is `match (a, b) { (x, y) => async move { join!(x, y) }.await }`.
    fn join(&mut self, mac: &Macro, span: Span) -> Result<Option<Expr>> {
        let split = |input: ParseStream| Ok((biased(input)?, input.parse::<TokenStream>()?));
        let (biased, list) = split.parse2(mac.tokens.clone())?;
        let Some(mut futures) = arguments(&list) else {
            return Ok(None);
        };
        let operands: Vec<_> = futures
            .iter_mut()
            .map(|future| (Use::Value, super::expr::cut(future)))
            .collect();
        if self.within != Within::Suspending {
            return self
                .operation(
                    span,
                    Form::Plain,
                    with_arguments(mac, quote!(#biased #(#futures),*)),
                    operands,
                )
                .map(Some);
        }
        let names: Vec<_> = (0..futures.len())
            .map(|index| hygienic(&format!("future{index}")))
            .collect();
        let call = with_arguments(mac, quote!(#biased #(#names),*));
        let template = code!((match (#(#futures,)*) { (#(#names,)*) => async move { #call } }));
        let future = self.operation(span, Form::Plain, template, operands)?;
        Ok(Some(self.node(span, Kind::Await(Box::new(future)))))
    }

    /// Lets `select!` only choose a branch, and runs the handlers in a `match` on its choice.
    fn select(&mut self, mac: &Macro, span: Span) -> Result<Option<Expr>> {
        let Ok(select) = parse2::<Select>(mac.tokens.clone()) else {
            return Ok(None);
        };
        let arms = select.branches.iter().enumerate().map(|(index, branch)| {
            let names = branch.names.iter().map(|name| {
                let (mutability, ident) = (
                    name.mutability.filter(|_| name.by_ref.is_none()),
                    &name.ident,
                );
                quote!(#mutability #ident)
            });
            let (pattern, handler) = (
                either(index, select.branches.len(), quote!((#(#names,)*))),
                &branch.handler,
            );
            quote!(#pattern => #handler,)
        });
        let mut choice = code!(__suspend_select!(#mac));
        if self.within == Within::Suspending {
            let awaited = quote_spanned!(span=> .await);
            choice = code!(async { #choice } #awaited);
        }
        self.expr(parse2(code!((match #choice { #(#arms)* #[allow(unreachable_patterns)] _ => ::core::unreachable!() })))?)
            .map(Some)
    }

    /// A `select!` whose handlers give the number of their branch, with its bindings.
    fn choice(&mut self, mac: Macro, span: Span) -> Result<Expr> {
        let Select { biased, branches } = parse2(mac.tokens.clone())?;
        let by_name =
            mac.path.segments.iter().any(|it| {
                it.ident.to_string().starts_with("futures") || it.ident == "select_biased"
            });
        let (count, hole) = (branches.len(), Template::hole());
        let (mut template, mut operands) = (quote!(#biased), Vec::new());
        for (index, branch) in branches.into_iter().enumerate() {
            template.extend(replace_tokens(branch.head, &mut |token| {
                crate::tokens::is_word(Some(token), "mut").then(TokenStream::new)
            }));
            // The `futures` macro borrows a future that is given by name.
            let borrowed = by_name && matches!(branch.future, Some(Syn::Path(_)));
            if let Some(future) = branch.future {
                template.extend(if borrowed {
                    quote!(= &mut #hole)
                } else {
                    quote!(= #hole)
                });
                operands.push((if borrowed { Use::Unique } else { Use::Value }, future));
            }
            if let Some(condition) = branch.condition {
                template.extend(quote!(, if #hole));
                operands.push((Use::Value, condition));
            }
            let names = branch.names.iter().map(|name| &name.ident);
            let chosen = either(index, count, quote!((#(#names,)*)));
            template.extend(quote!(=> #chosen,));
        }
        self.operation(span, Form::Plain, with_arguments(&mac, template), operands)
    }
}
