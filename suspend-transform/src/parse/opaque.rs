//! The locals that the tokens of a macro may name.

use proc_macro2::{Delimiter, Ident, Spacing, Span, TokenStream, TokenTree};
use quote::ToTokens;
use syn::{Expr as Syn, Lit, Member, parse2};

use super::Parser;
use super::standard::captured_names;
use crate::model::*;
use crate::tokens::{before, group, is_path_separator, is_punct, name_of, replace_tokens};

/// The named fields at the start of `tokens`, up to a method call.
fn fields(mut tokens: &[TokenTree]) -> Vec<Member> {
    let mut fields = Vec::new();
    while let [dot, name, rest @ ..] = tokens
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
    /// A call of a macro, with no guess at its meaning.
    pub fn opaque(&mut self, mut mac: syn::Macro) -> Macro {
        // rustc ignores the invisible group around a `$expr` that has passed through a procedural macro.
        use Syn::{Binary, Cast, Range, Unary};
        let is_loose = |it| matches!(parse2(it), Ok(Binary(_) | Cast(_) | Range(_) | Unary(_)));
        mac.tokens = replace_tokens(mac.tokens, &mut |token| match token {
            TokenTree::Group(it) if it.delimiter() == Delimiter::None => {
                Some(match is_loose(it.stream()) {
                    true => group(Delimiter::Parenthesis, Span::mixed_site(), it.stream()),
                    false => token.to_token_stream(),
                })
            }
            _ => None,
        });
        let tokens = mac.to_token_stream();
        let mut opaque = Macro {
            call: mac,
            mentions: Vec::new(),
            hidden: Vec::new(),
            diverges: false,
            may_return: true,
            self_contained: false,
            meaning: None,
            is_rewritten: false,
            may_redeclare: Vec::new(),
        };
        self.scan(tokens, &mut opaque);
        opaque
    }

    fn mention(&mut self, name: &Ident, fields: Vec<Member>, labels: bool, opaque: &mut Macro) {
        match self.names.resolve(name) {
            Some(var) => opaque.mentions.push(Mention {
                var,
                fields,
                labels,
            }),
            None => self.foreign.extend((!labels).then(|| name_of(name))),
        }
    }

    fn scan(&mut self, tokens: TokenStream, opaque: &mut Macro) {
        let tokens: Vec<_> = tokens.into_iter().collect();
        let joint = |at: usize| matches!(&tokens[at], TokenTree::Punct(it) if it.spacing() == Spacing::Joint);
        for (index, token) in tokens.iter().enumerate() {
            let before = |distance| before(&tokens, index, distance);
            let after = |distance: usize| tokens.get(index + distance);
            match token {
                TokenTree::Group(it) => self.scan(it.stream(), opaque),
                TokenTree::Literal(literal) if let Lit::Str(text) = Lit::new(literal.clone()) => {
                    for name in captured_names(&text) {
                        self.mention(&name, Vec::new(), false, opaque);
                    }
                }
                TokenTree::Ident(name) => {
                    // Even without its `!`, the name of a macro may be called.
                    let hidden = self.names.local_macro(&name_of(name));
                    opaque.hidden.extend(hidden.unwrap_or_default());
                    if is_punct(after(1), '!') && !is_punct(after(2), '=') {
                        self.macros_called.insert(name_of(name));
                        continue;
                    }
                    let is_member = is_punct(before(1), '.') && !is_punct(before(2), '.');
                    let in_path = [index.saturating_sub(2), index + 1]
                        .map(|at| is_path_separator(&tokens, at));
                    let is_marked = is_punct(before(1), '$') || is_punct(before(1), '\'');
                    if is_member || is_marked || in_path.contains(&true) {
                        continue;
                    }
                    let labels =
                        (is_punct(after(1), '=') || is_punct(after(1), ':')) && !joint(index + 1);
                    self.mention(name, fields(&tokens[index + 1..]), labels, opaque);
                }
                _ => {}
            }
        }
    }
}
