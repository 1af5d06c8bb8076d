//! Macro calls. The standard ones are parsed; any other keeps its tokens.

use proc_macro2::{Delimiter, Ident, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use syn::parse::{ParseStream, Parser as _};
use syn::punctuated::Punctuated;
use syn::{Expr as Syn, Lit, LitStr, Macro, Pat, Token, parse2};

use super::expr::cut;
use super::{Parser, Result, Within, refuse};
use crate::format::{self, FORMATTING};
use crate::model::*;
use crate::tokens::is_one_of;
use crate::tokens::{code, group, is_2024, is_punct, is_word, name_of};

/// Macros that evaluate nothing at run time.
const INERT: &str = "cfg column compile_error concat env file include_bytes include_str line \
                     module_path offset_of option_env stringify";
/// Macros of well-known crates that leave no temporary behind.
const SELF_CONTAINED: &str = "anyhow bail ensure eyre format_err json";
/// The same, of `log` and `tracing`.
const LOGGING: &str = "debug debug_span error error_span event info info_span log span trace \
                       trace_span warn warn_span";

/// The first `.suspend` or `.await` that would suspend the body around these tokens.
pub fn find_suspension(tokens: TokenStream) -> Option<Span> {
    search(tokens, true)
}

fn search(tokens: TokenStream, awaits: bool) -> Option<Span> {
    let tokens: Vec<_> = tokens.into_iter().collect();
    tokens.iter().enumerate().find_map(|(index, token)| {
        let before = |distance: usize| index.checked_sub(distance).map(|at| &tokens[at]);
        let called = matches!(tokens.get(index + 1), Some(TokenTree::Group(it)) if it.delimiter() == Delimiter::Parenthesis);
        match token {
            TokenTree::Group(_) if is_word(before(2), "suspending") => None,
            TokenTree::Group(it) => search(it.stream(), awaits && !is_word(before(1), "async") && !is_word(before(2), "async")),
            TokenTree::Ident(word) if is_punct(before(1), '.') && !called => {
                (word == "suspend" || awaits && word == "await").then(|| word.span())
            }
            _ => None,
        }
    })
}

pub fn arguments(tokens: &TokenStream) -> Option<Vec<Syn>> {
    let list = Punctuated::<Syn, Token![,]>::parse_terminated.parse2(tokens.clone());
    list.ok().map(|list| list.into_iter().collect())
}

/// The call with other arguments.
pub fn with_arguments(mac: &Macro, tokens: TokenStream) -> TokenStream {
    let (path, bang) = (&mac.path, mac.bang_token);
    let delimiter = match mac.delimiter {
        syn::MacroDelimiter::Bracket(_) => Delimiter::Bracket,
        _ => Delimiter::Parenthesis,
    };
    let arguments = group(delimiter, mac.delimiter.span().join(), tokens);
    quote!(#path #bang #arguments)
}

fn string_literal(expr: &Syn) -> Option<&LitStr> {
    match expr {
        Syn::Group(it) => string_literal(&it.expr),
        Syn::Lit(syn::ExprLit {
            lit: Lit::Str(text),
            ..
        }) => Some(text),
        _ => None,
    }
}

/// The variables that a format string names, with its hygiene.
pub fn captured_names(literal: &LitStr) -> Vec<Ident> {
    let text = literal.value();
    let mut names: Vec<_> = format::captures(&text)
        .into_iter()
        .map(|name| &text[name])
        .collect();
    let mut seen = std::collections::HashSet::new();
    names.retain(|name| seen.insert(*name));
    let ident = |name| match name {
        "self" | "Self" | "super" | "crate" => Ident::new(name, literal.span()),
        _ if syn::parse_str::<Ident>(name).is_err() => Ident::new_raw(name, literal.span()),
        _ => Ident::new(name, literal.span()),
    };
    names.into_iter().map(ident).collect()
}

/// The text of a macro's only argument, on one line.
fn argument_text(mac: &Macro, condition: &Syn) -> String {
    let source = mac.delimiter.span().join().source_text();
    let source = source.filter(|text| !["$", "//", "/*"].iter().any(|odd| text.contains(odd)));
    let source = source
        .as_ref()
        .and_then(|text| text.get(1..text.len().checked_sub(1)?));
    let printed = condition.to_token_stream().to_string();
    let mut text = String::new();
    for line in source.unwrap_or(&printed).lines().map(str::trim) {
        if line.starts_with([')', ']']) && text.ends_with(',') {
            text.pop();
        }
        if !text.is_empty() && !text.ends_with(['(', '[']) && !line.starts_with(['.', ')', ']']) {
            text.push(' ');
        }
        text.push_str(line);
    }
    text.trim_end_matches([',', ' ']).replace(".suspend", "")
}

impl Parser {
    pub(super) fn macro_call(&mut self, mac: Macro) -> Result<Expr> {
        let segments = &mac.path.segments;
        let Some(ident) = segments.last().map(|last| last.ident.clone()) else {
            return refuse(mac.bang_token.span, "expected the name of a macro");
        };
        let (name, span) = (name_of(&ident), ident.span());
        if self.names.local_macro(&ident).is_none() {
            let standard =
                segments.len() == 1 || is_one_of("std core alloc", &name_of(&segments[0].ident));
            let known = match &*name {
                "suspending" => {
                    Some(self.suspending(mac.path.to_token_stream(), mac.tokens.clone(), span)?)
                }
                "join" | "try_join" | "select" | "select_biased" | "__suspend_select" => {
                    self.awaiting_macro(&mac, &name, span)?
                }
                "anyhow" | "bail" | "eyre" => self.error_macro(&mac, span)?,
                "suspending_dyn" if let Some([closure]) = arguments(&mac.tokens).as_deref() => {
                    Some(self.operation(
                        span,
                        Form::Plain,
                        with_arguments(&mac, Template::hole()),
                        [(Use::Value, closure.clone())],
                    )?)
                }
                // Their `async move` block takes what it names, as a `move` closure does.
                "stream" | "try_stream" if self.within == Within::Suspending => {
                    let span = Span::mixed_site().located_at(span);
                    Some(self.expr(parse2(quote_spanned!(span=> (move || #mac)()))?)?)
                }
                _ if standard => self.standard_macro(&mac, &name, span)?,
                _ => None,
            };
            if let Some(known) = known {
                return Ok(known);
            }
        }

        if let Some(marker) = search(mac.tokens.clone(), self.within == Within::Suspending) {
            let message = format!(
                "#[suspend] cannot tell when `{name}!` evaluates its arguments: bind this with `let` before the macro"
            );
            return refuse(marker, &message);
        }
        let is_foreign = self.names.local_macro(&ident).is_none();
        let mut opaque = self.opaque(&mac, is_foreign && is_one_of(LOGGING, &name));
        if is_foreign {
            opaque.diverges = is_one_of("panic unreachable", &name);
            opaque.self_contained =
                opaque.diverges || is_one_of(SELF_CONTAINED, &name) || is_one_of(LOGGING, &name);
        }
        Ok(self.node(span, Kind::Macro(opaque)))
    }

    fn standard_macro(&mut self, mac: &Macro, name: &str, span: Span) -> Result<Option<Expr>> {
        let written = mac.to_token_stream();
        match name {
            _ if is_one_of(INERT, name) => {
                return Ok(Some(self.node(span, Kind::Atom(written, Atom::Literal))));
            }
            "matches" => return self.matches_macro(mac, span),
            "vec" if let Some(operands) = repetition(&mac.tokens) => {
                let hole = Template::hole();
                let template = with_arguments(mac, quote!(#hole; #hole));
                return self
                    .operation(
                        span,
                        Form::Plain,
                        template,
                        operands.map(|e| (Use::Value, e)),
                    )
                    .map(Some);
            }
            _ => {}
        }
        let Some(mut args) = arguments(&mac.tokens) else {
            return Ok(None);
        };
        let suspends = |arg: &Syn| {
            self.within == Within::Suspending && find_suspension(arg.to_token_stream()).is_some()
        };
        let parsed = match (name, &*args) {
            ("vec", _) => {
                let operands: Vec<_> = args.iter_mut().map(|arg| (Use::Value, cut(arg))).collect();
                self.operation(
                    span,
                    Form::Plain,
                    with_arguments(mac, quote!(#(#args),*)),
                    operands,
                )?
            }
            ("pin", [_]) => self.operation(
                span,
                Form::Pin,
                with_arguments(mac, Template::hole()),
                args.pop().map(|e| (Use::Value, e)),
            )?,
            ("dbg", [value]) => {
                let text = argument_text(mac, value);
                let place =
                    quote_spanned!(span=> ::core::file!(), ::core::line!(), ::core::column!());
                let meaning = code!((match (#value) { value => { ::std::eprintln!("[{}:{}:{}] {} = {:#?}", #place, #text, &value); value } }));
                self.sugar(span, written, parse2(meaning)?)?
            }
            ("addr_of", [place]) => {
                self.sugar(span, written, parse2(code!((&raw const #place)))?)?
            }
            ("addr_of_mut", [place]) => {
                self.sugar(span, written, parse2(code!((&raw mut #place)))?)?
            }
            ("debug_assert" | "debug_assert_eq" | "debug_assert_ne", _) => {
                let always = Ident::new(name.trim_start_matches("debug_"), span);
                let arguments = group(
                    Delimiter::Parenthesis,
                    mac.delimiter.span().join(),
                    mac.tokens.clone(),
                );
                let check = quote_spanned!(span=> ::core::#always! #arguments);
                self.sugar(
                    span,
                    written,
                    parse2(code!((if ::core::cfg!(debug_assertions) { #check; })))?,
                )?
            }
            ("assert", [condition, message @ ..]) => {
                let text = LitStr::new(
                    &format!("assertion failed: {}", argument_text(mac, condition)),
                    span,
                );
                let fail = match message {
                    [] => quote_spanned!(span=> ::core::panic!("{}", #text)),
                    _ => quote_spanned!(span=> ::std::panic!(#(#message),*)),
                };
                self.sugar(span, written, parse2(code!((if !(#condition) { #fail; })))?)?
            }
            ("assert_eq" | "assert_ne", [left, right, message @ ..])
                if message.iter().any(suspends) =>
            {
                let fails = name == "assert_ne";
                let compared = code!(__rt::Compared(left, #fails), __rt::Compared(right, #fails), #(#message),*);
                let template = self.placeholder(mac, compared);
                let meaning = code!((match (&(#left), &(#right)) {
                    (left, right) => if (*left == *right) == #fails { #template; },
                }));
                self.sugar(span, written, parse2(meaning)?)?
            }
            ("assert_eq" | "assert_ne", [_, _, ..]) => {
                self.formatting(mac, span, args, &[Use::Inspect; 2])?
            }
            ("__suspend_failed_eq" | "__suspend_failed_ne", [_, _, ..]) => {
                let mut mac = mac.clone();
                let real = Ident::new(&name.replace("__suspend_failed", "assert"), span);
                mac.path = parse2(quote_spanned!(span=> ::core::#real))?;
                self.formatting(&mac, span, args, &[Use::Inspect; 2])?
            }
            ("write" | "writeln", [_, ..]) => self.formatting(mac, span, args, &[Use::Receiver])?,
            // Before 2021 a lone argument is the payload, not a format string.
            ("panic" | "unreachable", [lone])
                if string_literal(lone).is_none() && !matches!(lone, Syn::Macro(_)) =>
            {
                self.operation(
                    span,
                    Form::Panic,
                    with_arguments(mac, Template::hole()),
                    args.pop().map(|e| (Use::Value, e)),
                )?
            }
            ("panic" | "unreachable", [_]) if !is_2024(span) => return Ok(None),
            _ if is_one_of(FORMATTING, name) => self.formatting(mac, span, args, &[])?,
            _ => return Ok(None),
        };
        Ok(Some(parsed))
    }

    /// A comparison that has already failed, whose message may therefore suspend before it.
    fn placeholder(&self, mac: &Macro, arguments: TokenStream) -> TokenStream {
        let name = mac.path.segments.last().map(|last| &last.ident);
        let name = name.map(|name| {
            Ident::new(
                &name.to_string().replace("assert", "__suspend_failed"),
                name.span(),
            )
        });
        quote!(#name!(#arguments))
    }

    /// A macro with a format string after the `leading` operands.
    fn formatting(
        &mut self,
        mac: &Macro,
        span: Span,
        mut args: Vec<Syn>,
        leading: &[Use],
    ) -> Result<Expr> {
        let name = mac
            .path
            .segments
            .last()
            .map(|last| name_of(&last.ident))
            .unwrap_or_default();
        let how = if name == "format_args" {
            Use::Shared
        } else {
            Use::Inspect
        };
        let mut implicit = args
            .get(leading.len())
            .and_then(string_literal)
            .map(captured_names)
            .unwrap_or_default();
        let mut operands: Vec<_> = leading
            .iter()
            .zip(&mut args)
            .map(|(how, arg)| (*how, cut(arg)))
            .collect();
        for arg in args.iter_mut().skip(leading.len() + 1) {
            let value = match arg {
                Syn::Assign(named) => {
                    let name = named.left.to_token_stream().to_string();
                    implicit.retain(|captured| name_of(captured) != name.trim_start_matches("r#"));
                    &mut *named.right
                }
                positional => positional,
            };
            operands.push((how, cut(value)));
        }
        let operands = operands
            .into_iter()
            .map(|(how, operand)| Ok((how, self.expr(operand)?)))
            .collect::<Result<_>>()?;
        let path = |ident: Ident| syn::ExprPath {
            attrs: Vec::new(),
            qself: None,
            path: ident.into(),
        };
        let implicit = implicit
            .into_iter()
            .map(|ident| self.path(path(ident), false));
        let implicit = Some(
            implicit
                .filter(|it| matches!(it.kind, Kind::Local(..)))
                .collect(),
        );
        let hole = Template::hole();
        let template = Template::new(with_arguments(mac, quote!(#(#args),* #hole)));
        let form = match &*name {
            "panic" | "todo" | "unimplemented" | "unreachable" => Form::Panic,
            "format_args" => Form::FormatArgs,
            "assert_eq" | "assert_ne" => Form::Compare,
            _ => Form::Plain,
        };
        let call = self.node(
            span,
            Kind::Operation(Operation {
                template,
                operands,
                implicit,
                form,
            }),
        );
        Ok(match &*name {
            "format_args" | "write" | "writeln" => call,
            _ => self.node(span, Kind::Scoped(Box::new(call))),
        })
    }

    fn matches_macro(&mut self, mac: &Macro, span: Span) -> Result<Option<Expr>> {
        let parts = |input: ParseStream| {
            let scrutinee: Syn = input.parse()?;
            input.parse::<Token![,]>()?;
            let pat = Pat::parse_multi_with_leading_vert(input)?;
            let guard = input
                .parse::<Option<Token![if]>>()?
                .map(|_| input.parse::<Syn>())
                .transpose()?;
            input.parse::<Option<Token![,]>>()?;
            let guard = guard.iter();
            Ok(code!((match (#scrutinee) { #pat #(if #guard)* => true, _ => false })))
        };
        let Ok(meaning) = parts.parse2(mac.tokens.clone()) else {
            return Ok(None);
        };
        self.sugar(span, mac.to_token_stream(), parse2(meaning)?)
            .map(Some)
    }

    /// `anyhow!(error)` and `bail!(error)` move their argument.
    fn error_macro(&mut self, mac: &Macro, span: Span) -> Result<Option<Expr>> {
        match arguments(&mac.tokens).as_deref() {
            Some([error]) if !matches!(error, Syn::Lit(_) | Syn::Group(_) | Syn::Macro(_)) => {
                let hole = Template::hole();
                let template = with_arguments(mac, code!(__rt::identity(#hole)));
                let form = if mac
                    .path
                    .segments
                    .last()
                    .is_some_and(|last| last.ident == "bail")
                {
                    Form::Bail
                } else {
                    Form::Plain
                };
                self.operation(span, form, template, [(Use::Value, error.clone())])
                    .map(Some)
            }
            _ => Ok(None),
        }
    }
}

/// The operands of `vec![value; length]`.
fn repetition(tokens: &TokenStream) -> Option<[Syn; 2]> {
    let parts = |input: ParseStream| {
        let value = input.parse()?;
        input.parse::<Token![;]>()?;
        Ok([value, input.parse()?])
    };
    parts.parse2(tokens.clone()).ok()
}
