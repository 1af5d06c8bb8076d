//! The function under the attribute, and the attribute's options.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote};
use syn::parse::{Parse, ParseStream};
use syn::{
    AttrStyle, Attribute, FnArg, Pat, PatIdent, ReceiverKind, Signature, Token, Type, Visibility,
    WherePredicate,
};

use super::{Result, cfg, refuse};
use crate::tokens::{MAX_TUPLE, contains_word};

pub struct Options {
    pub blocking: bool,
    /// The path of `suspend_runtime`.
    pub runtime: TokenStream,
}

impl Parse for Options {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        let mut options = Self {
            blocking: false,
            runtime: quote!(::suspend_runtime),
        };
        while !input.is_empty() {
            if input.parse::<Option<Token![crate]>>()?.is_some() {
                input.parse::<Token![=]>()?;
                options.runtime = input.call(syn::Path::parse_mod_style)?.into_token_stream();
            } else if input
                .fork()
                .parse::<Ident>()
                .is_ok_and(|word| word == "blocking")
            {
                input.parse::<Ident>()?;
                options.blocking = true;
            } else {
                return Err(input.error("expected `blocking` or `crate = path`"));
            }
            if !input.is_empty() {
                input.parse::<Token![,]>()?;
            }
        }
        Ok(options)
    }
}

/// A free function, a method or a trait method.
pub struct Function {
    pub attrs: Vec<Attribute>,
    pub vis: Visibility,
    pub sig: Signature,
    /// The braces and what is in them, unparsed, so that a signature survives a broken body.
    pub body: Option<proc_macro2::Group>,
}

impl Parse for Function {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        let attrs = input.call(Attribute::parse_outer)?;
        let vis = input.parse()?;
        let start = input.span();
        let mut rest = input.cursor();
        while let Some((word, next)) = rest.ident()
            && word != "fn"
        {
            rest = next.literal().map_or(next, |(_, after)| after);
        }
        if rest.ident().is_none() {
            return Err(syn::Error::new(
                start,
                "#[suspend] goes on a function or a method",
            ));
        }
        let sig = input.parse()?;
        let body = match input.parse::<Option<Token![;]>>()? {
            Some(_) => None,
            None => Some(input.parse()?),
        };
        Ok(Self {
            attrs,
            vis,
            sig,
            body,
        })
    }
}

impl Function {
    /// Checks the signature, and removes the parameters that `cfg` disables.
    pub fn validate(&mut self, options: &Options) -> Result<()> {
        let sig = &mut self.sig;
        if let Some(keyword) = sig.asyncness.take() {
            return refuse(
                keyword.span,
                "a #[suspend] function is not `async`: remove the keyword, and keep any `.await`",
            );
        }
        if let Some(keyword) = sig.constness.take() {
            return refuse(keyword.span, "a #[suspend] function cannot be `const`");
        }
        if let Some(abi) = sig.abi.take_if(|_| !options.blocking) {
            return refuse(
                abi.extern_token.span,
                "foreign code cannot call a suspending function: write `#[suspend(blocking)]`",
            );
        }

        if let Some(attr) = self
            .attrs
            .iter()
            .find(|attr| attr.path().is_ident("track_caller"))
        {
            return refuse(
                attr.bracket_token.span.join(),
                "a #[suspend] function cannot track its caller: pass `Location::caller()` as an argument",
            );
        }
        if options.blocking && self.body.is_none() {
            return refuse(
                sig.ident.span(),
                "`blocking` needs a body: declare this as an ordinary method",
            );
        }
        let inputs = cfg::enabled(sig.inputs.clone(), |arg| match arg {
            FnArg::Receiver(it) => Some(&mut it.attrs),
            FnArg::Typed(it) => Some(&mut it.attrs),
        })?;
        if inputs.len() > MAX_TUPLE {
            let message = format!(
                "a #[suspend] function takes at most {MAX_TUPLE} parameters: group some in a struct"
            );
            return refuse(sig.ident.span(), &message);
        }
        sig.inputs = inputs.into_iter().collect();
        Ok(())
    }

    /// Parses the body. Its inner attributes become the function's.
    pub fn parse_body(&mut self) -> syn::Result<Option<syn::Block>> {
        let parse = |input: ParseStream| {
            let content;
            let brace_token = syn::braced!(content in input);
            for attr in content.call(Attribute::parse_inner)? {
                self.attrs.push(Attribute {
                    style: AttrStyle::Outer,
                    ..attr
                });
            }
            Ok(syn::Block {
                brace_token,
                stmts: content.call(syn::Block::parse_within)?,
            })
        };
        let tokens = self.body.as_ref().map(ToTokens::to_token_stream);
        tokens
            .map(|tokens| syn::parse::Parser::parse2(parse, tokens))
            .transpose()
    }

    /// Each parameter as a pattern and a type, `self` included.
    pub fn params(&self) -> Vec<(Pat, Type)> {
        let param = |arg: &FnArg| match arg {
            FnArg::Typed(it) => ((*it.pat).clone(), (*it.ty).clone()),
            FnArg::Receiver(it) => {
                let pat = PatIdent {
                    attrs: Vec::new(),
                    by_ref: None,
                    mutability: it.mutability,
                    ident: Ident::new("self", it.self_token.span),
                    subpat: None,
                };
                let own = Box::new(Type::Verbatim(quote!(Self)));
                let ty = match &it.kind {
                    ReceiverKind::Typed(_, ty) => (**ty).clone(),
                    ReceiverKind::Reference(..) => Type::Reference(syn::TypeReference {
                        attrs: Vec::new(),
                        and_token: Token![&](Span::call_site()),
                        lifetime: None,
                        mutability: None,
                        elem: own,
                    }),
                    _ => *own,
                };
                (Pat::Ident(pat), ty)
            }
        };
        self.sig.inputs.iter().map(param).collect()
    }

    /// The type parameters that are bounded by `FnOnce`.
    pub fn called_once_generics(&self) -> Vec<String> {
        let generics = &self.sig.generics;
        let inline = generics
            .type_params()
            .map(|it| (it.ident.to_string(), &it.bounds));
        let clauses = generics.where_clause.iter().flat_map(|it| &it.predicates);
        let clauses = clauses.filter_map(|predicate| match predicate {
            WherePredicate::Type(it) => {
                Some((it.bounded_ty.to_token_stream().to_string(), &it.bounds))
            }
            _ => None,
        });
        (inline.chain(clauses))
            .filter(|(_, bounds)| contains_word(bounds.to_token_stream(), "FnOnce"))
            .map(|(name, _)| name)
            .collect()
    }
}
