//! What rustdoc shows of a suspending function.
//!
//! A function with a visibility gets a second version, which only rustdoc sees. rustdoc checks the types in
//! hardly any body, so callers accept the other signature. The guide lists the exceptions.
//!
//! ```text
//! #[cfg(not(doc))] pub fn size<'_0, '_call>(&'_0 self, cont_: Cont<..>) -> Outcome<..> { .. }
//! #[cfg(doc)] #[doc = "**Suspends** .."] pub fn size(&self) -> usize { unreachable!() }
//! ```
//!
//! Any other function may implement a trait of another crate, and rustdoc does compare it with the
//! compiled trait. So it keeps the hidden parameter, and its text quotes the written signature.

use proc_macro2::{Delimiter, Spacing, TokenStream, TokenTree};
use quote::{ToTokens, quote};

use crate::parse::function::Function;
use crate::tokens::{code, is_one_of};

/// The note starts the first paragraph of the documentation, so that lists of items show it too.
const NOTE: &str = " **Suspends** (call it with `.suspend`)";

/// `item`, which is the compiled form of `function`, with what rustdoc needs.
pub fn with_page(function: &Function, item: TokenStream) -> TokenStream {
    let Function {
        attrs, vis, sig, ..
    } = function;
    // Doctests are collected from the text as it was written.
    let for_pages = quote!(all(doc, not(doctest)));
    if matches!(vis, syn::Visibility::Inherited) {
        let note = format!("{NOTE}, and is written `{}`.", text(sig.to_token_stream()));
        return quote!(#[cfg_attr(#for_pages, doc = #note)] #item);
    }
    let (note, body) = (format!("{NOTE}."), code!({ ::core::unreachable!() }));
    quote! {
        #[cfg(not(#for_pages))] #item
        #[cfg(#for_pages)] #[doc = #note] #(#attrs)* #vis #sig #body
    }
}

/// A signature on one line, with the spaces that rustfmt would give it.
fn text(tokens: TokenStream) -> String {
    let (mut text, mut previous) = (String::new(), String::new());
    for word in words(tokens) {
        let is_name =
            |word: &str| word.starts_with(|it: char| it.is_alphanumeric() || "_'\"".contains(it));
        let wants_space = is_one_of(", : ; -> + = as const dyn impl mut where", &previous);
        let is_spaced = is_one_of("-> + =", &word)
            || wants_space
            || (is_name(&previous) || previous.ends_with(['>', ')'])) && is_name(&word)
            || previous.starts_with('\'') && word.starts_with(['(', '[', '&']);
        if is_spaced {
            text.push(' ');
        }
        text += &word;
        previous = word;
    }
    // The comma of a tuple with one member has to stay.
    if text.contains(": ") && text.ends_with(',') {
        text.pop();
    }
    text
}

/// Each name, lifetime, operator and group as a string.
fn words(tokens: TokenStream) -> Vec<String> {
    let (mut words, mut is_joint) = (Vec::<String>::new(), false);
    for token in tokens {
        let word = match &token {
            TokenTree::Group(it) => match (it.delimiter(), text(it.stream())) {
                (Delimiter::Parenthesis, inner) => format!("({inner})"),
                (Delimiter::Bracket, inner) => format!("[{inner}]"),
                (Delimiter::Brace, inner) => format!("{{ {inner} }}"),
                (Delimiter::None, inner) => inner,
            },
            _ => token.to_string(),
        };
        match words.last_mut() {
            Some(last) if is_joint => *last += &word,
            _ => words.push(word),
        }
        is_joint = matches!(token, TokenTree::Punct(it) if it.spacing() == Spacing::Joint);
    }
    words
}
