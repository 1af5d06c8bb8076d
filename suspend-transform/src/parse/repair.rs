//! Guesses the tokens that a half-typed statement lacks, so that an editor can complete it.
//!
//! rust-analyzer does this for the input of an attribute, but not between the brackets of a macro.
//!
//! ```text
//! { scope.  let n = co  pause().suspend }
//! { scope.missing; let n = co; pause().suspend }
//! ```

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use quote::ToTokens;

use crate::tokens::{before, code, group, is_one_of, is_punct, is_word};

/// Repairs each `suspending!` in `tokens`.
pub fn item(tokens: TokenStream) -> TokenStream {
    let tokens: Vec<_> = tokens.into_iter().collect();
    let repair = |(index, token): (usize, &TokenTree)| match token {
        TokenTree::Group(it) if is_word(before(&tokens, index, 2), "suspending") => {
            group(it.delimiter(), it.span(), closure(it.stream()))
        }
        TokenTree::Group(it) => group(it.delimiter(), it.span(), item(it.stream())),
        _ => token.to_token_stream(),
    };
    tokens.iter().enumerate().map(repair).collect()
}

/// Repairs the input of a `suspending!`.
pub fn closure(tokens: TokenStream) -> TokenStream {
    match syn::parse2::<syn::Expr>(tokens.clone()) {
        Ok(_) => item(tokens),
        Err(_) => completed(tokens, false),
    }
}

fn completed(tokens: TokenStream, has_statements: bool) -> TokenStream {
    let tokens: Vec<_> = tokens.into_iter().collect();
    let mut out = TokenStream::new();
    for (index, token) in tokens.iter().enumerate() {
        let (previous, next) = (before(&tokens, index, 1), tokens.get(index + 1));
        let next_word = match next {
            Some(TokenTree::Ident(it)) => Some(it.to_string()),
            _ => None,
        };
        let is_next = |words| next_word.as_ref().is_some_and(|it| is_one_of(words, it));
        out.extend(match token {
            TokenTree::Group(it) => {
                let inner = completed(it.stream(), it.delimiter() == Delimiter::Brace);
                group(it.delimiter(), it.span(), inner)
            }
            _ => token.to_token_stream(),
        });
        let is_dot = is_punct(Some(token), '.') && !is_punct(previous, '.') && !is_punct(next, '.');
        let is_name = syn::parse2::<syn::Ident>(token.to_token_stream()).is_ok();
        if is_dot && is_next("break continue for if let loop match return unsafe while") {
            out.extend(code!(missing;));
        } else if is_dot && !matches!(next, Some(TokenTree::Ident(_) | TokenTree::Literal(_))) {
            out.extend(code!(missing));
        } else if has_statements && is_name && next_word.is_some() && !is_punct(previous, '\'') {
            // After a field, an `if` is not the guard of a pattern.
            let goes_on = is_next("as else in") || is_next("if") && !is_punct(previous, '.');
            out.extend((!goes_on && !is_word(Some(token), "raw")).then(|| code!(;)));
        }
    }
    out
}
