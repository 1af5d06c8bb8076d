//! From syn's tree to the model: resolves names and jumps, and finds the suspension points.

mod block;
pub mod cfg;
mod control;
mod expr;
pub mod function;
mod futures;
mod macros;
mod names;
mod opaque;
mod pattern;
mod sugar;

use std::collections::HashMap;

use proc_macro2::{Ident, Span, TokenStream};
use quote::ToTokens;
use syn::{ExprClosure, Lifetime, Pat, ReturnType};

use self::names::Names;
use crate::model::*;
use crate::tokens::{for_each_ident, hygiene_of, name_of};

/// How deep expressions may nest. The passes recurse.
const MAX_DEPTH: usize = 600;
const MAX_CLOSURE_PARAMS: usize = 12;

/// Why parsing cannot go on.
pub enum Stop {
    Refused(syn::Error),
    /// The body depends on this `cfg` predicate, which only rustc can evaluate.
    Undecided(TokenStream),
}

impl From<syn::Error> for Stop {
    fn from(error: syn::Error) -> Self {
        Self::Refused(error)
    }
}

type Result<T> = std::result::Result<T, Stop>;

fn refuse<T>(span: Span, message: &str) -> Result<T> {
    Err(syn::Error::new(span, message).into())
}

/// The innermost thing that has a body.
#[derive(Clone, Copy, PartialEq)]
enum Within {
    Suspending,
    Closure,
    Async,
}

struct Target {
    id: TargetId,
    label: Option<Lifetime>,
    is_loop: bool,
}

struct Parser {
    vars: Vec<Var>,
    names: Names,
    targets: Vec<Target>,
    within: Within,
    next_id: usize,
    depth: usize,
    hoisted: TokenStream,
    /// How often each identifier occurs in the whole input.
    occurrences: HashMap<String, usize>,
    /// Names that resolve to nothing in the body, and look like variables.
    free: Vec<Ident>,
}

/// Parses a function's parameters and body.
pub fn function(
    function: &function::Function,
    mut block: syn::Block,
    input: TokenStream,
) -> Result<Unit> {
    sugar::annotate_returned_closure(&function.sig.output, &mut block)?;
    let mut parser = Parser::new(input);
    let once = function.called_once_generics();
    let mut params = Vec::new();
    for (pat, ty) in function.params() {
        let class = pattern::class_of_type(&ty, &once);
        let pattern = parser.irrefutable(pat, class, false)?;
        params.push(Param { pattern, ty: None });
    }
    let span = block.brace_token.span.join();
    let block = parser.block(block, true)?;
    let value = parser.block_expr(span, block);
    Ok(parser.finish(Body {
        params,
        value,
        first_var: VarId(0),
    }))
}

/// Parses a `suspending!` that stands outside any `#[suspend]` body. The body of the unit is the
/// closure, and its first variables are those that the closure captures.
pub fn closure(input: &TokenStream) -> Result<Unit> {
    let mut survey = Parser::new(input.clone());
    survey.suspending(TokenStream::new(), input.clone(), Span::call_site())?;

    let mut parser = Parser::new(input.clone());
    for ident in survey.free {
        if parser.names.resolve_exactly(&ident).is_none() {
            parser.declare(ident, true, Class::Unknown);
        }
    }
    let value = parser.suspending(TokenStream::new(), input.clone(), Span::call_site())?;
    Ok(parser.finish(Body {
        params: Vec::new(),
        value,
        first_var: VarId(0),
    }))
}

impl Parser {
    fn new(input: TokenStream) -> Self {
        let mut occurrences = HashMap::new();
        for_each_ident(input, &mut |ident| {
            *occurrences.entry(name_of(&ident)).or_default() += 1
        });
        Self {
            vars: Vec::new(),
            names: Names::default(),
            targets: Vec::new(),
            within: Within::Suspending,
            next_id: 0,
            depth: 0,
            hoisted: TokenStream::new(),
            occurrences,
            free: Vec::new(),
        }
    }

    fn finish(self, body: Body) -> Unit {
        let words = self.occurrences.into_keys().collect();
        Unit {
            vars: self.vars,
            hoisted: self.hoisted,
            words,
            body,
        }
    }

