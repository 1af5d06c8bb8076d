//! The `#[suspend]` transform as a library. Programs depend on `suspend-runtime`, which re-exports
//! the macros; depend on this crate, with the `pretty` feature, to snapshot-test expansions.
//!
//! The passes are `parse`, from syn's tree to the `model`; `analyse`, which finds facts about it;
//! `normalise`, which makes every guess and gives the `normal` form; `lower`, which cuts that into the
//! states of a `machine`; and `emit`.

#![forbid(unsafe_code)]
#![expect(clippy::large_enum_variant, reason = "expressions are held unboxed")]

extern crate proc_macro;

mod analyse;
mod emit;
mod format;
mod lower;
mod machine;
mod model;
mod normal;
mod normalise;
mod parse;
#[cfg(feature = "pretty")]
mod pretty;
#[cfg(test)]
mod test_input;
mod tokens;

use std::sync::LazyLock;

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::parse::{ParseStream, Parser};
use syn::{Expr, Stmt};

use self::machine::Closures;
use self::parse::function::Function;
use self::parse::{ParseError, cfg};
#[cfg(feature = "pretty")]
pub use self::pretty::{expand, expand_without_shadow};

/// Runs `code` on a 128 MiB stack. Every pass recurses, and unoptimised the deepest body allowed needs more
/// stack than rustc has. Only the pages that are used cost anything.
///
/// Tokens cannot leave the compiler's thread, so this switches stacks instead of spawning a thread. On a
/// host where corosensei cannot switch stacks, a very deep body overflows the compiler's own stack.
fn on_large_stack<R>(code: impl FnOnce() -> R) -> R {
    std::cfg_select! {
        any(target_arch = "x86_64", all(target_arch = "aarch64", not(windows))) => {
            use std::cell::Cell;

            use corosensei::stack::DefaultStack;

            // A new stack would fault its pages in again for each function.
            thread_local!(static SPARE: Cell<Option<DefaultStack>> = const { Cell::new(None) });
            let new = || DefaultStack::new(128 << 20).expect("cannot map a stack");
            let mut stack = SPARE.take().unwrap_or_else(new);
            let result = corosensei::on_stack(&mut stack, code);
            SPARE.set(Some(stack));
            result
        }
        _ => code(),
    }
}

/// Which parts of an expansion are printed.
#[derive(Clone, Copy, PartialEq)]
enum OutputParts {
    All,
    /// Without the version for rustdoc.
    Compiled,
    /// Without the shadow too. This is for reading only.
    Switch,
    /// Neither switch nor shadow, but the source with its own names and types. It does not compile.
    Source,
}

impl OutputParts {
    /// The parts that the program which runs the macro needs. rust-analyzer goes by the first copy of a
    /// token in an expansion, which would be the copy in the switch, so it gets the source. rustc would
    /// only discard the version for rustdoc.
    fn for_host() -> Self {
        static PARTS: LazyLock<OutputParts> = LazyLock::new(|| {
            let host = std::env::current_exe().unwrap_or_default();
            match host.file_stem().unwrap_or_default().as_encoded_bytes() {
                name if name.starts_with(b"rust-analyzer") => OutputParts::Source,
                b"rustc" => OutputParts::Compiled,
                _ => OutputParts::All,
            }
        });
        *PARTS
    }
}

/// Expands `#[suspend(options)] item`. Bad input gives a `compile_error!`.
pub fn attribute(options: TokenStream, item: TokenStream) -> TokenStream {
    on_large_stack(|| expand_attribute(options, item, OutputParts::for_host()))
}

/// Documents a function of the runtime, whose hidden parameter is written by hand, as if it were
/// under `#[suspend]`.
#[doc(hidden)]
pub fn by_hand(item: TokenStream) -> TokenStream {
    let parse = |input: ParseStream| Function::parse(input, syn::parse2(TokenStream::new())?);
    let function = parse.parse2(item.clone()).and_then(|mut function| {
        let message = "expected a last parameter of type `Cont`, and an `Outcome`";
        parse::by_hand::narrow(&mut function.sig)
            .ok_or_else(|| syn::Error::new(function.sig.ident.span(), message))?;
        Ok(function)
    });
    function.map_or_else(syn::Error::into_compile_error, |function| {
        emit::rustdoc::with_page(&function, item)
    })
}

