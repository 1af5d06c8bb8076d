//! The `#[suspend]` transform as a library. Programs depend on `suspend-runtime`, which re-exports
//! the macros; depend on this crate, with the `pretty` feature, to snapshot-test expansions.
//!
//! The passes are `parse`, from syn's tree to the `model`; `analyse`, which finds facts about it;
//! `lower`, from the model to a `machine`; and `emit`.

mod analyse;
mod emit;
mod format;
mod lower;
mod machine;
mod model;
mod parse;
#[cfg(feature = "pretty")]
mod pretty;
mod tokens;

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::parse::{ParseStream, Parser};

use self::parse::function::{Function, Options};
use self::parse::{Stop, cfg};
#[cfg(feature = "pretty")]
pub use self::pretty::expand;

/// Every pass recurses, and unoptimised the deepest body allowed needs more stack than rustc has.
/// Only the pages that are used cost anything.
const STACK_BYTES: usize = 128 << 20;

/// Expands `#[suspend(options)] item`. Bad input gives a `compile_error!`.
pub fn attribute(options: TokenStream, item: TokenStream) -> TokenStream {
    stacker::grow(STACK_BYTES, || expand_attribute(options, item))
}

fn expand_attribute(options: TokenStream, item: TokenStream) -> TokenStream {
    let parsed = syn::parse2::<Options>(options.clone())
        .and_then(|parsed| Ok((parsed, syn::parse2::<Function>(item.clone())?)));
    let (parsed, mut function) = match parsed {
        Ok(both) => both,
        Err(error) => return [error.into_compile_error(), item].into_iter().collect(),
    };
    let body = match function.validate(&parsed).map(|()| function.parse_body()) {
        Ok(Err(error)) => return emit::fallback(&function, &parsed, &error, true),
        Ok(Ok(body)) => Ok(body),
        Err(stop) => Err(stop),
    };
    match body.and_then(|body| transform(&function, &parsed, body, &item)) {
        Ok(expansion) => expansion,
        Err(Stop::Refused(error)) => emit::fallback(&function, &parsed, &error, false),
        Err(Stop::Undecided(predicate)) => {
            let runtime = &parsed.runtime;
            cfg::split(
                &predicate,
                &item,
                |item| quote!(#[#runtime::suspend(#options)] #item),
            )
        }
    }
}

fn transform(
    function: &Function,
    options: &Options,
    body: Option<syn::Block>,
    input: &TokenStream,
) -> Result<TokenStream, Stop> {
    let Some(body) = body else {
        return Ok(emit::declaration(function, options));
    };
    let unit = parse::function(function, body, input.clone())?;
    if !unit.body.value.suspends {
        return Ok(emit::immediate(function, options, &unit));
    }
    let mut shared = lower::Shared::new(&unit, emit::closure);
    let returns_unit = matches!(function.sig.output, syn::ReturnType::Default);
    let is_opaque = tokens::contains_word(function.sig.output.to_token_stream(), "impl");
    let machine = shared.function(
        &function.sig.ident,
        returns_unit,
        !returns_unit && !is_opaque,
    )?;
    Ok(tokens::located(function.sig.ident.span(), || {
        emit::function(function, options, &unit, &machine, &shared.notes)
    }))
}

/// Expands `runtime; closure`: the path of `suspend_runtime`, and the input of `suspending!`.
pub fn closure(input: TokenStream) -> TokenStream {
    stacker::grow(STACK_BYTES, || expand_closure(input))
}

fn expand_closure(input: TokenStream) -> TokenStream {
    let split = |input: ParseStream| {
        let runtime: TokenStream = input.step(|cursor| {
            let (mut path, mut rest) = (TokenStream::new(), *cursor);
            while let Some((token, next)) = rest
                .token_tree()
                .filter(|(token, _)| !tokens::is_punct(Some(token), ';'))
            {
                path.extend([token]);
                rest = next;
            }
            Ok((path, rest))
        })?;
        input.parse::<syn::Token![;]>()?;
        Ok((runtime, input.parse::<TokenStream>()?))
    };
    let (runtime, closure) = match split.parse2(input) {
        Ok(both) => both,
        Err(error) => return error.into_compile_error(),
    };
    if let Err(error) = syn::parse2::<syn::Expr>(closure.clone()) {
        return emit::unparsed_closure(&runtime, closure, &error);
    }
    let expansion = parse::closure(&closure).and_then(|unit| {
        Ok(emit::standalone(
            &runtime,
            &unit,
            lower::Shared::new(&unit, emit::closure).closure()?,
        ))
    });
    match expansion {
        Ok(expansion) => expansion,
        Err(Stop::Refused(error)) => error.into_compile_error(),
        Err(Stop::Undecided(predicate)) => {
            let both = cfg::split(
                &predicate,
                &closure,
                |closure| quote!({ #runtime::suspending!(#closure) }),
            );
            quote!({ #both })
        }
    }
}
