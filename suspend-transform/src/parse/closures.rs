//! Which closures suspend, and the mistakes with closures that show without types.
//!
//! A wrong answer here is a type error: a `Suspending` and a plain closure are different types.

use proc_macro2::{Ident, Span, TokenStream};
use quote::ToTokens;
use syn::visit::{self, Visit};
use syn::{Expr as Syn, ExprClosure, FnArg, Member, Pat, ReturnType, Type, TypeParamBound};

use super::macros::{arguments, find_suspension, name_and_span};
use super::{Parser, Result, Within, refuse, sugar};
use crate::model::*;
use crate::tokens::{is_one_of, last_name, name_of};

const MAX_PARAMS: usize = 12;

/// The runtime's suspending functions whose closures have parameters, and so cannot be plain.
const TAKE_SUSPENDING: &str = "coroutine_scope join_all select_all supervisor_scope try_join_all \
     try_finally try_finally_fallible try_scope with_resource with_resource_fallible";
/// The runtime's suspending functions that take a plain closure.
const TAKE_PLAIN: &str = "suspend_cancellable_coroutine suspend_coroutine \
                          suspend_coroutine_unintercepted_or_return";
/// The standard methods that call a closure for each item.
const LOOPS: &str = "all any filter filter_map find find_map flat_map fold for_each inspect map \
                     map_while partition position reduce retain retain_mut scan skip_while \
                     take_while try_fold try_for_each";
/// The standard methods that call a closure to compare items.
const COMPARE: &str = "binary_search_by binary_search_by_key dedup_by dedup_by_key max_by \
                       max_by_key min_by min_by_key partition_point sort_by sort_by_cached_key \
                       sort_by_key sort_unstable_by sort_unstable_by_key";
/// The standard methods that call a closure in one case.
const BRANCHES: &str = "and_modify and_then get_or_init get_or_insert_with inspect_err is_err_and \
                        is_none_or is_ok_and is_some_and map_err map_or map_or_else ok_or_else \
                        or_else or_insert_with then unwrap_or_else";

/// What the declaration of a variable shows about the calls on it.
#[derive(Clone, Copy, PartialEq)]
pub enum CallHint {
    Suspending,
    Plain,
    /// The parameter of a scope's block.
    Scope,
}

/// Finds the first suspension in the body of a closure.
struct SuspensionSearch {
    /// Also looks in nested closures, except those in `suspending!`.
    enters_closures: bool,
    found: Option<Span>,
}

impl Visit<'_> for SuspensionSearch {
    fn visit_expr(&mut self, expr: &Syn) {
        match expr {
            _ if self.found.is_some() => {}
            Syn::Await(it) => self.found = Some(it.await_token.span),
            Syn::Field(it) if matches!(&it.member, Member::Named(name) if name == "suspend") => {
                self.found = Some(syn::spanned::Spanned::span(&it.member))
            }
            Syn::Closure(it) if !self.enters_closures || it.asyncness.is_some() => {}
            Syn::Async(_) | Syn::Const(_) => {}
            _ => visit::visit_expr(self, expr),
        }
    }

    fn visit_item(&mut self, _: &syn::Item) {}

    fn visit_macro(&mut self, mac: &syn::Macro) {
        let (name, span) = name_and_span(mac);
        // A macro with one of these words in its name quotes its arguments, or puts them in a body of its own.
        let has_own_body = "async block_on quote spawn stream stringify".split(' ');
        if self.found.is_some()
            || name == "suspending"
            || has_own_body.into_iter().any(|it| name.contains(it))
        {
            return;
        }
        // Without its crate, a `select!` may be one that blocks, such as crossbeam's.
        let krate = mac.path.segments.first().map(|it| name_of(&it.ident));
        if is_one_of("join select select_biased try_join", &name)
            && krate.is_some_and(|it| is_one_of("futures futures_util tokio", &it))
        {
            return self.found = Some(span);
        }
        match arguments(&mac.tokens) {
            Some(args) => args.iter().for_each(|it| self.visit_expr(it)),
            None => self.found = find_suspension(mac.tokens.clone()),
        }
    }
}

fn suspension_in(closure: &ExprClosure, enters_closures: bool) -> Option<Span> {
    let mut search = SuspensionSearch {
        enters_closures,
        found: None,
    };
    if closure.asyncness.is_none() {
        search.visit_expr(&closure.body);
    }
    search.found
}

