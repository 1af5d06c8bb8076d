//! The function under the attribute, and the attribute's options.

use proc_macro2::{Delimiter, Ident, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::parse::{Parse, ParseStream, Parser as _};
use syn::{AttrStyle, Attribute, FnArg, Pat, ReceiverKind, Signature, Token, WherePredicate};

use super::pattern::{class_of_reference, class_of_type};
use super::{Result, cfg, refuse};
use crate::model::{Class, pattern};
use crate::tokens::{MAX_TUPLE, contains_word, generated_at, is_one_of, last_name};

const OPTIONS: &str = "expected `blocking`, `test`, `local` or `crate = path`";
const IS_ASYNC: &str =
    "a function that blocks is not `async`: remove the keyword, or write `#[suspend]` alone";
const IS_LOCAL: &str = "`local` is for an `async fn`, whose future it keeps from being `Send`: \
                        remove it, since any other #[suspend] function may hold anything";
const IS_CONST: &str = "a #[suspend] function cannot be `const`";
const IS_EXTERN: &str =
    "foreign code cannot call a suspending function: write `#[suspend(blocking)]`";
const IS_TRACKED: &str =
    "a #[suspend] function cannot track its caller: pass `Location::caller()` as an argument";
const IS_MAIN: &str = "nothing can resume `main`: write `#[suspend(blocking)]`, or `r#main` if \
                       this is not the program's entry point";
const IS_TEST: &str = "nothing can resume a test: write `#[suspend(test)]` in place of both \
                       attributes, or `#[suspend(blocking)]` for real time";

/// Attributes that rewrite nothing. Leaving one out of this list only costs a second expansion.
const BUILT_IN: &str =
    "allow cfg cold deny deprecated doc expect forbid inline must_use test track_caller warn";

pub struct Options {
    /// The function keeps its signature. Also true of a test, and of one that `is_polled`.
    pub blocking: bool,
    pub test: bool,
    /// It is an `async fn`, whose coroutine runs in the polls of its future.
    pub is_polled: bool,
    pub local: Option<Span>,
    /// The attribute has moved itself below the others, and must not do so again.
    pub is_last: bool,
    /// The path of `suspend_runtime`.
    pub runtime: TokenStream,
}

impl Parse for Options {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        let mut options = Self {
            blocking: false,
            test: false,
            is_polled: false,
            local: None,
            is_last: false,
            runtime: quote!(::suspend_runtime),
        };
        while !input.is_empty() {
            let word = input.cursor().ident().map(|it| it.0.to_string());
            if input.parse::<Option<Token![crate]>>()?.is_some() {
                input.parse::<Token![=]>()?;
                options.runtime = input.call(syn::Path::parse_mod_style)?.into_token_stream();
            } else {
                match word.as_deref() {
                    Some("blocking") => options.blocking = true,
                    Some("test") => (options.blocking, options.test) = (true, true),
                    Some("local") => options.local = Some(input.span()),
                    Some("__last") => options.is_last = true,
                    _ => return Err(input.error(OPTIONS)),
                }
                input.parse::<Ident>()?;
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
    pub options: Options,
    pub attrs: Vec<Attribute>,
    pub vis: syn::Visibility,
    pub sig: Signature,
    /// The braces and what is in them, unparsed, so that a signature survives a broken body.
    pub body: Option<proc_macro2::Group>,
}

/// The body of a function, which a `macro_rules!` may have passed on as a `$body:block`.
fn braces(input: ParseStream) -> syn::Result<proc_macro2::Group> {
    match input.parse()? {
        TokenTree::Group(it) if it.delimiter() == Delimiter::None => braces.parse2(it.stream()),
        TokenTree::Group(it) => Ok(it),
        other => Err(syn::Error::new(other.span(), "expected a body or `;`")),
    }
}

impl Function {
    pub fn parse(input: ParseStream, options: Options) -> syn::Result<Self> {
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
            let message = "#[suspend] goes on a function or a method";
            return Err(syn::Error::new(start, message));
        }
        let sig = input.parse()?;
        let body = match input.parse::<Option<Token![;]>>()? {
            Some(_) => None,
            None => Some(braces(input)?),
        };
        Ok(Self {
            options,
            attrs,
            vis,
            sig,
            body,
        })
    }

    /// Whether another attribute may be a macro that has to see the function as it was written.
    /// Below `#[suspend]` it would see the hidden parameter, and a body that returns at the first
    /// suspension. A `blocking` or `async` function has neither, but hides the names of its parameters.
    pub fn waits_for_attributes(&self) -> bool {
        let is_plain = self.options.blocking || self.sig.asyncness.is_some();
        let goes_first = |attr: &Attribute| match last_name(attr.path()) {
            Some(name) if is_plain => name == "instrument",
            name => name.is_some_and(|name| !is_one_of(BUILT_IN, &name.to_string())),
        };
        !self.options.is_last && self.body.is_some() && self.attrs.iter().any(goes_first)
    }

    /// Whether this is a `fn main()` that is not indented, and is private or in the root file of a
    /// binary. A macro cannot see what is around an item, and any other `main` may suspend.
    fn is_entry_point(&self) -> bool {
        if self.sig.ident != "main" || !self.sig.inputs.is_empty() || !proc_macro::is_available() {
            return false;
        }
        let attribute = proc_macro::Span::call_site();
        let file = attribute.local_file().filter(|_| attribute.column() == 1);
        let binary = std::env::var_os("CARGO_BIN_NAME");
        file.as_ref()
            .and_then(|it| it.file_stem())
            .is_some_and(|stem| {
                let is_root = stem == "main" || binary.is_some_and(|name| name == stem);
                is_root || matches!(self.vis, syn::Visibility::Inherited)
            })
    }

    /// Checks the functions that the language or the test harness calls, and marks a test as one.
    fn validate_entry(&mut self) -> Result<()> {
        let is_marked = self.attrs.iter().any(|it| it.path().is_ident("test"));
        let at = self.sig.ident.span();
        if self.options.test && !is_marked {
            let marker = syn::parse_quote_spanned!(generated_at(at)=> #[::core::prelude::v1::test]);
            self.attrs.push(marker);
        }
        if !self.options.blocking && (is_marked || self.is_entry_point()) {
            // With the written signature and no `#[test]`, rustc adds no error of its own to the refusal.
            self.options.blocking = true;
            self.attrs.retain(|it| !it.path().is_ident("test"));
            return refuse(at, if is_marked { IS_TEST } else { IS_MAIN });
        }
        Ok(())
    }

    /// Checks the signature, and removes the parameters that `cfg` disables.
    pub fn validate(&mut self) -> Result<()> {
        let entry = self.validate_entry();
        let (sig, options) = (&mut self.sig, &self.options);
        let is_tracked = |attr: &&Attribute| attr.path().is_ident("track_caller");
        let tracked = self.attrs.iter().find(is_tracked);
        let abi = sig.abi.take_if(|_| !options.blocking);
        let asyncness = sig.asyncness.take_if(|_| !options.is_polled);
        let refusals = [
            (asyncness.map(|it| it.span), IS_ASYNC),
            (options.local.filter(|_| !options.is_polled), IS_LOCAL),
            (sig.constness.take().map(|it| it.span), IS_CONST),
            (abi.map(|it| it.extern_token.span), IS_EXTERN),
            (tracked.map(|it| it.bracket_token.span.join()), IS_TRACKED),
        ];
        if let Some((Some(span), message)) = refusals.into_iter().find(|it| it.0.is_some()) {
            return refuse(span, message);
        }
        entry?;
        if options.blocking && self.body.is_none() {
            let message = "`blocking` needs a body: declare this as an ordinary method";
            return refuse(sig.ident.span(), message);
        }
        sig.inputs = cfg::enabled(sig.inputs.clone(), |arg| match arg {
            FnArg::Receiver(it) => Some(&mut it.attrs),
            FnArg::Typed(it) => Some(&mut it.attrs),
        })?;
        if sig.inputs.len() > MAX_TUPLE {
            let message = format!(
                "a #[suspend] function takes at most {MAX_TUPLE} parameters: group some in a struct"
            );
            return refuse(sig.ident.span(), &message);
        }
        Ok(())
    }

    /// Parses the body. Its inner attributes become the function's.
    pub fn parse_body(&mut self) -> syn::Result<Option<syn::Block>> {
        let parse = |input: ParseStream| {
            let content;
            let brace_token = syn::braced!(content in input);
            for attr in content.call(Attribute::parse_inner)? {
                let style = AttrStyle::Outer;
                self.attrs.push(Attribute { style, ..attr });
            }
            let stmts = content.call(syn::Block::parse_within)?;
            Ok(Some(syn::Block { brace_token, stmts }))
        };
        match self.body.clone() {
            Some(body) => parse.parse2(body.into_token_stream()),
            None => Ok(None),
        }
    }

    /// Each parameter as its attributes, a pattern and the class of its type, `self` included.
    pub(super) fn params(&self) -> Vec<(TokenStream, Pat, Class)> {
        let once = self.called_once_generics();
        let param = |arg: &FnArg| match arg {
            FnArg::Typed(it) => {
                let class = class_of_type(&it.ty, &once);
                (cfg::outer(&it.attrs), (*it.pat).clone(), class)
            }
            FnArg::Receiver(it) => {
                let class = match &it.kind {
                    ReceiverKind::Typed(_, ty) => class_of_type(ty, &once),
                    ReceiverKind::Reference(_, _, unique) => class_of_reference(unique.is_some()),
                    _ => Class::Record,
                };
                let name = Ident::new("self", it.self_token.span);
                let mut pat = pattern::name(name, false, None);
                if let Pat::Ident(name) = &mut pat {
                    name.mutability = it.mutability;
                }
                (TokenStream::new(), pat, class)
            }
        };
        self.sig.inputs.iter().map(param).collect()
    }

    /// The type parameters that are bounded by `FnOnce`.
    fn called_once_generics(&self) -> Vec<String> {
        let generics = &self.sig.generics;
        let inline = (generics.type_params()).map(|it| (it.ident.to_string(), &it.bounds));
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