    fn node(&mut self, span: Span, kind: Kind) -> Expr {
        let mut suspends = match &kind {
            Kind::Await(_) => true,
            Kind::Call(call) => call.marker.is_some(),
            _ => false,
        };
        if !matches!(kind, Kind::Closure(_) | Kind::Suspending(_)) {
            kind.for_each_child(&mut |_, child| suspends |= child.suspends);
        }
        self.next_id += 1;
        Expr {
            id: ExprId(self.next_id),
            attrs: TokenStream::new(),
            span,
            suspends,
            kind,
        }
    }

    fn block_expr(&mut self, span: Span, block: Block) -> Expr {
        let block = BlockExpr {
            label: None,
            is_unsafe: false,
            block,
        };
        self.node(span, Kind::Block(Box::new(block)))
    }

    fn next_var(&self) -> VarId {
        VarId(self.vars.len())
    }

    fn declare(&mut self, ident: Ident, mutable: bool, class: Class) -> VarId {
        let var = self.next_var();
        self.names.bind(&ident, Some(var));
        self.vars.push(Var {
            ident,
            mutable,
            deferred: false,
            class,
            assigned: Vec::new(),
            refilled: Vec::new(),
        });
        var
    }

    /// Forgets the names that `parse` declares.
    fn scoped<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let mark = self.names.mark();
        let parsed = parse(self);
        self.names.forget_since(mark);
        parsed
    }

    fn with_target<T>(
        &mut self,
        label: Option<Lifetime>,
        is_loop: bool,
        parse: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<(TargetId, T)> {
        self.next_id += 1;
        let id = TargetId(self.next_id);
        self.targets.push(Target { id, label, is_loop });
        let parsed = parse(self);
        self.targets.pop();
        Ok((id, parsed?))
    }

    fn target(&self, label: Option<&Lifetime>, span: Span) -> Result<TargetId> {
        let named = |exact: bool| {
            self.targets
                .iter()
                .rev()
                .find(|target| match (label, &target.label) {
                    (None, _) => target.is_loop,
                    (Some(wanted), Some(own)) => {
                        wanted.ident == own.ident
                            && (!exact
                                || hygiene_of(wanted.ident.span()) == hygiene_of(own.ident.span()))
                    }
                    (Some(_), None) => false,
                })
        };
        match named(true).or_else(|| named(false)) {
            Some(target) => Ok(target.id),
            None => refuse(span, "this jump has no loop or label to go to"),
        }
    }

    /// Parses a body of its own, which no jump leaves.
    fn inside<T>(
        &mut self,
        within: Within,
        parse: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let targets = std::mem::take(&mut self.targets);
        let outer = std::mem::replace(&mut self.within, within);
        let parsed = self.scoped(parse);
        (self.targets, self.within) = (targets, outer);
        parsed
    }

    fn closure_params(&mut self, inputs: impl IntoIterator<Item = Pat>) -> Result<Vec<Param>> {
        let param = |pat| {
            let (pat, ty) = pattern::split_type(pat);
            let class = ty
                .as_ref()
                .map_or(Class::Unknown, |ty| pattern::class_of_type(ty, &[]));
            let pattern = self.irrefutable(pat, class, false)?;
            Ok(Param {
                pattern,
                ty: ty.map(ToTokens::into_token_stream),
            })
        };
        inputs.into_iter().map(param).collect()
    }

    /// The arguments of `suspending!`.
    fn suspending(&mut self, path: TokenStream, tokens: TokenStream, span: Span) -> Result<Expr> {
        let written = quote::quote_spanned!(span=> #path!(#tokens));
        let closure: ExprClosure = sugar::suspending_closure(tokens, span)?;
        if closure.inputs.len() > MAX_CLOSURE_PARAMS {
            return refuse(
                span,
                "a suspending closure takes at most 12 parameters: group some in a tuple",
            );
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
            written,
            is_move: closure.capture.is_some(),
            output,
            body,
        };
        Ok(self.node(
            closure.inputs_begin.span,
            Kind::Suspending(Box::new(suspending)),
        ))
    }
}
