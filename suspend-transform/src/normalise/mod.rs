//! From the model to the normal form. Every guess about the user's code is made here.
//!
//! An expression that suspends is taken apart from the outside in. What has to happen before its
//! last suspension becomes steps of the innermost open scope, and what is left is its *residue*: an
//! expression of the model that no longer suspends, and has to be evaluated next. `leaf` then turns
//! each use of a slot in it into an operation.

mod block;
mod by_field;
mod closure_uses;
mod closures;
mod derefs;
mod flow;
mod guards;
mod guess;
mod leaf;
mod locks;
mod macros;
mod matching;
mod moves;
mod operands;
mod patterns;
mod scopes;
#[cfg(test)]
mod tests;

use std::collections::{HashMap, HashSet};

use proc_macro2::{Ident, Span, TokenStream};

use self::guess::Guesses;
use self::scopes::Scope;
use crate::analyse::{Later, Liveness};
use crate::model::{self, Class, Expr, ExprId, TargetId, Unit, Use, Var, VarId};
use crate::normal::{Body, Check, End, Facts, Flow, Held, Param, Slot, Step};
use crate::tokens::{generated_at, is_2024, name_of};

/// The stems of the names that `emit` declares.
const RESERVED: &str = "again anchor args call captures closure cont frame held inputs label layout \
                        outcome params pinned rest returns shadow slots this";

/// How code reaches a variable that is not a native local.
#[derive(Clone)]
enum Home {
    Slot(Slot),
    /// The code is in a closure that has captured the slot by reference.
    Lent(Slot),
}

/// The most that has been done to a slot so far.
#[derive(Clone, Copy, PartialEq, PartialOrd, Eq, Ord)]
enum Touch {
    /// Moved, or read for one operation.
    Read,
    Written,
    /// Something may hold its address.
    Exposed,
}

/// The open scope in which the temporaries of a leaf end, or `None` where they end within the leaf.
type Kept = Option<usize>;

/// What becomes of the value of a flow.
#[derive(Clone, Copy, PartialEq)]
enum Sink {
    Value,
    Discard,
    Return,
}

/// Where an expression stands.
#[derive(Clone, Copy)]
struct Position {
    /// The open scope in which its temporaries end.
    temps: usize,
    /// Something else happens in that scope after it, so its temporaries need slots.
    keeps: bool,
    /// That scope is the expression's own, so rustc drops its operands in turn with its temporaries.
    is_outermost: bool,
    /// The open scopes from this one on end with it.
    ending: usize,
    sink: Sink,
}

/// What is known of the one body that is being normalised.
#[derive(Default)]
struct Progress {
    is_function: bool,
    scopes: Vec<Scope>,
    homes: HashMap<VarId, Home>,
    touched: HashMap<VarId, Touch>,
    /// The slots that the shadow certainly uses by value.
    moved: HashSet<VarId>,
    params: HashSet<VarId>,
    /// The slots that outlive a call of a closure, and whether each certainly owns its value.
    captures: HashMap<VarId, bool>,
    /// The loops and labelled blocks that are cut into states, and are open here.
    targets: Vec<TargetId>,
    /// The temporaries that a `let` extends, with the scope of each.
    extended: HashMap<ExprId, usize>,
    /// The steps that have declared those of the innermost `let`.
    extensions: Vec<Step>,
    /// The calls whose receivers are taken to be borrowed, and so are evaluated after the arguments.
    postponed: HashSet<ExprId>,
    /// The calls that extend temporaries if they are what their capitals say.
    constructors: HashSet<ExprId>,
    /// The slots that may hold a guard, and have not yet lived across a suspension.
    guards: Vec<Held>,
    /// In a guard that suspends, the places that stand for the bindings of its pattern.
    views: HashMap<VarId, Expr>,
    /// The names that the macros of the current statement need.
    aliases: Vec<(Ident, Expr)>,
    /// The expression that those are bound around, whose temporaries end with it.
    statement: Option<ExprId>,
    /// How many labelled blocks the leaves have been given.
    labelled: usize,
    /// How many plain closures and arguments of macros are open.
    closures: usize,
    macros: usize,
    /// The code is there for its types alone.
    never_runs: bool,
    editions: HashSet<bool>,
    facts: Facts,
}

