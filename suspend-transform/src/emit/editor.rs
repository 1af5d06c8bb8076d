//! Expansions for rust-analyzer: the source, with each suspension as an ordinary call.
//!
//! ```text
//! scope(|it| load(it).suspend).suspend
//! scope(make.shadow(|it| load(it, Anchor.cont()).suspend()), Anchor.cont()).suspend()
//! ```
//!
//! To complete a name, rust-analyzer expands the code with and without a word at the cursor, and needs both
//! expansions to be alike up to the cursor. So little is put in front of the user's tokens, and nothing is
//! moved.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};

use super::code::{PrintSide, Printer};
use super::signature::Rewritten;
use super::unparsed::{surrounded, without_markers};
use crate::OutputParts;
use crate::machine::Closures;
use crate::model::template::hole;
use crate::model::*;
use crate::parse::function::Function;
use crate::tokens::code;

pub fn function(function: &Function, unit: Unit) -> TokenStream {
    let rewritten = Rewritten::new(function);
    let (patterns, bindings) = rewritten.bindings(function);
    let body = source(unit);
    let body = code!({ #bindings #body });
    let (params, body) = rewritten.as_closure(function, None, patterns, body);
    let (tie, returns) = rewritten.returns(function, false);
    let run = code!(__rt::immediate(cont_, #returns, #params).run(#body));
    let run = super::blocking(function, run);
    let body = code!(__rt::editor_only!(); #tie #run);
    super::item(
        function,
        &rewritten,
        surrounded(&function.options.runtime, body),
    )
}

/// A `suspending!` that stands alone.
pub fn closure(runtime: &TokenStream, unit: Unit) -> TokenStream {
    let closure = source(unit);
    surrounded(runtime, code!(__rt::editor_only!(); #closure))
}

fn source(Unit { hoisted, body, .. }: Unit) -> TokenStream {
    let mut value = body.value;
    value.rewrite(&mut as_plain);
    let value =
        Printer::new(PrintSide::Outside, &Closures::new(), OutputParts::Source).expr(&value);
    quote!(#hoisted #value)
}

/// Makes plain Rust of `expr`, but not of the expressions inside it.
fn as_plain(expr: &mut Expr) {
    let suspends = |it: &Expr| it.suspends || matches!(it.kind, ExprKind::Suspending(_));
    let logs =
        |it: &Expr| matches!(&it.kind, ExprKind::Operation(it) if matches!(it.form, Form::Logging));
    let around = |inner: Expr, tokens| inner.inside(Template::Written(tokens));
    let (hole, span) = (hole(), expr.span);
    match &mut expr.kind {
        ExprKind::Macro(it) => match it.meaning.take() {
            Some((meaning, _)) if meaning.any(&logs) => {
                it.call.tokens = without_markers(it.call.tokens.clone());
            }
            // `pin!(name);` has become a `let`, where only its meaning can stand.
            Some((meaning, how)) if how == Confirmation::Pins || meaning.any(&suspends) => {
                *expr = meaning;
                as_plain(expr);
            }
            _ => {}
        },
        ExprKind::Await(future) => *expr = around(future.take(), code!(#hole.awaited_())),
        ExprKind::Call(call) => match (call.marker.take(), &mut call.callee) {
            (_, Callee::Closure(closure)) => {
                call.callee = Callee::Function(around(closure.take(), code!((#hole.__call))));
            }
            (Some(marker), _) => {
                let cont = ExprKind::Atom(code!(__rt::Anchor.cont()), Atom::Item);
                call.args.push(Expr::new(span, cont));
                *expr = around(expr.take(), quote_spanned!(marker=> #hole.suspend()));
            }
            (None, _) => {}
        },
        ExprKind::Suspending(it) => {
            let params = it.body.params.iter().map(|Param { pattern, ty, .. }| {
                let (pattern, ty) = (&pattern.syntax, ty.iter());
                quote!(#pattern #(: #ty)*)
            });
            let (keyword, output) = (it.is_move.then(|| code!(move)), it.output.iter());
            let path = it.path.iter().map(ToTokens::to_token_stream);
            let closure =
                code!(#keyword |#(#params),*| #(-> #output)* { #(use #path as _;)* #hole });
            // The `break` gives the closure the type that is expected, before its body is looked at.
            let typed = code!(('closure: {
                match __rt::closure_type() {
                    make if false => break 'closure make.expected(__rt::impossible()),
                    make => make.shadow(#closure),
                }
            }));
            *expr = around(it.body.value.take(), typed);
        }
        _ => {}
    }
}
