//! From a normal form and its machine to tokens. Nothing here can fail.

pub mod async_fn;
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

use proc_macro2::{Delimiter, Ident, Span, TokenStream};
use quote::{ToTokens, quote};
use syn::{ReceiverKind, ReturnType, Type};

use self::code::{PrintSide, Printer, no_lints};
use self::signature::Rewritten;
use crate::OutputParts;
use crate::machine::{Closures, Machine};
use crate::model::Expr;
use crate::normal::{Op, Slot};
use crate::parse::function::Function;
use crate::tokens::{code, group, located};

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
    match function.options.blocking && !function.options.is_polled {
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

/// A function that was refused. Its signature spares its callers an error, and its body keeps editors working.
pub fn fallback(function: &Function, error: &syn::Error, keep_body: bool) -> TokenStream {
    let (no_lints, error) = (no_lints(), error.to_compile_error());
    let rewritten = Rewritten::new(function);

    let body = function.body.as_ref().filter(|_| keep_body).map(|body| {
        let body = unparsed::without_markers(body.to_token_stream());
        let (patterns, bindings) = rewritten.bindings(function);
        let shadow = shadow(function, &rewritten, patterns, code!(#bindings #body), &[]);
        unparsed::surrounded(&function.options.runtime, code!(#shadow;))
    });
    let item = item(function, &rewritten, code!(#error #body));
    let outside = function.body.is_none().then_some(error);
    quote!(#outside #no_lints #item)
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
    switch: TokenStream,
    shadow: TokenStream,
) -> TokenStream {
    let names = named.iter().map(|slot| &slot.name);
    let (receiver, variables): (Vec<_>, Vec<_>) = names.partition(|name| *name == "self");
    let (variables, no_lints) = (code!((#(mut #variables,)*)), no_lints());
    match &*receiver {
        _ if named.is_empty() => code!(__rt::run(#entry, #no_lints #switch, #shadow)),
        [receiver] => code!({
            let call_ = #entry.with_receiver();
            #no_lints
            if false {
                let (pinned_, #variables): (__rt::PhantomPinned, _) = __rt::any();
                #receiver = __rt::any();
                return call_.switch(#switch);
            }
            call_.run_unbuilt()
        }),
        _ => code!(__rt::run_unbuilt(#entry, #no_lints |pinned_, #variables| { #switch }, #shadow)),
    }
}

pub fn function(
    function: &Function,
    hoisted: &TokenStream,
    machine: &Machine,
    closures: &Closures,
    parts: OutputParts,
) -> TokenStream {
    let mut rewritten = Rewritten::new(function);
    let named = &machine.body.facts.named;
    let names_self = named.iter().any(|slot| slot.name == "self");
    if names_self {
        rewritten.make_self_mutable();
    }
    let (tie, value) = rewritten.returns(function, machine.exits_early);
    let output = &function.sig.output;
    let is_never = matches!(output, ReturnType::Type(_, ty) if matches!(**ty, Type::Never(_)));
    let is_unit = matches!(output, ReturnType::Default);
    // The type that is expected of `run` gives the result, where there is one to expect.
    let is_stated = !tie.is_empty() || function.options.blocking || names_self;
    let returning = match () {
        _ if is_unit => TokenStream::new(),
        _ if machine.exits_early && !is_never => code!(.returning(#value.or_early_())),
        _ if is_stated => code!(.returning(#value)),
        _ => TokenStream::new(),
    };
    let (names, counts) = (&rewritten.names, layout::counts(machine));
    let entry = match (machine.is_pinned, is_unit) {
        (true, false) => code!(__rt::on_heap(cont_, (#(#names,)*), layout_)),
        (true, true) => code!(__rt::unit_on_heap(cont_, (#(#names,)*), layout_)),
        (false, false) => code!(__rt::on_stack(cont_, (#(#names,)*), #counts)),
        (false, true) => code!(__rt::unit_on_stack(cont_, (#(#names,)*), #counts)),
    };
    let entry = code!(unsafe { #entry } #returning);
    let mut printer = Printer::new(PrintSide::Switch(machine), closures, parts);
    printer.returns_as_written = is_never || is_unit;
    let switch = printer.switch(machine, None);
    let run = |shadow| blocking(function, start(named, entry, switch, shadow));

    let layout = (machine.is_pinned).then(|| code!(let layout_ = __rt::hidden(#counts);));
    let body = if parts == OutputParts::Switch {
        let run = run(TokenStream::new());
        code!(#tie #layout #run)
    } else {
        let (patterns, body, noted) = shadow_body(machine, names, closures, parts);
        // The shadow is an argument of `run`, unless it needs a `self` that the call has taken, or warnings
        // about guards have to follow it.
        let shares_self = (function.sig.receiver())
            .is_none_or(|it| matches!(it.kind, ReceiverKind::Reference(_, _, None)));
        if shares_self && !names_self && noted.is_empty() {
            let run = run(rewritten.as_argument(patterns, body));
            code!(#tie #layout #run)
        } else {
            let run = run(code!(__rt::shadow_follows));
            let shadow = shadow(function, &rewritten, patterns, body, &noted);
            code!(if true { #tie #layout return #run; } #shadow)
        }
    };
    let runtime = &function.options.runtime;
    item(
        function,
        &rewritten,
        code!(use #runtime::expansion as __rt; #hoisted #body),
    )
}

/// The patterns of the shadow's parameters, its statements, and the spans of the types that they note.
fn shadow_body(
    machine: &Machine,
    names: &[Ident],
    closures: &Closures,
    parts: OutputParts,
) -> (Vec<TokenStream>, TokenStream, Vec<Span>) {
    let mut printer = Printer::new(PrintSide::Shadow(machine.body), closures, parts);
    let patterns = printer.name_params(names.to_vec());
    // In the switch, a capture hides any item of its name. A stand-in hides the item in the shadow too, so
    // that code which uses the item is rejected.
    let is_local = |slot: &&Slot| !machine.body.is_param(slot.var);
    let locals = machine
        .body
        .facts
        .named
        .iter()
        .filter(is_local)
        .map(|slot| &slot.name);
    let noted = printer.noted.insert(Default::default()).clone();
    let term = printer.unbraced(&machine.body.term);
    (
        patterns,
        code!(#(let mut #locals: __rt::Anchor;)* #term),
        noted.take(),
    )
}

/// The expansion of a `suspending!` that stands alone.
pub fn standalone(
    runtime: &TokenStream,
    hoisted: &TokenStream,
    closure: &Expr,
    closures: &Closures,
    parts: OutputParts,
) -> TokenStream {
    let printer = Printer::new(PrintSide::Outside, closures, parts);
    let items = code!(use #runtime::expansion as __rt; #hoisted);
    match closure.op() {
        Some(Op::Suspending(it)) if closure.attrs.is_empty() => {
            located(closure.span, || printer.suspending(it, closure.span, items))
        }
        _ => {
            let closure = printer.expr(closure);
            code!({ #items #closure })
        }
    }
}
