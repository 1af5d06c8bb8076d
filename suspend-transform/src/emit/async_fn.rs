//! An `async fn` whose body is the switch of an ordinary function, run inside the future's polls.
//!
//! ```text
//! async fn find(&self, key: &str) -> Row {
//!     expansion::borrowing_future(move |cont_| { run(on_stack(cont_, (self, key), ..), switch, shadow) }).await
//! }
//! ```
//!
//! The closure captures the parameters and nothing else. So its type says what the future borrows, and
//! whether the future is `Send`.

use proc_macro2::{Delimiter, TokenStream};
use quote::{ToTokens, quote};
use syn::parse::{ParseStream, Parser};

use crate::parse::async_fn::{Future, HOLE};
use crate::parse::function::Function;
use crate::tokens::{code, group, hygienic, is_word, located, replace_tokens};

/// Wraps `item`, the expansion of `function`, in the closure that declares the `cont_` which its body uses.
/// The expansion of a function that was refused makes no call, and gets no closure.
pub fn function(function: &Function, future: &Future, item: TokenStream) -> TokenStream {
    let parse = |input: ParseStream| Function::parse(input, syn::parse2(TokenStream::new())?);
    let Ok(Function {
        attrs,
        vis,
        mut sig,
        body: Some(braces),
        ..
    }) = parse.parse2(item.clone())
    else {
        return item;
    };
    let (runtime, mut body) = (&function.options.runtime, braces.to_token_stream());
    if function.options.is_polled {
        let call = located(sig.ident.span(), || {
            let make = hygienic(match future.borrows {
                true => "borrowing_future",
                false => "owning_future",
            });
            let local = future.is_local.then(|| code!(.local()));
            code!(#runtime::expansion::#make(move |cont_| #body) #local .start().await)
        });
        body = group(Delimiter::Brace, braces.span(), call);
    }
    if let Some(wrapper) = &future.wrapper {
        (sig.asyncness, sig.output) = (None, wrapper.output.clone());
        let block = located(sig.ident.span(), || code!(async move #body));
        body = replace_tokens(wrapper.body.clone(), &mut |token| {
            is_word(Some(token), HOLE).then(|| block.clone())
        });
    }
    quote!(#(#attrs)* #vis #sig #body)
}

/// `item`, with a stub for rustdoc. rustdoc checks the body of an `async fn` to learn whether its future is
/// `Send`, and the calls in the body would not match the signatures that rustdoc is shown.
pub fn with_stub(function: &Function, future: &Future, item: TokenStream) -> TokenStream {
    if future.wrapper.is_some() {
        return item;
    }
    let Function {
        attrs, vis, sig, ..
    } = function;
    let (for_pages, body) = (
        quote!(all(doc, not(doctest))),
        code!({ ::core::unreachable!() }),
    );
    quote! {
        #[cfg(not(#for_pages))] #item
        #[cfg(#for_pages)] #(#attrs)* #vis #sig #body
    }
}
