//! From syn's tree to the model: resolves names and jumps, and finds the suspension points.

pub mod async_fn;
mod block;
mod branches;
pub mod by_hand;
pub mod cfg;
mod closures;
mod control;
mod enclose;
mod expr;
pub mod function;
mod futures;
pub mod instrument;
mod items;
mod macros;
mod names;
mod opaque;
mod pattern;
pub mod repair;
mod reporting;
mod standard;
mod sugar;

use std::collections::{HashMap, HashSet};

use proc_macro2::{Ident, Span, TokenStream};
use quote::ToTokens;
use syn::{Lifetime, Pat};

use self::names::Names;
pub use self::sugar::{annotate_returned_closure, starts_as_closure};
use crate::model::*;
use crate::tokens::{for_each_ident, generated_at, hygiene_of, name_of};

/// How deep expressions may nest. The passes recurse.
const MAX_DEPTH: usize = 600;

/// Why parsing cannot go on.
pub enum ParseError {
    Refused(syn::Error),
    /// The body depends on this `cfg` predicate, which only rustc can evaluate.
    Undecided(TokenStream),
}

impl From<syn::Error> for ParseError {
    fn from(error: syn::Error) -> Self {
        Self::Refused(error)
    }
}

type Result<T> = std::result::Result<T, ParseError>;

fn refuse<T>(span: Span, message: &str) -> Result<T> {
    Err(syn::Error::new(span, message).into())
}

/// The innermost thing that has a body.
#[derive(Clone, Copy, Default, PartialEq)]
enum Within {
    #[default]
    Suspending,
    Closure,
    Async,
}

struct OpenTarget {
    id: TargetId,
    label: Option<Lifetime>,
    is_loop: bool,
}

#[derive(Default)]
struct Parser {
    vars: Vec<Var>,
    names: Names,
    targets: Vec<OpenTarget>,
    within: Within,
    next_id: usize,
    depth: usize,
    hoisted: TokenStream,
    /// How often each identifier occurs in the whole input.
    occurrences: HashMap<String, usize>,
    /// Names that resolve to nothing in the body, and look like variables.
    free: Vec<Ident>,
    foreign: HashSet<String>,
    /// The names of the macros that have been called so far.
    macros_called: HashSet<String>,
    call_hints: HashMap<VarId, closures::CallHint>,
}

/// Parses a function's parameters and body. `signature` is the bound for a closure at its end.
pub fn function(
    function: &function::Function,
    block: syn::Block,
    signature: Option<TokenStream>,
    input: TokenStream,
) -> Result<Unit> {
    let mut parser = Parser::new(input);
    let mut params = Vec::new();
    for (attrs, pat, class) in function.params() {
        let pattern = parser.irrefutable(pat, class, false)?;
        let ty = None;
        params.push(Param { attrs, pattern, ty });
    }
    parser.note_closure_params(&function.sig);
    let mut block = parser.block(block, true)?;
    if let (Some(signature), Some(tail)) = (signature, block.tail.as_deref_mut()) {
        *tail = tail.take().inside(Template::Signature(signature));
    }
    parser.finish(params, Expr::block(block))
}

/// Parses a `suspending!` that stands outside any `#[suspend]` body. The body of the unit is the
/// closure, and its first variables are those that the closure captures.
pub fn closure(input: &TokenStream) -> Result<Unit> {
    let mut survey = Parser::new(input.clone());
    survey.suspending(None, input.clone(), Span::call_site())?;

    let mut parser = Parser::new(input.clone());
    for ident in survey.free {
        if parser.names.resolve_exactly(&ident).is_none() {
            parser.declare(ident, false, Class::Unknown);
        }
    }
    let value = parser.suspending(None, input.clone(), Span::call_site())?;
    parser.finish(Vec::new(), value)
}

impl Parser {
    fn new(input: TokenStream) -> Self {
        let mut this = Self::default();
        for_each_ident(input, &mut |ident| {
            *this.occurrences.entry(name_of(&ident)).or_default() += 1
        });
        this
    }

    fn finish(mut self, params: Vec<Param>, mut value: Expr) -> Result<Unit> {
        self.enclose_macros(&mut value)?;
        Ok(Unit {
            vars: self.vars,
            hoisted: self.hoisted,
            words: self.occurrences.into_keys().collect(),
            foreign: self.foreign,
            next_id: self.next_id + 1,
            body: Body {
                params,
                value,
                first_var: VarId(0),
            },
        })
    }

    fn node(&mut self, span: Span, kind: ExprKind) -> Expr {
        self.identified(Expr::new(span, kind))
    }

    fn identified(&mut self, expr: Expr) -> Expr {
        self.next_id += 1;
        expr.with_id(ExprId(self.next_id))
    }

    /// Declares a variable that the user's code cannot name.
    fn generated(&mut self, stem: &str, span: Span) -> Binding {
        let var = self.next_var();
        let ident = Ident::new(&format!("{stem}{}", var.0), generated_at(span));
        let declared = Var::new(ident.clone(), false, Class::Unknown);
        self.vars.push(declared);
        Binding::new(var, ident, false)
    }

    fn read(&mut self, binding: &Binding) -> Expr {
        self.identified(Expr::local(binding.var, &binding.ident))
    }

    fn next_var(&self) -> VarId {
        VarId(self.vars.len())
    }

    fn declare(&mut self, ident: Ident, mutable: bool, class: Class) -> VarId {
        let var = self.next_var();
        self.names.bind(&ident, Some(var));
        self.vars.push(Var::new(ident, mutable, class));
        var
    }

    /// Runs `parse`, and then forgets the names that it has declared.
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
        self.targets.push(OpenTarget { id, label, is_loop });
        let parsed = parse(self);
        self.targets.pop();
        Ok((id, parsed?))
    }

    fn target(&self, label: Option<&Lifetime>, span: Span) -> Result<TargetId> {
        let hygiene = |it: &Lifetime| hygiene_of(it.ident.span());
        let named = |exact: bool| {
            self.targets.iter().rfind(|it| match (label, &it.label) {
                (Some(a), Some(b)) => a.ident == b.ident && (!exact || hygiene(a) == hygiene(b)),
                (label, _) => label.is_none() && it.is_loop,
            })
        };
        match named(true).or_else(|| named(false)) {
            Some(target) => Ok(target.id),
            None => refuse(
                span,
                "this jump has no loop or label to go to, and cannot leave a closure",
            ),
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
            let class = ty.as_ref().map(|ty| pattern::class_of_type(ty, &[]));
            let pattern = self.irrefutable(pat, class.unwrap_or(Class::Unknown), false)?;
            let (attrs, ty) = (TokenStream::new(), ty.map(ToTokens::into_token_stream));
            Ok(Param { attrs, pattern, ty })
        };
        inputs.into_iter().map(param).collect()
    }
}
