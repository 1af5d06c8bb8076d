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
//!
//! In an `async fn`, `#[instrument]` has put the body in an instrumented block. The body gets the same guard.
//!
//! ```text
//! let span = span!(..);                            let span = span!(..);
//! let future = async move { body };                let guard = enter_span(span, ..).suspend;
//! instrument(future, span).await                   { body }
//! ```

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote_spanned};
use syn::visit_mut::{self, VisitMut};
use syn::{Block, Expr, Pat, Stmt, parse_quote_spanned};

use super::function::Function;
use super::{Result, refuse};
use crate::tokens::{contains_word, generated_at};

const SPAN: &str = "__tracing_attr_span";
const GUARD: &str = "__tracing_attr_guard";
const FUTURE: &str = "__tracing_instrument_future";
const UNKNOWN: &str = "#[suspend] does not know this version of `#[instrument]`: remove that, and \
                       run the body under `with_context(span, ..)`";

/// Whether `body` has code of `#[instrument]`.
pub fn is_in(body: &impl ToTokens) -> bool {
    let tokens = body.to_token_stream();
    // rustc prints tokens faster than an unoptimised macro walks them.
    tokens.to_string().contains(SPAN) && contains_word(tokens, SPAN)
}

/// Rewrites the code of each `#[instrument]` on `function`.
pub fn adapt(body: &mut Block, function: &Function) -> Result<()> {
    let (name, runtime) = (&function.sig.ident, &function.options.runtime);
    let mut adapter = Adapter {
        name,
        runtime,
        is_async: function.options.is_polled,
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
    is_async: bool,
    is_known: bool,
}

impl Adapter<'_> {
    fn entering(&self, span: &impl ToTokens) -> Expr {
        let (runtime, at) = (self.runtime, generated_at(self.name.span()));
        parse_quote_spanned! {at=>
            #runtime::expansion::enter_span(
                ::tracing::Span::is_disabled(&#span),
                #span,
                |span| _ = ::tracing::Span::with_subscriber(span, |(id, to)| to.enter(id)),
                |span| _ = ::tracing::Span::with_subscriber(span, |(id, to)| to.exit(id)),
            )
            .suspend
        }
    }

    fn calling(&self, closure: &impl ToTokens) -> Expr {
        let (runtime, at) = (self.runtime, generated_at(self.name.span()));
        parse_quote_spanned!(at=> #runtime::suspending!(#closure).call_once(()).suspend)
    }

    /// Rewrites `block` if it is what `#[instrument]` makes of an `async fn`.
    fn unwrap_future(&mut self, block: &mut Block) -> Option<()> {
        let [.., span, future, Stmt::Expr(Expr::If(branch), None)] = &mut *block.stmts else {
            return None;
        };
        let ((span, _), (_, Expr::Async(future))) =
            (binding(span, SPAN)?, binding(future, FUTURE)?)
        else {
            return None;
        };
        let (at, mut body) = (generated_at(self.name.span()), future.block.clone());
        if let Some(value) = body.stmts.first_mut().and_then(reported)
            && let Expr::Await(it) = &*value
            && let Expr::Async(inner) = &*it.base
        {
            let inner = &inner.block;
            *value = self.calling(&quote_spanned!(at=> move || #inner));
        }
        // What is left of the branch is the code for `follows_from`.
        branch.then_branch.stmts.pop();
        branch.else_branch = None;
        let follows = (!branch.then_branch.stmts.is_empty()).then_some(&branch);
        let entry = self.entering(span);
        let stmts: Vec<Stmt> = parse_quote_spanned!(at=> #follows let _entered = #entry; #body);
        block.stmts.splice(block.stmts.len() - 2.., stmts);
        self.is_known = true;
        Some(())
    }
}

impl VisitMut for Adapter<'_> {
    fn visit_block_mut(&mut self, block: &mut Block) {
        visit_mut::visit_block_mut(self, block);
        if self.is_async && self.unwrap_future(block).is_some() {
            return;
        }
        let mut stmts = block.stmts.iter_mut();
        let Some(entry) = stmts.find_map(entry) else {
            return;
        };
        if let Expr::MethodCall(call) = entry {
            *entry = self.entering(&call.receiver);
            self.is_known = true;
        }
        if let Some(value) = stmts.next().and_then(reported)
            && let Expr::Call(call) = &*value
            && let Expr::Paren(callee) = &*call.func
            && let Expr::Closure(closure) = &*callee.expr
        {
            *value = self.calling(closure);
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

/// The name and the value in `let name = value;`.
fn binding<'a>(stmt: &'a Stmt, name: &str) -> Option<(&'a Ident, &'a Expr)> {
    match stmt {
        Stmt::Local(it)
            if let Pat::Ident(own) = &it.pat
                && own.ident == name =>
        {
            Some((&own.ident, &it.init.as_ref()?.expr))
        }
        _ => None,
    }
}

/// Where the code for `err` or `ret` would run the body.
fn reported(stmt: &mut Stmt) -> Option<&mut Expr> {
    match stmt {
        Stmt::Expr(Expr::Match(it), _) => Some(&mut it.expr),
        Stmt::Local(syn::Local { init: Some(it), .. }) => Some(&mut it.expr),
        _ => None,
    }
}
