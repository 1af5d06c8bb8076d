//! From a machine and the model to tokens. Nothing here can fail.

mod replay;
mod shadow;
mod signature;
mod switch;
mod unparsed;

use proc_macro2::{Delimiter, TokenStream};
use quote::{ToTokens, quote};

use self::shadow::Shadow;
use self::signature::Rewritten;
use self::switch::{Switch, tuple_tree};

use crate::machine::{ClosureParts, Machine, Notes};
use crate::model::Unit;
use crate::parse::function::{Function, Options};
use crate::tokens::{code, group, unselfed};

/// The shadow gives the user's lints, so the machine gives none.
fn quiet() -> TokenStream {
    quote!(#[allow(warnings, unused, clippy::all, clippy::pedantic)])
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

/// A trait method without a body.
pub fn declaration(function: &Function, options: &Options) -> TokenStream {
    item(
        function,
        &Rewritten::new(function, options),
        TokenStream::new(),
    )
}

/// A function that was refused. Its signature keeps callers quiet, and its body editors working.
pub fn fallback(
    function: &Function,
    options: &Options,
    error: &syn::Error,
    keep_body: bool,
) -> TokenStream {
    let (quiet, error) = (quiet(), error.to_compile_error());
    let rewritten = Rewritten::new(function, options);

    let body = function.body.as_ref().filter(|_| keep_body).map(|body| {
        let body = unparsed::without_markers(body.to_token_stream());
        let closure = rewritten.as_closure(function, &rewritten.inferred, code!(), &body);
        unparsed::surrounded(&options.runtime, code!(__rt::shadow(#closure);))
    });
    let item = item(function, &rewritten, code!(#error #body));
    let outside = function.body.is_none().then_some(error);
    quote!(#outside #quiet #item)
}

/// A `suspending!` that does not parse. Its tokens keep editors working.
pub fn unparsed_closure(
    runtime: &TokenStream,
    closure: TokenStream,
    error: &syn::Error,
) -> TokenStream {
    let (error, closure) = (error.to_compile_error(), unparsed::without_markers(closure));
    let closure = unparsed::surrounded(runtime, code!(let _ = #closure;));
    code!({ #closure #error })
}

/// A function without a suspension point, which needs neither a frame nor a shadow.
pub fn immediate(function: &Function, options: &Options, unit: &Unit) -> TokenStream {
    let rewritten = Rewritten::new(function, options);
    let (runtime, hoisted, result) = (&options.runtime, &unit.hoisted, &rewritten.inferred);
    let closure = rewritten.as_closure(
        function,
        result,
        code!(),
        &Shadow::as_written(&unit.body.value),
    );
    let (tie, returns) = rewritten.returns(options);
    let mut run = code!(__rt::ready(cont_, #returns, #closure));
    if options.blocking {
        run = code!(__rt::block_on(move |cont_| #run));
    }
    item(
        function,
        &rewritten,
        code!(use #runtime::expansion as __rt; #hoisted #tie #run),
    )
}

pub fn function(
    function: &Function,
    options: &Options,
    unit: &Unit,
    machine: &Machine,
    notes: &Notes,
) -> TokenStream {
    let rewritten = Rewritten::new(function, options);
    let (runtime, hoisted, result) = (&options.runtime, &unit.hoisted, &rewritten.inferred);
    let (tie, mut returns) = rewritten.returns(options);
    if machine.exits_early {
        returns = code!(#returns.or_early());
    }
    let names = rewritten
        .names
        .iter()
        .filter(|name| machine.captured_self.is_none() || *name != "self");
    let (start, switch) = (
        if options.blocking {
            code!(blocking_call)
        } else {
            code!(call)
        },
        Switch::new(machine),
    );
    let (placement, labels, switch) = (
        switch.placement(),
        switch.labels(),
        switch.closure(true, false),
    );
    let mut run =
        code!(unsafe { __rt::#start(cont_, (#(#names,)*)) }.#placement(#labels, #returns, #switch));
    if options.blocking {
        run = code!(__rt::block_on(move |cont_| #run));
    }

    let declared =
        (!notes.returned.is_empty()).then(|| code!(let returns_ = __rt::Returns::<#result>::IT;));
    let boxed = rewritten.returned_closure.as_ref();
    let body = Shadow::new(notes, boxed.is_some()).returned(&unit.body.value);
    let shadow = rewritten.as_closure(
        function,
        boxed.unwrap_or(result),
        code!(let anchor_ = __rt::Anchor; #declared),
        &body,
    );
    let quiet = quiet();
    item(
        function,
        &rewritten,
        code! {
            use #runtime::expansion as __rt;
            #hoisted
            #quiet
            if true {
                #tie
                return #run;
            }
            __rt::shadow(#shadow)
        },
    )
}

/// A block in which `closure_` has the type that the context expects, and then `rest`.
fn typed_closure(params: TokenStream, rest: TokenStream) -> TokenStream {
    code!(('closure: {
        let closure_ = unsafe { __rt::Closure::<_, #params>::new() };
        if false {
            break 'closure closure_.expected();
        }
        #rest
    }))
}

/// The expression that makes a suspending closure.
pub fn closure(parts: ClosureParts) -> TokenStream {
    let ClosureParts {
        expr,
        closure: it,
        machine,
        notes,
        captures,
        copies,
        renames_self,
        is_checked,
    } = parts;
    let shadow = Shadow::new(notes, false).closure(expr, it);
    let (machine, shadow) = (
        &machine,
        if renames_self {
            unselfed(shadow)
        } else {
            shadow
        },
    );
    let switch = Switch::new(machine);
    let (placement, labels, switch) = (
        switch.placement(),
        switch.labels(),
        switch.closure(it.is_move, true),
    );
    let (captures, quiet) = (tuple_tree(captures), quiet());
    let early = machine.exits_early.then(|| code!(.or_early()));
    let unchecked = (!is_checked).then(|| code!(loop {}));
    let params = it.body.params.iter().map(|_| code!(_));
    typed_closure(
        code!((#(#params,)*)),
        code! {
            if false {
                #unchecked
                #copies
                break 'closure closure_.shadow(#shadow);
            }
            let returns_ = closure_.returns()#early;
            #quiet
            let built_ = closure_.#placement(#captures, #labels, returns_, #switch);
            built_
        },
    )
}

/// The expansion of a `suspending!` that stands alone.
pub fn standalone(runtime: &impl ToTokens, unit: &Unit, closure: TokenStream) -> TokenStream {
    let hoisted = &unit.hoisted;
    code!({ use #runtime::expansion as __rt; #hoisted #closure })
}
