//! Source text as the input of a pass, for unit tests.

use proc_macro2::TokenStream;
use syn::parse::{ParseStream, Parser};

use crate::model::Unit;
use crate::parse::{self, function::Function};

/// The model of a function, and its signature.
pub fn parsed(source: &str) -> (Unit, syn::Signature) {
    let tokens: TokenStream = source.parse().unwrap();
    let parse = |input: ParseStream| Function::parse(input, syn::parse2(TokenStream::new())?);
    let mut function = parse.parse2(tokens.clone()).unwrap();
    let body = function.parse_body().unwrap().unwrap();
    let Ok(unit) = parse::function(&function, body, None, tokens) else {
        panic!("`{source}` is refused");
    };
    (unit, function.sig)
}
