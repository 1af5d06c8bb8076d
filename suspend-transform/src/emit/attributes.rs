//! The order of a function's attributes.

use proc_macro2::TokenStream;
use quote::quote;

use crate::parse::function::Function;

/// The function with `#[suspend(options)]` as its last attribute, so that the others expand first.
pub fn postponed(function: &Function, options: &TokenStream) -> TokenStream {
    let Function {
        attrs,
        vis,
        sig,
        body,
        ..
    } = function;
    let runtime = &function.options.runtime;
    quote!(#(#attrs)* #[#runtime::suspend(__last, #options)] #vis #sig #body)
}
