//! The result of lowering: slots in scopes, and states.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use proc_macro2::{Ident, Span, TokenStream};
use quote::ToTokens;
use syn::Member;

use crate::model::{Expr, ExprId, Pattern, Step, Suspending};
use crate::tokens::{code, hygienic};

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct SlotId(pub usize);

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct ScopeId(pub usize);

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Label(pub usize);

#[derive(Default)]
pub struct Machine {
    pub slots: Vec<Slot>,
    /// The first is that of the parameters.
    pub scopes: Vec<Scope>,
    pub states: Vec<State>,
    /// The states that exist, in source order.
    pub order: Vec<Label>,
    pub deferred: Vec<Deferred>,
    /// A slot may be borrowed across a suspension, so the frame cannot move.
    pub pinned: bool,
    /// The body has a `?`, or a macro that may hide one.
    pub exits_early: bool,
    /// The switch itself may own captures, which calls that overlap then share.
    pub may_hold_captures: bool,
    /// The switch captures `self` for macros that name it. This is its handle.
    pub captured_self: Option<Ident>,
}

pub struct Slot {
    pub name: Ident,
    pub role: Role,
    pub scope: ScopeId,
    /// Its place in the order of declaration.
    pub rank: usize,
    /// Its type is not known to be free of destructors.
    pub may_drop: bool,
    /// It is used as a place, which takes a `mut` handle.
    pub as_place: bool,
    /// For each assignment to it or to a part of it, the fields that lead there.
    pub assigned: Vec<Vec<Member>>,
    /// It is an operand that is dropped in turn with the temporaries of its scope.
    pub among_temporaries: bool,
    pub parts: Vec<Part>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Param,
    /// A capture of a suspending closure, which outlives the call.
    Capture,
    /// A variable or a temporary, dropped when its scope ends.
    Local,
    /// A value on its way into an operation. It is dropped only if that is never reached.
    Operand,
}

pub struct Scope {
    pub parent: Option<ScopeId>,
    pub depth: usize,
    pub slots: Vec<SlotId>,
}

pub struct State {
    /// The scope that control is in at the start.
    pub scope: ScopeId,
    pub is_target: bool,
    /// Slots of the scopes that jumps to this state leave.
    pub left: Vec<SlotId>,
    pub lines: Vec<Line>,
}

pub enum Line {
    Code(TokenStream),
    End(Vec<SlotId>),
    Goto(Label),
    /// An expression for the arm to return.
    Exit(TokenStream),
}

/// Code that can be written only when the whole body has been lowered.
pub enum Deferred {
    Code(TokenStream),
    Label(Label),
    /// An assignment to a slot or to a part of one, which depends on the parts moved anywhere.
    Assign {
        slot: SlotId,
        path: Vec<Projection>,
        place: TokenStream,
        value: TokenStream,
        span: Span,
    },
}

#[derive(Clone)]
pub enum Projection {
    Field(Member),
    Deref,
}

/// A part of a slot that may be moved out, and how to move it again when the rest is dropped.
pub struct Part {
    /// The place that the move names.
    pub path: Vec<Projection>,
    /// The steps from there to the part, if a pattern takes them.
    pub below: Vec<Step>,
    /// A step below counts from the end, so an assignment cannot be matched with it.
    pub from_end: bool,
    pub how: Moved,
    /// The imports that the move may need, and whether it is in an `unsafe` block.
    pub context: (TokenStream, bool),
}

pub enum Moved {
    Value(Ident),
    /// Bindings of a pattern: one, or all those in the variant of an enum, grouped by the
    /// constructor that holds them. Each is a name and its flag.
    Bindings(Pattern, Vec<Vec<(Ident, Ident)>>),
    /// All but these fields, by `Path { fields, ..base }`.
    Update(Ident, TokenStream, Vec<Member>),
    /// Paths of fields, which move only if they lead through plain structs and tuples.
    Fields(Ident, Vec<Vec<Member>>),
}

