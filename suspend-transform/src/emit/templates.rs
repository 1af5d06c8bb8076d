//! Prints an operation from its template.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};

use super::code::{Printer, never_runs};
use crate::model::template::{BranchTest, Select, fill};
use crate::model::*;
use crate::normal::Check;
use crate::tokens::{code, hygienic};

/// `inner`, a value or a pattern, as case `index` of `count`.
pub fn case(index: usize, count: usize, inner: TokenStream) -> TokenStream {
    let variants = pattern::case_variants(index, count).into_iter();
    let variants = variants.map(hygienic);
    variants.fold(inner, |inner, variant| code!(__rt::#variant(#inner)))
}

/// `closure`, where one with this bound is expected.
pub fn with_signature(bound: &TokenStream, closure: &impl ToTokens) -> TokenStream {
    code!(({
        fn with_signature<F: #bound>(closure: F) -> F { closure }
        with_signature(#closure)
    }))
}

pub fn numbered(stem: &str, count: usize) -> Vec<Ident> {
    let name = |index| hygienic(&format!("{stem}{index}"));
    (0..count).map(name).collect()
}

/// An `async` block that owns the operands, and in which `call` has their names.
fn future_of(operands: &[TokenStream], call: impl FnOnce(&[Ident]) -> TokenStream) -> TokenStream {
    let names = numbered("operand", operands.len());
    let call = call(&names);
    code!((match (#(#operands,)*) { (#(#names,)*) => async move { #call } }))
}

fn choice(select: &Select, names: &[Ident]) -> TokenStream {
    let (path, branches, biased) = (&select.path, &select.branches, select.biased.iter());
    let is_conditional = |it: &&BranchTest| matches!(it, BranchTest::Future(_, true));
    let (conditions, futures) = names.split_at(branches.iter().filter(is_conditional).count());
    let (mut conditions, mut futures) = (conditions.iter(), futures.iter());
    let arm = |(index, branch): (usize, &BranchTest)| match branch {
        BranchTest::Future(test, has_condition) => {
            let test = Some(test.clone()).filter(|it| !matches!(it, syn::Pat::Wild(_)));
            let pattern = pattern::name(hygienic("output"), false, test);
            let condition = conditions.by_ref().take(usize::from(*has_condition));
            let (future, chosen) = (futures.next(), case(index, branches.len(), code!(output)));
            code!(#pattern = __rt::value(#future) #(, if #condition)* => #chosen,)
        }
        BranchTest::Otherwise(word) => {
            let chosen = case(index, branches.len(), code!(()));
            code!(#word => #chosen,)
        }
    };
    let arms = branches.iter().enumerate().map(arm);
    code!(#path!(#(#biased;)* #(#arms)*))
}

impl Printer<'_> {
    pub fn operation(&self, it: &Operation, span: Span) -> TokenStream {
        if matches!(it.template, Template::Macro(_)) && self.is_shadow() {
            return self.confined(it, span);
        }
        let operands = it.operands.iter().map(|(how, it)| self.operand(*how, it));
        self.filled(it, operands.collect(), span)
    }

    pub fn filled(&self, it: &Operation, all: Vec<TokenStream>, span: Span) -> TokenStream {
        let first = all.first();
        match &it.template {
            Template::Written(template) | Template::Macro(template) => {
                let named = it.implicit.iter().filter_map(|(name, value)| {
                    let value = self.expr(value);
                    (*name != value.to_string()).then(|| code!(, #name = #value))
                });
                fill(template, all.into_iter().chain([named.collect()]))
            }
            Template::Runtime(function) => {
                let function = hygienic(function);
                code!(__rt::#function(#(#all),*))
            }
            Template::Tuple => code!((#(#all,)*)),
            Template::Borrow => code!((&#first)),
            Template::BorrowMut => code!((&mut #first)),
            Template::Not => code!(!(#first)),
            Template::Equal => code!(#(#all)==*),
            Template::Bool(it) => it.into_token_stream(),
            Template::Case(index, count) => case(*index, *count, quote!(#first)),
            Template::AnyCase(count) => {
                let arms = (0..*count).map(|index| case(index, *count, code!(case_)));
                code!((match (#first) { #(#arms => case_,)* }))
            }
            Template::Hold => code!(__rt::hold!(#first)),
            // If the operand cannot be converted, only the shadow reports the error.
            Template::Iterator if self.is_shadow() => code!(__rt::iterator(#first)),
            Template::Iterator => code!(__rt::convert(#first).iterator()),
            Template::Future if self.is_shadow() => code!(__rt::future(#first)),
            Template::Future => code!(__rt::convert(#first).future()),
            Template::Await => code!(#first.await),
            Template::Next => code!(__rt::Iterator::next(&mut #first)),
            Template::Constructor => {
                let (indices, fields) = ((0..all.len() - 1).map(syn::Index::from), &all[1..]);
                code!((#first { #(#indices: #fields),* }))
            }
            Template::Checked(checks) if self.is_shadow() => {
                let checks = match &**checks {
                    [Check::NoReborrow(pointer, part)] => self.no_reborrow(pointer, part),
                    all => {
                        let checks = all.iter().map(|it| self.check(it));
                        code!({ #(#checks)* })
                    }
                };
                code!(__rt::checked(#checks, #first))
            }
            Template::Checked(_) => quote!(#first),
            Template::Tied => {
                let (tie, second) = (never_runs(code!(break 'tied #first;)), all.last());
                code!(('tied: { #tie #second }))
            }
            Template::Constant => code!((const { #first })),
            Template::Ascribed(ty) => code!(__rt::typed(__rt::PhantomData::<#ty>, #first)),
            Template::Pin => code!(::core::pin::pin!(#first)),
            Template::DebugAssertions => code!(::core::cfg!(debug_assertions)),
            Template::AssertionFailed(text) => {
                let text = format!("assertion failed: {text}");
                quote_spanned!(span=> ::core::panic!("{}", #text))
            }
            Template::Debug(text) => {
                let place =
                    quote_spanned!(span=> ::core::file!(), ::core::line!(), ::core::column!());
                code!((match (#first,) { (value,) => {
                    ::std::eprintln!("[{}:{}:{}] {} = {:#?}", #place, #text, &value);
                    value
                } }))
            }
            Template::Signature(bound) => with_signature(bound, &first),
            Template::Join(path, biased) => {
                let biased = biased.iter();
                future_of(&all, |names| code!(#path!(#(#biased;)* #(#names),*)))
            }
            Template::Select(select) => future_of(&all, |names| choice(select, names)),
        }
    }
}
