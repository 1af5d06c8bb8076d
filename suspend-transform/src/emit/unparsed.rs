//! A body that does not parse, as an editor should see it while it is being typed.

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};

use crate::tokens::{before, code, group, is_marker, is_punct, is_word};

/// A `suspending!` that does not parse. Its tokens keep editors working.
pub fn closure(runtime: &TokenStream, closure: TokenStream, error: &syn::Error) -> TokenStream {
    let (error, closure) = (error.to_compile_error(), without_markers(closure));
    let closure = surrounded(runtime, code!(let _ = #closure;));
    code!({ #closure #error })
}

/// `statements` with what [`without_markers`] needs in scope.
pub fn surrounded(runtime: &impl ToTokens, statements: TokenStream) -> TokenStream {
    code!({
        use #runtime::expansion::{self as __rt, Awaited as _};
        #statements
    })
}

/// Turns each suspension into an ordinary call, so that the lines that are right give no errors.
pub fn without_markers(tokens: TokenStream) -> TokenStream {
    let tokens: Vec<_> = tokens.into_iter().collect();
    let before = |index, distance| before(&tokens, index, distance);
    let is_marker = |index, word| is_marker(&tokens, index, word);
    let rewrite = |(index, token): (usize, &TokenTree)| match token {
        // A nested `suspending!` removes its own markers when it is expanded.
        TokenTree::Group(_) if is_word(before(index, 2), "suspending") => token.to_token_stream(),
        TokenTree::Group(it) => {
            let mut inner = without_markers(it.stream());
            if it.delimiter() == Delimiter::Parenthesis && is_marker(index + 2, "suspend") {
                let last = it.stream().into_iter().last();
                let comma = (last.is_some() && !is_punct(last.as_ref(), ',')).then(|| quote!(,));
                inner.extend(code!(#comma __rt::Anchor.cont()));
            }
            group(it.delimiter(), it.span(), inner)
        }
        _ if is_marker(index, "suspend") => quote!(#token()),
        _ if is_marker(index, "await") => quote_spanned!(token.span()=> awaited_()),
        _ => token.to_token_stream(),
    };
    tokens.iter().enumerate().map(rewrite).collect()
}