/// What to write in place of a closure that suspends, if `callee` is known to take a plain one.
fn rewrite_for(callee: &[String], is_method: bool, is_marked: bool) -> Option<&'static str> {
    const BLOCKS: &str = "suspend before the closure, or call `run_blocking` in it";
    const BEFORE: &str = "suspend before the closure, and use the value in it";
    Some(match callee {
        [.., name] if is_one_of(TAKE_PLAIN, name) => BEFORE,
        _ if is_marked => return None,
        [name] if is_method && is_one_of(LOOPS, name) => "write a `for` loop or a `match`",
        [name] if is_method && is_one_of(COMPARE, name) => {
            "compute the keys first, in a `for` loop"
        }
        [name] if is_method && is_one_of(BRANCHES, name) => "write a `match` or an `if`",
        [name] if is_method && name == "invoke_on_completion" => "launch a coroutine in it",
        [.., name] if is_one_of("block_in_place spawn_blocking", name) => BLOCKS,
        [.., name] if name == "catch_unwind" => "write `catching(..).suspend`",
        [.., module, _] if module == "thread" => BLOCKS,
        [.., module, _] if module == "iter" => "write `sequence(|out| ..)`",
        [.., module, _] if module == "array" => "write a `for` loop",
        _ => return None,
    })
}

/// The names in the path of a function, or the name of a method.
fn names_of(callee: &Callee) -> Vec<String> {
    let tokens = match (callee, &callee.expr().kind) {
        (Callee::Method(_, method), _) => return vec![name_of(&method.name)],
        (_, ExprKind::Atom(tokens, _)) => tokens.clone(),
        _ => return Vec::new(),
    };
    let segments = syn::parse2::<syn::ExprPath>(tokens).map(|it| it.path.segments);
    let segments = segments.into_iter().flatten();
    segments.map(|it| name_of(&it.ident)).collect()
}

fn is_closure_bound(bound: &TypeParamBound) -> bool {
    let is_closure = |name: &Ident| is_one_of("Fn FnMut FnOnce", &name_of(name));
    matches!(bound, TypeParamBound::Trait(it) if last_name(&it.path).is_some_and(is_closure))
}

fn call_hint_of_type(ty: &Type, generics: &syn::Generics) -> Option<CallHint> {
    let is_plain = match ty {
        Type::Group(it) => return call_hint_of_type(&it.elem, generics),
        Type::Paren(it) => return call_hint_of_type(&it.elem, generics),
        Type::Reference(it) => return call_hint_of_type(&it.elem, generics),
        Type::Path(it) if last_name(&it.path)? == "Suspending" => {
            return Some(CallHint::Suspending);
        }
        Type::ImplTrait(it) => it.bounds.iter().any(is_closure_bound),
        Type::TraitObject(it) => it.bounds.iter().any(is_closure_bound),
        Type::Path(it) => {
            let name = it.path.get_ident()?;
            let inline = generics.type_params().filter(|it| it.ident == *name);
            let clauses = generics.where_clause.iter().flat_map(|it| &it.predicates);
            let clauses = clauses.filter_map(|it| match it {
                syn::WherePredicate::Type(it) => {
                    matches!(&it.bounded_ty, Type::Path(ty) if ty.path.is_ident(name))
                        .then_some(&it.bounds)
                }
                _ => None,
            });
            let mut bounds = inline.map(|it| &it.bounds).chain(clauses).flatten();
            bounds.any(is_closure_bound)
        }
        _ => false,
    };
    is_plain.then_some(CallHint::Plain)
}

impl Parser {
    /// A closure that is not an argument of a call.
    pub fn any_closure(&mut self, closure: ExprClosure) -> Result<Expr> {
        match suspension_in(&closure, false) {
            Some(_) => self.bare_suspending(closure),
            None => self.closure(Syn::Closure(closure)),
        }
    }

    /// An argument of a call. The callee may show whether a closure there has to suspend.
    pub fn argument(&mut self, arg: Syn, callee: &Callee, is_marked: bool) -> Result<Expr> {
        let closure = match arg {
            Syn::Closure(it) if it.attrs.is_empty() && it.asyncness.is_none() => it,
            Syn::Group(it) if matches!(*it.expr, Syn::Closure(_)) => {
                return self.argument(*it.expr, callee, is_marked);
            }
            arg => return self.expr(arg),
        };
        let (names, is_method) = (names_of(callee), matches!(callee, Callee::Method(..)));
        let name = names.last().map_or("", String::as_str);
        // These take a suspending closure even if the marker is missing, so that rustc reports the missing
        // marker and not the closure.
        let launches_scope = is_method && is_one_of("launch_scope spawn_scope", name);
        let is_by_name = !is_method && is_one_of(TAKE_SUSPENDING, name) || launches_scope;
        let suspends = match rewrite_for(&names, is_method, is_marked) {
            Some(rewrite) if let Some(marker) = suspension_in(&closure, false) => {
                let message =
                    format!("a plain closure cannot suspend, and `{name}` takes one: {rewrite}");
                return refuse(marker, &message);
            }
            Some(_) => false,
            None if is_by_name && (is_marked || launches_scope || name == "coroutine_scope") => {
                true
            }
            None => (is_marked || is_by_name) && suspension_in(&closure, true).is_some(),
        };
        if suspends
            && is_by_name
            && name.ends_with("_scope")
            && matches!(closure.inputs.first(), Some(Pat::Ident(_)))
        {
            self.call_hints.insert(self.next_var(), CallHint::Scope);
        }
        match suspends {
            true => self.nested(|this| this.bare_suspending(closure)),
            false => self.expr(Syn::Closure(closure)),
        }
    }

