//! The macros of `suspend-runtime`, which re-exports and documents them. The transform itself is
//! in `suspend-transform`.

#![forbid(unsafe_code)]

use proc_macro::TokenStream;

/// Rewrites a function into a state machine.
#[proc_macro_attribute]
pub fn suspend(options: TokenStream, item: TokenStream) -> TokenStream {
    suspend_transform::attribute(options.into(), item.into()).into()
}

#[doc(hidden)]
#[proc_macro]
pub fn suspending(input: TokenStream) -> TokenStream {
    suspend_transform::closure(input.into()).into()
}

#[doc(hidden)]
#[proc_macro_attribute]
pub fn suspends_by_hand(_: TokenStream, item: TokenStream) -> TokenStream {
    suspend_transform::by_hand(item.into()).into()
}