fn expand_attribute(
    options: TokenStream,
    mut item: TokenStream,
    parts: OutputParts,
) -> TokenStream {
    if parts == OutputParts::Source {
        item = parse::repair::item(item);
    }
    let parse = |input: ParseStream| Function::parse(input, syn::parse2(options.clone())?);
    let mut function = match parse.parse2(item.clone()) {
        Ok(function) => function,
        Err(error) => return [error.into_compile_error(), item].into_iter().collect(),
    };
    if function.waits_for_attributes() {
        return emit::attributes::postponed(&function, &options);
    }
    let future = parse::async_fn::recognise(&mut function);
    if future.is_some() && function.body.is_none() {
        return item;
    }
    let expansion = match transform(&mut function, &item, parts) {
        Ok(expansion) if parts == OutputParts::All && !function.options.blocking => {
            emit::rustdoc::with_page(&function, expansion)
        }
        Ok(expansion) => expansion,
        Err(ParseError::Refused(error)) => {
            refused(&mut function, &error, parts == OutputParts::Source)
        }
        Err(ParseError::Undecided(predicate)) => {
            let runtime = &function.options.runtime;
            let again = |item| quote!(#[#runtime::suspend(#options)] #item);
            return cfg::split(&predicate, &item, again);
        }
    };
    let Some(future) = future else {
        return expansion;
    };
    let expansion = emit::async_fn::function(&function, &future, expansion);
    match parts {
        OutputParts::All => emit::async_fn::with_stub(&function, &future, expansion),
        _ => expansion,
    }
}

fn refused(function: &mut Function, error: &syn::Error, keep_body: bool) -> TokenStream {
    // There is no coroutine for a future to run.
    function.options.is_polled = false;
    emit::fallback(function, error, keep_body)
}

fn transform(
    function: &mut Function,
    input: &TokenStream,
    parts: OutputParts,
) -> Result<TokenStream, ParseError> {
    function.validate()?;
    let outer_attrs = function.attrs.len();
    let mut body = match function.parse_body() {
        Ok(Some(body)) => body,
        Ok(None) => return Ok(emit::declaration(function)),
        Err(error) => return Ok(refused(function, &error, true)),
    };
    let is_instrumented = parse::instrument::is_in(&function.body);
    if is_instrumented {
        parse::instrument::adapt(&mut body, function)?;
    }
    let signature = parse::annotate_returned_closure(&function.sig.output, &mut body);
    let ends_in_closure = matches!(body.stmts.last(), Some(Stmt::Expr(Expr::Closure(_), None)));
    // Printing the tree is slow, and most bodies are still what was written.
    let written = match is_instrumented || ends_in_closure || function.attrs.len() > outer_attrs {
        true => body.to_token_stream(),
        false => function.body.to_token_stream(),
    };
    let unit = parse::function(function, body, signature.clone(), input.clone())?;
    if parts == OutputParts::Source {
        return Ok(emit::editor::function(function, unit));
    }
    if !unit.body.value.suspends && !unit.body.value.has_bare_closure() {
        return Ok(emit::immediate(function, written, signature));
    }
    let (name, hoisted) = (&function.sig.ident, unit.hoisted.clone());
    tokens::located(name.span(), || {
        let (body, mut closures) = (normalise::function(unit, &function.sig)?, Closures::new());
        let machine = lower::lower(&body, Some(name), &mut closures);
        Ok(emit::function(
            function, &hoisted, &machine, &closures, parts,
        ))
    })
}

/// Expands `runtime; closure`: the path of `suspend_runtime`, and the input of `suspending!`.
pub fn closure(input: TokenStream) -> TokenStream {
    on_large_stack(|| expand_closure(input, OutputParts::for_host()))
}

fn expand_closure(input: TokenStream, parts: OutputParts) -> TokenStream {
    let (runtime, mut closure) = tokens::split_at(input, ';');
    if parts == OutputParts::Source {
        closure = parse::repair::closure(closure);
    }
    if let Err(error) = syn::parse2::<Expr>(closure.clone())
        && parse::starts_as_closure(&closure)
    {
        return emit::unparsed::closure(&runtime, closure, &error);
    }
    let expansion = parse::closure(&closure).and_then(|unit| {
        if parts == OutputParts::Source {
            return Ok(emit::editor::closure(&runtime, unit));
        }
        let (hoisted, mut closures) = (unit.hoisted.clone(), Closures::new());
        let closure = normalise::closure(unit)?;
        if let Some(op) = closure.op() {
            lower::closure(op, &mut closures);
        }
        Ok(emit::standalone(
            &runtime, &hoisted, &closure, &closures, parts,
        ))
    });
    match expansion {
        Ok(expansion) => expansion,
        Err(ParseError::Refused(error)) => error.into_compile_error(),
        Err(ParseError::Undecided(predicate)) => {
            let again = |closure| quote!({ #runtime::suspending!(#closure) });
            let both = cfg::split(&predicate, &closure, again);
            quote!({ #both })
        }
    }
}
