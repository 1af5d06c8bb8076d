//! What `#[tracing::instrument]` has made of a body, which it took for that of a plain function.
//!
//! ```text
//! let span; let guard;                             let span; let guard;
//! if enabled {                                     if enabled {
//!     span = span!(..);                                span = span!(..);
//!     guard = span.enter();                            guard = enter_span(span, ..).suspend;
//! }                                                }
//! match (move || body)() { .. }                    match suspending!(move || body).call_once(()).suspend { .. }
//! ```
//!
//! The new guard leaves the span whenever the coroutine suspends. The closure is there only with
//! `err` or `ret`.

use proc_macro2::{Ident, TokenStream};
use quote::ToTokens;
use syn::visit_mut::{self, VisitMut};
use syn::{Block, Expr, Stmt, parse_quote_spanned};

use super::{Result, refuse};
use crate::tokens::{contains_word, generated_at};

const SPAN: &str = "__tracing_attr_span";
const GUARD: &str = "__tracing_attr_guard";
const UNKNOWN: &str = "#[suspend] does not know this version of `#[instrument]`: remove that, and \
                       run the body under `with_context(span, ..)`";

/// Whether `body` has code of `#[instrument]`.
pub fn is_in(body: &impl ToTokens) -> bool {
    let tokens = body.to_token_stream();
    // rustc prints tokens faster than an unoptimised macro walks them.
    tokens.to_string().contains(SPAN) && contains_word(tokens, SPAN)
}

/// Rewrites the code of each `#[instrument]` on the function `name`.
pub fn adapt(body: &mut Block, name: &Ident, runtime: &TokenStream) -> Result<()> {
    let mut adapter = Adapter {
        name,
        runtime,
        is_known: false,
    };
    adapter.visit_block_mut(body);
    match adapter.is_known {
        true => Ok(()),
        false => refuse(name.span(), UNKNOWN),
    }
}

struct Adapter<'a> {
    name: &'a Ident,
    runtime: &'a TokenStream,
    is_known: bool,
}

impl VisitMut for Adapter<'_> {
    fn visit_block_mut(&mut self, block: &mut Block) {
        visit_mut::visit_block_mut(self, block);
        let (runtime, at) = (self.runtime, generated_at(self.name.span()));
        let mut stmts = block.stmts.iter_mut();
        let Some(entry) = stmts.find_map(entry) else {
            return;
        };
        if let Expr::MethodCall(call) = entry {
            let span = &call.receiver;
            *entry = parse_quote_spanned! {at=>
                #runtime::expansion::enter_span(
                    ::tracing::Span::is_disabled(&#span),
                    #span,
                    |span| _ = ::tracing::Span::with_subscriber(span, |(id, to)| to.enter(id)),
                    |span| _ = ::tracing::Span::with_subscriber(span, |(id, to)| to.exit(id)),
                )
                .suspend
            };
            self.is_known = true;
        }
        let value = match stmts.next() {
            Some(Stmt::Expr(Expr::Match(it), _)) => &mut it.expr,
            Some(Stmt::Local(syn::Local { init: Some(it), .. })) => &mut it.expr,
            _ => return,
        };
        if let Expr::Call(call) = &**value
            && let Expr::Paren(callee) = &*call.func
            && let Expr::Closure(closure) = &*callee.expr
        {
            **value =
                parse_quote_spanned!(at=> #runtime::suspending!(#closure).call_once(()).suspend);
        }
    }

    fn visit_item_mut(&mut self, _: &mut syn::Item) {}
}

/// The call in `if .. { ..; guard = span.enter(); }`.
fn entry(stmt: &mut Stmt) -> Option<&mut Expr> {
    let is = |expr: &Expr, name| matches!(expr, Expr::Path(it) if it.path.is_ident(name));
    if let Stmt::Expr(Expr::If(it), _) = stmt
        && let Some(Stmt::Expr(Expr::Assign(assign), _)) = it.then_branch.stmts.last_mut()
        && let Expr::MethodCall(call) = &*assign.right
        && (is(&assign.left, GUARD) && is(&call.receiver, SPAN) && call.method == "enter")
    {
        return Some(&mut assign.right);
    }
    None
}
