//! From the model to the normal form. Every guess about the user's code is made here.
//!
//! An expression that suspends is taken apart from the outside in. What has to happen before its
//! last suspension becomes actions of the innermost open scope, and what is left is its *residue*: an
//! expression of the model that no longer suspends, and has to be evaluated next. `leaf` then turns
//! each use of a slot in it into an operation.

mod block;
mod by_field;
mod closure_uses;
mod closures;
mod control;
mod derefs;
mod guards;
mod guess;
mod hidden_names;
mod leaf;
mod locks;
mod macros;
mod matching;
mod moves;
mod operands;
mod patterns;
mod postponed;
mod replayed_patterns;
mod scopes;
#[cfg(test)]
mod tests;

use std::collections::{HashMap, HashSet};

use proc_macro2::{Ident, Span, TokenStream};

use self::guess::Guesses;
use self::scopes::OpenScope;
use crate::analyse::{Later, Liveness};
use crate::model::{self, Class, Expr, ExprId, TargetId, Unit, Use, Var, VarId};
use crate::normal::{Action, Body, Check, End, Facts, HeldGuard, Param, Slot, Term};
use crate::tokens::{generated_at, is_2024, name_of};

/// The stems of the names that `emit` declares.
const RESERVED: &str = "again anchor args call captures closure cont frame held inputs label layout \
                        outcome params pinned rest returns shadow slots this";

/// How code reaches a variable that is not a native local.
#[derive(Clone)]
enum Storage {
    Slot(Slot),
    /// The code is in a closure that has captured the slot by reference.
    Lent(Slot),
}

/// The strongest use that has been made of a slot so far.
#[derive(Clone, Copy, PartialEq, PartialOrd, Eq, Ord)]
enum SlotUsage {
    /// Moved, or read for one operation.
    Read,
    Written,
    /// Something may hold its address.
    Exposed,
}

/// The open scope in which the temporaries of a leaf end, or `None` where they end within the leaf.
type KeepScope = Option<usize>;

/// What becomes of the value of a term.
#[derive(Clone, Copy, PartialEq)]
enum Sink {
    Value,
    Discard,
    Return,
}

/// Where an expression stands.
#[derive(Clone, Copy)]
struct Surroundings {
    /// The open scope in which its temporaries end.
    temps: usize,
    /// More code runs in the scope `temps` after the expression, so its temporaries need slots.
    keeps: bool,
    /// The scope `temps` is the expression's own, so rustc drops its operands in turn with its temporaries.
    is_outermost: bool,
    /// The open scopes with this index or a higher one end with the expression.
    ending: usize,
    sink: Sink,
}

/// What is known of the one body that is being normalised.
#[derive(Default)]
struct BodyInProgress {
    is_function: bool,
    scopes: Vec<OpenScope>,
    storage: HashMap<VarId, Storage>,
    usage: HashMap<VarId, SlotUsage>,
    /// The slots that the shadow certainly uses by value.
    moved: HashSet<VarId>,
    params: HashSet<VarId>,
    /// The slots that outlive a call of a closure, and whether each certainly owns its value.
    captures: HashMap<VarId, bool>,
    /// The loops and labelled blocks that are cut into states, and are open here.
    targets: Vec<TargetId>,
    /// The temporaries that a `let` extends, with the scope of each.
    extended: HashMap<ExprId, usize>,
    /// The actions that have declared the temporaries which the innermost `let` extends.
    extensions: Vec<Action>,
    /// The calls whose receivers are taken to be borrowed, and so are evaluated after the arguments.
    postponed: HashSet<ExprId>,
    /// The calls that extend temporaries if their capitalised callees really are constructors.
    constructors: HashSet<ExprId>,
    /// The slots that may hold a guard, and have not yet lived across a suspension.
    guards: Vec<HeldGuard>,
    /// In a guard that suspends, the places that stand for the bindings of its pattern.
    views: HashMap<VarId, Expr>,
    /// The names that the macros of the current statement need.
    aliases: Vec<(Ident, Expr)>,
    /// The expression that `aliases` are bound around, whose temporaries end with it.
    statement: Option<ExprId>,
    /// How many labelled blocks the leaves have been given.
    labelled: usize,
    /// How many plain closures are open.
    closures: usize,
    /// How many macros are open whose use of their arguments is only guessed from their names.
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
    /// Variables with a lower id are names that a lone `suspending!` finds outside itself.
    first_declared: VarId,
    /// Variables with this id or a higher one are the normaliser's own.
    first_generated: VarId,
    /// The repeatable items of each open block.
    imports: Vec<TokenStream>,
    in_unsafe: bool,
    guesses: Guesses,
    refusal: Option<syn::Error>,
    body: BodyInProgress,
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
    if let model::ExprKind::Suspending(it) = &body.value.kind {
        this.first_declared = it.body.first_var;
    }
    let (_, closure) = this.actions_of(|this| this.leaf(body.value, None));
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
            first_declared: VarId(0),
            imports: Vec::new(),
            in_unsafe: false,
            guesses: Guesses::new(unit.next_id),
            refusal: None,
            body: BodyInProgress::default(),
        };
        this.guess_taken_fields(&mut unit.body.value);
        (this, unit.body)
    }

    fn body_of(&mut self, mut body: model::Body) -> Body {
        // As the tail of a generated block, the user's `{ value }` would get `unused_braces`. With or
        // without the braces, the temporaries of `value` end before the parameters.
        if !body.value.suspends
            && body.value.attrs.is_empty()
            && let model::ExprKind::Block(it) = &mut body.value.kind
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
        let term = self.scope(|this| {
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
                this.watch([&slot], this.guard_origin(None, ty.as_ref()));
                this.push(Action::Param(params.len()));
                if pattern.single_binding().is_none() && !pattern.bindings.is_empty() {
                    let binding = model::Let::new(pattern, slot.local());
                    let attrs = attrs.clone();
                    this.declaration(model::Let { attrs, ..binding });
                }
                params.push(Param { slot, attrs, ty });
            }
            End::Term(this.full(body.value, Sink::Return, 0))
        });
        let mut facts = std::mem::take(&mut self.body.facts);
        facts.prefers_pinned = self.guess(facts.prefers_pinned);
        Body {
            frame,
            params,
            term,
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
        let model::ExprKind::Local(var, ident) = &place.root().kind else {
            return None;
        };
        match self.body.storage.get(var)? {
            Storage::Slot(slot) => Some(slot.named(ident)),
            Storage::Lent(_) => None,
        }
    }

    fn note_usage(&mut self, var: VarId, usage: SlotUsage) {
        if !self.body.never_runs {
            let most = self.body.usage.entry(var).or_insert(usage);
            *most = usage.max(*most);
        }
    }

    /// `place` as the subject of a check.
    fn check_subject(&mut self, place: &Expr) -> Expr {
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

impl Surroundings {
    /// The surroundings of an operand, after which its operation has yet to run.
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

    fn kept(self) -> KeepScope {
        self.keeps.then_some(self.temps)
    }
}

/// What is left of an expression once its earlier parts have become actions.
enum Residue {
    Expr(Expr),
    Term(Term),
}
