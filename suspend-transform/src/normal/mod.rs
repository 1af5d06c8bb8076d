//! The normal form: a body in which the macro has nothing left to guess.
//!
//! It is structured Rust in which each suspension is a [`Term::Call`] of its own, and each value that
//! lives across one is a [`Slot`]. Code without a suspension is a *leaf*: an expression of the model
//! in which every use of a slot has become an [`Op`]. The shadow and the switch are both printed from
//! it, so a wrong guess gives a program that rustc checks like any other.
//!
//! ```text
//! let n = count(&load(), 1).suspend + n;
//!
//! Let(n, Block {
//!     Reserve(temp), Declare(result),
//!     Init(result, Call(count(Keep(temp, load()), 1, Cont))),
//!     Leaf(Move(result) + Move(n)),
//! })
//! ```

mod op;

use std::collections::HashSet;

use proc_macro2::{Ident, Span, TokenStream};

pub use self::op::*;
use crate::model::{self, Expr, JumpKind, Pattern, TargetId, VarId};

/// A variable or a temporary in the frame, as one place in the source names it.
#[derive(Clone)]
pub struct Slot {
    pub var: VarId,
    /// Its name in the shadow.
    pub name: Ident,
    /// Its name in the switch.
    pub handle: Ident,
    pub mutable: bool,
    pub may_drop: bool,
}

/// The body of a function or of a suspending closure.
#[derive(Clone)]
pub struct Body {
    /// The name by which its switch knows the frame. It has the hygiene of the user's code, so that an
    /// error at a use of a slot is the same in the switch and in the shadow, and is printed once.
    pub frame: Ident,
    pub params: Vec<Param>,
    pub term: Term,
    pub facts: Facts,
}

/// What the leaves of a body do with its slots.
#[derive(Clone, Default)]
pub struct Facts {
    /// The slots that macros name. Each is stored in the switch, under its own name.
    pub named: Vec<Slot>,
    pub parts: Vec<Part>,
    /// The slots that may be empty somewhere in their scope.
    pub emptied: HashSet<VarId>,
    /// The slots whose last use on some path is by value.
    pub given_away: HashSet<VarId>,
    /// The slots that are assigned after their declaration.
    pub reassigned: HashSet<VarId>,
    /// The slots whose type is settled by something other than the value that they are given.
    pub typed: HashSet<VarId>,
    /// A slot may be given a borrow of a native local, which a frame that can move does not accept.
    pub prefers_pinned: bool,
    pub held: Vec<HeldGuard>,
}

/// A slot that lives across a suspension, and gets a warning at `span` if it holds a guard.
#[derive(Clone)]
pub struct HeldGuard {
    pub var: VarId,
    pub span: Span,
    /// It is given its value where it is declared, so rustc can be asked about its type there.
    pub is_inferred: bool,
}

#[derive(Clone)]
pub struct Param {
    pub slot: Slot,
    pub attrs: TokenStream,
    /// Its declared type, in a closure.
    pub ty: Option<TokenStream>,
}

/// An expression of the normal form, which may suspend.
#[derive(Clone)]
pub enum Term {
    Leaf(Expr),
    /// A suspending call, with the span of its marker. The temporaries of the leaf end before the
    /// callee is resumed.
    Call(Expr, Span),
    Block(Box<Block>),
    /// With the flag set, rustc has to see the whole first branch before the second, to infer the second's
    /// types.
    If(Expr, Box<[Term; 2]>, bool),
    /// The scrutinee is a place in a variable, or else a value of which no arm leaves a part to be dropped.
    Match(Expr, Vec<Arm>),
    Loop(TargetId, Box<Term>),
    Labelled(TargetId, Box<Term>),
    Jump(JumpKind, Box<Term>),
    /// `[copy, code]`. `copy` repeats the last operation of `code` and never runs. It is printed first, so
    /// that the slots of the operands get the types that the operation expects. With the flag set, the same
    /// type is expected of `copy` and of `code`.
    Typed(Box<[Term; 2]>, bool),
}

#[derive(Clone)]
pub struct Arm {
    /// The arm without its body.
    pub head: model::Arm,
    /// The bindings that are slots.
    pub slots: Vec<Slot>,
    pub rest: Rest,
    /// rustc has to see the earlier arms in full before it can infer the types in this arm.
    pub comes_after: bool,
    pub term: Term,
}

/// Bindings for the rest of a scrutinee, each with the outer slot that it is moved to.
pub type Rest = Vec<(Slot, Ident)>;

/// A scope, whose slots end in the reverse of the order in which its actions declare them.
#[derive(Clone)]
pub struct Block {
    pub attrs: TokenStream,
    /// The user's braces, if their edition decides that the temporaries of a [`Native`] outlive it.
    pub braces: Option<Span>,
    /// The span of its `unsafe`.
    pub unsafety: Option<Span>,
    /// The items that mean the same however often they are repeated.
    pub items: TokenStream,
    pub actions: Vec<Action>,
    pub end: End,
}

