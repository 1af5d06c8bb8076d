//! Small questions about tokens, and the hygiene of generated ones.

use std::cell::Cell;

use proc_macro2::{Delimiter, Group, Ident, Span, TokenStream, TokenTree};

/// `quote!` for generated code: its locals and labels are invisible to the user's.
macro_rules! code {
    ($($tokens:tt)*) => {
        quote::quote_spanned!($crate::tokens::here()=> $($tokens)*)
    };
}
pub(crate) use code;

thread_local! {
    static HERE: Cell<Option<Span>> = const { Cell::new(None) };
}

/// The span of generated code.
pub fn here() -> Span {
    HERE.get().unwrap_or_else(Span::mixed_site)
}

/// The span of generated code that rustc reports at the user's `span`.
pub fn generated_at(span: Span) -> Span {
    Span::mixed_site().located_at(span)
}

/// Generates code that rustc reports at the user's `span`.
pub fn located<T>(span: Span, generate: impl FnOnce() -> T) -> T {
    let outer = HERE.replace(Some(generated_at(span)));
    let generated = generate();
    HERE.set(outer);
    generated
}

/// A generated name.
pub fn hygienic(name: &str) -> Ident {
    Ident::new(name, here())
}

/// The user's name with the hygiene of generated code, whose edition reserves `gen`.
pub fn as_generated(name: &Ident) -> Ident {
    let span = generated_at(name.span());
    if name == "gen" {
        return Ident::new_raw("gen", span);
    }
    let mut name = name.clone();
    name.set_span(span);
    name
}

pub fn group(delimiter: Delimiter, span: Span, stream: TokenStream) -> TokenStream {
    let mut group = Group::new(delimiter, stream);
    group.set_span(span);
    TokenTree::from(group).into()
}

/// An identifier without its `r#`.
pub fn name_of(ident: &Ident) -> String {
    let name = ident.to_string();
    name.strip_prefix("r#").map(str::to_owned).unwrap_or(name)
}

pub fn is_capitalised(ident: &Ident) -> bool {
    let name = name_of(ident);
    name.trim_start_matches('_').starts_with(char::is_uppercase)
}

pub fn last_name(path: &syn::Path) -> Option<&Ident> {
    path.segments.last().map(|last| &last.ident)
}

/// The tokens before the first `separator`, and those after it.
pub fn split_at(tokens: TokenStream, separator: char) -> (TokenStream, TokenStream) {
    let mut tokens = tokens.into_iter();
    let is_before = |token: &TokenTree| !is_punct(Some(token), separator);
    let before = tokens.by_ref().take_while(is_before).collect();
    (before, tokens.collect())
}

/// The token that is `distance` before the one at `index`.
pub fn before(tokens: &[TokenTree], index: usize, distance: usize) -> Option<&TokenTree> {
    tokens.get(index.checked_sub(distance)?)
}

pub fn is_group(token: Option<&TokenTree>, delimiter: Delimiter) -> bool {
    matches!(token, Some(TokenTree::Group(it)) if it.delimiter() == delimiter)
}

/// Whether the token at `index` is `word`, written as a field.
pub fn is_marker(tokens: &[TokenTree], index: usize, word: &str) -> bool {
    let is_called = is_group(tokens.get(index + 1), Delimiter::Parenthesis);
    is_punct(before(tokens, index, 1), '.') && is_word(tokens.get(index), word) && !is_called
}

/// Whether `::` starts at `index`.
pub fn is_path_separator(tokens: &[TokenTree], index: usize) -> bool {
    is_punct(tokens.get(index), ':') && is_punct(tokens.get(index + 1), ':')
}

pub fn is_punct(token: Option<&TokenTree>, char: char) -> bool {
    matches!(token, Some(TokenTree::Punct(punct)) if punct.as_char() == char)
}

pub fn is_word(token: Option<&TokenTree>, word: &str) -> bool {
    matches!(token, Some(TokenTree::Ident(ident)) if ident == word)
}