impl Part {
    pub fn flags(&self) -> Vec<&Ident> {
        match &self.how {
            Moved::Value(flag) | Moved::Update(flag, ..) | Moved::Fields(flag, _) => vec![flag],
            Moved::Bindings(_, groups) => groups.iter().flatten().map(|(_, flag)| flag).collect(),
        }
    }
}

/// The fields on a path. `b.f` and `(*b).f` are one place.
pub fn fields_of(path: &[Projection]) -> Vec<Step> {
    let field = |step: &Projection| match step {
        Projection::Field(member) => Some(Step::field(member)),
        Projection::Deref => None,
    };
    path.iter().filter_map(field).collect()
}

pub fn project(base: TokenStream, path: &[Projection]) -> TokenStream {
    path.iter().fold(base, |base, step| match step {
        Projection::Field(member) => code!(#base.#member),
        Projection::Deref => code!((*#base)),
    })
}

const DEFERRED: &str = "__suspend_deferred_";

impl Machine {
    /// A token that stands for `deferred` until emission.
    pub fn defer(&mut self, deferred: Deferred) -> TokenStream {
        self.deferred.push(deferred);
        hygienic(&format!("{DEFERRED}{}", self.deferred.len() - 1)).into_token_stream()
    }

    pub fn deferred_by(&self, ident: &Ident) -> Option<&Deferred> {
        self.deferred.get(
            ident
                .to_string()
                .strip_prefix(DEFERRED)?
                .parse::<usize>()
                .ok()?,
        )
    }

    /// Inner scopes first; in each, operands before locals, and the latest first.
    pub fn in_drop_order(&self, mut slots: Vec<SlotId>) -> Vec<SlotId> {
        slots.retain(|slot| self.slots[slot.0].may_drop);
        slots.sort_by_key(|slot| {
            let slot = &self.slots[slot.0];
            Reverse((
                self.scopes[slot.scope.0].depth,
                slot.role == Role::Operand && !slot.among_temporaries,
                slot.rank,
            ))
        });
        slots.dedup();
        slots
    }
}

pub fn steps(members: &[Member]) -> Vec<Step> {
    members.iter().map(Step::field).collect()
}

/// Changes to the shadow that make it check what the machine assumes.
#[derive(Default)]
pub struct Notes {
    /// Temporaries that are in slots, so the shadow must not count on their promotion.
    pub unpromoted: HashSet<ExprId>,
    /// Calls that are taken not to be constructors, so they must not extend temporaries.
    pub unextended: HashSet<ExprId>,
    /// Statements to put before a macro, or first in a closure to make it capture what the
    /// machine's does.
    pub before: HashMap<ExprId, TokenStream>,
    /// Suspending closures that may change what they own, and so must not be `Copy`.
    pub unique: HashSet<ExprId>,
    /// Method calls whose arguments must leave the receiver unchanged.
    pub frozen_receivers: HashSet<ExprId>,
    /// Results, assigned values and names in format strings that the machine spells out. The shadow
    /// does the same, so that an error in one is the same error in both, which rustc reports once.
    pub returned: HashSet<ExprId>,
    pub assigned: HashSet<ExprId>,
    pub named: HashSet<ExprId>,
    /// Expressions that may give the guard of a lock, which is then held across a suspension.
    pub guards: HashSet<ExprId>,
}

/// `value`, where the type of `place` is expected. The place is not evaluated.
pub fn expecting(place: &TokenStream, value: &TokenStream) -> TokenStream {
    code!(__rt::typed(if false { __rt::type_of(&raw const #place) } else { __rt::PhantomData }, #value))
}

/// A suspending closure that has been lowered.
pub struct ClosureParts<'a> {
    pub expr: &'a Expr,
    pub closure: &'a Suspending,
    pub machine: Machine,
    pub notes: &'a Notes,
    pub captures: Vec<TokenStream>,
    /// Declares, for the shadow, the variables that are in slots.
    pub copies: TokenStream,
    /// One of those is `self`.
    pub renames_self: bool,
    /// The shadow has to be in the borrow checker's sight.
    pub is_checked: bool,
}
