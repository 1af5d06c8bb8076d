//! The hidden parameter and the widened result.
//!
//! ```text
//! fn get(&self, key: &str) -> &V
//! fn get<'_0, '_1, '_call>(&'_0 self, key: &'_1 str, cont_: Cont<'_call, (&'_0 (), &'_1 str)>)
//!     -> Outcome<'_call, &'_0 V>
//! ```
//!
//! The hidden parameter repeats the types of the others, so their lifetimes need names. That makes
//! every argument outlive the call, with no `where` clause that an impl would have to repeat.

use std::collections::HashSet;

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::visit::Visit;
use syn::visit_mut::{self, VisitMut};
use syn::{FnArg, GenericParam, Lifetime, ParenthesizedGenericArguments as Parenthesized, Pat};
use syn::{PathArguments, ReceiverKind, ReturnType, Signature, Type, TypeParamBound};

use crate::parse::function::Function;
use crate::tokens::{as_generated, code, contains_word, generated_at, hygienic, is_2024};

pub struct Rewritten {
    pub sig: Signature,
    /// The name of each parameter in `sig`.
    pub names: Vec<Ident>,
    /// The declared result, with `_` for each `impl Trait`.
    pub inferred: TokenStream,
    is_opaque: bool,
}

/// Gives a name to each elided lifetime, outside function types, which have their own.
struct Naming<F>(F);

impl<F: FnMut(Span) -> Option<Lifetime>> VisitMut for Naming<F> {
    fn visit_lifetime_mut(&mut self, it: &mut Lifetime) {
        if it.ident == "_"
            && let Some(named) = self.0(it.apostrophe)
        {
            *it = named;
        }
    }

    fn visit_type_reference_mut(&mut self, it: &mut syn::TypeReference) {
        if it.lifetime.is_none() {
            it.lifetime = self.0(it.and_token.span);
        }
        visit_mut::visit_type_reference_mut(self, it);
    }

    fn visit_type_fn_ptr_mut(&mut self, _: &mut syn::TypeFnPtr) {}
    fn visit_parenthesized_generic_arguments_mut(&mut self, _: &mut Parenthesized) {}
    fn visit_expr_mut(&mut self, _: &mut syn::Expr) {}
}

/// The lifetimes in a type, outside function types and `impl Trait`, and whether it has an `impl Trait`.
#[derive(Default)]
struct Contents {
    lifetimes: Vec<Lifetime>,
    has_impl: bool,
}

impl Visit<'_> for Contents {
    fn visit_lifetime(&mut self, it: &Lifetime) {
        if !self.lifetimes.contains(it) {
            self.lifetimes.push(it.clone());
        }
    }

    fn visit_type_impl_trait(&mut self, _: &syn::TypeImplTrait) {
        self.has_impl = true;
    }

    fn visit_trait_bound(&mut self, it: &syn::TraitBound) {
        if it.lifetimes.is_none() {
            self.visit_path(&it.path);
        }
    }

    fn visit_type_fn_ptr(&mut self, _: &syn::TypeFnPtr) {}
    fn visit_parenthesized_generic_arguments(&mut self, _: &Parenthesized) {}
    fn visit_expr(&mut self, _: &syn::Expr) {}
}

fn contents(ty: &Type) -> Contents {
    let mut contents = Contents::default();
    contents.visit_type(ty);
    contents
}

/// Replaces each outermost `impl Trait`.
struct Impls<F>(F);

