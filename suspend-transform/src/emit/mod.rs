//! From a normal form and its machine to tokens. Nothing here can fail.

pub mod attributes;
mod checks;
mod closures;
mod code;
pub mod editor;
mod layout;
mod lines;
mod locks;
mod pairs;
mod replay;
pub mod rustdoc;
mod shadow;
mod signature;
mod switch;
mod templates;
pub mod unparsed;

use proc_macro2::{Delimiter, Span, TokenStream};
use quote::{ToTokens, quote};
use syn::{ReturnType, Type};

use self::code::{Printer, Side, quiet};
use self::signature::Rewritten;
use crate::Parts;
use crate::machine::{Closures, Machine};
use crate::model::Expr;
use crate::normal::Slot;
use crate::parse::function::Function;
use crate::tokens::{code, group};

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
        true if function.options.test => code!(__rt::block_on_test(move |cont_| { #run })),
        true => code!(__rt::block_on(move |cont_| { #run })),
        false => run,
    }
}

/// Has rustc check `body` as that of the function. `patterns` bind the parameters.
fn shadow(
    function: &Function,
    rewritten: &Rewritten,
    patterns: Vec<TokenStream>,
    body: TokenStream,
    noted: &[Span],
) -> TokenStream {
    let (params, body) =
        rewritten.as_closure(function, Some(code!(anchor_)), patterns, code!({ #body }));
    match rewritten.names.iter().all(|name| name == "self") {
        _ if !noted.is_empty() => locks::watched(&params, &body, noted),
        true => code!(__rt::shadow(#params)(#body)),
        false => code!(let shadow_ = __rt::shadow(#params); shadow_(#body)),
    }
}

/// A trait method without a body.
pub fn declaration(function: &Function) -> TokenStream {
    item(function, &Rewritten::new(function), TokenStream::new())
}

/// A function that was refused. Its signature keeps callers quiet, and its body editors working.
pub fn fallback(function: &Function, error: &syn::Error, keep_body: bool) -> TokenStream {
    let (quiet, error) = (quiet(), error.to_compile_error());
    let rewritten = Rewritten::new(function);

    let body = function.body.as_ref().filter(|_| keep_body).map(|body| {
        let body = unparsed::without_markers(body.to_token_stream());
        let (patterns, bindings) = rewritten.bindings(function);
        let shadow = shadow(function, &rewritten, patterns, code!(#bindings #body), &[]);
        unparsed::surrounded(&function.options.runtime, code!(#shadow;))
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
        let closure = templates::with_signature(&bound, &body);
        body = code!({ #closure });
    }
    let rewritten = Rewritten::new(function);
    let (tie, returns) = rewritten.returns(function, false);
    let (patterns, bindings) = rewritten.bindings(function);
    if !bindings.is_empty() {
        body = code!({ #bindings (#body) });
    }
    let (params, closure) = rewritten.as_closure(function, None, patterns, body);
    let run = code!(let call = __rt::immediate(cont_, #returns, #params); call.run(#closure));
    let (runtime, run) = (&function.options.runtime, blocking(function, run));
    let body = code!(use #runtime::expansion as __rt; #tie #run);
    item(function, &rewritten, body)
}

/// Runs `switch`. The variables that macros name are its captures, which begin uninitialised.
fn start(
    named: &[Slot],
    entry: TokenStream,
    returns: TokenStream,
    switch: TokenStream,
) -> TokenStream {
    let names = named.iter().map(|slot| &slot.name);
    let (receiver, variables): (Vec<_>, Vec<_>) = names.partition(|name| *name == "self");
    let variables = code!((#(mut #variables,)*));
    match &*receiver {
        _ if named.is_empty() => code!(__rt::run(#entry, #returns, #switch)),
        [receiver] => code!({
            let call_ = __rt::entry(#entry, #returns);
            if false {
                let (pinned_, #variables): (__rt::PhantomPinned, _) = __rt::any();
                #receiver = __rt::any();
                return call_.switch(#switch);
            }
            call_.run_unbuilt()
        }),
        _ => code!(__rt::run_unbuilt(#entry, #returns, |pinned_, #variables| { #switch })),
    }
}

pub fn function(
    function: &Function,
    hoisted: &TokenStream,
    machine: &Machine,
    closures: &Closures,
    parts: Parts,
) -> TokenStream {
    let mut rewritten = Rewritten::new(function);
    let named = &machine.body.facts.named;
    if named.iter().any(|slot| slot.name == "self") {
        rewritten.make_self_mutable();
    }
    let (tie, mut returns) = rewritten.returns(function, machine.exits_early);
    let mut printer = Printer::new(Side::Switch(machine), closures, parts);
    match &function.sig.output {
        ReturnType::Default => {
            (printer.returns_as_written, returns) = (true, code!(__rt::Returns::UNIT))
        }
        ReturnType::Type(_, ty) if matches!(**ty, Type::Never(_)) => {
            printer.returns_as_written = true
        }
        _ if machine.exits_early => returns.extend(code!(.or_early_())),
        _ => {}
    }
    let (names, counts) = (&rewritten.names, layout::counts(machine));
    let entry = match machine.is_pinned {
        true => code!(unsafe { __rt::on_heap(cont_, (#(#names,)*), layout_) }),
        false => code!(unsafe { __rt::on_stack(cont_, (#(#names,)*), #counts) }),
    };
    let run = start(named, entry, returns, printer.switch(machine, None));
    let run = blocking(function, run);

    let layout = (machine.is_pinned).then(|| code!(let layout_ = __rt::hidden(#counts);));
    let runtime = &function.options.runtime;
    if parts == Parts::Switch {
        let body = code!(use #runtime::expansion as __rt; #hoisted #tie #layout #run);
        return item(function, &rewritten, body);
    }

    let mut printer = Printer::new(Side::Shadow(machine.body), closures, parts);
    let patterns = printer.name_params(names.clone());
    // Those captures hide any item of their name in the switch, so nothing may use one.
    let is_local = |slot: &&Slot| !machine.body.is_param(slot.var);
    let locals = named.iter().filter(is_local).map(|slot| &slot.name);
    let hidden = code!(#(let mut #locals: __rt::Anchor;)*);
    let noted = printer.noted.insert(Default::default()).clone();
    let flow = printer.unbraced(&machine.body.flow);
    let shadow = shadow(
        function,
        &rewritten,
        patterns,
        code!(#hidden #flow),
        &noted.take(),
    );
    let quiet = quiet();
    let body = code! {
        use #runtime::expansion as __rt;
        #hoisted
        #quiet
        if true {
            #tie
            #layout
            return #run;
        }
        #shadow
    };
    item(function, &rewritten, body)
}

/// The expansion of a `suspending!` that stands alone.
pub fn standalone(
    runtime: &TokenStream,
    hoisted: &TokenStream,
    closure: &Expr,
    closures: &Closures,
    parts: Parts,
) -> TokenStream {
    let closure = Printer::new(Side::Outside, closures, parts).expr(closure);
    code!({ use #runtime::expansion as __rt; #hoisted #closure })
}
