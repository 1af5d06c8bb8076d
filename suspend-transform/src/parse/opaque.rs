//! The locals that the tokens of an unknown macro may name.

use super::Parser;
use super::macros::captured_names;
use crate::model::*;
use crate::tokens::is_one_of;
use crate::tokens::{group, is_punct, is_word, replace_tokens};
use proc_macro2::{Delimiter, Span, TokenStream, TokenTree};
use quote::ToTokens;
use syn::{Expr as Syn, Lit, Macro, Member, parse2};

/// Whether `tokens` start with `=`, `+=`, `<-` or the like, or with an index.
fn assigns(tokens: &[TokenTree]) -> bool {
    let symbols = tokens.iter().map_while(|token| match token {
        TokenTree::Punct(it) => Some(it.as_char()),
        _ => None,
    });
    let operator: String = symbols.take(2).collect();
    matches!(tokens.first(), Some(TokenTree::Group(_)))
        || operator.contains(['=', '<']) && !is_one_of("== != <= >= <", &operator)
}

/// The named fields at the start of `tokens`, up to a method call.
fn fields(mut tokens: &[TokenTree]) -> Vec<Member> {
    let mut fields = Vec::new();
    while let [
        dot,
        name @ (TokenTree::Ident(_) | TokenTree::Literal(_)),
        rest @ ..,
    ] = tokens
        && is_punct(Some(dot), '.')
        && !matches!(rest.first(), Some(TokenTree::Group(_)))
        && !is_punct(rest.first(), ':')
        && let Ok(member) = parse2(name.to_token_stream())
    {
        fields.push(member);
        tokens = rest;
    }
    fields
}

impl Parser {
    /// `has_fields` if the macro takes `name = value`, and does not quote such a value.
    pub(super) fn opaque(&mut self, mac: &Macro, has_fields: bool) -> Opaque {
        let mut mac = mac.clone();
        // rustc ignores the invisible group around a macro's `$expr` once it has been here.
        mac.tokens = replace_tokens(mac.tokens, &mut |token| match token {
            TokenTree::Group(it) if it.delimiter() == Delimiter::None => {
                let loose = parse2(it.stream()).is_ok_and(|it| {
                    matches!(
                        it,
                        Syn::Binary(_) | Syn::Cast(_) | Syn::Range(_) | Syn::Unary(_)
                    )
                });
                Some(if loose {
                    group(Delimiter::Parenthesis, Span::mixed_site(), it.stream())
                } else {
                    token.to_token_stream()
                })
            }
            _ => None,
        });
        let tokens = mac.to_token_stream();
        let mut opaque = Opaque {
            tokens: tokens.clone(),
            mentions: Vec::new(),
            diverges: false,
            self_contained: false,
            hidden: Vec::new(),
        };
        if !has_fields {
            self.scan(tokens, false, &mut opaque);
            return opaque;
        }
        let (tokens, mut formatted): (Vec<_>, _) = (mac.tokens.into_iter().collect(), false);
        for argument in tokens.split(|token| is_punct(Some(token), ',')) {
            let in_name = |token: &&TokenTree| {
                matches!(token, TokenTree::Ident(_)) || is_punct(Some(token), '.')
            };
            let is_field = is_punct(argument.iter().find(|token| !in_name(token)), '=');
            let after = self.scan(
                argument.iter().cloned().collect(),
                formatted || is_field,
                &mut opaque,
            );
            formatted |= after && !is_field;
        }
        opaque
    }

    /// Returns whether what follows `tokens` is `formatted`.
    pub(super) fn scan(
        &mut self,
        tokens: TokenStream,
        mut formatted: bool,
        opaque: &mut Opaque,
    ) -> bool {
        let tokens: Vec<_> = tokens.into_iter().collect();
        let joint = |at: usize| matches!(&tokens[at], TokenTree::Punct(it) if it.spacing() == proc_macro2::Spacing::Joint);
        for (index, token) in tokens.iter().enumerate() {
            let before = |distance: usize| index.checked_sub(distance).map(|at| &tokens[at]);
            let after = |distance: usize| tokens.get(index + distance);
            match token {
                TokenTree::Group(it) => drop(self.scan(it.stream(), formatted, opaque)),
                TokenTree::Literal(literal) if let Lit::Str(text) = Lit::new(literal.clone()) => {
                    formatted |= text.value().contains('{');
                    for var in captured_names(&text)
                        .iter()
                        .filter_map(|name| self.names.resolve(name))
                    {
                        opaque.mentions.push(Mention {
                            var,
                            fields: Vec::new(),
                            formatted,
                            labels: false,
                            may_change: false,
                            is_receiver: false,
                        });
                    }
                }
                TokenTree::Ident(name) => {
                    // Even without its `!`, the name of a macro may be called.
                    opaque
                        .hidden
                        .extend(self.names.local_macro(name).unwrap_or_default());
                    if is_punct(after(1), '!') && !is_punct(after(2), '=') {
                        continue;
                    }
                    let is_member = is_punct(before(1), '.') && !is_punct(before(2), '.');
                    let in_path = is_punct(before(1), ':') && is_punct(before(2), ':')
                        || is_punct(after(1), ':') && is_punct(after(2), ':');
                    if is_member || in_path || is_punct(before(1), '$') || is_punct(before(1), '\'')
                    {
                        continue;
                    }
                    let Some(var) = self.names.resolve(name) else {
                        continue;
                    };
                    let labels =
                        (is_punct(after(1), '=') || is_punct(after(1), ':')) && !joint(index + 1);
                    let fields = fields(&tokens[index + 1..]);
                    let rest = &tokens[index + 1 + 2 * fields.len()..];
                    let ends = |token: Option<&TokenTree>| {
                        token.is_none() || is_punct(token, ',') || is_punct(token, ';')
                    };
                    let may_change = is_word(before(1), "mut")
                        || ends(before(1)) && (ends(rest.first()) || assigns(rest));
                    let is_receiver = is_punct(rest.first(), '.');
                    opaque.mentions.push(Mention {
                        var,
                        fields,
                        formatted,
                        labels,
                        may_change,
                        is_receiver,
                    });
                }
                _ => {}
            }
        }
        formatted
    }
}