struct Normaliser {
    vars: Vec<Var>,
    liveness: Liveness,
    words: HashSet<String>,
    foreign: HashSet<String>,
    /// How many names have been made from each stem.
    stems: HashMap<String, usize>,
    next_id: usize,
    /// The variables before this one are names that a lone `suspending!` finds outside itself.
    first_seen: VarId,
    /// The variables from this one on are the normaliser's own.
    first_generated: VarId,
    /// The repeatable items of each open block.
    imports: Vec<TokenStream>,
    in_unsafe: bool,
    guesses: Guesses,
    refusal: Option<syn::Error>,
    body: Progress,
}

pub fn function(unit: Unit, sig: &syn::Signature) -> syn::Result<Body> {
    let is_unsafe = matches!(sig.safety, syn::Safety::Unsafe(_));
    let (mut this, body) = Normaliser::new(unit);
    (this.body.is_function, this.in_unsafe) = (true, is_unsafe);
    this.note_plain_params(&body, sig);
    let mut body = this.body_of(body);
    locks::narrow_to_signature(&mut body, sig);
    this.refusal.map_or(Ok(body), Err)
}

/// A `suspending!` outside any `#[suspend]` body, as a leaf.
pub fn closure(unit: Unit) -> syn::Result<Expr> {
    let (mut this, body) = Normaliser::new(unit);
    if let model::Kind::Suspending(it) = &body.value.kind {
        this.first_seen = it.body.first_var;
    }
    let (_, closure) = this.steps_of(|this| this.leaf(body.value, None));
    this.refusal.map_or(Ok(closure), Err)
}

impl Normaliser {
    fn new(mut unit: Unit) -> (Self, model::Body) {
        let mut this = Self {
            liveness: Liveness::of(&unit),
            first_generated: VarId(unit.vars.len()),
            vars: unit.vars,
            words: unit.words,
            foreign: unit.foreign,
            stems: RESERVED.split(' ').map(|it| (it.into(), 1)).collect(),
            next_id: unit.next_id,
            first_seen: VarId(0),
            imports: Vec::new(),
            in_unsafe: false,
            guesses: Guesses::new(unit.next_id),
            refusal: None,
            body: Progress::default(),
        };
        this.guess_taken_fields(&mut unit.body.value);
        (this, unit.body)
    }

    fn body_of(&mut self, mut body: model::Body) -> Body {
        // As the tail of a generated block, the user's `{ value }` would get `unused_braces`. With or
        // without them, its temporaries end before the parameters.
        if !body.value.suspends
            && body.value.attrs.is_empty()
            && let model::Kind::Block(it) = &mut body.value.kind
            && (it.stmts.is_empty() && it.label.is_none() && !it.is_unsafe)
            && let Some(tail) = it.tail.take()
        {
            body.value = *tail;
        }
        let (mut params, span) = (Vec::new(), body.value.span);
        // A format string can name a variable that is no word of the input.
        let is_taken = self.words.contains("this") || self.vars.iter().any(|it| it.ident == "this");
        let frame = match is_taken {
            true => self.fresh_name("frame", span),
            false => Ident::new("this", span),
        };
        let flow = self.scope(|this| {
            for model::Param { attrs, pattern, ty } in body.params {
                // The pattern `()` binds nothing, but gives a closure's parameter its type.
                let is_unit = matches!(&pattern.syntax, syn::Pat::Tuple(it) if it.elems.is_empty());
                let ty = ty.or_else(|| is_unit.then(|| syn::parse_quote!(())));
                let slot = match pattern.single_binding() {
                    Some(var) => this.slot_for(var),
                    None => this.generated("param", syn::spanned::Spanned::span(&pattern.syntax)),
                };
                this.body.params.insert(slot.var);
                this.declare(&slot);
                this.watch([&slot], this.source(None, ty.as_ref()));
                this.push(Step::Param(params.len()));
                if pattern.single_binding().is_none() && !pattern.bindings.is_empty() {
                    let binding = model::Let::new(pattern, slot.local());
                    let attrs = attrs.clone();
                    this.declaration(model::Let { attrs, ..binding });
                }
                params.push(Param { slot, attrs, ty });
            }
            End::Flow(this.full(body.value, Sink::Return, 0))
        });
        let mut facts = std::mem::take(&mut self.body.facts);
        facts.prefers_pinned = self.guess(facts.prefers_pinned);
        Body {
            frame,
            params,
            flow,
            facts,
        }
    }