/// Calls `visit` with every identifier, at any depth.
pub fn for_each_ident(tokens: TokenStream, visit: &mut impl FnMut(Ident)) {
    for token in tokens {
        match token {
            TokenTree::Ident(ident) => visit(ident),
            TokenTree::Group(group) => for_each_ident(group.stream(), visit),
            _ => {}
        }
    }
}

pub fn contains_word(tokens: TokenStream, word: &str) -> bool {
    let mut found = false;
    for_each_ident(tokens, &mut |ident| found |= ident == word);
    found
}

/// Replaces the tokens, at any depth, for which `replace` has an answer.
pub fn replace_tokens(
    tokens: TokenStream,
    replace: &mut impl FnMut(&TokenTree) -> Option<TokenStream>,
) -> TokenStream {
    let mut out = TokenStream::new();
    for token in tokens {
        match (replace(&token), token) {
            (Some(replacement), _) => out.extend(replacement),
            (None, TokenTree::Group(old)) => {
                let inner = replace_tokens(old.stream(), replace);
                out.extend(group(old.delimiter(), old.span(), inner));
            }
            (None, token) => out.extend([token]),
        }
    }
    out
}

/// Whether tokens with this span follow the drop rules of edition 2024.
///
/// Stable Rust has no way to ask, but the compiler prints a space after a reserved word, and `gen`
/// is reserved from 2024 on. The answer is a guess, which the shadow has rustc confirm.
pub fn is_2024(span: Span) -> bool {
    let mut probe: TokenStream = TokenTree::from(Ident::new("gen", span)).into();
    probe.extend(group(Delimiter::Parenthesis, span, TokenStream::new()));
    probe.to_string().contains(' ')
}

/// A key that tells apart names which differ only in hygiene. The key is only a hint: a slot's name keeps
/// the span of the variable's name, so rustc rejects a use that was matched with the wrong variable.
pub fn hygiene_of(span: Span) -> String {
    let mut text = format!("{span:?}");
    let end = text.starts_with('#').then(|| text.find(' ')).flatten();
    text.truncate(end.unwrap_or(0));
    text
}

/// Whether the macro has made this name itself. Outside a procedural macro there is no hygiene, and it says no.
pub fn is_generated(name: &Ident) -> bool {
    let hygiene = hygiene_of(name.span());
    !hygiene.is_empty() && hygiene == hygiene_of(Span::mixed_site())
}

/// The longest tuple for which the runtime implements its traits.
pub const MAX_TUPLE: usize = 24;

/// Renames `self`, which nothing but a method can bind, also where a format string names it.
pub fn rename_self(tokens: TokenStream) -> TokenStream {
    const NAME: &str = "__self";
    let tokens: Vec<_> = tokens.into_iter().collect();
    let rename = |(index, token): (usize, &TokenTree)| match token {
        TokenTree::Ident(it) if it == "self" && !is_path_separator(&tokens, index + 1) => {
            TokenTree::from(Ident::new(NAME, it.span())).into()
        }
        TokenTree::Group(it) => group(it.delimiter(), it.span(), rename_self(it.stream())),
        TokenTree::Literal(it) if let syn::Lit::Str(literal) = syn::Lit::new(it.clone()) => {
            let mut text = literal.value();
            let mut named = crate::format::captures(&text);
            named.retain(|name| &text[name.clone()] == "self");
            if named.is_empty() {
                return token.clone().into();
            }
            for name in named.into_iter().rev() {
                text.replace_range(name, NAME);
            }
            TokenTree::from(syn::LitStr::new(&text, it.span()).token()).into()
        }
        _ => TokenStream::from(token.clone()),
    };
    tokens.iter().enumerate().map(rename).collect()
}

pub fn is_one_of(names: &str, name: &str) -> bool {
    names.split(' ').any(|known| known == name)
}