#[derive(Clone)]
pub enum End {
    Term(Term),
    Native(Native),
}

/// What follows the last suspension of a block. Its variables are native locals.
#[derive(Clone)]
pub struct Native {
    /// Slots that become native locals too. Nothing has borrowed or emptied them, and their scopes
    /// end with this code.
    pub made_native: Vec<Slot>,
    /// How many blocks, from this one outwards, have the user's braces.
    pub in_blocks: usize,
    pub code: model::Block,
}

/// A statement of the normal form: one thing that a [`Block`] does before its end.
#[derive(Clone)]
pub enum Action {
    /// The parameter with this index.
    Param(usize),
    /// A generated slot, which is empty for now.
    Declare(Slot),
    /// As `Declare`, for a slot that an [`Op::Keep`] fills.
    Reserve(Slot),
    Init(Slot, Term),
    Let(Box<Let>),
    Run(Term),
    /// `macro_rules!`
    Macro(TokenStream),
    /// A check, with the imports that it may need.
    Check(Vec<TokenStream>, Check),
}

/// The pattern cannot fail, and binds nothing by `ref`. Its bindings are the `slots`.
#[derive(Clone)]
pub struct Let {
    /// The statement without its value.
    pub head: model::Let,
    pub slots: Vec<Slot>,
    pub value: Option<Term>,
}

/// Something that the normaliser has assumed, which only the shadow states. `Variable`,
/// `OneTarget`, `NoReborrow` and `Shape` keep the two sides of a pair alike. The others only keep
/// the normal form true to its source.
#[derive(Clone)]
pub enum Check {
    /// The user's macro does what its name says.
    Macro(syn::Path, model::Confirmation),
    /// Whether tokens with this span have the rules of edition 2024.
    Edition(Span, bool),
    /// A closure with this span captures single fields, as from edition 2021.
    CapturesFields(Span),
    /// A `move` closure that borrows this field of the place takes no more, as it would of a packed struct.
    TakenAlone(Expr, Vec<syn::Member>),
    /// A closure with this span that passes on this field of the place leaves the rest, as it does from edition
    /// 2021 or if the field is `Copy`.
    PassedAlone(Expr, syn::Member, Span),
    /// The name is a constant or a variant.
    Constant(Ident),
    /// The name is neither a constant nor a static.
    Variable(Ident),
    /// The path is a static, or a constant without a destructor.
    Lasting(Expr),
    /// Dereferencing the first place has no side effect. That is not required if the second is a primitive.
    PureDeref(Expr, Option<Expr>),
    /// As `PureDeref`, for the pointers on the way from the place to this field.
    OwnField(Expr, syn::Member),
    /// As `PureDeref`, for the pointers on the way to this method, which has this many arguments.
    OwnMethod(Expr, Ident, usize),
    /// Nobody can observe how often the place is indexed.
    PureIndex(Expr),
    /// `deref` and `deref_mut` of the place agree.
    OneTarget(Expr),
    /// The second place is not a `&mut` that the `deref_mut` of the first leads to.
    NoReborrow(Expr, Expr),
    /// The place can be borrowed, and counts as used.
    Borrow(Expr),
    Primitive(Expr),
    /// The method of `expansion::shape` that has this name accepts the place.
    Shape(&'static str, Expr),
    /// Nothing changes the place from here to the `Thaw` of the same name.
    Freeze(Ident, Expr),
    /// As `Freeze`, for the base of an index, which may change if it is an array.
    FreezeUnlessArray(Ident, Expr),
    Thaw(Ident),
    /// The patterns cover the place.
    Exhaustive(Expr, Vec<Pattern>),
}

impl Body {
    pub fn is_param(&self, var: VarId) -> bool {
        self.params.iter().any(|it| it.slot.var == var)
    }
}

impl Facts {
    pub fn is_named(&self, var: VarId) -> bool {
        self.named.iter().any(|it| it.var == var)
    }

    /// The parts of a slot that have a flag, because moving one leaves the rest of the slot to be dropped.
    pub fn flagged(&self, var: VarId) -> Vec<&Part> {
        let is_flagged = |it: &&Part| it.var == var && it.flag().is_some();
        self.parts.iter().filter(is_flagged).collect()
    }
}

impl Block {
    pub fn new(actions: Vec<Action>, end: End) -> Self {
        let (attrs, braces, unsafety, items) = Default::default();
        Self {
            attrs,
            braces,
            unsafety,
            items,
            actions,
            end,
        }
    }
}

impl Term {
    /// A block of `actions` and `end`, or just `end` if it needs no block.
    pub fn sequence(actions: Vec<Action>, end: End) -> Self {
        match end {
            End::Term(term) if actions.is_empty() => term,
            end => Self::Block(Box::new(Block::new(actions, end))),
        }
    }

    /// This term, after `actions`.
    pub fn after(self, actions: Vec<Action>) -> Self {
        Self::sequence(actions, End::Term(self))
    }

    pub fn unit() -> Self {
        Self::Leaf(Expr::unit(Span::call_site()))
    }
}
