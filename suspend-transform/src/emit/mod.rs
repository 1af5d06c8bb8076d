//! From a normal form and its machine to tokens. Nothing here can fail.

pub mod attributes;
mod checks;
mod closures;
mod code;
mod pairs;
mod replay;
pub mod rustdoc;
mod shadow;
mod signature;
mod switch;
mod templates;
pub mod unparsed;

use proc_macro2::{Delimiter, TokenStream};
use quote::{ToTokens, quote};

use self::code::{Printer, Side};
use self::signature::Rewritten;
use crate::machine::{Closures, Machine};
use crate::model::Expr;
use crate::normal::Slot;
use crate::parse::function::Function;
use crate::tokens::{code, group};

/// The shadow gives the user's lints, so the switch gives none.
fn silent() -> TokenStream {
    quote!(#[allow(warnings, unused, semicolon_in_expressions_from_macros, clippy::all, clippy::pedantic)])
}

/// The function with `body` between its braces, or without a body if it has none.
fn item(function: &Function, rewritten: &Rewritten, body: TokenStream) -> TokenStream {
    let Function { attrs, vis, .. } = function;
    let sig = &rewritten.sig;
    let body = function.body.as_ref().map_or(quote!(;), |braces| {
        group(Delimiter::Brace, braces.span(), body)
    });
    quote!(#(#attrs)* #vis #sig #body)
}

/// `run`, in a coroutine of its own if the function is `blocking`.
fn blocking(function: &Function, run: TokenStream) -> TokenStream {
    match function.options.blocking {
        true if function.options.test => code!(__rt::block_on_test(move |cont_| #run)),
        true => code!(__rt::block_on(move |cont_| #run)),
        false => run,
    }
}

/// A trait method without a body.
pub fn declaration(function: &Function) -> TokenStream {
    item(function, &Rewritten::new(function), TokenStream::new())
}

/// A function that was refused. Its signature keeps callers quiet, and its body editors working.
pub fn fallback(function: &Function, error: &syn::Error, keep_body: bool) -> TokenStream {
    let (quiet, error) = (silent(), error.to_compile_error());
    let rewritten = Rewritten::new(function);

    let body = function.body.as_ref().filter(|_| keep_body).map(|body| {
        let body = unparsed::without_markers(body.to_token_stream());
        let bindings = rewritten.bindings(function);
        let closure = rewritten.as_closure(function, code!(#bindings #body));
        unparsed::surrounded(&function.options.runtime, code!(__rt::shadow(#closure);))
    });
    let item = item(function, &rewritten, code!(#error #body));
    let outside = function.body.is_none().then_some(error);
    quote!(#outside #quiet #item)
}

/// A function without a suspension point, which needs neither a frame nor a shadow.
pub fn immediate(
    function: &Function,
    mut body: TokenStream,
    bound: Option<TokenStream>,
) -> TokenStream {
    if let Some(bound) = bound {
        body = templates::with_signature(&bound, &body);
    }
    let rewritten = Rewritten::new(function);
    let (runtime, bindings) = (&function.options.runtime, rewritten.bindings(function));
    let closure = rewritten.as_closure(function, code!(#bindings (#body)));
    let (tie, returns) = rewritten.returns(function, false);
    let run = blocking(function, code!(__rt::ready(cont_, #returns, #closure)));
    let body = code!(use #runtime::expansion as __rt; #tie #run);
    item(function, &rewritten, body)
}

pub fn function(
    function: &Function,
    hoisted: &TokenStream,
    machine: &Machine,
    closures: &Closures,
) -> TokenStream {
    let mut rewritten = Rewritten::new(function);
    let named = &machine.body.facts.named;
    if named.iter().any(|slot| slot.name == "self") {
        rewritten.make_self_mutable();
    }
    let (tie, returns) = rewritten.returns(function, machine.exits_early);
    let entry = match function.options.blocking {
        true => code!(__rt::blocking_call(cont_)),
        false => code!(__rt::call(cont_)),
    };
    let placement = switch::placement(machine, returns, &[]);
    let switch = Printer::new(Side::Switch(machine), closures).switch(machine, None);
    let (entry, names) = (code!(unsafe { #entry }.#placement), &rewritten.names);
    let mut variables: Vec<_> = named.iter().map(|slot| &slot.name).collect();
    variables.retain(|name| *name != "self");
    let unknown = variables.iter().map(|_| code!(_));
    let run = match named.is_empty() {
        true => code!(#entry.run((#(#names,)*), #switch)),
        // The variables that macros name are captures of the switch, which begin uninitialised.
        false => code!({
            let call_ = #entry;
            if false {
                let (pinned_, #(mut #variables),*): (__rt::PhantomPinned, #(#unknown),*) = __rt::any();
                return call_.run((#(__rt::like(&#names),)*), #switch);
            }
            call_.run_unbuilt((#(#names,)*))
        }),
    };
    let run = blocking(function, run);

    let mut printer = Printer::new(Side::Shadow(machine.body), closures);
    printer.params = names.clone();
    // Those captures hide any item of their name in the switch, so nothing may use one.
    let quiet = code::quiet();
    let is_local = |slot: &&Slot| !machine.body.is_param(slot.var);
    let locals = named.iter().filter(is_local).map(|slot| &slot.name);
    let hidden = code!(#(#quiet let #locals: __rt::Anchor;)*);
    let flow = printer.flow(&machine.body.flow);
    let shadow = rewritten.as_closure(function, code!(let anchor_ = __rt::Anchor; #hidden #flow));
    let runtime = &function.options.runtime;
    let (silent, layout) = (silent(), switch::hidden_layout(machine));
    let body = code! {
        use #runtime::expansion as __rt;
        #hoisted
        #silent
        if true {
            #tie
            #layout
            return #run;
        }
        __rt::shadow(#shadow)
    };
    item(function, &rewritten, body)
}

/// The expansion of a `suspending!` that stands alone.
pub fn standalone(
    runtime: &TokenStream,
    hoisted: &TokenStream,
    closure: &Expr,
    closures: &Closures,
) -> TokenStream {
    let closure = Printer::new(Side::Outside, closures).expr(closure);
    code!({ use #runtime::expansion as __rt; #hoisted #closure })
}
