//! Calls of macros. Each keeps its tokens, and one with a well-known name also gets a meaning.

use proc_macro2::{Delimiter, Span, TokenStream, TokenTree};
use quote::ToTokens;
use syn::parse::Parser as _;
use syn::punctuated::Punctuated;
use syn::{Expr as Syn, Token};

use super::expr::cut;
use super::{Parser, Result, Within, cfg, refuse};
use crate::model::*;
use crate::tokens::{
    before, contains_word, group, is_marker, is_one_of, is_punct, is_word, last_name, name_of,
};

/// Macros that evaluate nothing at run time.
const INERT: &str = "cfg column compile_error concat env file include_bytes include_str line \
                     module_path offset_of option_env stringify";
/// Macros of `log`, `tracing` and `anyhow`, which leave no temporary behind.
const SELF_CONTAINED: &str = "anyhow bail debug debug_span ensure error error_span event eyre \
                              format_err info info_span log panic span trace trace_span \
                              unreachable warn warn_span";

/// The expression that a macro's name suggests it stands for, and how rustc can confirm the guess.
pub type Meaning = Option<(Expr, Confirmation)>;

/// The last name in the macro's path, and its span.
pub fn name_and_span(mac: &syn::Macro) -> (String, Span) {
    last_name(&mac.path).map_or((String::new(), mac.bang_token.span), |it| {
        (name_of(it), it.span())
    })
}

/// The first `.suspend` or `.await` that would suspend the body around these tokens.
pub fn find_suspension(tokens: TokenStream) -> Option<Span> {
    search(tokens, true)
}

/// As `find_suspension`, for `.suspend` alone.
pub fn find_call(tokens: TokenStream) -> Option<Span> {
    search(tokens, false)
}

fn search(tokens: TokenStream, awaits: bool) -> Option<Span> {
    let tokens: Vec<_> = tokens.into_iter().collect();
    tokens.iter().enumerate().find_map(|(index, token)| {
        let before = |distance| before(&tokens, index, distance);
        let is_marker = |word| is_marker(&tokens, index, word);
        match token {
            TokenTree::Group(_) if is_word(before(2), "suspending") => None,
            TokenTree::Group(it) => {
                let is_async = is_word(before(1), "async") || is_word(before(2), "async");
                search(it.stream(), awaits && !is_async)
            }
            _ => (is_marker("suspend") || awaits && is_marker("await")).then(|| token.span()),
        }
    })
}

pub fn arguments(tokens: &TokenStream) -> Option<Vec<Syn>> {
    let list = Punctuated::<Syn, Token![,]>::parse_terminated.parse2(tokens.clone());
    list.ok().map(|list| list.into_iter().collect())
}

/// The call with other arguments.
pub fn with_arguments(mac: &syn::Macro, tokens: impl ToTokens) -> syn::Macro {
    let mut call = mac.clone();
    if let syn::MacroDelimiter::Brace(it) = mac.delimiter {
        call.delimiter = syn::MacroDelimiter::Paren(syn::token::Paren(it.span));
    }
    call.tokens = tokens.into_token_stream();
    call
}

/// The template for a call with other arguments, of a macro that rustc cannot confirm.
pub fn guessed(mac: &syn::Macro, tokens: impl ToTokens) -> Template {
    Template::Macro(with_arguments(mac, tokens).into_token_stream())
}

/// Cuts a value out of the argument of a `json!`.
fn json_value(tokens: &[TokenTree], how: Use, values: &mut Vec<(Use, Syn)>) -> Option<TokenStream> {
    values.push((how, syn::parse2(tokens.iter().cloned().collect()).ok()?));
    let hole = template::hole();
    Some(group(Delimiter::Parenthesis, Span::mixed_site(), hole))
}

/// Cuts the values out of the argument of a `json!`.
fn json(tokens: &[TokenTree], values: &mut Vec<(Use, Syn)>) -> Option<TokenStream> {
    let is_word = |it: &syn::Ident| is_one_of("null true false", &it.to_string());
    let list = match tokens {
        [] | [TokenTree::Literal(_)] => return Some(tokens.iter().cloned().collect()),
        [TokenTree::Ident(it)] if is_word(it) => return Some(it.to_token_stream()),
        [TokenTree::Group(it)] if let Delimiter::Brace | Delimiter::Bracket = it.delimiter() => it,
        _ => return json_value(tokens, Use::Inspect, values),
    };
    let members: Vec<_> = list.stream().into_iter().collect();
    let mut inner = TokenStream::new();
    for member in members.split_inclusive(|token| is_punct(Some(token), ',')) {
        let end = member.len() - usize::from(is_punct(member.last(), ','));
        let mut start = 0;
        if list.delimiter() == Delimiter::Brace {
            let is_colon = |at: usize| is_punct(member.get(at), ':');
            let colon =
                (1..end).find(|at| is_colon(*at) && !is_colon(at - 1) && !is_colon(at + 1))?;
            inner.extend(json_value(&member[..colon], Use::Value, values)?);
            inner.extend([member[colon].clone()]);
            start = colon + 1;
        }
        inner.extend(json(member.get(start..end)?, values)?);
        inner.extend(member[end..].iter().cloned());
    }
    Some(group(list.delimiter(), list.span(), inner))
}

