//! Tokens as written, with holes for subexpressions.

use proc_macro2::{TokenStream, TokenTree};
use quote::ToTokens;

use crate::tokens::{hygienic, replace_tokens};

const HOLE: &str = "__suspend_hole";

pub struct Template(TokenStream);

impl Template {
    pub fn new(tokens: impl ToTokens) -> Self {
        Self(tokens.into_token_stream())
    }

    pub fn hole() -> TokenStream {
        hygienic(HOLE).into_token_stream()
    }

    /// Fills the holes in order.
    pub fn fill(&self, parts: impl IntoIterator<Item = TokenStream>) -> TokenStream {
        let mut parts = parts.into_iter();
        replace_tokens(self.0.clone(), &mut |token| match token {
            TokenTree::Ident(ident) if ident == HOLE => Some(parts.next().unwrap_or_default()),
            _ => None,
        })
    }
}