    fn refuse(&mut self, span: Span, message: &str) {
        self.refusal.get_or_insert(syn::Error::new(span, message));
    }

    fn guess(&mut self, believed: bool) -> bool {
        self.guesses.that(believed)
    }

    fn var(&self, var: VarId) -> &Var {
        &self.vars[var.0]
    }

    fn later(&mut self, place: &Expr) -> Later {
        let mut later = self.liveness.later(place.without_parens().id);
        for it in [&mut later.overlaps, &mut later.covers, &mut later.is_named] {
            *it = self.guess(*it);
        }
        later
    }

    /// Whether the construct at `span` ends its temporaries as in edition 2024. If that `matters`,
    /// rustc confirms it.
    fn is_2024(&mut self, span: Span, matters: bool) -> bool {
        let answer = self.guess(is_2024(span));
        if matters && self.body.editions.insert(answer) {
            self.check(Check::Edition(span, answer));
        }
        answer
    }

    fn fresh_id(&mut self) -> usize {
        self.next_id += 1;
        self.next_id
    }

    /// `stem_`, or `stem_2` and so on.
    fn fresh_name(&mut self, stem: &str, span: Span) -> Ident {
        loop {
            let count = self.stems.entry(stem.to_owned()).or_default();
            *count += 1;
            let name = match *count {
                1 => format!("{stem}_"),
                count => format!("{stem}_{count}"),
            };
            if self.words.insert(name.clone()) {
                return Ident::new(&name, span);
            }
        }
    }

    fn slot_for(&mut self, var: VarId) -> Slot {
        let it = self.var(var).clone();
        Slot {
            var,
            handle: self.fresh_name(&name_of(&it.ident), it.ident.span()),
            mutable: it.mutable,
            may_drop: !it.owns_nothing() && !it.is_view,
            name: it.ident,
        }
    }

    /// A variable that the user's code cannot name.
    fn generated(&mut self, stem: &str, span: Span) -> Slot {
        let var = VarId(self.vars.len());
        let name = self.fresh_name(stem, generated_at(span));
        self.vars.push(Var::new(name.clone(), true, Class::Unknown));
        Slot::generated(var, name)
    }

    /// The slot that `place` is in, with the span and the hygiene of this use. So rustc rejects a
    /// name that was matched with the wrong variable.
    fn slot_of(&self, place: &Expr) -> Option<Slot> {
        let model::Kind::Local(var, ident) = &place.root().kind else {
            return None;
        };
        match self.body.homes.get(var)? {
            Home::Slot(slot) => Some(slot.named(ident)),
            Home::Lent(_) => None,
        }
    }

    fn touch(&mut self, var: VarId, touch: Touch) {
        if !self.body.never_runs {
            let most = self.body.touched.entry(var).or_insert(touch);
            *most = touch.max(*most);
        }
    }

    /// `place` as the subject of a check.
    fn asked(&mut self, place: &Expr) -> Expr {
        self.for_types(place.clone(), Use::Shared)
    }

    /// `expr` as a leaf that is there for its types alone.
    fn for_types(&mut self, mut expr: Expr, how: Use) -> Expr {
        let outer = std::mem::replace(&mut self.body.never_runs, true);
        self.with_aliases(&mut expr, |this, expr| this.visit(expr, how, None));
        self.body.never_runs = outer;
        expr
    }
}

impl Slot {
    fn named(&self, ident: &Ident) -> Self {
        let mut slot = self.clone();
        slot.name = ident.clone();
        slot.handle.set_span(ident.span());
        slot
    }

    fn binding(&self) -> model::Binding {
        model::Binding::new(self.var, self.name.clone(), self.mutable)
    }
}

impl Position {
    /// The position of an operand, after which its operation has yet to run.
    fn operand(self, ending: usize) -> Self {
        Self {
            keeps: true,
            is_outermost: false,
            ending,
            sink: Sink::Value,
            ..self
        }
    }

    fn keeping(self, keeps: bool) -> Self {
        Self { keeps, ..self }
    }

    fn kept(self) -> Kept {
        self.keeps.then_some(self.temps)
    }
}

/// What is left of an expression once its earlier parts have become steps.
enum Residue {
    Expr(Expr),
    Flow(Flow),
}