impl Parser {
    pub fn macro_call(&mut self, mac: syn::Macro) -> Result<Expr> {
        let segments = &mac.path.segments;
        let (name, span) = name_and_span(&mac);
        let is_foreign = self.names.local_macro(&name).is_none();
        let may_be_standard = segments.len() == 1
            || is_one_of("alloc core pin ptr std", &name_of(&segments[0].ident));
        if is_foreign && name == "suspending" {
            return self.suspending(Some(mac.path), mac.tokens, span);
        }

        if is_foreign && let Some(plain) = super::branches::desugar(&mac)? {
            return self.expr(plain);
        }

        let mut opaque = self.opaque(mac.clone());
        if is_foreign && may_be_standard && is_one_of(INERT, &name) {
            // Of the standard inert macros only `offset_of!` and `stringify!` can be given the name of a
            // local. Any other that names one is taken for a different macro of the same name.
            if opaque.mentions.is_empty() || is_one_of("offset_of stringify", &name) {
                return Ok(self.node(span, ExprKind::Atom(mac.to_token_stream(), Atom::Literal)));
            }
        } else if is_foreign {
            opaque.meaning = match self.reporting_macro(&opaque)? {
                None => self.meaning(&mac, may_be_standard)?,
                meaning => meaning,
            };
            opaque.is_rewritten = name == "cfg_select" && opaque.meaning.is_some();
            opaque.diverges = is_one_of("panic todo unimplemented unreachable", &name);
            opaque.may_return = !opaque.diverges;
            opaque.self_contained = is_one_of(SELF_CONTAINED, &name);
        }
        // The `async move` block of a `stream!` takes what it names, as a `move` closure does.
        let is_stream =
            is_one_of("stream try_stream", &name) && contains_word(mac.tokens.clone(), "yield");
        if opaque.meaning.is_none()
            && let Some(marker) = find_call(mac.tokens.clone())
        {
            let message = format!(
                "#[suspend] cannot tell when `{name}!` evaluates its arguments: bind this with `let` before the macro"
            );
            return refuse(marker, &message);
        }
        // An unknown macro with an `.await` in it is marked as suspending, so that `enclose_macros` finds it.
        let awaits = opaque.meaning.is_none()
            && self.within == Within::Suspending
            && find_suspension(mac.tokens).is_some();
        let mut call = self.node(span, ExprKind::Macro(Box::new(opaque)));
        if !is_stream {
            call.suspends |= awaits;
            return Ok(call);
        }
        let closure = Closure {
            head: None,
            has_untyped_params: false,
            runs_once: false,
            is_move: true,
            body: call,
            first_var: self.next_var(),
        };
        Ok(self.node(span, ExprKind::Closure(Box::new(closure))))
    }

    fn cfg_select(&mut self, mac: &syn::Macro, span: Span) -> Result<Meaning> {
        let Some(arm) = cfg::selected(mac)? else {
            return Ok(None);
        };
        let value = match arm.is_empty() {
            true => Expr::unit(span),
            false => self.expr(syn::parse2(arm)?)?.parenthesised(),
        };
        Ok(Some((value, Confirmation::Standard)))
    }

    fn meaning(&mut self, mac: &syn::Macro, may_be_standard: bool) -> Result<Meaning> {
        let (name, span) = name_and_span(mac);
        let (mut operands, mut form) = (Vec::new(), Form::Plain);
        let template = match &*name {
            "select" | "select_biased" if self.within == Within::Suspending => {
                return self.select(mac, span);
            }
            "cfg_select" if may_be_standard => return self.cfg_select(mac, span),
            "join" | "try_join" => return self.join(mac, span),
            "json" => json(&Vec::from_iter(mac.tokens.clone()), &mut operands),
            // These move their argument, unless it is a format string.
            "anyhow" | "bail" | "eyre" | "suspending_dyn" => {
                let mut args = arguments(&mac.tokens).unwrap_or_default();
                if name == "bail" {
                    form = Form::Bail;
                }
                match &mut *args {
                    [Syn::Lit(_) | Syn::Group(_)] if name != "suspending_dyn" => None,
                    [only] => {
                        operands.push((Use::Value, cut(only)));
                        Some(template::hole())
                    }
                    _ => None,
                }
            }
            _ if may_be_standard => return self.standard_macro(mac),
            _ => None,
        };
        let Some(template) = template else {
            return Ok(None);
        };
        let call = self.operation(span, form, guessed(mac, template), operands)?;
        let confirmation = match call.suspends && name != "suspending_dyn" {
            true => Confirmation::Imported,
            false => Confirmation::None,
        };
        Ok(Some((call, confirmation)))
    }
}