    fn bare_suspending(&mut self, closure: ExprClosure) -> Result<Expr> {
        if let Some(lifetimes) = &closure.lifetimes {
            let message = "a suspending closure cannot have `for<..>`: put it in the bound";
            return refuse(lifetimes.for_token.span, message);
        }
        self.suspending_closure(None, closure, true)
    }

    /// The arguments of `suspending!`.
    pub fn suspending(
        &mut self,
        path: Option<syn::Path>,
        tokens: TokenStream,
        span: Span,
    ) -> Result<Expr> {
        self.suspending_closure(path, sugar::suspending_closure(tokens, span)?, false)
    }

    fn suspending_closure(
        &mut self,
        path: Option<syn::Path>,
        closure: ExprClosure,
        is_bare: bool,
    ) -> Result<Expr> {
        let span = closure.inputs_begin.span;
        if closure.inputs.len() > MAX_PARAMS {
            let message = "a suspending closure takes at most 12 parameters: group some in a tuple";
            return refuse(span, message);
        }
        let first_var = self.next_var();
        let body = self.inside(Within::Suspending, |this| {
            let params = this.closure_params(closure.inputs)?;
            Ok(Body {
                params,
                value: this.expr(*closure.body)?,
                first_var,
            })
        })?;
        let output = match closure.output {
            ReturnType::Default => None,
            ReturnType::Type(_, ty) => Some(ty.into_token_stream()),
        };
        let suspending = Suspending {
            path,
            is_bare,
            is_move: closure.capture.is_some(),
            taken_by_field: Vec::new(),
            output,
            body,
        };
        Ok(self.node(span, ExprKind::Suspending(Box::new(suspending))))
    }

    /// Notes which of a function's parameters, already declared, are closures.
    pub fn note_closure_params(&mut self, sig: &syn::Signature) {
        for input in &sig.inputs {
            if let FnArg::Typed(it) = input
                && let Pat::Ident(name) = &*it.pat
                && let Some(var) = self.names.resolve(&name.ident)
                && let Some(hint) = call_hint_of_type(&it.ty, &sig.generics)
            {
                self.call_hints.insert(var, hint);
            }
        }
    }

    /// Notes a `let` without a type that binds a closure.
    pub fn note_closure_local(&mut self, pattern: &Pattern, init: &Expr) {
        let hint = match &init.kind {
            ExprKind::Suspending(_) => CallHint::Suspending,
            ExprKind::Closure(_) => CallHint::Plain,
            _ => return,
        };
        (self.call_hints).extend(pattern.single_binding().map(|var| (var, hint)));
    }

    /// Refuses `.suspend` after a `launch` or a `spawn`, which starts a child and does not suspend.
    pub fn check_launch(
        &self,
        receiver: &Expr,
        method: &Ident,
        marker: Option<Span>,
    ) -> Result<()> {
        let is_scope = match &receiver.kind {
            ExprKind::Local(var, _) => self.call_hints.get(var) == Some(&CallHint::Scope),
            ExprKind::Atom(path, _) => path.to_string() == "GlobalScope",
            _ => false,
        };
        let (marker, wait) = match marker {
            Some(marker) if is_scope && method == "launch" => (marker, "join"),
            Some(marker) if is_scope && method == "spawn" => (marker, "wait"),
            _ => return Ok(()),
        };
        let message = format!(
            "`{method}` starts a child and does not suspend: remove `.suspend`, or write `.{wait}().suspend`"
        );
        refuse(marker, &message)
    }

    /// Refuses a call of a closure that lacks its marker, or has one too many.
    pub fn check_closure_call(&self, callee: &Expr, marker: Option<Span>) -> Result<()> {
        let (var, name) = match &callee.without_parens().kind {
            ExprKind::Local(var, name) => (var, name),
            ExprKind::Suspending(_) if marker.is_none() => {
                let message = "this closure suspends: write `.suspend` after its call";
                return refuse(callee.span, message);
            }
            _ => return Ok(()),
        };
        match (self.call_hints.get(var), marker) {
            (Some(CallHint::Suspending), None) => {
                let message =
                    format!("`{name}` is a suspending closure: write `{name}(..).suspend`");
                refuse(name.span(), &message)
            }
            (Some(CallHint::Plain), Some(marker)) => {
                let message = format!(
                    "`{name}` is a plain closure: remove `.suspend`, or make it a suspending one, \
                     whose type is `Suspending<impl Fn(..)>` and whose value is `suspending!(|..| ..)`"
                );
                refuse(marker, &message)
            }
            _ => Ok(()),
        }
    }
}