impl<F: FnMut(&syn::TypeImplTrait) -> TokenStream> VisitMut for Impls<F> {
    fn visit_type_mut(&mut self, ty: &mut Type) {
        match ty {
            Type::ImplTrait(it) => *ty = Type::Verbatim(self.0(it)),
            Type::Reference(syn::TypeReference { elem, .. })
            | Type::Ptr(syn::TypePtr { elem, .. })
                if let Type::ImplTrait(it) = &**elem =>
            {
                let replaced = self.0(it);
                **elem = Type::Verbatim(code!((#replaced)));
            }
            _ => visit_mut::visit_type_mut(self, ty),
        }
    }

    fn visit_expr_mut(&mut self, _: &mut syn::Expr) {}
}

/// `impl Trait` with one more bound. A `Fn() -> T` is put in parentheses, which ends its result.
fn with_bound(it: &syn::TypeImplTrait, bound: TokenStream) -> TokenStream {
    let is_sugared =
        |it: &syn::PathSegment| matches!(it.arguments, PathArguments::Parenthesized(_));
    let bounds = it.bounds.iter().map(|own| match own {
        TypeParamBound::Trait(it)
            if it.paren_token.is_none() && it.path.segments.iter().any(is_sugared) =>
        {
            code!((#own))
        }
        _ => quote!(#own),
    });
    let keyword = it.impl_token;
    quote!(#keyword #(#bounds +)* #bound)
}

impl Rewritten {
    pub fn new(function: &Function) -> Self {
        let (mut sig, options) = (function.sig.clone(), &function.options);
        let names = rename_params(&mut sig, function.body.is_some());
        let runtime = &options.runtime;
        let mut result = match &sig.output {
            ReturnType::Default => Type::Verbatim(quote!(())),
            ReturnType::Type(_, ty) if matches!(**ty, Type::Never(_)) => {
                Type::Verbatim(quote!(#runtime::expansion::Never))
            }
            ReturnType::Type(_, ty) => (**ty).clone(),
        };
        let call = Lifetime::new("'_call", Span::mixed_site());
        let mut covered = Vec::new();
        if !options.blocking {
            let elided = name_lifetimes(&mut sig);
            Naming(|_| elided.clone()).visit_type_mut(&mut result);
            covered = cover(&mut sig, &call);
            require_sized(&mut sig, function);
        }

        let mut inferred = result.clone();
        Impls(|_: &_| code!(_)).visit_type_mut(&mut inferred);
        let is_opaque = contents(&result).has_impl;

        if !options.blocking {
            if is_opaque && function.body.is_some() {
                capture_precisely(&mut result, &function.sig, &sig);
            }
            add_lifetime(&mut sig, call.clone());
            let span = generated_at(sig.ident.span());
            let ty = quote_spanned!(span=> #runtime::Cont<#call, (#(#covered,)*)>);
            sig.inputs.push(FnArg::Typed(syn::PatType {
                attrs: Vec::new(),
                pat: Box::new(Pat::Verbatim(code!(cont_))),
                colon_token: Default::default(),
                ty: Box::new(Type::Verbatim(ty)),
            }));
            let outcome = Type::Verbatim(code!(#runtime::Outcome<#call, #result>));
            sig.output = ReturnType::Type(Default::default(), Box::new(outcome));
        }
        Self {
            sig,
            names,
            inferred: inferred.into_token_stream(),
            is_opaque,
        }
    }

    /// Statements to put first, and then an expression that tells the runtime the result type.
    pub fn returns(&self, function: &Function, exits_early: bool) -> (TokenStream, TokenStream) {
        let result = &self.inferred;
        let returns = code!(__rt::Returns::<#result>::IT);
        let (tie, returns) = match self.is_opaque && !function.options.blocking {
            true => (
                code!(let returns_ = #returns; if false { return returns_.outcome_(); }),
                code!(returns_),
            ),
            false => (TokenStream::new(), returns),
        };
        // The type behind a bare `impl Trait` is not known yet, so it counts as one without `?`.
        match exits_early && result.to_string() == "_" {
            true => (tie, code!((*#returns))),
            false => (tie, returns),
        }
    }

    /// The parameters other than `self` as a tuple, and a closure that takes `first` and then that tuple.
    /// There is one of the `patterns` for each parameter, and `body` is a block.
    pub fn as_closure(
        &self,
        function: &Function,
        first: Option<TokenStream>,
        patterns: Vec<TokenStream>,
        body: TokenStream,
    ) -> (TokenStream, TokenStream) {
        let params = self.names.iter().zip(patterns);
        let (names, patterns): (Vec<_>, Vec<_>) =
            params.filter(|(name, _)| *name != "self").unzip();
        // rustc takes an assignment to a captured `self` for one that nothing reads.
        let mutability = function.sig.receiver().and_then(|it| it.mutability);
        let lints = mutability.map(|_| quote!(#[allow(unused_assignments)]));
        let (result, first) = (&self.inferred, first.iter());
        let closure = code!(#lints move |#(#first,)* (#(#patterns,)*)| -> #result #body);
        (code!((#(#names,)*)), closure)
    }

    /// The shadow as an argument of `run`, which gives it all the parameters. It captures a `&self`.
    pub fn as_argument(&self, patterns: Vec<TokenStream>, body: TokenStream) -> TokenStream {
        let pattern =
            |(name, pattern): (&Ident, _)| if name == "self" { code!(_) } else { pattern };
        let (patterns, result) = (self.names.iter().zip(patterns).map(pattern), &self.inferred);
        code!(move |anchor_, (#(#patterns,)*)| -> #result { #body })
    }

    /// The patterns for `as_closure`, and the statements that then bind the parameters as the user
    /// wrote them. Plain names need none.
    pub fn bindings(&self, function: &Function) -> (Vec<TokenStream>, TokenStream) {
        let is_name =
            |pat: &Pat| matches!(pat, Pat::Ident(it) if it.by_ref.is_none() && it.subpat.is_none());
        let are_plain = function.sig.inputs.iter().all(|arg| match arg {
            FnArg::Receiver(_) => true,
            FnArg::Typed(it) => it.attrs.is_empty() && is_name(&it.pat),
        });
        let rebind = |(arg, name): (&FnArg, &Ident)| match arg {
            FnArg::Typed(it) if are_plain => (it.pat.to_token_stream(), TokenStream::new()),
            FnArg::Receiver(it) if matches!(it.kind, ReceiverKind::Reference(..)) => {
                (quote!(#name), TokenStream::new())
            }
            FnArg::Receiver(_) => (quote!(#name), code!(let _ = &#name;)),
            FnArg::Typed(syn::PatType { attrs, pat, .. }) => match is_name(pat) {
                true => (quote!(#name), code!(#(#attrs)* let #pat = #name;)),
                false => (
                    quote!(#name),
                    code!(let mut #name = #name; #(#attrs)* let #pat = #name;),
                ),
            },
        };
        let inputs = function.sig.inputs.iter();
        inputs.zip(&self.names).map(rebind).unzip()
    }

    /// Makes the binding `self` mutable, so that a switch can keep it under that name.
    pub fn make_self_mutable(&mut self) {
        let Some(FnArg::Receiver(it)) = self.sig.inputs.first_mut() else {
            return;
        };
        if let ReceiverKind::Reference(and, lifetime, mutability) = &it.kind {
            let ty = Type::Verbatim(code!(#and #lifetime #mutability Self));
            it.kind = ReceiverKind::Typed(Default::default(), Box::new(ty));
        }
        it.mutability
            .get_or_insert(syn::Token![mut](Span::mixed_site()));
    }
}

fn add_lifetime(sig: &mut Signature, lifetime: Lifetime) {
    let position = sig.generics.lifetimes().count();
    let param = GenericParam::Lifetime(syn::LifetimeParam::new(lifetime));
    sig.generics.params.insert(position, param);
}

/// Gives each parameter a plain name that the body cannot see, since the body has its slot.
fn rename_params(sig: &mut Signature, has_body: bool) -> Vec<Ident> {
    let mut taken = HashSet::from(["cont_".to_owned()]);
    let rename = |(index, arg): (usize, &mut FnArg)| match arg {
        FnArg::Receiver(it) => Ident::new("self", it.self_token.span),
        FnArg::Typed(it) => {
            let name = match &*it.pat {
                Pat::Ident(own) if taken.insert(own.ident.to_string()) => as_generated(&own.ident),
                _ => hygienic(&format!("param{index}_")),
            };

            if has_body {
                *it.pat = Pat::Verbatim(name.to_token_stream());
                it.attrs.clear();
            }
            name
        }
    };
    sig.inputs.iter_mut().enumerate().map(rename).collect()
}

/// Names the elided lifetimes of the parameters. Returns the one that the result elides.
fn name_lifetimes(sig: &mut Signature) -> Option<Lifetime> {
    let mut added = Vec::new();
    let mut naming = Naming(|span| {
        let name = format!("'_{}", added.len());
        added.push(Lifetime::new(&name, generated_at(span)));
        added.last().cloned()
    });
    let (mut of_self, mut others) = (Vec::new(), Vec::new());
    for arg in &mut sig.inputs {
        match arg {
            FnArg::Receiver(it) => match &mut it.kind {
                ReceiverKind::Reference(and, lifetime, _) => {
                    let lifetime = lifetime.get_or_insert_with(|| Lifetime::new("'_", and.span));
                    naming.visit_lifetime_mut(lifetime);
                    of_self.push(lifetime.clone());
                }
                ReceiverKind::Typed(_, ty) => {
                    naming.visit_type_mut(ty);
                    of_self = contents(ty).lifetimes;
                }
                _ => {}
            },
            FnArg::Typed(it) => {
                naming.visit_type_mut(&mut it.ty);
                others.extend(contents(&it.ty).lifetimes);
            }
        }
    }
    added.into_iter().for_each(|it| add_lifetime(sig, it));
    let sole = others.pop().filter(|_| others.is_empty());
    of_self.into_iter().next().or(sole)
}

/// Makes every parameter outlive `call`. Returns the types for the hidden parameter to repeat.
fn cover(sig: &mut Signature, call: &Lifetime) -> Vec<TokenStream> {
    let references = |ty: &Type| {
        let lifetimes = contents(ty).lifetimes.into_iter();
        lifetimes.map(|it| quote!(&#it ()))
    };
    let (mut covered, mut bounded) = (Vec::new(), Vec::new());
    for arg in &mut sig.inputs {
        match arg {
            // `Self` cannot be repeated, or the method could not be called through `dyn`.
            FnArg::Receiver(it) => match &it.kind {
                ReceiverKind::Reference(_, lifetime, _) => covered.push(quote!(&#lifetime ())),
                ReceiverKind::Typed(_, ty) if let Type::Reference(it) = &**ty => {
                    let lifetime = &it.lifetime;
                    covered.push(quote!(&#lifetime ()));
                }
                kind => {
                    if let ReceiverKind::Typed(_, ty) = kind {
                        covered.extend(references(ty));
                    }
                    bounded.push(Ident::new("Self", it.self_token.span));
                }
            },
            FnArg::Typed(it) if contents(&it.ty).has_impl => {
                covered.extend(references(&it.ty));
                let mut outer = (*it.ty).clone();
                Impls(|_: &_| code!(_)).visit_type_mut(&mut outer);
                let is_in_outer =
                    |name: &Ident| contains_word(outer.to_token_stream(), &name.to_string());
                let named = sig.generics.type_params().map(|param| param.ident.clone());
                bounded.extend(named.filter(is_in_outer));
                Impls(|it: &_| with_bound(it, call.to_token_stream())).visit_type_mut(&mut it.ty);
            }
            FnArg::Typed(it) => covered.push(it.ty.to_token_stream()),
        }
    }
    for name in bounded {
        let bound = syn::parse2::<syn::WherePredicate>(code!(#name: #call));
        sig.generics.make_where_clause().predicates.extend(bound);
    }
    covered
}

/// A declaration may take or return `Self` by value in a trait that is not `Sized`. The hidden
/// parameter and the widened result hold that type, and so need the bound that every call has.
fn require_sized(sig: &mut Signature, function: &Function) {
    fn ends_in_self(ty: &Type) -> bool {
        match ty {
            Type::Group(it) => ends_in_self(&it.elem),
            Type::Paren(it) => ends_in_self(&it.elem),
            Type::Tuple(it) => it.elems.last().is_some_and(ends_in_self),
            Type::Path(it) => it.qself.is_none() && it.path.is_ident("Self"),
            _ => false,
        }
    }
    let takes = |arg: &FnArg| matches!(arg, FnArg::Typed(it) if ends_in_self(&it.ty));
    let returns = matches!(&sig.output, ReturnType::Type(_, ty) if ends_in_self(ty));
    if function.body.is_none() && (returns || sig.inputs.iter().any(takes)) {
        let bound = syn::parse2::<syn::WherePredicate>(code!(Self: ::core::marker::Sized));
        sig.generics.make_where_clause().predicates.extend(bound);
    }
}

/// From edition 2024 an `impl Trait` result captures every lifetime, `'_call` too, and so could not outlive
/// the caller's body. If the signature shows all generic parameters, this adds a `use<..>` without
/// `'_call`.
fn capture_precisely(result: &mut Type, written: &Signature, sig: &Signature) {
    let tokens = written.to_token_stream();
    let is_free = written.receiver().is_none() && !contains_word(tokens, "Self");
    if !is_free || contains_word(written.inputs.to_token_stream(), "impl") {
        return;
    }
    let generics = &sig.generics;
    let lifetimes: Vec<_> = generics.lifetimes().map(|it| it.lifetime.clone()).collect();
    let mut mentioned = Contents::default();
    mentioned.visit_signature(sig);
    let is_outer =
        |it: &Lifetime| !lifetimes.contains(it) && it.ident != "static" && it.ident != "_";
    if mentioned.lifetimes.iter().any(is_outer) {
        return;
    }
    let others = generics.params.iter().filter_map(|param| match param {
        GenericParam::Type(it) => Some(&it.ident),
        GenericParam::Const(it) => Some(&it.ident),
        GenericParam::Lifetime(_) => None,
    });
    let captures = code!(use<#(#lifetimes,)* #(#others),*>);
    Impls(|it: &syn::TypeImplTrait| {
        let is_precise = |bound: &_| matches!(bound, TypeParamBound::PreciseCapture(_));
        match it.bounds.iter().any(is_precise) || !is_2024(it.impl_token.span) {
            true => it.to_token_stream(),
            false => with_bound(it, captures.clone()),
        }
    })
    .visit_type_mut(result);
}
